package config

import (
	"fmt"
	"slices"
	"strings"

	"gotuner/internal/text/safetext"
	"gotuner/internal/text/spelling"
)

// A title may hold a column's name or a number or two by chance, but hardly this many.
const tooManyForATitle = 3

// A layout says which column stands at each position of a row.
type layout []*column

// standardLayout applies where there is no header.
var standardLayout = layout(columns)

// isHeader tells a header row from a rule or a title.
func isHeader(cells []string) bool {
	if slices.ContainsFunc(cells, looksNumeric) {
		return false
	}
	names := 0
	for _, cell := range cells {
		if col := findColumn(cell); col != nil && col.isPartOfRule() {
			names++
		}
	}
	return names >= tooManyForATitle
}

// resemblesRule tells a broken rule, which deserves a message, from a title.
func resemblesRule(cells []string) bool {
	numbers := 0
	for _, cell := range cells {
		if looksNumeric(cell) {
			numbers++
		}
	}
	_, err := ParseCollective(cells[0])
	startsWithCollective := err == nil
	return numbers >= tooManyForATitle || numbers > 0 && startsWithCollective
}

// looksNumeric reports whether a cell starts like a number or a wildcard.
func looksNumeric(cell string) bool {
	return cell != "" && strings.ContainsRune("0123456789-*", rune(cell[0]))
}

// parseHeader returns a header row's layout, or the position (from 1, or 0) and cause of its fault.
func parseHeader(cells []string) (l layout, position int, err error) {
	for i, cell := range cells {
		col := findColumn(cell)
		switch {
		case col == nil:
			return nil, i + 1, unknownColumn(cell)
		case col.isPartOfRule() && slices.Contains(l, col):
			return nil, i + 1, fmt.Errorf("the header names %s twice", col.name)
		}
		l = append(l, col)
	}
	for _, col := range columns {
		if !col.optional && !slices.Contains(l, col) {
			return nil, 0, fmt.Errorf("too few columns: the header lacks %s", col.name)
		}
	}
	return l, 0, nil
}

func unknownColumn(name string) error {
	var known []string
	for _, col := range columns {
		known = append(known, col.name)
	}
	known = append(known, notesColumn.name)
	return fmt.Errorf("unknown column %s; %s", safetext.Quote(name), spelling.Hint(name, known))
}

// arrange returns a cell for each column, in the standard order. gocsv needs that: it panics on a longer row, and
// takes what a shorter one lacks for 0. On a fault, arrange returns the position, from 1, and the cause.
func (l layout) arrange(cells []string) (row []string, position int, err error) {
	if len(cells) == len(columns) && slices.Equal(l, standardLayout) {
		return cells, 0, nil
	}
	row = make([]string, len(columns))
	for i, cell := range cells {
		col := unnamedColumn
		if i < len(l) {
			col = l[i]
		}
		switch {
		case col.isPartOfRule():
			row[col.index] = cell
		case col == unnamedColumn && cell != "":
			return nil, i + 1, fmt.Errorf("too many columns: %s belongs to none", safetext.Quote(cell))
		}
	}
	for i := len(cells); i < len(l); i++ {
		if !l[i].optional {
			return nil, i + 1, fmt.Errorf("too few columns: the line ends before %s", l[i].name)
		}
	}
	return row, 0, nil
}
