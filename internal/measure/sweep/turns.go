package sweep

import (
	"slices"

	"gotuner/internal/measure/sample"
)

// A contest is the kinds of launch that are compared on one benchmark. The baseline's comes first.
type contest struct {
	kinds  []order
	rounds int  // the fewest undisturbed launches of each kind
	isOpen bool // its result is undecided, so it gets another round
}

// A scoreboard is the launches that some contests have had.
type scoreboard struct {
	launches    history
	undisturbed []*sample.Launch
}

func newScoreboard(launches history) scoreboard {
	return scoreboard{launches, launches.undisturbedRuns()}
}

// samples returns the undisturbed times, and all rows of the launches that had wrong values.
func (b scoreboard) samples() *sample.Set {
	samples := sample.NewSet(b.undisturbed...)
	for _, l := range b.launches {
		if l.hasWrongValues() {
			for _, run := range l.runs {
				samples.Add(run)
			}
		}
	}
	return samples
}

// next returns the first of the pending launches, or nil.
func (b scoreboard) next(contests []contest, limits limits) *order {
	orders := b.pending(contests, limits)
	if orders == nil {
		return nil
	}
	isOwn := func(c contest) bool { return c.kinds[0].Task.benchmark == orders[0].Task.benchmark }
	return controlled(orders[0], contests[slices.IndexFunc(contests, isOwn)].kinds[0], len(orders))
}

// pending returns the launches that are sure to be needed, in their order. The kinds take turns at going first, which
// cancels a steady drift.
func (b scoreboard) pending(contests []contest, limits limits) (orders []order) {
	for round := range limits.undisturbed {
		for _, c := range contests {
			if round >= b.roundsFor(c) {
				continue
			}
			kinds := slices.Clone(c.kinds)
			if round%2 == 1 {
				slices.Reverse(kinds)
			}
			for _, o := range kinds {
				if undisturbed, attempts := b.count(o); undisturbed <= round && attempts < limits.attempts {
					orders = append(orders, o)
				}
			}
		}
	}
	return orders
}

// roundsFor returns how many undisturbed launches of each kind a contest should have.
func (b scoreboard) roundsFor(c contest) int {
	if !c.isOpen {
		return c.rounds
	}
	var counts []int
	for _, o := range c.kinds {
		undisturbed, _ := b.count(o)
		counts = append(counts, undisturbed)
	}
	return max(c.rounds, slices.Min(counts)+1)
}

func (b scoreboard) count(o order) (undisturbed, attempts int) {
	isUndisturbed := func(run *sample.Launch) bool { return slices.Contains(b.undisturbed, run) }
	for _, l := range b.launchesOf(o) {
		attempts++
		if slices.ContainsFunc(l.runs, isUndisturbed) {
			undisturbed++
		}
	}
	return undisturbed, attempts
}

func (b scoreboard) launchesOf(o order) history {
	rules := inline(o.Rules)
	return b.launches.where(func(l *launchLog) bool { return l.benchmark == o.Task.benchmark && l.Rules == rules })
}
