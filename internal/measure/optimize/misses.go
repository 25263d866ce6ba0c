package optimize

import (
	"slices"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/sample"
)

// A Miss is a run of sizes at which a candidate earned no rule, for one cause.
type Miss struct {
	Candidate sample.Candidate `json:"choice"`
	From      uint64           `json:"from_bytes"`
	To        uint64           `json:"to_bytes"`
	Gain      float64          `json:"gain"` // the largest at any of the sizes; negative for a loss
	Cause     Cause            `json:"cause"`

	Table *sample.Table `json:"-"`
	Span  sample.Span   `json:"-"`
	// SlowerIn is the other setup, if the candidate was Contradicted.
	SlowerIn *sample.Setup `json:"slower_in,omitempty"`
}

// visibleGain is the least gain that shows in a plot. A smaller one that is ruled out needs no explanation.
const visibleGain = 0.02

// Misses says why candidates have no rule where they may be faster than the baseline, or look it.
// The rules are those of the findings that were kept.
func (f *Findings) Misses(rules []Rule) (misses []Miss) {
	for _, s := range f.searches {
		for _, curve := range s.Candidates {
			misses = append(misses, s.misses(curve, rules, f.Wins)...)
		}
	}
	return misses
}

func (s *search) misses(curve *sample.Curve, rules []Rule, wins []Win) (misses []Miss) {
	for i, size := range s.Sizes {
		rule := ruleFor(rules, s.Setup, size)
		hasItsRule := rule != nil && rule.Choice == curve.Candidate.Choice()
		if curve.Points[i].Launches == 0 || hasItsRule {
			continue
		}
		miss := Miss{Candidate: curve.Candidate, From: size, To: size, Table: s.Table, Span: sample.At(i)}
		miss.Gain = 1 - curve.Points[i].Micros/s.Baseline.Points[i].Micros
		miss.Cause = s.causeOfMiss(curve, i, rule != nil, wins)
		if miss.Cause == Contradicted {
			miss.SlowerIn = &s.obstacles.slowerIn(curve.Candidate, i).Setup
		}
		if miss.Gain >= visibleGain || slices.Contains(openCauses, miss.Cause) {
			misses = appendMiss(misses, miss)
		}
	}
	return misses
}

func ruleFor(rules []Rule, setup sample.Setup, size uint64) *Rule {
	for i := range rules {
		if rules[i].Covers(setup, size) {
			return &rules[i]
		}
	}
	return nil
}

// appendMiss extends the last miss if the new one continues it.
func appendMiss(misses []Miss, miss Miss) []Miss {
	if len(misses) == 0 {
		return append(misses, miss)
	}
	last := &misses[len(misses)-1]
	if last.Cause != miss.Cause || last.Span.Last+1 != miss.Span.First {
		return append(misses, miss)
	}
	last.To = miss.To
	last.Span.Last = miss.Span.Last
	last.Gain = max(last.Gain, miss.Gain)
	return misses
}

func (s *search) causeOfMiss(curve *sample.Curve, i int, hasOtherRule bool, wins []Win) Cause {
	if hasOtherRule {
		return Outdone
	}
	c := s.Compare(curve, sample.At(i))
	obstacle := s.obstacles.find(curve, i)
	isWon := func(win Win) bool { return win.Curve == curve && win.Span.Contains(i) }
	switch {
	case slices.ContainsFunc(wins, isWon):
		return Unverified
	// Other hosts or a faulty baseline could hide a gain, as well as feign one.
	case obstacle == OtherHosts, obstacle == FaultyBaseline:
		return obstacle
	case s.isChecked(curve) && s.policy.RulesOutGain(c.Effect), s.losesEverywhere(curve):
		return TooSmall
	// Without a gain here, the other setup contradicts nothing.
	case obstacle != "" && (obstacle != Contradicted || c.Advantage >= s.policy.MinAdvantage):
		return obstacle
	case s.hasNeedlessChannels(curve, i):
		return NeedlessChannels
	}
	return s.causeOfDoubt(curve, i, c)
}

// isChecked reports whether a slow launch of a candidate would have been noticed.
func (s *search) isChecked(curve *sample.Curve) bool { return curve.IsRepeated() || s.IsControlled }

// losesEverywhere reports whether a candidate is so slow at all of several sizes that one launch of it is enough.
func (s *search) losesEverywhere(curve *sample.Curve) bool {
	const hopelessRatio, leastSizes = 1.6, 3
	sizes := 0
	for i, point := range curve.Points {
		if point.Launches > 0 && point.Fastest < hopelessRatio*s.Baseline.Points[i].Slowest {
			return false
		}
		sizes += min(point.Launches, 1)
	}
	return sizes >= leastSizes
}

// causeOfDoubt says why the times themselves neither prove a gain nor rule it out.
func (s *search) causeOfDoubt(curve *sample.Curve, i int, c sample.Comparison) Cause {
	credit := s.credit(curve, i)
	switch {
	case c.Advantage >= s.policy.MinAdvantage && credit < s.policy.MinAdvantage:
		return SharedByAll
	case !c.Known() || !s.isChecked(curve):
		return SingleLaunch
	case !curve.Points[i].IsSettled() || !s.Baseline.Points[i].IsSettled():
		return Disturbed
	case s.policy.ProvesGain(estimate.Effect{Advantage: credit, Noise: c.Noise}) && s.isolatedGainFactor > 1:
		return Isolated
	}
	return Noisy
}
