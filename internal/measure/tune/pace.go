package tune

import (
	"math"
	"slices"
	"time"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
)

// A class moves through its schedule by a count of calls, and a plan has one such clock for all communicators of a
// shape. If the stages of a pipeline make those calls in different numbers, they switch at different steps. The timed
// process would then see what a candidate does to its own stage, and nothing of what it does to the others.

const (
	// paceWithin is how far two paces may differ besides what the moments of their records explain.
	paceWithin = 0.005
	// A record's counts are from within recordLag of its time, and a job can run burstRatio times as fast as on
	// average.
	recordLag  = 30 * time.Millisecond
	burstRatio = 3
)

// A pace is the calls of a clock that a communicator had launched, from its start until a time.
type pace struct {
	calls        float64
	since, until trace.HostTime
}

func callsIn(file *trace.File, calls trial.Calls) (count uint64) {
	for _, total := range file.Totals {
		if total.Collective == calls.Collective && total.Smallest <= calls.Max && total.Largest >= calls.Min {
			count += total.Calls
		}
	}
	return count
}

func paceOf(file *trace.File, clock trial.Calls) pace {
	return pace{float64(callsIn(file, clock)), trace.HostTimeOf(file.Created), lastHeard(file)}
}

// mayEqual allows for each record to end anywhere in one of so many steps, and for the two to end at different times.
func (p pace) mayEqual(other pace, steps int) bool {
	apart := math.Abs(float64(p.until-other.until)) + float64(recordLag)
	within := paceWithin + 2/float64(steps) + burstRatio*apart/float64(max(p.until-p.since, 1))
	return p.calls == other.calls || math.Abs(math.Log(p.calls/other.calls)) <= within
}

// keepsPace reports whether a clock runs as fast on every communicator that has a class's calls as on one that is
// timed.
func (c *class) keepsPace(clock trial.Calls, files []*trace.File, steps int) bool {
	var timed, others []pace
	for _, file := range files {
		hasCalls := callsIn(file, trial.Calls{Collective: c.Collective, Min: c.SmallestOp, Max: c.Max}) > 0
		switch {
		case !hasCalls || file.Nodes != c.Nodes || file.Ranks != c.Ranks || file.OpsWithoutTotal > 0:
		case file.Leads:
			timed = append(timed, paceOf(file, clock))
		default:
			others = append(others, paceOf(file, clock))
		}
	}
	isUnmatched := func(other pace) bool {
		return !slices.ContainsFunc(timed, func(own pace) bool { return own.mayEqual(other, steps) })
	}
	return timed == nil || !slices.ContainsFunc(others, isUnmatched)
}

// findOutOfStep returns the classes of a trial whose clocks did not keep pace.
func (l *launchResult) findOutOfStep(seen *observation, files []*trace.File) (classes []int) {
	for i, planned := range l.plan.Classes {
		if planned.Schedule != nil && !seen.Classes[i].keepsPace(planned.Clock.Calls, files, l.allSteps) {
			classes = append(classes, i)
		}
	}
	return classes
}

// isOutOfStep reports whether any launch has shown that nothing can be measured for a class.
func (h history) isOutOfStep(class int) bool {
	return slices.ContainsFunc(h, func(l *launchResult) bool { return slices.Contains(l.outOfStep, class) })
}
