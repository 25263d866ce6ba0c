package tune

import (
	"fmt"
	"slices"
)

const (
	// maxStrikes is how many failures an arm may be running at before it is blamed.
	maxStrikes = 2
	// maxFruitless is how many launches in a row may teach nothing.
	maxFruitless = 3
)

// A drop is an arm that is blamed for a launch's failure, and does not run again.
type drop struct {
	arm
	launch *launched
}

// findBlame drops an arm at once if a launch failed at its first use, and no other arm can be the cause. Any other
// suspect gets a strike. The doubted arms have one, and have never been seen to work.
func findBlame(launches []*launched) (drops []drop, doubted map[arm]bool) {
	proven, strikes := map[arm]bool{}, map[arm]int{}
	for _, l := range launches {
		for a := range l.proven {
			if !proven[a] && strikes[a] < maxStrikes {
				strikes[a] = 0 // its first use was not to blame
			}
			proven[a] = true
		}
		suspects, isCertain := l.suspects(proven)
		for _, a := range suspects {
			before := strikes[a]
			strikes[a]++
			if isCertain {
				strikes[a] = maxStrikes
			}
			if before < maxStrikes && strikes[a] >= maxStrikes {
				drops = append(drops, drop{a, l})
			}
		}
	}
	doubted = map[arm]bool{}
	for a, count := range strikes {
		doubted[a] = count > 0 && !proven[a]
	}
	return drops, doubted
}

// suspects returns the arms that may have made a launch fail.
func (l *launched) suspects(proven map[arm]bool) (suspects []arm, isCertain bool) {
	var running []arm
	for _, ask := range l.unfinished {
		if a := (arm{ask.Class, ask.Arm}); !slices.Contains(running, a) {
			running = append(running, a)
		}
	}
	untried := slices.DeleteFunc(slices.Clone(running), func(a arm) bool { return proven[a] })
	// The host runs ahead of its GPU. A hang or a faulty kernel is at the oldest call that has not ended, and a crash
	// of the host at the latest.
	switch {
	case len(untried) > 0 && l.Ending.Kind == Hung:
		return untried[:1], true
	case len(untried) > 0 && (l.Ending.Kind == Crashed || l.Ending.Kind == Unknown):
		suspects = slices.Compact([]arm{untried[0], untried[len(untried)-1]})
		return suspects, len(suspects) == 1 && l.Ending.Kind == Crashed
	case l.Ending.isFailure():
		return running, false
	}
	return nil, false
}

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
		// A job that keeps failing must get far each time to be worth launching again.
		enoughSteps := blockSteps(p)
		if l.Ending.isFailure() {
			enoughSteps = leastLaunchSteps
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
