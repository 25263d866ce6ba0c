package sample

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// confidence is the level of every reported margin.
const confidence = 0.95

// GainOf turns an advantage into the share of the baseline's time that is saved.
func GainOf(advantage float64) float64 { return -math.Expm1(-advantage) }

// AdvantageOf turns a share of the baseline's time into a difference of logarithms.
func AdvantageOf(gain float64) float64 { return -math.Log1p(-gain) }

// Advantage returns how much faster than the baseline a candidate is at one size, or NaN if it was not measured there.
func (t *Table) Advantage(curve *Curve, i int) float64 {
	if curve.Points[i].Launches == 0 {
		return math.NaN()
	}
	return math.Log(t.Baseline.Points[i].Micros / curve.Points[i].Micros)
}

// A Comparison is a candidate against the baseline, over a span of sizes.
type Comparison struct {
	Advantage      float64 // the mean over the sizes
	LeastAdvantage float64
	Noise
	Launches, BaselineLaunches int // the fewest at any of the sizes
}

// Compare compares a candidate with the baseline over a span that it covers.
func (t *Table) Compare(curve *Curve, span Span) Comparison {
	c := Comparison{Noise: t.Noise(curve, span), LeastAdvantage: math.Inf(1)}
	c.Launches, c.BaselineLaunches = math.MaxInt, math.MaxInt
	for i := span.First; i <= span.Last; i++ {
		advantage := t.Advantage(curve, i)
		c.Advantage += advantage / float64(span.Len())
		c.LeastAdvantage = min(c.LeastAdvantage, advantage)
		c.Launches = min(c.Launches, curve.Points[i].Launches)
		c.BaselineLaunches = min(c.BaselineLaunches, t.Baseline.Points[i].Launches)
	}
	return c
}

// Margin returns how far below the measured gain the true one may lie, or 0 if the noise is unknown.
func (c Comparison) Margin() float64 {
	if !c.Known() {
		return 0
	}
	lowest := c.Advantage - c.distribution().Quantile((1+confidence)/2)
	return GainOf(c.Advantage) - GainOf(lowest)
}

// Noise is how far a measured advantage may lie from the true one.
type Noise struct {
	StandardError float64
	freedom       float64 // the degrees of freedom behind the standard error
}

// Known reports whether anything was launched twice, without which the noise cannot be measured.
func (n Noise) Known() bool { return n.freedom > 0 }

// ChanceOf returns the probability that noise alone gives an advantage this large.
func (n Noise) ChanceOf(advantage float64) float64 {
	if !n.Known() {
		return 1
	}
	return n.distribution().Survival(advantage)
}

func (n Noise) distribution() distuv.StudentsT {
	return distuv.StudentsT{Sigma: n.StandardError, Nu: n.freedom}
}
