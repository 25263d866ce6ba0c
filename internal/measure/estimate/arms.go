package estimate

import (
	"math"
	"slices"
)

// earlierFreedom is for how many launches a standard deviation counts that was known beforehand.
const earlierFreedom = 6

// Arms are the times of whole launches under some treatments, which took turns.
type Arms struct {
	Times [][]float64
	// StdDev is that of an undisturbed launch, as earlier ones showed it, or 0 if there were none.
	StdDev float64
	// Resolution is the share by which two times must differ for that to show.
	Resolution float64
}

// Rounds returns how many times every arm has.
func (a Arms) Rounds() int {
	return len(slices.MinFunc(a.Times, func(x, y []float64) int { return len(x) - len(y) }))
}

// A Contrast is how much faster one arm is than another, without the launches that were disturbed.
type Contrast struct {
	Effect
	// Unadjusted is the effect with all launches.
	Unadjusted Effect
	// Undisturbed and SetAside are the times that count and the number of others, by side.
	Undisturbed [2][]float64
	SetAside    [2]int
}

// Contrast compares two arms. All arms tell the noise.
func (a Arms) Contrast(baseline, treated int) (c Contrast) {
	undisturbed := a.withoutDisturbed()
	c.Effect, c.Unadjusted = a.between(undisturbed, baseline, treated), a.between(a.Times, baseline, treated)
	for side, arm := range [2]int{Baseline: baseline, Treated: treated} {
		c.Undisturbed[side], c.SetAside[side] = undisturbed[arm], len(a.Times[arm])-len(undisturbed[arm])
	}
	return c
}

func (a Arms) between(times [][]float64, baseline, treated int) Effect {
	speeds := Speeds(times)
	effect := speeds[treated].Over(speeds[baseline])
	// A few launches can agree by luck, so the standard deviation of earlier ones counts too. It never makes the noise
	// less.
	own := effect.StandardError * effect.StandardError
	earlier := a.StdDev * a.StdDev * (1/float64(len(times[treated])) + 1/float64(len(times[baseline])))
	freedom := effect.Freedom
	if a.StdDev > 0 {
		freedom += earlierFreedom
	}
	variance := max(own, (effect.Freedom*own+(freedom-effect.Freedom)*earlier)/freedom)
	// Rounding does not average out, as like launches round alike. It can feign a whole step, which is then the margin.
	effect.Noise = Noise{math.Sqrt(variance + a.Resolution*a.Resolution/4), freedom}
	return effect
}

func (a Arms) withoutDisturbed() (undisturbed [][]float64) {
	var gaps []float64
	for _, times := range a.Times {
		for i, time := range times {
			for _, earlier := range times[:i] {
				gaps = append(gaps, math.Abs(math.Log(time/earlier))/math.Sqrt2)
			}
		}
	}
	// Most gaps may involve a disturbed launch, so only their lower quartile can be trusted.
	stdDev := max(a.StdDev, a.Resolution, minStdDev, Quantile(0.25, gaps)/QuartileOfMagnitude)
	for _, times := range a.Times {
		limit := Median(times) * math.Exp(OutlierStdDevs*stdDev)
		isOutlier := func(time float64) bool { return time > limit }
		undisturbed = append(undisturbed, slices.DeleteFunc(slices.Clone(times), isOutlier))
	}
	return undisturbed
}
