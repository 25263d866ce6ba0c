package optimize_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/config"
	"gotuner/internal/measure/sample"
	"gotuner/test/harness"
)

func gainAtFourSizes(gain float64) map[int]float64 {
	return map[int]float64{7: gain, 8: gain, 9: gain, 10: gain}
}

func oneSlowLaunchOf(slowCurve int) func(*rand.Rand, int, int) float64 {
	return func(_ *rand.Rand, curve, run int) float64 {
		if curve == slowCurve && run == 1 {
			return 1.5
		}
		return 1
	}
}

func sometimes(share, factor float64) func(*rand.Rand, int, int) float64 {
	return func(r *rand.Rand, _, _ int) float64 {
		if r.Float64() < share {
			return factor
		}
		return 1
	}
}

// This is the table in docs/performance.md.
func TestDisturbancesNeitherHideAGainNorInventOne(t *testing.T) {
	harness.SkipIfShort(t, "simulates many jobs")
	for name, c := range map[string]struct {
		world
		found, foundOrInconclusive, noGain float64
	}{
		"calm":                         {found: 0.95, noGain: 0.9},
		"a slow launch of a loser":     {world: world{slowLaunch: oneSlowLaunchOf(3)}, found: 0.95},
		"slow timings":                 {world: world{slowRow: sometimes(0.02, 3)}, found: 0.9},
		"a slow launch of the default": {world: world{slowLaunch: oneSlowLaunchOf(0)}, foundOrInconclusive: 0.99},
		"a slow launch of the winner":  {world: world{slowLaunch: oneSlowLaunchOf(1)}, foundOrInconclusive: 0.99},
		"many slow launches":           {world: world{slowLaunch: sometimes(0.3, 1.25)}, foundOrInconclusive: 0.9},
	} {
		for _, loss := range []float64{0, 0.1} {
			t.Run(fmt.Sprintf("%s, losers %g", name, loss), func(t *testing.T) {
				t.Parallel()
				w := c.world
				w.candidates, w.runs, w.noise, w.loss = 6, 3, 0.01, loss
				withoutGain := w.simulate(t)
				assert.LessOrEqual(t, withoutGain.rules, 0.05)
				assert.GreaterOrEqual(t, withoutGain.noGain, c.noGain)

				w.gains = gainAtFourSizes(0.15)
				withGain := w.simulate(t)
				assert.GreaterOrEqual(t, withGain.found, c.found)
				assert.GreaterOrEqual(t, withGain.found+withGain.inconclusive, c.foundOrInconclusive)
			})
		}
	}
}

func TestPureNoiseRarelyYieldsARule(t *testing.T) {
	upToTwice := func(r *rand.Rand, _, _ int) float64 { return sometimes(0.05, 1+r.Float64())(r, 0, 0) }
	noisyWinner := func(r *rand.Rand, curve, _ int) float64 {
		if curve == 1 {
			return math.Exp(0.1 * r.NormFloat64())
		}
		return 1
	}
	noisySmallSizes := func(r *rand.Rand, _, size int) float64 {
		if size < 10 {
			return math.Exp(0.2 * r.ExpFloat64())
		}
		return 1
	}
	for name, w := range map[string]world{
		"2%":                        {candidates: 6, runs: 3, noise: 0.02},
		"10%":                       {candidates: 6, runs: 3, noise: 0.1},
		"30%":                       {candidates: 6, runs: 5, noise: 0.3},
		"one candidate":             {candidates: 1, runs: 3, noise: 0.1},
		"two runs":                  {candidates: 2, runs: 2, noise: 0.1},
		"two runs of one":           {candidates: 1, runs: 2, noise: 0.05},
		"per launch":                {candidates: 6, runs: 3, noise: 0.02, launchNoise: 0.1},
		"per launch, one candidate": {candidates: 1, runs: 3, noise: 0.02, launchNoise: 0.1},
		"per launch, many runs":     {candidates: 2, runs: 10, noise: 0.02, launchNoise: 0.1},
		"outliers":                  {candidates: 3, runs: 3, noise: 0.03, slowRow: upToTwice},
		"one noisy candidate":       {candidates: 6, runs: 3, noise: 0.01, slowRow: noisyWinner},
		"noisy small sizes":         {candidates: 6, runs: 3, noise: 0.01, slowRow: noisySmallSizes},
		"one run, 2%":               {candidates: 6, runs: 1, noise: 0.02},
		"one run, 5%":               {candidates: 2, runs: 1, noise: 0.05},
		"one run, 10%":              {candidates: 6, runs: 1, noise: 0.1},
	} {
		t.Run(name, func(t *testing.T) { assert.Less(t, w.simulate(t).rules, 0.05) })
	}
}

func TestTenPercentGainIsFound(t *testing.T) {
	four := gainAtFourSizes(0.1)
	for name, w := range map[string]world{
		"six candidates":   {candidates: 6, runs: 3, noise: 0.02, gains: four},
		"one candidate":    {candidates: 1, runs: 3, noise: 0.02, gains: four},
		"three candidates": {candidates: 3, runs: 3, noise: 0.02, gains: four},
		"two sizes":        {candidates: 6, runs: 3, noise: 0.02, gains: map[int]float64{8: 0.1, 9: 0.1}},
		"noise per launch": {candidates: 6, runs: 5, noise: 0.014, launchNoise: 0.014, gains: four},
	} {
		t.Run(name, func(t *testing.T) { assert.Greater(t, w.simulate(t).found, 0.95) })
	}
}

func TestNoisyDataNeverDeniesAGain(t *testing.T) {
	for name, w := range map[string]world{
		"per row":    {candidates: 6, runs: 3, noise: 0.1},
		"per launch": {candidates: 1, runs: 3, noise: 0.01, launchNoise: 0.1},
		"one run":    {candidates: 6, runs: 1, noise: 0.01},
	} {
		w.gains = gainAtFourSizes(0.07)
		t.Run(name, func(t *testing.T) { assert.Less(t, w.simulate(t).noGain, 0.05) })
	}
}

func BenchmarkCandidates(b *testing.B) {
	for _, channelCounts := range []int{16, 127} {
		r := rand.New(rand.NewPCG(1, 1))
		w := world{noise: 0.01, loss: -0.1}
		var set sample.Set
		for run := range 3 {
			baseline := w.launch(r, 0, run)
			baseline.Channels.Total = config.MaxChannels
			set.Add(baseline)
			for n := range 6 * channelCounts {
				launch := w.launch(r, 1+n%6, run)
				for i, s := range launch.Samples {
					choice := config.Choice{Cell: s.Candidate.Choice().Cell, Channels: uint8(1 + n/6)}
					launch.Samples[i].Candidate = sample.Forcing(choice)
				}
				set.Add(launch)
			}
		}
		b.Run(fmt.Sprint(6*channelCounts), func(b *testing.B) {
			for b.Loop() {
				mustOptimize(b, &set)
			}
		})
	}
}
