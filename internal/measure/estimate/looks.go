package estimate

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// Whoever looks at a growing sample, and stops when the effect seems clear, gives noise a try at every look. So each
// look is held to a lower rate of false alarms, at which all of them together have the usual one (Pocock's design).

// Looks is the sequential test: the times at which a growing sample is judged.
type Looks struct{ rateOfEach float64 }

// LooksAt takes the amount of data at each look, in any unit.
func LooksAt(amounts []float64) Looks {
	const step = 0.01
	bound := distuv.UnitNormal.Quantile(1 - usualRate)
	for len(amounts) > 1 && chanceToCross(bound, amounts) > usualRate {
		bound += step
	}
	return Looks{distuv.UnitNormal.Survival(bound)}
}

// LooksAfterEach judges a mean after each of its first to its last measurements.
func LooksAfterEach(first, last int) Looks {
	var counts []float64
	for count := first; count <= last; count++ {
		counts = append(counts, float64(count))
	}
	return LooksAt(counts)
}

const usualRate = (1 - confidence) / 2

// Widen returns an effect with as much more noise as it takes for its margin and its verdict to hold wherever the
// measuring stopped.
func (l Looks) Widen(e Effect) Effect {
	if e.Known() {
		student := distuv.StudentsT{Sigma: 1, Nu: e.Freedom}
		e.StandardError *= student.Quantile(1-l.rateOfEach) / student.Quantile(1-usualRate)
	}
	return e
}

// chanceToCross is Siegmund's approximation of the chance that a mean of noise is ever so many standard errors high.
func chanceToCross(bound float64, amounts []float64) float64 {
	const overshoot = 0.583 // of a normal random walk, when it first passes a level
	later := 0.0
	for i := 1; i < len(amounts); i++ {
		fresh := 1 - amounts[i-1]/amounts[i]
		later += math.Exp(-overshoot*bound*math.Sqrt(fresh)) * fresh / 2
	}
	return distuv.UnitNormal.Survival(bound) + bound*distuv.UnitNormal.Prob(bound)*later
}
