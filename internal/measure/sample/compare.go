package sample

import (
	"math"

	"gotuner/internal/measure/estimate"
)

// Advantage returns how much faster than the baseline a candidate is at one size, or NaN if it was not measured there.
// Where a time is not settled, it takes the reading that is worst for the candidate.
func (t *Table) Advantage(curve *Curve, i int) float64 {
	if curve.Points[i].Launches == 0 {
		return math.NaN()
	}
	return t.Baseline.Points[i].level.low - curve.Points[i].level.high
}

// BestAdvantage is like Advantage, but takes the reading that is best for the candidate.
func (t *Table) BestAdvantage(curve *Curve, i int) float64 {
	if curve.Points[i].Launches == 0 {
		return math.NaN()
	}
	return t.Baseline.Points[i].level.high - curve.Points[i].level.low
}

// A Comparison is a candidate against the baseline, over a span of sizes.
type Comparison struct {
	estimate.Effect            // the mean over the sizes
	LeastAdvantage             float64
	Launches, BaselineLaunches int // the fewest undisturbed ones at any of the sizes
}

// Compare compares a candidate with the baseline over a span that it covers.
func (t *Table) Compare(curve *Curve, span Span) Comparison {
	c := Comparison{Effect: estimate.Effect{Noise: t.Noise(curve, span)}, LeastAdvantage: math.Inf(1)}
	c.Launches, c.BaselineLaunches = math.MaxInt, math.MaxInt
	for i := span.First; i <= span.Last; i++ {
		advantage := t.Advantage(curve, i)
		c.Advantage += advantage / float64(span.Len())
		c.Leeway += (t.BestAdvantage(curve, i) - advantage) / float64(span.Len())
		c.LeastAdvantage = min(c.LeastAdvantage, advantage)
		c.Launches = min(c.Launches, curve.Points[i].Launches)
		c.BaselineLaunches = min(c.BaselineLaunches, t.Baseline.Points[i].Launches)
	}
	return c
}
