package sample

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// confidence is the level of every reported margin, and of every claim that a gain is ruled out.
const confidence = 0.95

// GainOf turns an advantage into the share of the baseline's time that is saved.
func GainOf(advantage float64) float64 { return -math.Expm1(-advantage) }

// AdvantageOf turns a share of the baseline's time into a difference of logarithms.
func AdvantageOf(gain float64) float64 { return -math.Log1p(-gain) }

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
	Advantage      float64 // the mean over the sizes
	BestAdvantage  float64 // the same, of Table.BestAdvantage
	LeastAdvantage float64
	Noise
	Launches, BaselineLaunches int // the fewest calm ones at any of the sizes
}

// Compare compares a candidate with the baseline over a span that it covers.
func (t *Table) Compare(curve *Curve, span Span) Comparison {
	c := Comparison{Noise: t.Noise(curve, span), LeastAdvantage: math.Inf(1)}
	c.Launches, c.BaselineLaunches = math.MaxInt, math.MaxInt
	for i := span.First; i <= span.Last; i++ {
		advantage := t.Advantage(curve, i)
		c.Advantage += advantage / float64(span.Len())
		c.BestAdvantage += t.BestAdvantage(curve, i) / float64(span.Len())
		c.LeastAdvantage = min(c.LeastAdvantage, advantage)
		c.Launches = min(c.Launches, curve.Points[i].Launches)
		c.BaselineLaunches = min(c.BaselineLaunches, t.Baseline.Points[i].Launches)
	}
	return c
}

// RulesOut reports whether the true advantage is, with confidence, less than the given one.
func (c Comparison) RulesOut(advantage float64) bool {
	return c.ChanceOf(advantage-c.BestAdvantage) <= 1-confidence
}

// RulesOutLoss reports whether the true advantage is, with confidence, more than the negative of the given one.
func (c Comparison) RulesOutLoss(loss float64) bool {
	return c.ChanceOf(loss+c.Advantage) <= 1-confidence
}

// Margin returns how far below the measured gain the true one may lie, or 0 if the noise is unknown.
func (c Comparison) Margin() float64 {
	if !c.Known() {
		return 0
	}
	noise := distuv.StudentsT{Sigma: c.StandardError, Nu: c.freedom}
	lowest := c.Advantage - noise.Quantile((1+confidence)/2)
	return GainOf(c.Advantage) - GainOf(lowest)
}
