package estimate

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// Whoever looks at a growing sample, and stops when the effect seems clear, gives noise a try at every look. So each
// look is held to a lower rate of false alarms, at which all of them together have the usual one (Pocock's design).

// AtLooks returns noise that is wider by as much as it takes to judge a mean after each of its first to its last
// measurements. Margins and verdicts then hold wherever the measuring stopped.
func (n Noise) AtLooks(first, last int) Noise {
	if !n.Known() {
		return n
	}
	const usualRate = (1 - confidence) / 2
	student := n.distribution()
	n.StandardError *= student.Quantile(1-rateOfEachLook(usualRate, first, last)) / student.Quantile(1-usualRate)
	return n
}

func rateOfEachLook(rateOfAll float64, first, last int) float64 {
	const step = 0.01
	bound := distuv.UnitNormal.Quantile(1 - rateOfAll)
	for last > first && chanceToCross(bound, first, last) > rateOfAll {
		bound += step
	}
	return distuv.UnitNormal.Survival(bound)
}

// chanceToCross is Siegmund's approximation of the chance that a mean of noise is ever so many standard errors high.
func chanceToCross(bound float64, first, last int) float64 {
	const overshoot = 0.583 // of a normal random walk, when it first passes a level
	later := 0.0
	for look := float64(first + 1); look <= float64(last); look++ {
		later += math.Exp(-overshoot*bound/math.Sqrt(look)) / (2 * look)
	}
	return distuv.UnitNormal.Survival(bound) + bound*distuv.UnitNormal.Prob(bound)*later
}
