package estimate_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/measure/estimate"
)

func TestACostThatLandsInTheNextBlockShowsAsAftermath(t *testing.T) {
	const runs, delay = 100, blockSteps
	for name, c := range map[string]struct{ owedMillis, driftMillis float64 }{
		"a debt":            {owedMillis: 3},
		"nothing":           {},
		"a job that drifts": {driftMillis: 0.001},
	} {
		held, shown := 0, 0
		for seed := range uint64(runs) {
			var sides []int
			got := comparePairs(seed, func(_ *rand.Rand, step, side int) float64 {
				sides = append(sides, side)
				isDue := step > delay && sides[step-1-delay] == estimate.Treated
				return when(isDue, c.owedMillis) + c.driftMillis*float64(step)
			}).Aftermath
			if math.Abs(got.Advantage-math.Log1p(c.owedMillis/calmMillis)) < 0.005+2*got.StandardError {
				held++
			}
			if estimate.Screening(0.005, 0.005).ProvesGain(got) {
				shown++
			}
		}
		assert.GreaterOrEqual(t, held, 90, name)
		assert.InDelta(t, when(c.owedMillis > 0, runs), shown, 2, name)
	}
}

func TestAftermathIsUnknownWithoutABlockThatFollowsItsOwnSide(t *testing.T) {
	steps := slices.Repeat([]float64{calmMillis}, blockSteps)
	var alternating, apart []estimate.Pair
	for i := range 8 {
		first := 2 * i * blockSteps
		alternating = append(alternating, estimate.Pair{
			{First: first, Nanos: steps}, {First: first + blockSteps, Nanos: steps},
		})
		// Each is in a launch of its own.
		apart = append(apart, estimate.Pair{
			{First: i % 2 * blockSteps, Nanos: steps}, {First: (i + 1) % 2 * blockSteps, Nanos: steps},
		})
	}
	for _, pairs := range [][]estimate.Pair{alternating, apart} {
		assert.False(t, estimate.ComparePairs(pairs, estimate.WashOut(blockSteps), nil).Aftermath.Known())
	}
}
