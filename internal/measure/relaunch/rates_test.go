package relaunch

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/tune"
)

var surroundings = map[string]func(*world) *world{
	"others change nothing": func(w *world) *world { return w },
	"others lose":           (*world).withLosers,
}

func TestARuleAndASettingOfFourPercentAreFoundWithinFiftyLaunches(t *testing.T) {
	for name, prepare := range surroundings {
		t.Run(name, func(t *testing.T) {
			share := simulate(t, *seeds, func(t *testing.T, w *world, r rate) {
				rule, setting := prepare(w).plant(w.rules, 0.04), w.plant(w.settings, 0.04)
				result := w.tune(t, worldOptions(t))
				got := written(result)
				hasBoth := slices.Contains(got, rule) && slices.Contains(got, setting)
				r.note("both", hasBoth)
				r.note("both in time", hasBoth && result.Launches <= 50)
				r.note("useless setting", len(result.Settings) > 1)
				r.note("outside margin", got != nil && math.Abs(1-w.trueTime(got)-*result.Gain) > *result.Margin)
				r.note("outside forecast", result.Launches-1 > result.Forecast.Launches[1])
				r["launches"] += result.Launches
			})
			assert.GreaterOrEqual(t, share("both in time"), 0.9)
			assert.LessOrEqual(t, share("useless setting"), 0.05)
			assert.LessOrEqual(t, share("outside margin"), 0.1)
			assert.LessOrEqual(t, share("outside forecast"), 0.1)
		})
	}
}

func TestWithoutAGainHardlyAnythingIsWritten(t *testing.T) {
	for name, prepare := range surroundings {
		t.Run(name, func(t *testing.T) {
			share := simulate(t, *seeds, func(t *testing.T, w *world, r rate) {
				result := prepare(w).tune(t, worldOptions(t))
				r.note("written", written(result) != nil)
				r.note("no gain", result.Verdict == estimate.NoGain)
				r["launches"] += result.Launches
			})
			assert.LessOrEqual(t, share("written"), 0.05)
		})
	}
}

// These jobs break what the search assumes. They may hide a gain, but must not make one up.
func TestNoiseOfOtherKindsIsNotTakenForAGain(t *testing.T) {
	for name, prepare := range map[string]func(w *world){
		"the machine speeds up": func(w *world) {
			w.distort = func(number int, _ []string, time float64) float64 { return time * (1 - 0.003*float64(number)) }
		},
		"the time wanders": func(w *world) {
			level := 1.0
			w.distort = func(_ int, _ []string, time float64) float64 {
				level += 0.015 * w.random.NormFloat64()
				return time * level
			}
		},
		"launches are of two kinds": func(w *world) {
			w.noise, w.disturbed, w.disturbance = 0.002, 0.5, func() float64 { return 0.05 }
		},
		"some launches are lucky": func(w *world) { w.disturbance = func() float64 { return -0.06 } },
		"a setting is fast but often stalls": func(w *world) {
			w.losses["A=1"] = -0.03
			w.distort = func(_ int, has []string, time float64) float64 {
				if slices.Contains(has, "A=1") && w.random.Float64() < 0.4 {
					return time * 1.25
				}
				return time
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			share := simulate(t, *seeds/4, func(t *testing.T, w *world, r rate) {
				prepare(w)
				r.note("written", written(w.tune(t, worldOptions(t))) != nil)
			})
			assert.LessOrEqual(t, share("written"), 0.1)
		})
	}
}

func TestAGainOfTwiceTheMinimumIsHardlyEverRuledOut(t *testing.T) {
	share := simulate(t, *seeds/4, func(t *testing.T, w *world, r rate) {
		w.withLosers().plant(w.rules, 0.02)
		w.noise = 0.005
		result := w.tune(t, worldOptions(t))
		r.note("ruled out", result.Verdict == estimate.NoGain)
		r.note("found", result.Verdict == estimate.FoundRules)
	})
	assert.LessOrEqual(t, share("ruled out"), 0.05)
}

// So short a search tells the confirmation little of the noise.
func TestFewAndNoisyLaunchesProveNothingFalse(t *testing.T) {
	for name, narrow := range map[string]func(w *world, o *Options){
		"one value":   func(w *world, o *Options) { w.shapes, o.Tries = nil, []Try{{"A", []string{"1"}}} },
		"given rules": func(w *world, o *Options) { o.Tries, o.Given = nil, &tune.Rules{Lines: w.rules[:1]} },
	} {
		t.Run(name, func(t *testing.T) {
			share := simulate(t, 2**seeds, func(t *testing.T, w *world, r rate) {
				options := worldOptions(t)
				narrow(w, options)
				w.noise = 0.03
				result := w.tune(t, options)
				r.note("written", written(result) != nil)
				r.note("slower", result.IsSlower)
			})
			assert.LessOrEqual(t, share("written"), 0.05)
			assert.LessOrEqual(t, share("slower"), 0.05)
		})
	}
}
