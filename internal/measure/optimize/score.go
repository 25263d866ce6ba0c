package optimize

import (
	"slices"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/sample"
)

// A Score is a candidate's verdict over some sizes, with the evidence.
type Score struct {
	Verdict estimate.Verdict `json:"verdict"`
	Evidence
	// WorstBytes is the size with the evidence's least gain.
	WorstBytes uint64 `json:"least_gain_bytes,omitempty"`
	// IsOpen says that more launches could change the verdict.
	IsOpen bool `json:"-"`
}

// ScoreOf judges a candidate over a span. The chance that noise alone calls something slower is shared among all the
// sizes that are being judged, so that a good file of many rules does not fail by luck.
func ScoreOf(table *sample.Table, candidate sample.Candidate, span sample.Span, minGain float64, allSizes int) Score {
	curve := table.Curve(candidate)
	if curve == nil || !curve.Covers(span) {
		evidence := Evidence{From: table.Sizes[span.First], To: table.Sizes[span.Last], Sizes: span.Len()}
		return Score{Verdict: estimate.Unclear, Evidence: evidence, IsOpen: true}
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

	policy := estimate.Repeatedly(minGain)
	losses := policy.Among(allSizes)
	// A gain at some sizes must not hide a loss at another.
	hasSlowerSize := slices.ContainsFunc(sizes, func(c sample.Comparison) bool {
		return c.BestAdvantage() <= -policy.MinAdvantage && losses.ProvesLoss(c.Effect)
	})
	switch {
	case min(whole.Launches, whole.BaselineLaunches) < 2, table.HostsMayExplain(curve):
		score.Verdict = estimate.Unclear
	case losses.ProvesLoss(whole.Effect), hasSlowerSize:
		score.Verdict = estimate.Slower
	case whole.LeastAdvantage <= -policy.MinAdvantage:
		score.Verdict = estimate.Unclear
	case policy.ProvesGain(whole.Effect):
		score.Verdict = estimate.Faster
	default:
		score.Verdict = losses.Judge(whole.Effect) // by now it is neutral or unclear
	}
	mayGain := score.Verdict == estimate.Neutral && !policy.RulesOutGain(whole.Effect)
	score.IsOpen = score.Verdict == estimate.Unclear || mayGain
	return score
}
