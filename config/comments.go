package config

import (
	"slices"
	"strings"

	"gotuner/internal/text/sheet"
)

// Comments returns what each line of a file without bad lines says to people, as a comment or "". That is the line's
// own comment, and the text of a title or of a column of notes.
func Comments(lines []string, rules []Rule) []string {
	isRule := map[int]bool{}
	for _, rule := range rules {
		isRule[rule.Line] = true
	}
	comments := make([]string, len(lines))
	var header layout
	for i, line := range lines {
		var notes []string
		switch cells, _ := sheet.Split(line); {
		case isRule[i+1]:
			notes = header.notes(cells)
		case isHeader(cells):
			header, _, _ = parseHeader(cells)
		case cells != nil && cells[0] != "sep=":
			notes = cells
		}
		notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
		if len(notes) > 0 {
			comments[i] = "# " + strings.Join(notes, " ") + " "
		}
		comments[i] = strings.TrimSpace(comments[i] + sheet.Comment(line))
	}
	return comments
}

func (l layout) notes(cells []string) (notes []string) {
	for i, col := range l {
		if col == notesColumn && i < len(cells) {
			notes = append(notes, cells[i])
		}
	}
	return notes
}
