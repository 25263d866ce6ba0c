package estimate_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/measure/estimate"
)

func TestMedian(t *testing.T) {
	assert.Equal(t, 2.0, estimate.Median([]float64{9, 1, 2}))
	assert.Zero(t, estimate.Median(nil))
}

func TestSuccessiveStdDevIgnoresDriftAndStalls(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	times := make([]float64, 2000)
	for i := range times {
		times[i] = math.Exp(0.1*random.NormFloat64() + float64(i)/1000)
		if i%100 == 0 {
			times[i] *= 50
		}
	}
	assert.InDelta(t, 0.1, estimate.SuccessiveStdDev(times), 0.01)
}
