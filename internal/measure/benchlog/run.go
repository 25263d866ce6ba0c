package benchlog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/sweeplog"
)

// The ways to run a benchmark that change its times, as sample.Setup.Modes spells them.
const (
	modeGraphs      = "graphs"
	modeBlocking    = "blocking"
	modeRegistered  = "registered buffers"
	modeSymmetric   = "symmetric buffers"
	modeSplit       = "split into groups"
	modeFirstRank   = "times of rank 0"
	modeFastestRank = "times of the fastest rank"
	modeSlowestRank = "times of the slowest rank"
)

var modeOrder = []string{
	modeRegistered, modeSymmetric, modeGraphs, modeBlocking, modeSplit, modeFirstRank, modeFastestRank, modeSlowestRank,
}

// A loggedRun is what a log says about one run, before any of it is checked or labelled.
type loggedRun struct {
	benchmark      string // such as all_reduce_perf, or "" if the log does not say
	command        string
	started        time.Time
	release        string // of the library
	isRCCL         bool
	network        string // as NCCL names it, such as IB or Socket
	loadedTuner    string // the name that the tuner plugin gives itself
	loadedProfiler string
	model          model
	environment    environment
	echoed         echo          // what a job script printed ahead of the run
	sweep          *sweeplog.Log // nil unless gotuner sweep launched the run

	devices         deviceList
	ranksPerDevice  int    // 1 in text, which lists every rank; JSON lists one device per process
	ranksPerProcess int    // 0 if the log does not say
	layout          string // its threads and GPUs, or ""
	// reportedNodes holds the shapes that NCCL, the plugin or the rows reported, by their ranks.
	// The nodes are 0 where only the ranks were reported.
	reportedNodes map[int]int
	busRatio      interval
	channels      sample.Channels

	modes         []string
	lacksOptions  bool // the log starts below the line of options
	hasCPUTimes   bool // -C 1
	hasOldColumns bool // those from before nccl-tests 2.13
	aggregated    bool // -m
	validationOff bool // -c 0

	rows    rowSet
	whatRan map[uint64]ran // by size, from NCCL's TUNING lines

	hasFooter bool // the run reached its end
	// hasWrongValues is set by the footer, and by a row that shows wrong values but has no usable time.
	hasWrongValues bool
}

func newLoggedRun() *loggedRun {
	return &loggedRun{
		ranksPerDevice: 1,
		reportedNodes:  map[int]int{},
		busRatio:       anyRatio,
		whatRan:        map[uint64]ran{},
	}
}

func (run *loggedRun) addMode(mode string) {
	mode = fmt.Sprintf("%.*s", maxModeLength, mode)
	if mode != "" && !slices.Contains(run.modes, mode) && len(run.modes) < maxModes {
		run.modes = append(run.modes, mode)
	}
}

// addRow reports false if the row has no usable times. Its wrong values count even then.
func (run *loggedRun) addRow(r row) bool {
	if !r.hasUsableTimes() {
		run.hasWrongValues = run.hasWrongValues || r.wrong
		return false
	}
	run.rows.add(r)
	for _, ratio := range r.busRatios {
		run.busRatio = run.busRatio.intersect(ratio)
	}
	return true
}

// continues reports whether the run looks like a repeat of the one above it, pasted without its first lines.
func (run *loggedRun) continues(above *loggedRun) bool {
	if !run.lacksOptions || run.numRanks() == 0 || run.command != "" || above == nil {
		return false
	}
	if len(run.rows.merged) == 0 || len(above.rows.merged) == 0 {
		return false
	}
	return run.rows.merged[0].data == above.rows.merged[0].data
}

// inherit takes what the missing first lines of the header would have said from another run.
func (run *loggedRun) inherit(other *loggedRun) {
	run.benchmark = cmp.Or(run.benchmark, other.benchmark)
	run.release = cmp.Or(run.release, other.release)
	run.isRCCL = run.isRCCL || other.isRCCL
	run.aggregated = other.aggregated
	for _, mode := range other.modes {
		run.addMode(mode)
	}
}

// formatVersion reverses the macro NCCL_VERSION in nccl.h, which gives 2804 for 2.8.4, but 20906 for 2.9.6.
func formatVersion(code int) string {
	if code < 10000 {
		return fmt.Sprintf("%d.%d.%d", code/1000, code/100%10, code%100)
	}
	return fmt.Sprintf("%d.%d.%d", code/10000, code/100%100, code%100)
}
