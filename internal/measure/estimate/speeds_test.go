package estimate_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/measure/estimate"
)

func TestSpeedsShareOneStdDev(t *testing.T) {
	speeds := estimate.Speeds([][]float64{{100, 100 * math.E}, {50, 50 * math.E}, {10}, nil})
	faster := speeds[1].Over(speeds[0])
	assert.InDelta(t, 0.5, faster.Gain(), 1e-9)
	assert.InDelta(t, math.Sqrt(0.5), faster.StandardError, 1e-9)
	assert.InDelta(t, 2, faster.Freedom, 0)
	assert.False(t, speeds[2].Over(speeds[0]).Known())
	assert.False(t, speeds[3].Known())
	assert.Equal(t, faster, faster.Over(estimate.NoEffect))
}
