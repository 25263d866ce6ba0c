package optimize

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"gotuner/config"
)

const (
	// maxStep is the largest ratio between two sizes that still count as neighbours.
	maxStep = 32
	// rulePrice is the summed advantage that a second rule must add over one wider rule.
	rulePrice = 0.08
	// maxEdges bounds the sizes at which a rule may start or end, for sweeps with thousands of them.
	maxEdges = 128

	// A win at one size, which its neighbours do not share, must be this much larger and this much less likely to be luck.
	isolatedGainFactor = 3
	isolatedOddsFactor = 100

	// Without repeats, a rule needs this advantage, and this multiple of the scatter between neighbouring sizes.
	unrepeatedAdvantage = 0.12
	unrepeatedScatters  = 4
)

// A win is a run of sizes at which a candidate beats the default.
type win struct {
	arm         *arm
	first, last int
	total       float64 // the summed advantage
}

// A search looks for wins in one grid.
type search struct {
	*grid
	minAdvantage float64
	maxChance    float64                                // that noise alone explains a win
	allowed      func(choice config.Choice, i int) bool // by the other setups, and by wrong values
	forcedAlike  bool
}

// credit is the advantage that a candidate gets credit for at a size; NaN if it may not be chosen there.
func (s *search) credit(a *arm, i int) float64 {
	own := s.baseline.at[i].own
	if a.choice == (config.Choice{Cell: own}) || !s.allowed(a.choice, i) || s.hasNeedlessChannels(a, i) {
		return math.NaN()
	}
	if own != config.LeaveToNCCL() || s.forcedAlike {
		return s.advantage(a, i)
	}
	// The default is itself one of the cells. When even the worst of several beats it,
	// that much comes from how they were forced, and no rule would deliver it.
	worst, measured := math.Inf(1), 0
	for _, other := range s.candidates {
		if other.at[i] != nil && other.choice.Channels == 0 {
			worst, measured = min(worst, s.advantage(other, i)), measured+1
		}
	}
	if measured < config.NumProtocols {
		return s.advantage(a, i)
	}
	return s.advantage(a, i) - max(worst, 0)
}

// hasNeedlessChannels reports whether the same cell wins nearly as much with NCCL's own count, which also suits unmeasured sizes.
func (s *search) hasNeedlessChannels(a *arm, i int) bool {
	return a.choice.Channels != 0 && slices.ContainsFunc(s.candidates, func(plain *arm) bool {
		return plain.choice == config.Choice{Cell: a.choice.Cell} && s.advantage(plain, i) >= max(s.minAdvantage, s.advantage(a, i)-s.minAdvantage/2)
	})
}

func (s *search) areNeighbours(i, j int) bool {
	return i >= 0 && j < len(s.sizes) && s.sizes[j]/s.sizes[i] <= maxStep
}

// wins returns every run of sizes at which a candidate is proven.
func (s *search) wins(a *arm) (wins []win) {
	credits := make([]float64, len(s.sizes))
	for i := range credits {
		credits[i] = s.credit(a, i)
	}
	for start := 0; start < len(credits); start++ {
		// Every size of a rule must show a gain, and those at its ends a clear one.
		var edges []int
		sums := []float64{0}
		end := start
		for ; end < len(credits) && credits[end] > s.minAdvantage/2 && (end == start || s.areNeighbours(end-1, end)); end++ {
			sums = append(sums, sums[end-start]+credits[end])
			if s.isClear(a, end, credits[end]) {
				edges = append(edges, end)
			}
		}
		edges = thin(edges, max(2, maxEdges*len(edges)/len(credits)))
		for n, first := range edges {
			for _, last := range edges[n:] {
				if w := (win{a, first, last, sums[last+1-start] - sums[first-start]}); s.isProven(w) {
					wins = append(wins, w)
				}
			}
		}
		start = max(start, end-1)
	}
	return wins
}

// thin keeps about count of the items, with the first and the last.
func thin(items []int, count int) []int {
	if len(items) <= count {
		return items
	}
	kept := make([]int, count)
	for i := range kept {
		kept[i] = items[i*(len(items)-1)/(count-1)]
	}
	return kept
}

func (s *search) isClear(a *arm, i int, credit float64) bool {
	standardError, freedom := s.noise(a, i, i)
	if freedom == 0 {
		return credit >= 2*s.minAdvantage
	}
	return credit >= max(s.minAdvantage, 2*standardError)
}

func (s *search) isProven(w win) bool {
	mean := w.total / float64(w.last-w.first+1)
	standardError, freedom := s.noise(w.arm, w.first, w.last)
	if freedom == 0 {
		return w.last > w.first && mean >= max(2*s.minAdvantage, unrepeatedAdvantage, unrepeatedScatters*s.scatter(w))
	}
	needed, maxChance := s.minAdvantage, s.maxChance
	if w.first == w.last && (s.areNeighbours(w.first-1, w.first) || s.areNeighbours(w.first, w.first+1)) {
		needed, maxChance = needed*isolatedGainFactor, maxChance/isolatedOddsFactor
	}
	return mean >= needed && chanceOf(mean, standardError, freedom) <= maxChance
}

// chanceOf returns the probability that noise alone gives an advantage this large.
func chanceOf(advantage, standardError, freedom float64) float64 {
	return distuv.StudentsT{Sigma: standardError, Nu: freedom}.Survival(advantage)
}

// scatter estimates the noise of an advantage without repeats, from how rough the curves are round a win.
func (s *search) scatter(w win) float64 {
	const reach = 4
	var jumps, bends []float64
	for i := max(1, w.first-reach); i <= min(len(s.sizes)-1, w.last+reach); i++ {
		// The jumps at the win's ends are the effect, not noise.
		if i != w.first && i != w.last+1 {
			jumps = append(jumps, s.advantage(w.arm, i)-s.advantage(w.arm, i-1))
		}
		// The other candidates may be losing ground steadily, so only their bends count.
		for _, a := range s.candidates {
			if a != w.arm && i >= 2 {
				bends = append(bends, s.advantage(a, i)-2*s.advantage(a, i-1)+s.advantage(a, i-2))
			}
		}
	}
	// The divisors are those medians for normal noise of unit deviation.
	return max(medianMagnitude(jumps)/0.95, medianMagnitude(bends)/1.65)
}

func medianMagnitude(values []float64) float64 {
	if values = slices.DeleteFunc(values, math.IsNaN); len(values) == 0 {
		return 0
	}
	slices.SortFunc(values, func(a, b float64) int { return cmp.Compare(math.Abs(a), math.Abs(b)) })
	return math.Abs(values[len(values)/2])
}

// best returns, ascending, the wins that do not overlap and save the most after paying for each rule.
func (s *search) best() []win {
	endingAt := make([][]win, len(s.sizes))
	for _, a := range s.candidates {
		for _, w := range s.wins(a) {
			endingAt[w.last] = append(endingAt[w.last], w)
		}
	}
	scores, final := make([]float64, len(s.sizes)+1), make([]*win, len(s.sizes)+1)
	for i, wins := range endingAt {
		scores[i+1], final[i+1] = scores[i], final[i]
		for n, w := range wins {
			if score := scores[w.first] + w.total - min(rulePrice, w.total/2); score > scores[i+1] {
				scores[i+1], final[i+1] = score, &wins[n]
			}
		}
	}
	var chosen []win
	for w := final[len(s.sizes)]; w != nil; w = final[w.first] {
		chosen = append(chosen, *w)
	}
	slices.Reverse(chosen)
	return chosen
}
