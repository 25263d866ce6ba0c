package estimate

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"gotuner/internal/lists"
)

// A checkpoint can take longer than all that a treatment saves in a whole comparison, and falls on one side by chance.
// A stall that the treatment causes must count against it, though. So stalls are sorted into kinds by their length, and
// those of a kind that keep a rhythm share their mean length between the sides. What a stall takes beyond that mean
// stays where it fell, since a loader's waits give back what was saved.
//
// Stalls at random times stay where they fell, and widen the margin. That both sides have about as many proves nothing,
// since a few more under the treatment can outweigh its gain.
//
// By chance, all stalls of a rhythm can fall on one side, and then nothing shows whether the other has them. So they
// are read twice, each time with one side excused. A gain must hold by the reading that is worse for the treatment, and
// the lack of one by the other.

// A stall is the time that one step took beyond the usual.
type stall struct {
	nanos float64
	// These say where it is. The index is that in its launch.
	series, index, block, place, side int
	// One in a wash-out could be due to either side.
	isInWashOut bool
}

func findStalls(blocks []block) (stalls []stall) {
	for i, b := range blocks {
		usualNanos, usualWork := Median(valuesOf(b.steps, nanosOf)), Median(valuesOf(b.steps, workOf))
		for place, step := range b.steps {
			expected := usualNanos
			if usualWork > 0 {
				expected *= max(1, step.Work/usualWork)
			}
			if step.Nanos > stallRatio*expected {
				stalls = append(stalls,
					stall{step.Nanos - expected, b.series, step.Index, i, place, b.side, place < b.washOut()})
			}
		}
	}
	return stalls
}

func kindsOf(stalls []stall) [][]stall {
	stalls = slices.SortedFunc(slices.Values(stalls), func(a, b stall) int { return cmp.Compare(a.nanos, b.nanos) })
	return lists.Runs(stalls, func(before, s stall) bool { return s.nanos <= kindGap*before.nanos })
}

// sharedStalls are those that count equally for both sides.
type sharedStalls struct {
	// perStep is the time that they add to a step, and chance is its standard error.
	perStep, chance float64
	// random are the other rare stalls, and oneMore is what one more of each kind would add to a side's mean step. A
	// few understate how much their number varies.
	random  []stall
	oneMore float64
	// setAside is their share of each side's time.
	setAside [2]float64
}

// doubt returns the standard error that stalls add to an advantage, times the length of a step.
func (s sharedStalls) doubt(advantage float64) float64 {
	return math.Hypot(advantage*s.chance, s.oneMore)
}

// shareStalls takes those that the side does not explain out of the blocks.
func shareStalls(blocks []block, stalls []stall, excused int) (shared sharedStalls) {
	var steps float64
	var counted, nanos [2]float64
	for _, b := range blocks {
		steps, counted[b.side] = steps+float64(len(b.steps)), counted[b.side]+float64(len(b.counted()))
		for _, step := range b.steps {
			nanos[b.side] += step.Nanos
		}
	}
	share := func(kind []stall) {
		part := stat.Mean(lengthsOf(kind), nil)
		for _, s := range kind {
			blocks[s.block].steps[s.place].Nanos -= part
			shared.perStep, shared.chance = shared.perStep+part/steps, math.Hypot(shared.chance, part/steps)
			shared.setAside[s.side] += part / nanos[s.side]
		}
	}

	for _, kind := range kindsOf(stalls) {
		if float64(len(kind)) > rareShare*steps {
			continue
		}
		even, others := splitByRhythm(blocks, kind, excused)
		share(even)
		if areBaselinesBadLuck(others) {
			share(others)
		} else {
			shared.random = append(shared.random, others...)
			shared.oneMore = math.Hypot(shared.oneMore, others[len(others)/2].nanos/min(counted[0], counted[1]))
		}
	}
	return shared
}

// areBaselinesBadLuck reports whether only the baseline has some stalls, and too few for a gain to rest on them.
func areBaselinesBadLuck(stalls []stall) bool {
	var counts [2]int
	for _, s := range stalls {
		if !s.isInWashOut {
			counts[s.side]++
		}
	}
	return counts[Treated] == 0 && counts[Baseline] <= mostUnlucky
}

func lengthsOf(stalls []stall) (nanos []float64) {
	for _, s := range stalls {
		nanos = append(nanos, s.nanos)
	}
	return nanos
}
