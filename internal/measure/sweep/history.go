package sweep

import (
	"slices"

	"gotuner/internal/launch"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/sweeplog"
	"gotuner/match"
)

// A phase keeps the confirmation from reusing the launches that suggested a rule.
type phase string

// The phases' names have six letters, which parseLogName relies on.
const (
	surveying phase = "survey"
	searching phase = "search"
	verifying phase = "verify"
)

// A launchLog is a launch, as its log tells it.
type launchLog struct {
	logName
	*sweeplog.Log
	path string
	runs []*sample.Launch

	// These are known only of a launch that this run made.
	isNew   bool
	program string
	tail    launch.Tail
}

func (l *launchLog) Exit() experiment.Exit {
	exit := experiment.Exit{Took: l.Took()}
	if l.failed() {
		exit.Failure = &experiment.Failure{
			Program: l.program, Message: l.Failure.Message, HasWrongValues: l.hasWrongValues(),
			Output: l.path, Tail: l.tail,
		}
	}
	return exit
}

func (l *launchLog) failed() bool { return l.Failure != nil }

// shape is the communicator's, as the plugin saw it.
func (l *launchLog) shape() match.Comm { return match.Comm{Nodes: l.Nodes, Ranks: l.Ranks} }

func (l *launchLog) hasWrongValues() bool {
	return slices.ContainsFunc(l.runs, (*sample.Launch).HasWrongValues)
}

// convictsCandidate reports whether the launch had wrong values, and only at sizes that were forced.
func (l *launchLog) convictsCandidate() bool {
	baselineIsWrong := func(s sample.Sample) bool { return s.Wrong && s.Candidate == sample.Baseline }
	return l.hasWrongValues() && !slices.ContainsFunc(l.runs, func(run *sample.Launch) bool {
		return slices.ContainsFunc(run.Samples, baselineIsWrong)
	})
}

// A history is launches, oldest first.
type history []*launchLog

// where returns the launches that pass a test.
func (h history) where(test func(*launchLog) bool) history {
	return slices.DeleteFunc(slices.Clone(h), func(l *launchLog) bool { return !test(l) })
}

func (h history) of(p phase) history { return h.where(func(l *launchLog) bool { return l.phase == p }) }

func (h history) endedWell() history { return slices.DeleteFunc(slices.Clone(h), (*launchLog).failed) }

func (h history) failedTwice() []*launchLog {
	return experiment.FailedTwice(h, func(a, b *launchLog) bool {
		return a.Rules == b.Rules && a.benchmark == b.benchmark && a.Split == b.Split
	})
}

// isToBlame reports whether a launch's rules made it fail.
func (h history) isToBlame(l *launchLog) bool {
	return l.hasWrongValues() || slices.Contains(h.failedTwice(), l)
}

// undisturbedRuns returns the runs of the launches that ended well, without those that were disturbed as a whole.
func (h history) undisturbedRuns() []*sample.Launch {
	var runs []*sample.Launch
	for _, l := range h.endedWell() {
		runs = append(runs, l.runs...)
	}
	return sample.Undisturbed(runs)
}
