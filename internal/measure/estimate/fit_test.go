package estimate_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/measure/estimate"
)

// noisySteps returns steps with 1% noise that drift by 30%, of which every 50th stalls.
func noisySteps(count int, advantages []float64, exposureAt func(index int) map[int]float64) []estimate.Timing {
	random := rand.New(rand.NewPCG(1, 1))
	steps := make([]estimate.Timing, count)
	for i := range steps {
		exposure := exposureAt(i)
		logTime := 0.01*random.NormFloat64() + 0.3*float64(i)/float64(count)
		for candidate, share := range exposure {
			logTime -= share * advantages[candidate]
		}
		if i%50 == 0 {
			logTime += 2
		}
		steps[i] = estimate.Timing{Index: i, Nanos: 1e7 * math.Exp(logTime), Exposure: exposure}
	}
	return steps
}

func TestFitSeparatesCandidatesThatRanTogether(t *testing.T) {
	advantages := []float64{0.03, -0.2, 0.5}
	steps := noisySteps(1200, advantages, func(index int) map[int]float64 {
		exposure := map[int]float64{}
		if index%2 == 0 {
			exposure[0] = 1
		}
		// The harmful candidate mostly runs beside the good one, and so hides it from a plain comparison.
		if index%6 == 0 || index%6 == 2 || index%12 == 1 {
			exposure[1] = 0.5
		}
		return exposure
	})
	fit := estimate.FitSteps(steps, len(advantages), 1)
	assert.InDelta(t, advantages[0], fit.Effects[0].Advantage, 0.003)
	assert.InDelta(t, advantages[1], fit.Effects[1].Advantage, 0.006)
	assert.False(t, fit.Effects[2].Known(), "it never ran")
	assert.InDelta(t, 0.01, fit.StdDev, 0.002)
}

func inBlocksOfSix(index int) map[int]float64 {
	if (index+3)/6%2 == 0 {
		return nil
	}
	return map[int]float64{0: 1}
}

func compareBlocksOfSix(steps []estimate.Timing) estimate.Effect {
	return estimate.FitSteps(steps, 1, 6).Effects[0]
}

func TestComparisonOfStepsIgnoresDriftAndStalls(t *testing.T) {
	effect := compareBlocksOfSix(noisySteps(1200, []float64{0.03}, inBlocksOfSix))
	assert.InDelta(t, 0.03, effect.Advantage, 0.002)
	// The noise alone would give 0.0012. The drift within a window adds to it.
	assert.InDelta(t, 0.0016, effect.Margin(), 0.0004)
}

func TestStepsOfDifferentLaunchesAreNeverCompared(t *testing.T) {
	steps := noisySteps(1200, []float64{0.03}, inBlocksOfSix)
	for i := range steps {
		steps[i].Launch = len(steps[i].Exposure)
	}
	assert.False(t, compareBlocksOfSix(steps).Known())
}

func TestAFewStepsGiveNoComparison(t *testing.T) {
	assert.False(t, compareBlocksOfSix(noisySteps(60, []float64{0.03}, inBlocksOfSix)).Known())
}

func TestMarginsOfAFitHoldWhenNeighboursAreSlowTogether(t *testing.T) {
	const fits, candidates, blockSteps = 300, 4, 3
	random := rand.New(rand.NewPCG(2, 2))
	covered := 0
	for range fits {
		var steps []estimate.Timing
		level := 0.0
		for range 200 {
			var exposure map[int]float64
			if candidate := random.IntN(candidates + 2); candidate < candidates {
				exposure = map[int]float64{candidate: 1}
			}
			for range blockSteps {
				level = 0.9*level + 0.005*random.NormFloat64()
				step := estimate.Timing{Index: len(steps), Nanos: 1e7 * math.Exp(level), Exposure: exposure}
				steps = append(steps, step)
			}
		}
		effect := estimate.FitSteps(steps, candidates, blockSteps).Effects[0]
		if math.Abs(effect.Advantage) <= effect.Margin() {
			covered++
		}
	}
	assert.InDelta(t, 0.95, float64(covered)/fits, 0.04)
}
