package optimize

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/report/bytesize"
	"gotuner/internal/measure/sample"
	"gotuner/match"
)

// A Conclusion sums up the verdicts on all candidates of a search. The commands print it as their own verdict.
type Conclusion string

// The conclusions.
const (
	FoundRules   Conclusion = "rules"
	NoGain       Conclusion = "no-gain" // the data rules out the minimum gain for every candidate and size
	Inconclusive Conclusion = "inconclusive"
)

// A Judgement is a conclusion. An inconclusive one says why, and what to do, each in a sentence.
type Judgement struct {
	Verdict  Conclusion `json:"verdict,omitempty"`
	Reason   string     `json:"reason,omitempty"`
	NextStep string     `json:"next_step,omitempty"`
}

// A Doubt is a reason from outside the samples why a collective's lack of rules proves nothing.
type Doubt struct {
	Collective config.Collective // or AnyCollective
	Shape      match.Comm        // or zero for any
	Reason     string
	NextStep   string
}

func (s *SetupResult) judge(doubts []Doubt, options Options) Judgement {
	if len(s.Rules) > 0 {
		return Judgement{Verdict: FoundRules}
	}
	for _, doubt := range doubts {
		isOfShape := doubt.Shape == match.Comm{} || doubt.Shape == s.Setup.Target().Comm()
		if isOfShape && doubt.Collective.Includes(s.Setup.Collective) {
			return Judgement{Inconclusive, doubt.Reason, doubt.NextStep}
		}
	}
	isSettled := func(m Miss) bool { return !slices.Contains(openCauses, m.Cause) }
	open := slices.DeleteFunc(slices.Clone(s.Misses), isSettled)
	if len(open) == 0 {
		return Judgement{Verdict: NoGain}
	}
	miss := slices.MinFunc(open, func(a, b Miss) int {
		byCause := cmp.Compare(slices.Index(openCauses, a.Cause), slices.Index(openCauses, b.Cause))
		return cmp.Or(byCause, cmp.Compare(b.Gain, a.Gain))
	})
	return Judgement{Inconclusive, miss.String(), cmp.Or(causeTexts[miss.Cause].nextStep, options.MeasureMore, addRuns)}
}

// openGain returns the largest gain that an inconclusive setup may have. It ranks every other setup lower.
func (s *SetupResult) openGain() float64 {
	if s.Verdict != Inconclusive {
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
			if miss.SlowerIn == nil || bySetup[*miss.SlowerIn].Verdict != NoGain {
				continue
			}
			reason := fmt.Sprintf("%s is slower here, but faster in a setup that its rule would also apply to (%s).",
				miss.Candidate, s.Setup)
			bySetup[*miss.SlowerIn].Judgement = Judgement{Inconclusive, reason, causeTexts[Contradicted].nextStep}
		}
	}
}

func (f *Findings) judgeAll(setups []*SetupResult, doubts []Doubt) Judgement {
	withVerdict := func(verdict Conclusion) int {
		return slices.IndexFunc(setups, func(s *SetupResult) bool { return s.Verdict == verdict })
	}
	if withVerdict(FoundRules) >= 0 {
		return Judgement{Verdict: FoundRules}
	}
	if withVerdict(Inconclusive) >= 0 {
		s := slices.MaxFunc(setups, func(a, b *SetupResult) int { return cmp.Compare(a.openGain(), b.openGain()) })
		return Judgement{Inconclusive, fmt.Sprintf("For %s: %s", s.Setup.Target(), s.Reason), s.NextStep}
	}
	// This doubt is about a collective that gave no samples at all.
	if doubts != nil {
		return Judgement{Inconclusive, doubts[0].Reason, doubts[0].NextStep}
	}
	if f.uncompared != nil {
		reason := fmt.Sprintf("Some runs could not be compared (%s).", f.uncompared[0])
		return Judgement{Inconclusive, reason, "Run the default and the candidates in the same way, at the same sizes."}
	}
	return Judgement{Verdict: NoGain}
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
