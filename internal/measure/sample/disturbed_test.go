package sample_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/sample"
)

func flat(micros float64) []float64 { return slices.Repeat([]float64{micros}, 5) }

func TestDisturbedTimeIsSetAside(t *testing.T) {
	var set sample.Set
	addLaunches(&set, sample.Baseline, flat(100), flat(150), flat(100))
	addLaunches(&set, treeLL, flat(80), flat(80), flat(80))
	table := set.Table(setup)
	point := table.Baseline.Points[0]
	assert.Equal(t, []int{2, 1}, []int{point.Launches, point.SetAside})
	assert.InDelta(t, 100, point.Micros, 1e-9)
	assert.InDelta(t, 150, point.Slowest, 1e-9)
	assert.InDelta(t, 0.2, estimate.GainOf(table.Advantage(table.Curve(treeLL), 0)), 1e-9)
}

func TestClaimsMustHoldForBothReadingsOfAnUnsettledTime(t *testing.T) {
	var set sample.Set
	addLaunches(&set, sample.Baseline, flat(125), flat(100), flat(125))
	addLaunches(&set, treeLL, flat(100), flat(100), flat(100))
	table := set.Table(setup)
	c := table.Compare(table.Curve(treeLL), sample.At(0))
	assert.InDelta(t, 0, c.Advantage, 1e-9, "the fast launch may be the truth")
	assert.False(t, c.RulesOut(estimate.AdvantageOf(0.05)), "and so may the slow ones")
}

func TestOneFastLaunchAmongManyDoesNotSetTheLevel(t *testing.T) {
	var set sample.Set
	addLaunches(&set, sample.Baseline, flat(100), flat(100), flat(50), flat(100), flat(100))
	assert.InDelta(t, 100, set.Table(setup).Baseline.Points[0].Micros, 1e-9)
}

func TestOfVeryManyLaunchesLateOnesCountToo(t *testing.T) {
	var set sample.Set
	addLaunches(&set, sample.Baseline, slices.Repeat([][]float64{flat(101)}, sample.MaxLaunches)...)
	addLaunches(&set, sample.Baseline, slices.Repeat([][]float64{flat(100)}, 9*sample.MaxLaunches)...)
	table := set.Table(setup)
	assert.True(t, table.Thinned)
	assert.InDelta(t, 100.1, table.Baseline.Points[0].Micros, 0.1)
}

// mixed returns a launch that times tree/ll at its first sizes, and the baseline at the others.
func mixed(forcedSizes int, slowdown float64) *sample.Launch {
	launch := &sample.Launch{Setup: setup}
	for i := range 12 {
		s := sample.Sample{Bytes: 1024 << i, Micros: 100 * slowdown}
		if i < forcedSizes {
			s.Candidate = treeLL
		}
		launch.Samples = append(launch.Samples, s)
	}
	return launch
}

func TestUndisturbedLeavesOutSlowLaunchesEvenIfTheyAgree(t *testing.T) {
	undisturbed := []*sample.Launch{mixed(0, 1), mixed(0, 1), mixed(2, 1)}
	slow := []*sample.Launch{mixed(12, 1.3), mixed(10, 1.3)}
	assert.Equal(t, undisturbed, sample.Undisturbed(slices.Concat(slow, undisturbed)))

	withOutlier := mixed(10, 1)
	withOutlier.Samples[11].Micros *= 3
	assert.Len(t, sample.Undisturbed(append(undisturbed, withOutlier)), 4)
}
