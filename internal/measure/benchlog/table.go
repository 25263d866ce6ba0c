package benchlog

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The positions of a row's first fields. The reduction and the root follow, but before nccl-tests 2.13 only for the
// collectives that have them.
const (
	sizeField = iota
	countField
	typeField
	numFixedFields
)

// neededColumns must all have arrived for a row to be complete. Columns after the last of them, such as a timestamp,
// are ignored. The error column is that of nccl-tests before 2.13, and algo and proto are those of rccl-tests.
// A line's fields have no #, so #wrong is wrong here.
var neededColumns = []string{"time", "cputime", "busbw", "error", "wrong", "algo", "proto"}

// notAvailable stands for a value that the benchmark did not measure.
const notAvailable = "N/A"

// dataType matches the types that nccl-tests and rccl-tests print.
var dataType = regexp.MustCompile(`^(?:u?int\d+|half|float|double|bfloat16|fp?8\w+)$`)

// A table reads the rows of a run by the names of their columns:
//
//	#  size  count   type  redop  root   time  algbw  busbw  #wrong   time  algbw  busbw  #wrong
//	   1024    256  float    sum    -1  10.00   0.10   0.10       0  10.20   0.10   0.10       0
//
// nccl-tests writes a row in three pieces: what it measures, the out-of-place result and the in-place result.
// Other text can come between them, so a row can span lines.
type table struct {
	run           *loggedRun
	prefixWidth   int // how many fields stand before each line, as a timestamp or a host's name does
	hasRoot       bool
	resultColumns []string // from the first time to the last needed column
	partialRow    []string // the fields of a row that is not yet complete
}

// isColumnNames reports whether fields are the names of the columns.
func isColumnNames(fields []string) bool {
	return startsWith(fields, "size", "count") && slices.ContainsFunc(fields, isTimeColumn)
}

func isTimeColumn(name string) bool { return name == "time" || name == "cputime" }

// newTable takes names that isColumnNames accepts.
func newTable(run *loggedRun, names []string, prefixWidth int) *table {
	columns := names[slices.IndexFunc(names, isTimeColumn):]
	for !slices.Contains(neededColumns, columns[len(columns)-1]) {
		columns = columns[:len(columns)-1]
	}
	run.hasCPUTimes = columns[0] == "cputime"
	run.hasOldColumns = slices.Contains(columns, "error")
	return &table{run: run, prefixWidth: prefixWidth, hasRoot: slices.Contains(names, "root"), resultColumns: columns}
}

func (t *table) hasPartialRow() bool { return len(t.partialRow) > 0 }

// readLine takes a line's fields, and adds the row that they complete to the run.
// It reports whether they are part of a row, and whether a row was lost.
func (t *table) readLine(fields []string) (isRow, lostRow bool) {
	if start, startsRow := t.findRowStart(fields); startsRow {
		if t.hasPartialRow() {
			t.dropPartialRow()
			lostRow = true
		}
		t.partialRow = fields[start:]
	} else if !t.continueRow(fields) {
		return false, false
	}
	_, results := t.splitRow(t.partialRow)
	if len(results) < len(t.resultColumns) {
		return true, lostRow
	}
	r, ok := t.parseRow(t.partialRow)
	t.partialRow = nil
	added := ok && t.run.addRow(r)
	return true, lostRow || !added
}

// continueRow adds fields to the partial row, if they can be its next piece.
func (t *table) continueRow(fields []string) bool {
	if !t.hasPartialRow() {
		return false
	}
	_, results := t.splitRow(t.partialRow)
	looksRight := looksLikeResult
	if t.resultColumns[len(results)] == "algo" {
		looksRight = looksLikeAlgorithm
	}
	for _, piece := range [][]string{fields[min(t.prefixWidth, len(fields)):], fields} {
		if looksRight(piece) {
			t.partialRow = append(t.partialRow, piece...)
			return true
		}
	}
	return false
}

// dropPartialRow gives up on an incomplete row. If it shows wrong values it is kept, so that they are not missed.
func (t *table) dropPartialRow() {
	r, ok := t.parseRow(t.partialRow)
	t.partialRow = nil
	if ok && r.wrong {
		t.run.addRow(r)
	}
}

// findRowStart looks for a size, a count and a type. A prefix other than the header's may precede them, but only on a
// line that is long enough to hold the results too.
func (t *table) findRowStart(fields []string) (start int, found bool) {
	for start := 0; start+numFixedFields <= len(fields); start++ {
		rest := fields[start:]
		if start != 0 && start != t.prefixWidth && len(rest) <= len(t.resultColumns) {
			continue
		}
		if isWholeNumber(rest[sizeField]) && isWholeNumber(rest[countField]) && startsLikeWord(rest[typeField]) {
			return start, true
		}
	}
	return 0, false
}

// looksLikeResult reports whether fields can be a later piece of a row, which starts with a time and two bandwidths.
func looksLikeResult(fields []string) bool {
	return len(fields) >= 3 && startsLikeNumber(fields[0]) && startsLikeNumber(fields[1])
}

// looksLikeAlgorithm reports whether fields can be the last piece of a row of rccl-tests, as in "RING LL 4".
func looksLikeAlgorithm(fields []string) bool {
	return len(fields) == 3 && (isWholeNumber(fields[2]) || fields[2] == notAvailable)
}

// resemblesRow reports whether fields hold a count, a data type and more, though no table takes them.
func resemblesRow(fields []string) bool {
	for i := typeField; i+1 < len(fields); i++ {
		if isWholeNumber(fields[i-1]) && dataType.MatchString(fields[i]) {
			return true
		}
	}
	return false
}

func startsLikeNumber(field string) bool {
	return field[0] == '-' || ('0' <= field[0] && field[0] <= '9')
}

func startsLikeWord(field string) bool { return 'a' <= field[0] && field[0] <= 'z' }

// splitRow returns a row's data type and reduction, and its fields from the first time on.
func (t *table) splitRow(fields []string) (data, results []string) {
	next := numFixedFields
	hasReduction := next < len(fields) && startsLikeWord(fields[next])
	if hasReduction {
		next++
	}
	data = fields[typeField:next]
	if data[len(data)-1] == noReduction {
		data = data[:len(data)-1]
	}
	if t.hasRoot {
		next++
	}
	return data, fields[min(next, len(fields)):]
}

// parseRow reads a row as far as it goes. It reports false if a number in it is garbled.
func (t *table) parseRow(fields []string) (r row, ok bool) {
	bytes, err := strconv.ParseUint(fields[sizeField], 10, 64)
	if err != nil {
		return row{}, false
	}
	data, results := t.splitRow(fields)
	r.rowKey = rowKey{bytes: bytes, data: strings.Join(data, " "), ran: t.run.whatRan[bytes]}

	var algorithm, protocol, algbw string
	for i := range min(len(results), len(t.resultColumns)) {
		column := t.resultColumns[i]
		switch {
		case column == "algo":
			algorithm = results[i]
		case column == "proto":
			protocol = results[i]
		case results[i] == notAvailable:
			// The benchmark did not measure or validate this half.
		case isTimeColumn(column):
			micros, err := strconv.ParseFloat(results[i], 64)
			if err != nil {
				return row{}, false
			}
			r.micros = append(r.micros, micros)
		case column == "algbw":
			algbw = results[i]
		case column == "busbw":
			r.busRatios = append(r.busRatios, busRatio(algbw, results[i]))
		case column == "wrong":
			numWrong, err := strconv.ParseFloat(results[i], 64)
			if err != nil {
				return row{}, false
			}
			r.wrong = r.wrong || numWrong != 0
		}
	}
	if algorithm != "" {
		// The row's own columns outrank NCCL's message about its size.
		r.ran = cmp.Or(parseRan(algorithm, protocol), r.ran)
	}
	return r, true
}
