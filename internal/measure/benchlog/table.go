package benchlog

import (
	"slices"
	"strconv"
	"strings"

	"gotuner/config"
)

// A table reads rows by its header. nccl-tests prints a row in three pieces, so one can span lines.
type table struct {
	hasRoot bool
	columns []string // from the first time on, up to the last that we read
	pending []string // the fields of a row that is not complete
}

// newTable returns nil unless fields are the header's line of column names.
func newTable(fields []string) *table {
	first := slices.IndexFunc(fields, func(name string) bool { return name == "time" || name == "cputime" })
	if first < 2 || fields[0] != "size" || fields[1] != "count" {
		return nil
	}
	t := &table{hasRoot: slices.Contains(fields, "root"), columns: fields[first:]}
	for !slices.Contains([]string{"time", "cputime", "busbw", "error", "#wrong", "algo", "proto"}, t.columns[len(t.columns)-1]) {
		t.columns = t.columns[:len(t.columns)-1]
	}
	return t
}

func isNumber(field string) bool { return field[0] == '-' || '0' <= field[0] && field[0] <= '9' }
func isName(field string) bool   { return 'a' <= field[0] && field[0] <= 'z' }

// add takes a line's fields. It adds a row that they complete, and reports false if a row was lost.
func (t *table) add(fields []string, d *draft) (ok bool) {
	ok = true
	// An unknown prefix, such as a timestamp, may precede a row.
	start := -1
	for i := 0; i+2 < len(fields) && start < 0; i++ {
		if isWhole(fields[i]) && isWhole(fields[i+1]) && isName(fields[i+2]) && (i == 0 || len(fields)-i > len(t.columns)) {
			start = i
		}
	}
	switch {
	case start >= 0:
		ok = t.abandon(d)
		t.pending = fields[start:]
	case len(t.pending) > 0 && len(fields) >= 3 && isNumber(fields[0]) && isNumber(fields[1]):
		t.pending = append(t.pending, fields...)
	default:
		return true
	}
	if _, values := t.splitPending(); len(values) < len(t.columns) {
		return ok
	}
	return t.addPending(d, false) && ok
}

// abandon gives up on an incomplete row, and reports false if there was one. Wrong values in its first half still count.
func (t *table) abandon(d *draft) bool {
	if len(t.pending) == 0 {
		return true
	}
	t.addPending(d, true)
	return false
}

// splitPending returns the row's type and reduction, and its values from the first time on.
func (t *table) splitPending() (data, values []string) {
	first := 3
	if len(t.pending) > first && isName(t.pending[first]) {
		first++
	}
	if data = t.pending[2:first]; data[len(data)-1] == "none" {
		data = data[:len(data)-1]
	}
	if t.hasRoot {
		first++
	}
	return data, t.pending[min(first, len(t.pending)):]
}

func (t *table) addPending(d *draft, onlyIfWrong bool) bool {
	data, values := t.splitPending()
	bytes, err := strconv.ParseUint(t.pending[0], 10, 64)
	key := rowKey{bytes, strings.Join(data, " "), config.LeaveToNCCL()}
	t.pending = nil
	if cell, ok := d.ran[bytes]; ok {
		key.ran = cell
	}
	var times []float64
	var wrong bool
	var algo, proto string
	for i, name := range t.columns[:min(len(values), len(t.columns))] {
		switch name {
		case "algo":
			algo = values[i]
		case "proto":
			proto = values[i]
		case "#wrong", "time", "cputime":
			value, valueErr := strconv.ParseFloat(values[i], 64)
			switch {
			case values[i] == "N/A":
			case valueErr != nil:
				err = valueErr
			case name == "#wrong":
				wrong = wrong || value != 0
			default:
				times = append(times, value)
			}
		}
	}
	if cell, ok := parseCell(algo, proto); ok {
		key.ran = cell
	}
	return err == nil && (wrong || !onlyIfWrong) && d.addRow(key, times, wrong)
}

// parseCell reads a cell as NCCL logs it: by name, or before release 2.24 by number.
func parseCell(algo, proto string) (config.Cell, bool) {
	if algo == "" {
		return config.Cell{}, false
	}
	a, aErr := strconv.ParseUint(algo, 10, 8)
	p, pErr := strconv.ParseUint(proto, 10, 8)
	if aErr == nil && pErr == nil {
		return config.Cell{Algorithm: config.Algorithm(a), Protocol: config.Protocol(p)}, a < config.NumAlgorithms && p < config.NumProtocols
	}
	algorithm, aErr := config.ParseAlgorithm(algo)
	protocol, pErr := config.ParseProtocol(proto)
	return config.Cell{Algorithm: algorithm, Protocol: protocol}, aErr == nil && pErr == nil
}
