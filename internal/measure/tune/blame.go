package tune

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
)

// maxFruitless is how many launches in a row may teach nothing.
const maxFruitless = 3

type (
	blame = experiment.Blame[candidate, *segment]
	drop  = experiment.Drop[candidate, *segment]
)

// A failure is a launch that may have failed, and the candidates that can be the cause.
type failure struct {
	launch   *segment
	steps    int // that it made
	suspects []candidate
	// isAtFirstUse says that the suspects had never worked, and isCertain that there can be no other cause.
	isAtFirstUse, isCertain bool
}

type failures []failure

// proposedRules stands for all that a confirmation switches, as a suspect.
var proposedRules = candidate{trace.NoClass, trial.RivalCandidate}

func failuresIn(h history) (all failures) {
	worked := map[candidate]bool{}
	for _, l := range h {
		f := failure{launch: l, steps: l.AllSteps}
		switch {
		case l.Phase == searching:
			maps.Copy(worked, l.Proven)
			f.suspects, f.isCertain = l.suspects(func(c candidate) bool { return worked[c] })
			f.isAtFirstUse = len(f.suspects) > 0 && !worked[f.suspects[0]]
		case l.Phase == confirming && l.Unfinished != nil && l.Ending.isFailure():
			f.suspects, f.isAtFirstUse = []candidate{proposedRules}, len(l.Proven) == 0
		}
		if f.suspects != nil || l.Ending.isFailure() {
			all = append(all, f)
		}
	}
	return all
}

// haveEndedLike reports whether one of the launches made about so many steps.
func (all failures) haveEndedLike(steps int) bool {
	const within = 0.05
	return slices.ContainsFunc(all, func(f failure) bool {
		return math.Abs(float64(f.steps-steps)) <= 1+within*float64(steps)
	})
}

// ownFailures returns those that the job would have had whatever ran. Of the ones at no first use, that is any which
// came at the same step as another, and any without a suspect that is common to most.
func ownFailures(h history) (own failures) {
	const most = 0.75
	later := slices.DeleteFunc(failuresIn(h), func(f failure) bool { return f.isAtFirstUse })
	times := map[candidate]float64{}
	for _, f := range later {
		for _, c := range f.suspects {
			times[c]++
		}
	}
	isCommon := func(c candidate) bool { return times[c] >= most*float64(len(later)) }
	for i, f := range later {
		others := slices.Concat(later[:i], later[i+1:])
		if !slices.ContainsFunc(f.suspects, isCommon) || others.haveEndedLike(f.steps) {
			own = append(own, f)
		}
	}
	return own
}

// findBlame drops a candidate at once if a launch failed at its first use, and no other candidate can be the cause. Any
// other suspect gets a strike. A failure that is like the job's own counts against nobody. A real run must not
// fail again only to tell suspects apart, so there all of a first use are dropped.
func findBlame(h history, isRealRun bool) (found blame) {
	all, own := failuresIn(h), ownFailures(h)
	for _, l := range h.of(searching) {
		for c := range l.Proven {
			found.Clear(c)
		}
		for _, f := range all {
			if f.launch != l || own.haveEndedLike(f.steps) {
				continue
			}
			for _, c := range f.suspects {
				isTooRisky := isRealRun && f.isAtFirstUse
				suspect := drop{Candidate: c, Launch: l, MayBeInnocent: isTooRisky && len(f.suspects) > 1}
				found.Accuse(suspect, f.isCertain || isTooRisky)
			}
		}
	}
	return found
}

// suspects returns the candidates that may have made a launch fail.
func (l *segment) suspects(hasWorked func(candidate) bool) (suspects []candidate, isCertain bool) {
	running := l.Unfinished
	untried := slices.DeleteFunc(slices.Clone(running), hasWorked)
	hasDied := l.Ending.Kind == Crashed || l.Ending.Kind == Ended
	isRecorded := len(untried) > 0
	// Where a step brings in many candidates, the records would hardly show one and lack the next.
	due := slices.DeleteFunc(slices.Clone(l.Due), hasWorked)
	if hasDied && (len(due) == 1 || !isRecorded) {
		untried = append(untried, due...)
	}
	// The host runs ahead of its GPU. A hang or a faulty kernel is at the oldest call that has not ended, and a crash
	// of the host at the latest, which the records may just lack.
	switch {
	case len(untried) > 0 && l.Ending.Kind == Hung:
		return untried[:1], true
	case len(untried) > 0 && hasDied && !isRecorded:
		return untried, false
	case len(untried) > 0 && hasDied:
		suspects = slices.Compact(slices.Concat(untried[:1], untried[max(len(untried)-2, 0):]))
		return suspects, len(suspects) == 1 && l.Ending.Kind == Crashed
	case l.Ending.isFailure():
		return running, false
	}
	return nil, false
}

// leastStepsBeforeFailure is how far a job that keeps failing must get each time to be worth launching again.
const leastStepsBeforeFailure = 60

// findStandstill returns a problem if a phase's latest launches have all taught nothing, and we did not cut them short.
func (s study) findStandstill(p phase, h history) error {
	launches := h.of(p)
	drops := findBlame(h, s.isRealRun).Drops
	recent := launches[max(0, len(launches)-maxFruitless):]
	hasTaught := func(l *segment) bool {
		isDropped := slices.ContainsFunc(drops, func(d drop) bool { return d.Launch == l })
		enoughSteps := usualSearchBlock
		if l.Ending.isFailure() {
			enoughSteps = leastStepsBeforeFailure
		}
		hasSteps := len(l.trialSteps()) >= enoughSteps
		if p == confirming {
			hasSteps = len(l.Steps) >= enoughSteps && estimate.Compare([]estimate.Series{l.series()}).Pairs != nil
		}
		return l.number <= s.judged || l.Ending.Kind == OutOfTime || isDropped || hasSteps
	}
	if len(recent) < maxFruitless || slices.ContainsFunc(recent, hasTaught) {
		return nil
	}
	last := recent[len(recent)-1]
	if last.Ending.isFailure() {
		reason := fmt.Sprintf("The job failed in %d launches of the %s in a row %s",
			maxFruitless, p.noun(), last.describeFailure())
		return &problem{reason: reason, nextStep: "Fix the job, and run the same command again."}
	}
	reason := fmt.Sprintf("%d launches of the %s in a row had almost no steps like those that were observed.",
		maxFruitless, p.noun())
	const nextStep = "Let the job run for more steps, and run the same command again."
	return &problem{reason: reason, nextStep: nextStep, voidsTuning: true}
}
