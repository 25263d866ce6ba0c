package estimate

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// A checkpoint can take longer than all that a treatment saves in a whole comparison, and falls on one side by chance.
// A stall that the treatment causes must count against it, though. So stalls are sorted into kinds by their length, and
// a kind is shared between the sides only as far as it keeps its own rhythm or both have it equally often, and as far
// as it is equally long.
//
// By chance, all stalls of a kind can also fall on one side, and then nothing shows whether the other has them. So they
// are read twice, each time with one side excused. A gain must hold by the reading that is worse for the treatment, and
// the lack of one by the other.

const (
	// A step has stalled if it takes stallRatio times as long as most of its block. Less than that averages out, and so
	// does a kind of stall that is in more than rareShare of the steps.
	stallRatio = 2
	rareShare  = 0.05
	// Stalls are of one kind unless their lengths are kindGap times apart.
	kindGap = 1.5
	// The sides differ if chance would make them so unequal less often than these rates. A little evidence counts
	// against the treatment, and only a lot for it, since a gain must not rest on the baseline's bad luck.
	worseRate, betterRate = 0.05, 0.001
	// So many stalls of a kind that only the baseline has are its bad luck by either reading.
	mostUnlucky = 2
)

// A Stall is the time that one step took beyond the usual, and the step's index in its launch.
type Stall struct {
	Index int     `json:"index"`
	Nanos float64 `json:"ns"`
}

// StallOf returns the stall in a step, if it has one.
func StallOf(index int, nanos, usual float64) (s Stall, has bool) {
	return Stall{index, nanos - usual}, nanos > stallRatio*usual
}

// A stall is one in a pair of blocks.
type stall struct {
	Stall
	pair, side, step int
}

// A sharedKind is stalls that count equally for both sides.
type sharedKind struct {
	// perStep is the time that they add to a step, and chance is its standard error.
	perStep, chance float64
	// vagueness is the standard error of the difference between the sides' lengths, as a share of a length.
	vagueness float64
}

// doubt returns the standard error that they add to an advantage, times the length of a step. More of them would make
// the same saving a smaller share. And unless their lengths show otherwise, they may shrink along with the step.
func (k sharedKind) doubt(advantage float64) float64 {
	return math.Hypot(advantage*k.chance, min(math.Abs(advantage), k.vagueness)*k.perStep)
}

// withoutSharedStalls returns a copy of the pairs, from which it has taken the stalls that the side does not explain.
// It also returns what one more of the others would add to a side's mean step.
func withoutSharedStalls(
	pairs []Pair, washOut int, earlier []Stall, excused int,
) (calm []Pair, shared []sharedKind, oneMore float64) {
	steps := 0.0
	for _, pair := range pairs {
		for side := range pair {
			pair[side].Nanos = slices.Clone(pair[side].Nanos)
			steps += float64(len(pair[side].Nanos))
		}
		calm = append(calm, pair)
	}
	share := func(stalls []stall) {
		common, vagueness, differ := compareLengths(lengthsOf(stalls, washOut))
		kind := sharedKind{vagueness: vagueness}
		for _, s := range stalls {
			if differ {
				s.Nanos = min(common, pairs[s.pair][s.side].Nanos[s.step])
			}
			calm[s.pair][s.side].Nanos[s.step] -= s.Nanos
			kind.perStep, kind.chance = kind.perStep+s.Nanos/steps, math.Hypot(kind.chance, s.Nanos/steps)
		}
		shared = append(shared, kind)
	}
	for _, stalls := range kindsOf(findStalls(pairs)) {
		if float64(len(stalls)) > rareShare*steps {
			continue
		}
		even, others := splitByRhythm(stalls, excused)
		share(even)
		lengths := lengthsOf(others, washOut)
		if cameBefore(others, earlier) || areEquallyFrequent(lengths, excused) {
			share(others)
		} else {
			// A few rare stalls understate how much their number varies, so one more is allowed for.
			oneMore = math.Hypot(oneMore, others[len(others)/2].Nanos/(steps/2-float64(len(pairs)*washOut)))
		}
	}
	return calm, shared, oneMore
}

// lengthsOf sorts stalls by side. One in a wash-out could be due to either, so it is no evidence.
func lengthsOf(stalls []stall, washOut int) (lengths [2][]float64) {
	for _, s := range stalls {
		if s.step >= washOut {
			lengths[s.side] = append(lengths[s.side], s.Nanos)
		}
	}
	return lengths
}

func findStalls(pairs []Pair) (stalls []stall) {
	for i, pair := range pairs {
		for side, block := range pair {
			usual := Median(block.Nanos)
			for step, nanos := range block.Nanos {
				if found, has := StallOf(block.First+step, nanos, usual); has {
					stalls = append(stalls, stall{found, i, side, step})
				}
			}
		}
	}
	return stalls
}

// LongestStall returns its length, or 0 if no step has stalled.
func LongestStall(pairs []Pair) (nanos float64) {
	for _, s := range findStalls(pairs) {
		nanos = max(nanos, s.Nanos)
	}
	return nanos
}

func kindsOf(stalls []stall) (kinds [][]stall) {
	slices.SortFunc(stalls, func(a, b stall) int { return cmp.Compare(a.Nanos, b.Nanos) })
	for i, s := range stalls {
		if i == 0 || s.Nanos > kindGap*stalls[i-1].Nanos {
			kinds = append(kinds, nil)
		}
		kinds[len(kinds)-1] = append(kinds[len(kinds)-1], s)
	}
	return kinds
}

// cameBefore reports whether a few stalls each came at the same step of another launch, and took about as long. Too few
// to count, they are then the job's first evaluation, or its only checkpoint.
func cameBefore(stalls []stall, earlier []Stall) bool {
	isNew := func(s stall) bool {
		return !slices.ContainsFunc(earlier, func(old Stall) bool {
			return old.Index == s.Index && s.Nanos < kindGap*old.Nanos
		})
	}
	return len(stalls) < leastBeats && !slices.ContainsFunc(stalls, isNew)
}

// areEquallyFrequent never lets the treatment off a stall that the baseline was not seen to have.
func areEquallyFrequent(lengths [2][]float64, excused int) bool {
	underBaseline, underTreatment := len(lengths[Baseline]), len(lengths[Treated])
	if underBaseline == 0 || underTreatment == 0 && excused != Baseline {
		return underTreatment == 0 && underBaseline <= mostUnlucky
	}
	counts := distuv.Binomial{N: float64(underBaseline + underTreatment), P: 0.5}
	return counts.CDF(float64(underBaseline)) > worseRate && counts.CDF(float64(underTreatment)) > betterRate
}

// compareLengths returns the shorter of the sides' mean lengths, a sharedKind's vagueness, and whether the sides may
// differ. Only that much of each stall is then shared.
func compareLengths(lengths [2][]float64) (common, vagueness float64, differ bool) {
	if lengths[Baseline] == nil || lengths[Treated] == nil {
		return 0, 0, false
	}
	var means, variances [2]float64 // of the means
	for side, own := range lengths {
		means[side], variances[side] = stat.MeanVariance(own, nil)
		variances[side] /= float64(len(own))
	}
	fewer := min(len(lengths[Baseline]), len(lengths[Treated]))
	noise := Noise{math.Sqrt(variances[Baseline] + variances[Treated]), float64(fewer - 1)}
	common, longer := min(means[Baseline], means[Treated]), means[Treated]-means[Baseline]
	if noise.StandardError > 0 && noise.ChanceOf(longer) > worseRate && noise.ChanceOf(-longer) > betterRate {
		return common, noise.StandardError / common, false
	}
	return common, 0, true
}
