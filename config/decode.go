package config

import (
	"encoding/csv"
	"errors"
	"maps"
	"slices"

	"github.com/gocarina/gocsv"
)

// ParseCells reads one rule from its cells. The keys name columns in any way that a header may.
// An optional column that is missing is a wildcard. An unknown name, two names for one column, and a missing
// column that is not optional are errors.
func ParseCells(cells map[string]string) (Rule, error) {
	// Sorting makes the error the same each time.
	names := slices.Sorted(maps.Keys(cells))
	header, _, err := parseHeader(names)
	if err != nil {
		return Rule{}, err
	}
	values := make([]string, len(names))
	for i, name := range names {
		values[i] = cells[name]
	}
	row, _, err := header.arrange(values)
	if err != nil {
		return Rule{}, err
	}
	records := make([]record, 1)
	if _, _, err := decode([][]string{row}, records); err != nil {
		return Rule{}, err
	}
	rule := records[0].rule(0)
	return rule, checkSizeOrder(&rule)
}

// decode has gocsv fill records from arranged rows, and returns how many it filled.
// It stops at the first faulty cell, and returns that cell's column and the cause.
// An error without a column means that gocsv refused the call itself.
func decode(rows [][]string, records []record) (filled int, faulty *column, err error) {
	err = gocsv.UnmarshalCSVWithoutHeaders(rowReader(rows), records)
	if fault, ok := errors.AsType[*csv.ParseError](err); ok {
		// gocsv counts rows and fields from 1.
		return fault.Line - 1, columns[fault.Column-1], fault.Err
	}
	if err != nil {
		return 0, nil, err
	}
	return len(rows), nil, nil
}

// A rowReader is the gocsv.CSVReader of rows that are already split.
type rowReader [][]string

func (r rowReader) ReadAll() ([][]string, error) { return r, nil }
func (r rowReader) Read() ([]string, error)      { return nil, errors.ErrUnsupported }
