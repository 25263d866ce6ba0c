package optimize

import (
	"math"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/sample"
)

const (
	// maxStep is the largest ratio between two sizes that still count as neighbours.
	maxStep = 32
	// rulePrice is the summed advantage that a second rule must add over one wider rule.
	rulePrice = 0.08
	// maxEdges bounds the sizes at which a rule may start or end, for sweeps with thousands of them.
	maxEdges = 128

	// Without repeats, a rule needs this advantage, and this multiple of the curves' roughness.
	unrepeatedAdvantage       = 0.12
	unrepeatedRoughnessFactor = 4
)

// A Win is a span of sizes over which a candidate is proven to beat the baseline.
type Win struct {
	Table *sample.Table
	Curve *sample.Curve
	Span  sample.Span

	credit float64 // summed over the span
}

// A search looks for wins in one table.
type search struct {
	*sample.Table
	standard
	policy    estimate.Policy
	shared    []float64 // per size; see sharedAdvantages
	obstacles *obstacles
}

// credit is the advantage that a rule for the candidate would deliver at a size, or NaN if there may be no such rule.
func (s *search) credit(curve *sample.Curve, i int) float64 {
	if s.obstacles.find(curve, i) != "" || s.hasNeedlessChannels(curve, i) {
		return math.NaN()
	}
	return s.Advantage(curve, i) - s.shared[i]
}

// sharedAdvantages returns, for each size, how much even the worst of several cells beats the baseline by.
//
// The baseline is itself one of the cells. So that much comes from how they were forced, or from slow launches of the
// baseline, and no rule would deliver it. That does not follow if we know NCCL's choice, which may be no candidate.
func sharedAdvantages(table *sample.Table) []float64 {
	shared := make([]float64, len(table.Sizes))
	for i, baseline := range table.Baseline.Points {
		if table.IsControlled || baseline.NCCLChoice.Known {
			continue
		}
		var advantages []float64
		for _, curve := range table.Candidates {
			if curve.Points[i].Launches > 0 && curve.Candidate.Choice().Channels == 0 {
				advantages = append(advantages, math.Log(baseline.Micros/curve.Points[i].Micros))
			}
		}
		if len(advantages) >= config.NumProtocols {
			shared[i] = max(slices.Min(advantages), 0)
		}
	}
	return shared
}

// hasNeedlessChannels reports whether the same cell wins nearly as much with NCCL's own channel count.
// That count is preferred, because it also suits the sizes that were not measured.
func (s *search) hasNeedlessChannels(curve *sample.Curve, i int) bool {
	choice := curve.Candidate.Choice()
	plain := s.Curve(sample.Forcing(config.Choice{Cell: choice.Cell}))
	if choice.Channels == 0 || plain == nil || plain == s.Baseline {
		return false
	}
	return s.Advantage(plain, i) >= max(s.policy.MinAdvantage, s.Advantage(curve, i)-s.policy.MinAdvantage/2)
}

// hasNeighbourBelow reports whether a size exists, and the one before it is near enough to share a rule with it.
func (s *search) hasNeighbourBelow(i int) bool {
	return 0 < i && i < len(s.Sizes) && s.Sizes[i]/s.Sizes[i-1] <= maxStep
}

// wins returns every span over which a candidate is proven. They may overlap.
func (s *search) wins(curve *sample.Curve) (wins []Win) {
	credits := make([]float64, len(s.Sizes))
	for i := range credits {
		credits[i] = s.credit(curve, i)
	}
	for _, stretch := range s.stretchesOfGain(credits) {
		edges := s.clearSizes(curve, stretch, credits)
		for n, first := range edges {
			win := Win{Table: s.Table, Curve: curve, Span: sample.Span{First: first, Last: first - 1}}
			for _, last := range edges[n:] {
				for win.Span.Last < last {
					win.Span.Last++
					win.credit += credits[win.Span.Last]
				}
				if s.isProven(win) {
					wins = append(wins, win)
				}
			}
		}
	}
	return wins
}

// stretchesOfGain returns the longest spans in which every size shows half the minimum gain. A win lies within one.
func (s *search) stretchesOfGain(credits []float64) (stretches []sample.Span) {
	for i, credit := range credits {
		last := len(stretches) - 1
		switch {
		case math.IsNaN(credit) || credit <= s.policy.MinAdvantage/2:
		case last >= 0 && stretches[last].Last == i-1 && s.hasNeighbourBelow(i):
			stretches[last].Last = i
		default:
			stretches = append(stretches, sample.At(i))
		}
	}
	return stretches
}

// clearSizes returns the sizes at which a win may start or end: those with the minimum gain and twice the noise.
func (s *search) clearSizes(curve *sample.Curve, stretch sample.Span, credits []float64) (sizes []int) {
	for i := stretch.First; i <= stretch.Last; i++ {
		needed := 2 * s.policy.MinAdvantage
		if noise := s.Noise(curve, sample.At(i)); noise.Known() {
			needed = max(s.policy.MinAdvantage, 2*noise.StandardError)
		}
		if credits[i] >= needed {
			sizes = append(sizes, i)
		}
	}
	return thin(sizes, max(2, maxEdges*len(sizes)/len(s.Sizes)))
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

func (s *search) isProven(win Win) bool {
	mean := win.credit / float64(win.Span.Len())
	noise := s.Noise(win.Curve, win.Span)
	if !noise.Known() {
		roughness := s.Roughness(win.Curve, win.Span)
		needed := max(2*s.policy.MinAdvantage, unrepeatedAdvantage, unrepeatedRoughnessFactor*roughness)
		return win.Span.Len() >= s.leastUnrepeatedSizes && mean >= needed
	}
	return s.policyFor(win.Span).ProvesGain(estimate.Effect{Advantage: mean, Noise: noise})
}

func (s *search) policyFor(span sample.Span) estimate.Policy {
	if !s.isIsolated(span) {
		return s.policy
	}
	stricter := s.policy.Among(s.isolatedOddsFactor)
	stricter.Needed *= s.isolatedGainFactor
	return stricter
}

func (s *search) isIsolated(span sample.Span) bool {
	return span.Len() == 1 && (s.hasNeighbourBelow(span.First) || s.hasNeighbourBelow(span.First+1))
}

// bestWins returns, ascending, the wins that do not overlap and save the most after paying for each rule.
func (s *search) bestWins() []Win {
	endingAt := make([][]Win, len(s.Sizes))
	for _, curve := range s.Candidates {
		for _, win := range s.wins(curve) {
			endingAt[win.Span.Last] = append(endingAt[win.Span.Last], win)
		}
	}
	// This is weighted interval scheduling: best[i] is the best selection among the sizes before the i-th.
	type selection struct {
		score   float64
		lastWin *Win
	}
	best := make([]selection, len(s.Sizes)+1)
	for i, wins := range endingAt {
		best[i+1] = best[i]
		for n, win := range wins {
			score := best[win.Span.First].score + win.credit - min(rulePrice, win.credit/2)
			if score > best[i+1].score {
				best[i+1] = selection{score, &wins[n]}
			}
		}
	}
	var chosen []Win
	for win := best[len(s.Sizes)].lastWin; win != nil; win = best[win.Span.First].lastWin {
		chosen = append(chosen, *win)
	}
	slices.Reverse(chosen)
	return chosen
}
