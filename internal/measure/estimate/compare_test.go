package estimate_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/measure/estimate"
)

// agreeingBlocks returns five blocks whose steps scatter by 2%, but whose pairs all show exactly the same loss.
func agreeingBlocks(loss float64) (series estimate.Series) {
	random := rand.New(rand.NewPCG(1, 2))
	for block := range 5 {
		side := float64(block % 2)
		for range 30 {
			scatter := 0.02 * random.NormFloat64()
			for _, nanos := range []float64{1 + loss*side + scatter, 1 + loss*side - scatter} {
				series = append(series, estimate.Step{Index: len(series), Nanos: nanos, Share: side})
			}
		}
	}
	return series
}

func TestFewPairsThatAgreeProveOnlyALossBeyondTheStepsScatter(t *testing.T) {
	judge := func(loss float64) estimate.Confirmation {
		c := estimate.Once(0.01).Confirm([]estimate.Series{agreeingBlocks(loss)}, estimate.Known{})
		require.Len(t, c.Pairs, 4)
		assert.InDelta(t, -loss, c.Gain(), 0.001)
		return c
	}
	assert.False(t, judge(0.01).IsSlower())
	assert.Greater(t, judge(0.01).Margin(), 0.01)
	assert.True(t, judge(0.05).IsSlower())
}
