// Package sheet splits delimited text, as editors and spreadsheets save it, into cells.
//
// Every line stands alone, so that a stray quote cannot swallow the lines after it.
package sheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLineBytes bounds a line without its comment.
const maxLineBytes = 64 << 10

// minSeparators is how many separators the narrowest table that we read has: a rule's eight required columns.
const minSeparators = 7

// formulaErrors start like comments, but stand where a value was meant.
var formulaErrors = []string{"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}

// Decode returns the text of r as UTF-8, following its byte order mark if it has one.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, textunicode.BOMOverride(textunicode.UTF8.NewDecoder()))
}

// ScanLines is a bufio.SplitFunc for lines that end in LF, CRLF or CR.
func ScanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := slices.IndexFunc(data, func(c byte) bool { return c == '\r' || c == '\n' })
	switch {
	case end < 0 && atEOF && len(data) > 0:
		return len(data), data, nil
	case end < 0:
		return 0, nil, nil
	case data[end] == '\r' && end+1 == len(data) && !atEOF:
		// More data will tell whether this CR is half of a CRLF.
		return 0, nil, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	}
	return end + 1, data[:end], nil
}

// Split returns a line's trimmed cells, or nil if all are empty. A # starts a comment.
func Split(line string) ([]string, error) {
	line = cutComment(line)
	if len(line) > maxLineBytes {
		return nil, fmt.Errorf("the line is longer than %d KiB", maxLineBytes>>10)
	}
	cells, err := splitAt(line, separator(line))
	if err != nil {
		return nil, errors.New("a quote is misplaced or never closed on this line; " +
			"a cell, such as a note, may hold no line break")
	}
	for i := range cells {
		cells[i] = trim(cells[i])
	}
	if !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
		return nil, nil
	}
	return cells, nil
}

func splitAt(line string, comma rune) ([]string, error) {
	// A csv.Reader per line would double the time of the plugin's init.
	if !strings.Contains(line, `"`) {
		return strings.Split(line, string(comma)), nil
	}
	if comma != '\t' {
		line = strings.ReplaceAll(line, "\t", " ")
	}
	// encoding/csv allows no padding round quotes: spaces, no-break spaces or byte order marks.
	pieces := strings.Split(line, `"`)
	for i := range pieces {
		pieces[i] = strings.Trim(pieces[i], " \u00A0\uFEFF")
	}
	reader := csv.NewReader(strings.NewReader(strings.Join(pieces, `"`)))
	reader.Comma = comma
	return reader.Read()
}

// isFormulaError reports whether the # at a position starts a cell that holds nothing but such an error.
func isFormulaError(line string, at int) bool {
	const separators = ",;\t"
	start := strings.LastIndexAny(line[:at], separators) + 1
	cell := line[start:]
	if end := strings.IndexAny(cell, separators); end >= 0 {
		cell = cell[:end]
	}
	return slices.Contains(formulaErrors, strings.Trim(cell, `" `))
}

// Comment returns a line's comment from its #, without the quotes and empty cells that a spreadsheet adds, or "".
func Comment(line string) string {
	at := strings.IndexByte(line, '#')
	if at < 0 || isFormulaError(line, at) {
		return ""
	}
	comment := strings.TrimRight(line[at:], ",; \t")
	if isQuoted := strings.Count(line[:at], `"`)%2 == 1; isQuoted {
		return strings.ReplaceAll(strings.TrimSuffix(comment, `"`), `""`, `"`)
	}
	// One separator at the end is more likely the writer's own.
	if len(strings.TrimSpace(line[at:]))-len(comment) == 1 {
		return strings.TrimSpace(line[at:])
	}
	return comment
}

func cutComment(line string) string {
	at := strings.IndexByte(line, '#')
	if at < 0 || isFormulaError(line, at) {
		return line
	}
	kept := line[:at]
	// A spreadsheet quotes a comment that holds a separator, and the cut has taken the closing quote.
	if strings.Count(kept, `"`)%2 == 1 {
		return kept + `"`
	}
	return kept
}

// separator picks the line's delimiter. Tabs count last, because they also serve as padding.
// Semicolons count before commas, because a line that they separate can have commas inside its numbers.
func separator(line string) rune {
	commas, semicolons, tabs := countUnquoted(line)
	most := max(commas, semicolons)
	switch {
	case most < minSeparators && tabs > most:
		return '\t'
	case semicolons >= minSeparators || semicolons > commas:
		return ';'
	}
	return ','
}

func countUnquoted(line string) (commas, semicolons, tabs int) {
	quoted := false
	for _, c := range []byte(line) {
		if c == '"' {
			quoted = !quoted
		}
		if quoted {
			continue
		}
		switch c {
		case ',':
			commas++
		case ';':
			semicolons++
		case '\t':
			tabs++
		}
	}
	return commas, semicolons, tabs
}

// trim also drops the byte order marks that concatenating files leaves at a line's start.
func trim(text string) string {
	return strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
}
