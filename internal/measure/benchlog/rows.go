package benchlog

import (
	"math"
	"slices"
	"strings"

	"gotuner/internal/measure/sample"
)

// maxRunRows bounds the memory of one run. It counts different rows, so a run may repeat its sizes without end.
const maxRunRows = 100_000

// No collective takes as little as a picosecond or as long as 11 days, so a time beyond these is a misread value.
const (
	minMicros = 1e-6
	maxMicros = 1e12
)

// brokenRows is the reason for leaving out a row that a parser could not read.
const brokenRows = "rows that are cut short or garbled"

// noReduction is what nccl-tests prints as the reduction of a collective that has none.
const noReduction = "none"

// A row is one result, as the benchmark printed it.
type row struct {
	rowKey
	micros       []float64 // out-of-place and in-place, as far as the row has them
	busRatios    []interval
	wrong        bool
	isSecondHalf bool // the format gives each half apart, and the first was counted as the row
}

// A rowKey is what a row measured.
type rowKey struct {
	bytes uint64
	data  string // the data type and reduction
	ran   ran
}

// A ran is what a log says ran at one size. The zero value is unknown.
type ran struct {
	sample.MaybeCell
	unnamed string // the log's word for what is no cell of NCCL's, such as RCCL's Direct
}

// dataOf joins a data type and a reduction.
func dataOf(dataType, reduction string) string {
	return strings.TrimSuffix(strings.TrimSpace(dataType+" "+reduction), " "+noReduction)
}

func (r row) hasUsableTimes() bool {
	return len(r.micros) > 0 && !slices.ContainsFunc(r.micros, func(micros float64) bool { return !isTime(micros) })
}

func isTime(micros float64) bool { return minMicros < micros && micros < maxMicros }

// A rowSet holds the rows of a run. It merges those that measured the same thing, because repeats within one launch
// are not independent samples. The zero value is empty.
type rowSet struct {
	merged   []mergedRow // in the order of the log
	position map[rowKey]int
	numAdded int
}

// A mergedRow is all the rows of a run that have one key.
type mergedRow struct {
	rowKey
	firstMicros float64 // the first time that was printed
	sumOfLogs   float64
	numTimes    int
	wrong       bool
}

// add takes a row whose times are usable.
func (s *rowSet) add(r row) {
	if !r.isSecondHalf {
		s.numAdded++
	}
	at, exists := s.position[r.rowKey]
	if !exists {
		if s.exceedsLimit() {
			return
		}
		at = s.startMergedRow(r)
	}
	merged := &s.merged[at]
	for _, micros := range r.micros {
		merged.sumOfLogs += math.Log(micros)
		merged.numTimes++
	}
	merged.wrong = merged.wrong || r.wrong
}

func (s *rowSet) startMergedRow(r row) (position int) {
	if s.position == nil {
		s.position = map[rowKey]int{}
	}
	key := r.rowKey
	key.data = strings.Clone(key.data) // a substring would keep its whole line in memory
	s.position[key] = len(s.merged)
	s.merged = append(s.merged, mergedRow{rowKey: key, firstMicros: r.micros[0]})
	return s.position[key]
}

func (s *rowSet) exceedsLimit() bool { return len(s.merged) > maxRunRows }

func (s *rowSet) anyWrong() bool {
	return slices.ContainsFunc(s.merged, func(r mergedRow) bool { return r.wrong })
}

// meanMicros returns the geometric mean of the times.
func (r mergedRow) meanMicros() float64 { return math.Exp(r.sumOfLogs / float64(r.numTimes)) }
