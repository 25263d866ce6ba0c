package benchlog

import (
	"fmt"

	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/sweeplog"
)

// The ways to run a benchmark that change its times, as sample.Setup.Modes spells them.
const (
	modeGraphs     = "graphs"
	modeBlocking   = "blocking"
	modeRegistered = "registered buffers"
)

// A loggedRun is what a log says about one run, before any of it is checked or labelled.
type loggedRun struct {
	benchmark   string // such as all_reduce_perf, or "" if the log does not say
	ncclVersion string
	environment environment
	sweep       *sweeplog.Log // nil unless gotuner sweep launched the run

	devices        []device
	ranksPerDevice int // 1 in text, which lists every rank; JSON lists one device per process
	// These are the communicator's shape as NCCL or the plugin reported it, or 0 where neither did.
	reportedNodes int
	reportedRanks int
	channels      sample.Channels

	modes         []string
	hasCPUTimes   bool // -C 1
	aggregated    bool // -m
	validationOff bool // -c 0

	rows         rowSet
	cellsThatRan map[uint64]sample.MaybeCell // by size, from NCCL's TUNING lines

	hasFooter bool // the run reached its end
	// hasWrongValues is set by the footer, and by a row that shows wrong values but has no usable time.
	hasWrongValues bool
}

// A device is an entry in the list of devices that a benchmark prints when it starts.
type device struct {
	host  string
	pid   string
	bus   string // tells the GPUs of one host apart
	model string
}

func newLoggedRun() *loggedRun {
	return &loggedRun{ranksPerDevice: 1, cellsThatRan: map[uint64]sample.MaybeCell{}}
}

// addRow reports false if the row has no usable times. Its wrong values count even then.
func (run *loggedRun) addRow(r row) bool {
	if !r.hasUsableTimes() {
		run.hasWrongValues = run.hasWrongValues || r.wrong
		return false
	}
	run.rows.add(r)
	return true
}

// formatVersion reverses the macro NCCL_VERSION in nccl.h, which gives 2804 for 2.8.4, but 20906 for 2.9.6.
func formatVersion(code int) string {
	if code < 10000 {
		return fmt.Sprintf("%d.%d.%d", code/1000, code/100%10, code%100)
	}
	return fmt.Sprintf("%d.%d.%d", code/10000, code/100%100, code%100)
}
