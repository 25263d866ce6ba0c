package config

import (
	"fmt"
	"slices"
	"strings"

	"gotuner/internal/job/text/safetext"
	"gotuner/internal/job/text/spelling"
)

// A column is one of a rule's fields, numbered in the standard order.
type column int

const (
	requiredColumns = 8
	numColumns      = 10
)

const (
	maxBytesColumn column = 2
	unnamedColumn  column = -1 // its cells must be empty
	remarkColumn   column = -2 // its cells are passed over
)

var columnNames = []string{
	"collective_type", "min_bytes", "max_bytes", "algorithm", "protocol", "channels", "nNodes", "nRanks", "numPipeOps", "regBuff",
}

// columnsByName maps folded header cells to columns.
var columnsByName = func() map[string]column {
	byName := map[string]column{
		"collective": 0, "algo": 3, "proto": 4, "nchannels": 5, "nodes": 6, "ranks": 7, "pipeops": 8,
		"": unnamedColumn, "comment": remarkColumn, "comments": remarkColumn, "note": remarkColumn, "notes": remarkColumn,
	}
	for i, name := range columnNames {
		byName[spelling.Fold(name)] = column(i)
	}
	return byName
}()

// A layout says which column stands at each position of a row.
type layout []column

var standardLayout = layout{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}

// isHeader tells a header row from a rule, which holds no column names, and from a title, which may hold one or two.
func isHeader(cells []string) bool {
	names := 0
	for _, cell := range cells {
		if looksNumeric(cell) {
			return false
		}
		if col, ok := columnsByName[spelling.Fold(cell)]; ok && col >= 0 {
			names++
		}
	}
	return names >= 3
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
	return numbers >= 3 || numbers >= 1 && err == nil
}

func looksNumeric(cell string) bool {
	return cell != "" && strings.ContainsRune("0123456789-*", rune(cell[0]))
}

// parseHeader returns a header row's layout, or the position (from 1, or 0) and cause of its fault.
func parseHeader(cells []string) (l layout, position int, err error) {
	for i, cell := range cells {
		col, known := columnsByName[spelling.Fold(cell)]
		switch {
		case !known:
			return nil, i + 1, fmt.Errorf("unknown column %s; %s", safetext.Quote(cell), spelling.Hint(cell, append(slices.Clone(columnNames), "notes")))
		case col >= 0 && slices.Contains(l, col):
			return nil, i + 1, fmt.Errorf("the header names %s twice", columnNames[col])
		}
		l = append(l, col)
	}
	for col := range column(requiredColumns) {
		if !slices.Contains(l, col) {
			return nil, 0, fmt.Errorf("too few columns: the header lacks %s", columnNames[col])
		}
	}
	return l, 0, nil
}

// arrange puts a row's cells in the standard order, padding the optional ones.
// On a fault it returns the position, from 1, and the cause.
func (l layout) arrange(cells []string) (row []string, position int, err error) {
	if len(cells) == numColumns && slices.Equal(l, standardLayout) {
		return cells, 0, nil
	}
	row = make([]string, numColumns)
	for i, cell := range cells {
		switch {
		case i < len(l) && l[i] >= 0:
			row[l[i]] = cell
		case cell != "" && (i >= len(l) || l[i] == unnamedColumn):
			return nil, i + 1, fmt.Errorf("too many columns: %s belongs to none", safetext.Quote(cell))
		}
	}
	for i := len(cells); i < len(l); i++ {
		if l[i] >= 0 && l[i] < requiredColumns {
			return nil, i + 1, fmt.Errorf("too few columns: the line ends before %s", columnNames[l[i]])
		}
	}
	return row, 0, nil
}
