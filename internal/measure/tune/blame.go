package tune

import (
	"fmt"
	"slices"

	"gotuner/internal/measure/experiment"
)

// maxFruitless is how many launches in a row may teach nothing.
const maxFruitless = 3

// A drop is a candidate that is blamed for a launch's failure, and does not run again.
type drop struct {
	candidate
	launch *launchResult
}

// findBlame drops a candidate at once if a launch failed at its first use, and no other candidate can be the cause. Any
// other suspect gets a strike.
func findBlame(launches history) (drops []drop, suspicion *experiment.Suspicion[candidate]) {
	suspicion = &experiment.Suspicion[candidate]{}
	for _, l := range launches {
		for c := range l.proven {
			suspicion.Clear(c)
		}
		suspects, isCertain := l.suspects(suspicion.HasWorked)
		for _, c := range suspects {
			if suspicion.Accuse(c, isCertain) {
				drops = append(drops, drop{c, l})
			}
		}
	}
	return drops, suspicion
}

// suspects returns the candidates that may have made a launch fail.
func (l *launchResult) suspects(hasWorked func(candidate) bool) (suspects []candidate, isCertain bool) {
	var running []candidate
	for _, ask := range l.unfinished {
		c := candidate{ask.Class, ask.Candidate}
		if !slices.Contains(running, c) {
			running = append(running, c)
		}
	}
	untried := slices.DeleteFunc(slices.Clone(running), hasWorked)
	hasDied := l.Ending.Kind == Crashed || l.Ending.Kind == Unknown
	isRecorded := len(untried) > 0
	if hasDied && l.due != nil && !hasWorked(*l.due) {
		untried = append(untried, *l.due)
	}
	// The host runs ahead of its GPU. A hang or a faulty kernel is at the oldest call that has not ended, and a crash
	// of the host at the latest, which the records may just lack.
	switch {
	case len(untried) > 0 && l.Ending.Kind == Hung:
		return untried[:1], true
	case len(untried) > 0 && hasDied:
		suspects = slices.Compact(slices.Concat(untried[:1], untried[max(len(untried)-2, 0):]))
		return suspects, len(suspects) == 1 && isRecorded && l.Ending.Kind == Crashed
	case l.Ending.isFailure():
		return running, false
	}
	return nil, false
}

// leastStepsBeforeFailure is how far a job that keeps failing must get each time to be worth launching again.
const leastStepsBeforeFailure = 60

// findStandstill returns a problem if a phase's latest launches have all taught nothing, and we did not cut them short.
func findStandstill(p phase, h history, judged int) error {
	launches := h.of(p)
	drops, _ := findBlame(launches)
	recent := launches[max(0, len(launches)-maxFruitless):]
	hasTaught := func(l *launchResult) bool {
		isDropped := slices.ContainsFunc(drops, func(d drop) bool { return d.launch == l && p == searching })
		enoughSteps := blockSteps(p)
		if l.Ending.isFailure() {
			enoughSteps = leastStepsBeforeFailure
		}
		return l.number <= judged || l.Ending.Kind == OutOfTime || isDropped || len(l.trialSteps()) >= enoughSteps
	}
	if len(recent) < maxFruitless || slices.ContainsFunc(recent, hasTaught) {
		return nil
	}
	last := recent[len(recent)-1]
	if last.Ending.isFailure() {
		reason := fmt.Sprintf("The job failed in %d launches of the %s in a row %s",
			maxFruitless, p.noun(), last.describeFailure())
		return &problem{reason: reason, nextStep: "Mend the job, and run the same command again.", mayResume: true}
	}
	reason := fmt.Sprintf("%d launches of the %s in a row had almost no steps like those that were observed.",
		maxFruitless, p.noun())
	return &problem{reason: reason, nextStep: "Let the job run for more steps, and run the same command again."}
}
