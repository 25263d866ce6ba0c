package sample_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/sample"
)

var (
	setup      = sample.Setup{Collective: config.AllReduce, Nodes: 1, Ranks: 8, PipeOps: config.Any}
	treeLLCell = config.Cell{Algorithm: config.Tree, Protocol: config.LL}
	treeLL     = sample.Forcing(config.Choice{Cell: treeLLCell})
)

// addLaunches adds a launch for each list of times. The sizes double from 1K.
func addLaunches(set *sample.Set, candidate sample.Candidate, launches ...[]float64) {
	for _, times := range launches {
		launch := &sample.Launch{Setup: setup}
		for i, micros := range times {
			s := sample.Sample{Bytes: 1024 << i, Candidate: candidate, Micros: micros}
			launch.Samples = append(launch.Samples, s)
		}
		set.Add(launch)
	}
}

func TestTheBaselineIsNeitherACellNorUnknown(t *testing.T) {
	assert.Equal(t, sample.Baseline, sample.Forcing(config.CatchAll().Choice))
	assert.NotEqual(t, sample.Baseline, sample.Forcing(config.Choice{Cell: config.LeaveToNCCL(), Channels: 4}))
	assert.NotEqual(t, sample.Baseline, treeLL, "tree/ll is the zero Cell")
	assert.True(t, treeLL.Is(sample.Known(treeLLCell)))
	assert.False(t, treeLL.Is(sample.MaybeCell{}))
	assert.False(t, sample.Baseline.Is(sample.MaybeCell{}))
}

func TestCompareGivesTheGainOfGeometricMeans(t *testing.T) {
	var set sample.Set
	addLaunches(&set, treeLL, []float64{80, 45}, []float64{80, 45})
	assert.Nil(t, set.Table(setup), "there is no baseline yet")

	addLaunches(&set, sample.Baseline, []float64{101, 50}, []float64{100, 50}, []float64{1e4 / 101, 50})
	table := set.Table(setup)
	c := table.Compare(table.Curve(treeLL), sample.Span{First: 0, Last: 1})
	assert.InDelta(t, 1-math.Sqrt(0.8*0.9), estimate.GainOf(c.Advantage), 1e-9)
	assert.InDelta(t, 0.1, estimate.GainOf(c.LeastAdvantage), 1e-9)
	assert.Equal(t, []int{2, 3}, []int{c.Launches, c.BaselineLaunches})
	assert.Less(t, c.ChanceOf(c.Advantage), 0.001)
	assert.InDelta(t, 0.5, c.ChanceOf(0), 1e-9)
}

func TestOneLaunchEachLeavesTheNoiseUnknown(t *testing.T) {
	var set sample.Set
	addLaunches(&set, sample.Baseline, []float64{100})
	addLaunches(&set, treeLL, []float64{50, 50})
	table := set.Table(setup)
	require.Equal(t, 1, table.NumComparisons(), "only sizes with a baseline count")
	c := table.Compare(table.Curve(treeLL), sample.At(0))
	assert.False(t, c.Known())
	assert.Zero(t, c.Margin())
	assert.InDelta(t, 1, c.ChanceOf(c.Advantage), 0)
}

func TestWrongValuesDisqualifyWhatMayRunTheSameCell(t *testing.T) {
	var set sample.Set
	wrong := sample.Sample{Candidate: treeLL, Micros: 1, Wrong: true}
	set.Add(&sample.Launch{Path: "a", Setup: setup, Samples: []sample.Sample{wrong}})
	forcing := func(algorithm config.Algorithm, protocol config.Protocol) sample.Candidate {
		return sample.Forcing(config.Choice{Cell: config.Cell{Algorithm: algorithm, Protocol: protocol}})
	}
	assert.True(t, set.Disqualified(setup.Target(), forcing(config.Tree, config.AnyProtocol)))
	assert.False(t, set.Disqualified(setup.Target(), forcing(config.Tree, config.Simple)))
	assert.False(t, set.Disqualified(sample.Target{Collective: config.AllReduce, Nodes: 2, Ranks: 16}, treeLL))
	assert.Equal(t, []sample.WrongValues{{Target: setup.Target(), Candidate: treeLL, Path: "a"}}, set.WrongValues())
}
