package optimize

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/report/bytesize"
	"gotuner/internal/measure/sample"
	"gotuner/match"
)

// A Doubt is a reason from outside the samples why a collective's lack of rules proves nothing.
type Doubt struct {
	Collective config.Collective // or AnyCollective
	Shape      match.Comm        // or zero for any
	*estimate.Doubt
}

// findDoubt returns nil if the setup's lack of rules would prove that there is no gain.
func (s *SetupResult) findDoubt(doubts []Doubt, options Options) *estimate.Doubt {
	for _, doubt := range doubts {
		isOfShape := doubt.Shape == match.Comm{} || doubt.Shape == s.Setup.Target().Comm()
		if isOfShape && doubt.Collective.Includes(s.Setup.Collective) {
			return doubt.Doubt
		}
	}

	isSettled := func(m Miss) bool { return !slices.Contains(openCauses, m.Cause) }
	open := slices.DeleteFunc(slices.Clone(s.Misses), isSettled)
	if len(open) == 0 {
		return nil
	}
	miss := slices.MinFunc(open, func(a, b Miss) int {
		byCause := cmp.Compare(slices.Index(openCauses, a.Cause), slices.Index(openCauses, b.Cause))
		return cmp.Or(byCause, cmp.Compare(b.Gain, a.Gain))
	})
	return estimate.Doubtf(cmp.Or(causeTexts[miss.Cause].nextStep, options.MeasureMore, addRuns), "%s", miss)
}

// openGain returns the largest gain that an inconclusive setup may have. It ranks every other setup lower.
func (s *SetupResult) openGain() float64 {
	if s.Verdict != estimate.Inconclusive {
		return math.Inf(-1)
	}
	gain := 0.0
	for _, miss := range s.Misses {
		gain = max(gain, miss.Gain)
	}
	return gain
}

// shareContradictions gives a setup the verdict of one that it contradicts, since neither can be trusted alone.
func shareContradictions(setups []*SetupResult) {
	bySetup := map[sample.Setup]*SetupResult{}
	for _, s := range setups {
		bySetup[s.Setup] = s
	}
	for _, s := range setups {
		for _, miss := range s.Misses {
			if miss.SlowerIn == nil || bySetup[*miss.SlowerIn].Verdict != estimate.NoGain {
				continue
			}
			bySetup[*miss.SlowerIn].Judgement = estimate.Conclude(false, estimate.Doubtf(
				causeTexts[Contradicted].nextStep,
				"%s is slower here, but faster in a setup that its rule would also apply to (%s).",
				miss.Candidate, s.Setup))
		}
	}
}

func (f *Findings) judgeAll(setups []*SetupResult, doubts []Doubt) estimate.Judgement {
	someSetupIs := func(verdict estimate.Conclusion) bool {
		return slices.ContainsFunc(setups, func(s *SetupResult) bool { return s.Verdict == verdict })
	}
	var doubt *estimate.Doubt
	switch {
	case someSetupIs(estimate.Inconclusive):
		s := slices.MaxFunc(setups, func(a, b *SetupResult) int { return cmp.Compare(a.openGain(), b.openGain()) })
		doubt = estimate.Doubtf(s.NextStep, "For %s: %s", s.Setup.Target(), s.Reason)
	case doubts != nil: // about a collective that gave no samples at all
		doubt = doubts[0].Doubt
	case f.uncompared != nil:
		doubt = estimate.Doubtf("Run the default and the candidates in the same way, at the same sizes.",
			"Some runs could not be compared (%s).", f.uncompared[0])
	}
	return estimate.Conclude(someSetupIs(estimate.FoundRules), doubt)
}

// String says in a sentence why the candidate has no rule.
func (m Miss) String() string {
	sizes := bytesize.Where(m.From, m.To)
	measured := "no faster"
	if m.Gain > 0 {
		measured = fmt.Sprintf("up to %.1f%% faster", 100*m.Gain)
	}
	explanation := m.Cause.Explanation()
	if m.SlowerIn != nil {
		explanation += fmt.Sprintf(" (%s)", m.SlowerIn)
	}
	return fmt.Sprintf("%s measured %s %s, but %s.", m.Candidate, measured, sizes, explanation)
}
