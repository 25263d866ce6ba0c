package estimate

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
)

func medianGain(b Belief, treatment int) float64 {
	var gains []float64
	for _, draw := range b.Draws {
		gains = append(gains, draw[treatment])
	}
	return Median(gains)
}

func TestBeliefSeparatesTreatmentsFromDisturbancesAndDrift(t *testing.T) {
	random, gains := rand.New(rand.NewPCG(1, 2)), []float64{0.04, 0, -0.3, 0.02}
	var runs []Run
	for i := range 32 {
		run := Run{Time: 1 + 0.001*float64(i) + 0.002*random.NormFloat64()}
		for treatment, gain := range gains {
			if random.IntN(3) == 0 {
				run.Time, run.Treatments = run.Time-gain, append(run.Treatments, treatment)
			}
		}
		if i%8 == 3 {
			run.Time *= 1.15
		}
		runs = append(runs, run)
	}
	belief := Believe(runs, len(gains))
	for treatment, gain := range gains {
		assert.InDelta(t, gain, medianGain(belief, treatment), 0.008)
	}
	assert.InDelta(t, 0.002, belief.StdDev, 0.0015)
	assert.Equal(t, belief, Believe(runs, len(gains)))
}

func TestContrastSetsADisturbedLaunchAside(t *testing.T) {
	c := Arms{Times: [][]float64{{1, 1.002, 0.998}, {0.961, 1.3, 0.959}}, StdDev: 0.002}.Contrast(0, 1)
	assert.Equal(t, [2]int{0, 1}, c.SetAside)
	assert.InDelta(t, 0.04, c.Gain(), 0.001)
	assert.Less(t, c.Margin(), 0.01)
	assert.Negative(t, c.Unadjusted.Gain())
}

func TestContrastDoesNotTrustLaunchesThatAgreeByLuck(t *testing.T) {
	c := Arms{Times: [][]float64{{1, 1, 1}, {0.98, 0.98, 0.98}}, StdDev: 0.02}.Contrast(0, 1)
	assert.False(t, Once(0.01).ProvesGain(c.Effect))
}

func TestContrastTakesNoLastDigitForAGain(t *testing.T) {
	arms := Arms{Times: [][]float64{{50, 50, 50, 50}, {49, 49, 49, 49}}, Resolution: 1.0 / 50}
	assert.Greater(t, arms.Contrast(0, 1).Margin(), 0.019)
}
