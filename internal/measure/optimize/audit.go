package optimize

import (
	"slices"

	"gotuner/internal/measure/sample"
)

// A Standing is how a rule that somebody else wrote compares with the baseline.
type Standing string

// The standings.
const (
	Faster Standing = "faster"
	// Neutral says that no gain is proven, and that a loss as large as the minimum gain is ruled out.
	Neutral Standing = "neutral"
	// Unclear says that such a loss is neither proven nor ruled out.
	Unclear Standing = "inconclusive"
	Slower  Standing = "slower"
	Fails   Standing = "fails" // launches under it crash, hang or give wrong values
)

// A Score is a candidate's standing over some sizes, with the evidence.
type Score struct {
	Standing Standing `json:"verdict"`
	Evidence
	// WorstBytes is the size with the evidence's least gain.
	WorstBytes uint64 `json:"least_gain_bytes,omitempty"`
	// IsOpen says that more launches could change the standing.
	IsOpen bool `json:"-"`
}

// ScoreOf judges a candidate over a span. The chance that noise alone calls something slower is shared among all the
// sizes that are being judged, so that a good file of many rules does not fail by luck.
func ScoreOf(table *sample.Table, candidate sample.Candidate, span sample.Span, minGain float64, allSizes int) Score {
	curve := table.Curve(candidate)
	if curve == nil || !curve.Covers(span) {
		evidence := Evidence{From: table.Sizes[span.First], To: table.Sizes[span.Last], Sizes: span.Len()}
		return Score{Standing: Unclear, Evidence: evidence, IsOpen: true}
	}
	whole := table.Compare(curve, span)
	score := Score{Evidence: evidenceOf(table, span, whole)}
	var sizes []sample.Comparison
	for i := span.First; i <= span.Last; i++ {
		sizes = append(sizes, table.Compare(curve, sample.At(i)))
		if table.Advantage(curve, i) == whole.LeastAdvantage {
			score.WorstBytes = table.Sizes[i]
		}
	}

	least := sample.AdvantageOf(minGain)
	isSlowerBy := func(c sample.Comparison, loss float64) bool {
		return c.BestAdvantage <= -loss && c.ChanceOf(-c.BestAdvantage) <= maxVerifiedChance/float64(allSizes)
	}
	// A gain at some sizes must not hide a loss at another.
	hasSlowerSize := slices.ContainsFunc(sizes, func(c sample.Comparison) bool { return isSlowerBy(c, least) })
	switch {
	case min(whole.Launches, whole.BaselineLaunches) < 2, table.HostsMayExplain(curve):
		score.Standing, score.IsOpen = Unclear, true
	case isSlowerBy(whole, least/2), hasSlowerSize:
		score.Standing = Slower
	case whole.LeastAdvantage <= -least, !whole.RulesOutLoss(least):
		score.Standing, score.IsOpen = Unclear, true
	case whole.Advantage >= least/2 && whole.ChanceOf(whole.Advantage) <= maxVerifiedChance:
		score.Standing = Faster
	default:
		score.Standing, score.IsOpen = Neutral, !whole.RulesOut(least)
	}
	return score
}

// An Audit is how the rules of a file fare on a cluster.
type Audit struct {
	// Verdict is the worst standing among the rules, or Unclear if the file asks for something and none was measured.
	Verdict    Standing     `json:"verdict"`
	Rules      []Finding    `json:"rules"`
	Fallback   []Finding    `json:"fallback"` // it is no rule, and has no say in the verdict
	Unmeasured []Unmeasured `json:"unmeasured"`
	MinGain    float64      `json:"min_gain"`
	BaseTuner  string       `json:"base_tuner,omitempty"`
	Incomplete bool         `json:"incomplete,omitempty"`
	Warnings   []string     `json:"warnings"`
}

// A Finding is about a run of sizes that one line decides in one setup.
type Finding struct {
	Line   int              `json:"line"` // 0 for the fallback
	Rule   string           `json:"rule,omitempty"`
	Choice sample.Candidate `json:"choice"`
	Setup  sample.Setup     `json:"setup"`
	Score
	Problem string `json:"problem,omitempty"` // if it fails
}

// Unmeasured names a rule that decided none of the measured calls.
type Unmeasured struct {
	Line   int    `json:"line"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// Judge sets the verdict.
func (a *Audit) Judge() {
	has := func(standing Standing) bool {
		return slices.ContainsFunc(a.Rules, func(f Finding) bool { return f.Standing == standing })
	}
	switch {
	case has(Fails):
		a.Verdict = Fails
	case has(Slower):
		a.Verdict = Slower
	case has(Unclear), a.Incomplete, len(a.Rules) == 0 && len(a.Unmeasured) > 0:
		a.Verdict = Unclear
	case has(Faster):
		a.Verdict = Faster
	default:
		a.Verdict = Neutral
	}
}

// Passes reports whether the audit shows that no measured rule does harm.
func (a *Audit) Passes() bool { return a.Verdict == Faster || a.Verdict == Neutral }
