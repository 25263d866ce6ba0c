package benchlog

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"gotuner/internal/job/text/plural"
	"gotuner/internal/job/text/safetext"
)

// These bound the inventory's memory, however many files there are.
const (
	maxEntries    = 500
	maxEntryFiles = 100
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

// Entries are statements, each with the files that it is true of.
type Entries []*Entry

// An Entry is one statement.
type Entry struct {
	Text     string   `json:"text"`
	NumFiles int      `json:"num_files"`
	Files    []string `json:"files"` // the first hundred

	last string
}

func (entries *Entries) add(path, text string) {
	if len(*entries) >= maxEntries && !slices.ContainsFunc(*entries, func(e *Entry) bool { return e.Text == text }) {
		text = "and more"
	}
	at := slices.IndexFunc(*entries, func(e *Entry) bool { return e.Text == text })
	if at < 0 {
		at, *entries = len(*entries), append(*entries, &Entry{Text: text})
	}
	if e := (*entries)[at]; e.last != path {
		if e.last, e.NumFiles = path, e.NumFiles+1; e.NumFiles <= maxEntryFiles {
			e.Files = append(e.Files, path)
		}
	}
}

// Lines describes each entry, naming up to shown of its files.
func (entries Entries) Lines(shown int) []string {
	var lines []string
	for _, e := range entries {
		files := strings.Join(e.Files[:min(shown, len(e.Files))], ", ")
		if e.NumFiles > shown {
			files += fmt.Sprintf(" and %d more", e.NumFiles-shown)
		}
		lines = append(lines, safetext.Printable(e.Text+": "+files))
	}
	return lines
}

// Print writes the inventory for people.
func (inv *Inventory) Print(w io.Writer) {
	fmt.Fprintf(w, "Read %s in %s from %s.\n", plural.Count(inv.Rows, "row"), plural.Count(inv.Runs, "run"), plural.Count(inv.Files, "file"))
	for _, section := range []struct {
		title string
		lines []string
	}{{"What ran", inv.Labels.Lines(1)}, {"Left out", inv.LeftOut.Lines(10)}, {"Warnings", inv.Warnings.Lines(3)}} {
		if section.lines != nil {
			fmt.Fprintf(w, "%s:\n  %s\n", section.title, strings.Join(section.lines, "\n  "))
		}
	}
}
