package tune

import (
	"fmt"
	"slices"
)

const (
	// maxStrikes is how many failures a candidate may be running at before it is blamed.
	maxStrikes = 2
	// maxFruitless is how many launches in a row may teach nothing.
	maxFruitless = 3
)

// A drop is a candidate that is blamed for a launch's failure, and does not run again.
type drop struct {
	candidate
	launch *launched
}

// findBlame drops a candidate at once if a launch failed at its first use, and no other candidate can be the cause. Any
// other suspect gets a strike. The doubted candidates have one, and have never been seen to work.
func findBlame(launches []*launched) (drops []drop, doubted map[candidate]bool) {
	proven, strikes := map[candidate]bool{}, map[candidate]int{}
	for _, l := range launches {
		for c := range l.proven {
			if !proven[c] && strikes[c] < maxStrikes {
				strikes[c] = 0 // its first use was not to blame
			}
			proven[c] = true
		}
		suspects, isCertain := l.suspects(proven)
		for _, c := range suspects {
			before := strikes[c]
			strikes[c]++
			if isCertain {
				strikes[c] = maxStrikes
			}
			if before < maxStrikes && strikes[c] >= maxStrikes {
				drops = append(drops, drop{c, l})
			}
		}
	}
	doubted = map[candidate]bool{}
	for c, count := range strikes {
		doubted[c] = count > 0 && !proven[c]
	}
	return drops, doubted
}

// suspects returns the candidates that may have made a launch fail.
func (l *launched) suspects(proven map[candidate]bool) (suspects []candidate, isCertain bool) {
	var running []candidate
	for _, ask := range l.unfinished {
		c := candidate{ask.Class, ask.Candidate}
		if !slices.Contains(running, c) {
			running = append(running, c)
		}
	}
	untried := slices.DeleteFunc(slices.Clone(running), func(c candidate) bool { return proven[c] })
	hasDied := l.Ending.Kind == Crashed || l.Ending.Kind == Unknown
	isRecorded := len(untried) > 0
	if hasDied && l.due != nil && !proven[*l.due] {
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

// findStandstill returns a problem if a phase has no time left, or its latest launches have all taught nothing.
func (t *tuner) findStandstill(p phase) *problem {
	if t.cutShort[p] {
		return outOfTime(p)
	}
	launches := t.launchesOf(p)
	drops, _ := findBlame(launches)
	recent := launches[max(0, len(launches)-maxFruitless):]
	hasTaught := func(l *launched) bool {
		isDropped := slices.ContainsFunc(drops, func(d drop) bool { return d.launch == l && p == searching })
		enoughSteps := blockSteps(p)
		if l.Ending.isFailure() {
			enoughSteps = leastStepsBeforeFailure
		}
		return l.number <= t.manifest.Judged || isDropped || len(l.trialSteps()) >= enoughSteps
	}
	if len(recent) < maxFruitless || slices.ContainsFunc(recent, hasTaught) {
		return nil
	}
	last := recent[len(recent)-1]
	if last.Ending.isFailure() {
		reason := fmt.Sprintf("The job failed in %d launches of the %s in a row (%s); see %s.%s",
			maxFruitless, p.noun(), last.Ending.Problem, last.outputPath, last.Ending.quoteTail())
		return &problem{reason, "Mend the job, and run the same command again.", true}
	}
	reason := fmt.Sprintf("%d launches of the %s in a row had almost no steps like those that were observed.",
		maxFruitless, p.noun())
	return &problem{reason: reason, nextStep: "Let the job run for more steps, and run the same command again."}
}
