package estimate

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"gotuner/internal/lists"
)

// A checkpoint can take longer than all that a treatment saves in a whole comparison, and falls on one side by chance.
// A stall that the treatment causes must count against it, though. So stalls are sorted into kinds by their length. If
// a kind keeps its own rhythm, or both sides have it equally often, its mean length is shared between the sides. What a
// stall takes beyond that mean stays where it fell, since a loader's waits give back what was saved. Random stalls that
// are equally long under both sides are shared whole.
//
// By chance, all stalls of a kind can also fall on one side, and then nothing shows whether the other has them. So they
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
	// oneMore is what one more of the other rare stalls would add to a side's mean step. A few understate how much
	// their number varies.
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
	share := func(kind []stall, isWhole bool) {
		part := stat.Mean(lengthsOf(kind), nil)
		for _, s := range kind {
			if isWhole {
				part = s.nanos
			}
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
		share(even, false)
		if areEquallyFrequent(others, counted, excused) {
			share(others, areEquallyLong(others))
		} else {
			shared.oneMore = math.Hypot(shared.oneMore, others[len(others)/2].nanos/min(counted[0], counted[1]))
		}
	}
	return shared
}

// areEquallyFrequent never lets the treatment off a stall that the baseline was not seen to have.
func areEquallyFrequent(kind []stall, steps [2]float64, excused int) bool {
	var counts [2]float64
	for _, s := range kind {
		if !s.isInWashOut {
			counts[s.side]++
		}
	}
	if counts[Baseline] == 0 || counts[Treated] == 0 && excused != Baseline {
		return counts[Treated] == 0 && counts[Baseline] <= mostUnlucky
	}
	chanceOfSoFew := func(side int) float64 {
		return distuv.Binomial{N: counts[0] + counts[1], P: steps[side] / (steps[0] + steps[1])}.CDF(counts[side])
	}
	return chanceOfSoFew(Baseline) > worseRate && chanceOfSoFew(Treated) > betterRate
}

func lengthsOf(stalls []stall) (nanos []float64) {
	for _, s := range stalls {
		nanos = append(nanos, s.nanos)
	}
	return nanos
}

// areEquallyLong reports whether both sides have several, whose mean lengths differ only by chance.
func areEquallyLong(kind []stall) bool {
	times := make([][]float64, 2)
	for _, s := range kind {
		times[s.side] = append(times[s.side], s.nanos)
	}
	speeds := Speeds(times)
	shorter := speeds[Treated].Over(speeds[Baseline])
	return shorter.Known() && shorter.ChanceOf(-shorter.Advantage) > worseRate &&
		shorter.ChanceOf(shorter.Advantage) > betterRate
}
