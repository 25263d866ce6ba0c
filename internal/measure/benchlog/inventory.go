package benchlog

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// These bound the inventory's memory, however many files there are.
const (
	maxEntries    = 500
	maxEntryFiles = 100
)

// Print names this many files per entry. It names the most where the user may have to act on each file.
const (
	filesPerLabel   = 1
	filesPerReason  = 10
	filesPerWarning = 3
)

// An Inventory says what was read, how it was labelled, and what was left out.
type Inventory struct {
	Files    int     `json:"files"`
	Runs     int     `json:"runs"`
	Rows     int     `json:"rows"`
	Labels   Entries `json:"labels"`
	LeftOut  Entries `json:"left_out"`
	Warnings Entries `json:"warnings"`
}

// Print writes the inventory for people.
func (inv *Inventory) Print(w io.Writer) {
	fmt.Fprintf(w, "Read %s in %s from %s.\n",
		plural.Count(inv.Rows, "row"), plural.Count(inv.Runs, "run"), plural.Count(inv.Files, "file"))
	printSection(w, "What ran", inv.Labels.Lines(filesPerLabel))
	printSection(w, "Left out", inv.LeftOut.Lines(filesPerReason))
	printSection(w, "Warnings", inv.Warnings.Lines(filesPerWarning))
}

func printSection(w io.Writer, title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(w, "%s:\n  %s\n", title, strings.Join(lines, "\n  "))
	}
}

// Entries are statements, each with the files that it is true of.
type Entries []*Entry

// An Entry is one statement.
type Entry struct {
	Text     string   `json:"text"`
	NumFiles int      `json:"num_files"`
	Files    []string `json:"files"` // the first maxEntryFiles of them

	latestPath string
}

// Lines describes each entry, naming up to shown of its files.
func (entries Entries) Lines(shown int) []string {
	var lines []string
	for _, entry := range entries {
		files := strings.Join(entry.Files[:min(shown, len(entry.Files))], ", ")
		if entry.NumFiles > shown {
			files += fmt.Sprintf(" and %d more", entry.NumFiles-shown)
		}
		lines = append(lines, safetext.Printable(entry.Text+": "+files))
	}
	return lines
}

// add says that text is true of a file. All statements beyond the limit share one entry.
func (entries *Entries) add(path, text string) {
	if len(*entries) >= maxEntries && entries.find(text) == nil {
		text = "and more"
	}
	entry := entries.find(text)
	if entry == nil {
		entry = &Entry{Text: text}
		*entries = append(*entries, entry)
	}
	entry.addFile(path)
}

func (entries Entries) find(text string) *Entry {
	at := slices.IndexFunc(entries, func(entry *Entry) bool { return entry.Text == text })
	if at < 0 {
		return nil
	}
	return entries[at]
}

// addFile counts a file once, however many of its rows the statement is true of. Files are read one after the other,
// so only the latest one can come again.
func (e *Entry) addFile(path string) {
	if path == e.latestPath {
		return
	}
	e.latestPath = path
	e.NumFiles++
	if e.NumFiles <= maxEntryFiles {
		e.Files = append(e.Files, path)
	}
}
