package estimate

import (
	"math"
	"slices"
)

// disturbedScatters is how much slower than its arm's median a launch may be, and still count.
const disturbedScatters = 4

// Arms are the times of whole launches under some treatments, which took turns.
type Arms struct {
	Times [][]float64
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
	// Calm and SetAside are the times that count and the number of others, by side.
	Calm     [2][]float64
	SetAside [2]int
}

// IsProvenBy does not let a treatment pass that may itself be what disturbs its launches.
func (c Contrast) IsProvenBy(p Policy) bool {
	const byChance = 1
	isSuspect := c.SetAside[Treated] > c.SetAside[Baseline]+byChance
	return p.ProvesGain(c.Effect) && (!isSuspect || p.ProvesGain(c.Unadjusted))
}

// Contrast compares two arms. All arms tell the noise.
func (a Arms) Contrast(baseline, treated int) (c Contrast) {
	calm := withoutDisturbed(a.Times)
	between := func(times [][]float64) Effect {
		speeds := Speeds(times)
		effect := speeds[treated].Over(speeds[baseline])
		// Rounding does not average out, as like launches round alike.
		effect.StandardError = math.Hypot(effect.StandardError, a.Resolution/math.Sqrt(6))
		return effect
	}
	c.Effect, c.Unadjusted = between(calm), between(a.Times)
	for side, arm := range [2]int{Baseline: baseline, Treated: treated} {
		c.Calm[side], c.SetAside[side] = calm[arm], len(a.Times[arm])-len(calm[arm])
	}
	return c
}

// withoutDisturbed takes the scatter from the gaps within each arm, of which a disturbed launch spoils only its own.
func withoutDisturbed(arms [][]float64) (calm [][]float64) {
	var gaps []float64
	for _, times := range arms {
		for i, time := range times {
			for _, earlier := range times[:i] {
				gaps = append(gaps, math.Log(time/earlier)/math.Sqrt2)
			}
		}
	}
	tolerance := math.Exp(disturbedScatters * robustScatter(gaps))
	for _, times := range arms {
		limit := tolerance * Median(times)
		calm = append(calm, slices.DeleteFunc(slices.Clone(times), func(time float64) bool { return time > limit }))
	}
	return calm
}
