// Package estimate turns times into effects, and effects into verdicts. It knows nothing of what was timed.
//
// All arithmetic is on the logarithm of the time, so that a difference is a ratio. Such a difference is called an
// advantage. A gain is the same thing as a share of the baseline's time.
//
// An Effect is a measured advantage with its noise (effect.go). It comes from a fit of a series of timings (fit.go), or
// from any other method that can say how far to trust it. A Policy gives it a Verdict (policy.go), and nothing else in
// gotuner calls an effect proven.
package estimate

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// GainOf turns an advantage into the share of the baseline's time that is saved.
func GainOf(advantage float64) float64 { return -math.Expm1(-advantage) }

// AdvantageOf turns a share of the baseline's time into a difference of logarithms.
func AdvantageOf(gain float64) float64 { return -math.Log1p(-gain) }

// Noise is how far a measured advantage may lie from the true one. The zero value is unknown noise.
type Noise struct {
	StandardError float64
	Freedom       float64 // the degrees of freedom behind the standard error
}

// Known reports whether enough was repeated to measure the noise.
func (n Noise) Known() bool { return n.Freedom > 0 }

// ChanceOf returns the probability that noise alone gives an advantage this large.
func (n Noise) ChanceOf(advantage float64) float64 {
	if !n.Known() {
		return 1
	}
	return n.distribution().Survival(advantage)
}

func (n Noise) distribution() distuv.StudentsT {
	return distuv.StudentsT{Sigma: n.StandardError, Nu: n.Freedom}
}

// An Effect is how much faster than the baseline a treatment is.
type Effect struct {
	Advantage float64
	// Leeway is how much higher the advantage is if doubtful times are read in the treatment's favour.
	Leeway float64
	Noise
}

// BestAdvantage is the advantage with all its leeway.
func (e Effect) BestAdvantage() float64 { return e.Advantage + e.Leeway }

// Gain returns the share of the baseline's time that is saved.
func (e Effect) Gain() float64 { return GainOf(e.Advantage) }

// Margin returns how far below the measured gain the true one may lie, or 0 if the noise is unknown.
func (e Effect) Margin() float64 {
	if !e.Known() {
		return 0
	}
	return e.Gain() - GainOf(e.Advantage-e.distribution().Quantile((1+confidence)/2))
}

// RulesOut reports whether the true advantage is, with confidence, less than the given one.
func (e Effect) RulesOut(advantage float64) bool {
	return e.ChanceOf(advantage-e.BestAdvantage()) <= 1-confidence
}

// NoEffect is that of the baseline itself, which is known exactly.
var NoEffect = Effect{Noise: Noise{Freedom: math.Inf(1)}}

// Over returns how much faster one treatment is than another. It takes their noise to be independent.
func (e Effect) Over(other Effect) Effect {
	noise := Noise{math.Hypot(e.StandardError, other.StandardError), min(e.Freedom, other.Freedom)}
	return Effect{Advantage: e.Advantage - other.Advantage, Noise: noise}
}

// reversed returns the effect of the baseline against the treatment.
func (e Effect) reversed() Effect {
	e.Advantage = -e.BestAdvantage()
	return e
}
