package optimize_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/sample"
	"gotuner/internal/rules/lint"
)

var (
	options            = optimize.Options{MinGain: 0.05}
	setup              = sample.Setup{Collective: config.AllReduce, Nodes: 2, Ranks: 16, PipeOps: config.Any}
	winner             = cell(0)
	winnerWithChannels = sample.Forcing(config.Choice{Cell: winner.Choice().Cell, Channels: 4})
)

// A world is a simulated sweep of 17 sizes from 4K, whose truth is known.
type world struct {
	candidates, runs   int
	noise, launchNoise float64         // per row, and shared by a launch's rows
	outliers           float64         // the share of rows that take up to twice as long
	gains              map[int]float64 // of the first candidate, by size
	data               string
}

func cell(i int) sample.Candidate {
	return sample.Forcing(config.Choice{Cell: config.AllReduce.Cells()[i]})
}

func size(i int) uint64 { return 4096 << i }

func (w world) addTo(d *sample.Set, r *rand.Rand) *sample.Set {
	for range w.runs {
		for c := range w.candidates + 1 {
			run, shift := &sample.Launch{Setup: setup}, w.launchNoise*r.NormFloat64()
			for i := range 17 {
				row := sample.Sample{Bytes: size(i), Data: w.data, Candidate: sample.Baseline}
				row.Micros = (20 + float64(size(i))/1e5) * math.Exp(shift+w.noise*r.NormFloat64())
				if r.Float64() < w.outliers {
					row.Micros *= 1 + r.Float64()
				}
				if c > 0 {
					row.Candidate = cell(c - 1)
				}
				if c == 1 {
					row.Micros *= 1 - w.gains[i]
				}
				run.Samples = append(run.Samples, row)
			}
			d.Add(run)
		}
	}
	return d
}

func (w world) dataset(seed int) *sample.Set {
	return w.addTo(&sample.Set{}, rand.New(rand.NewPCG(uint64(seed), 1)))
}

func mustOptimize(t *testing.T, d *sample.Set) *optimize.Result {
	t.Helper()
	findings, err := optimize.Search(d, options)
	require.NoError(t, err)
	return optimize.Summarize(findings, findings.Rules(), &sample.Set{})
}

// share returns in how many of 400 sweeps the result passes a test.
func (w world) share(t *testing.T, test func(*optimize.Result) bool) float64 {
	const sweeps = 400
	count := 0.0
	for seed := range sweeps {
		if test(mustOptimize(t, w.dataset(seed))) {
			count++
		}
	}
	t.Logf("%+v: %.1f%%", w, 100*count/sweeps)
	return count / sweeps
}

func TestPureNoiseRarelyYieldsARule(t *testing.T) {
	for _, w := range []world{
		{candidates: 6, runs: 3, noise: 0.02},
		{candidates: 6, runs: 3, noise: 0.1},
		{candidates: 6, runs: 5, noise: 0.3},
		{candidates: 1, runs: 3, noise: 0.1},
		{candidates: 2, runs: 2, noise: 0.1},
		{candidates: 1, runs: 2, noise: 0.05},
		{candidates: 6, runs: 3, noise: 0.02, launchNoise: 0.1},
		{candidates: 1, runs: 3, noise: 0.02, launchNoise: 0.1},
		{candidates: 3, runs: 3, noise: 0.03, outliers: 0.05},
		{candidates: 6, runs: 1, noise: 0.02},
		{candidates: 2, runs: 1, noise: 0.05},
		{candidates: 6, runs: 1, noise: 0.1},
	} {
		assert.Less(t, w.share(t, func(r *optimize.Result) bool { return len(r.Rules) > 0 }), 0.05, "%+v", w)
	}
}

func TestTenPercentGainIsFound(t *testing.T) {
	two, four := map[int]float64{8: 0.1, 9: 0.1}, map[int]float64{7: 0.1, 8: 0.1, 9: 0.1, 10: 0.1}
	for _, w := range []world{
		{candidates: 6, runs: 3, noise: 0.02, gains: four},
		{candidates: 1, runs: 3, noise: 0.02, gains: four},
		{candidates: 3, runs: 3, noise: 0.02, gains: four},
		{candidates: 6, runs: 3, noise: 0.02, gains: two},
		{candidates: 6, runs: 5, noise: 0.014, launchNoise: 0.014, gains: four},
	} {
		assert.Greater(t, w.share(t, func(r *optimize.Result) bool {
			return len(r.Rules) == 1 && r.Rules[0].Choice == winner.Choice() &&
				r.Rules[0].Covers(setup, size(8)) && r.Rules[0].Covers(setup, size(9))
		}), 0.95, "%+v", w)
	}
}

func TestWhatEarnsARule(t *testing.T) {
	for name, c := range map[string]struct {
		runs  int
		gains map[int]float64
		want  string
	}{
		"bounds lie between sizes": {3, map[int]float64{11: 0.2, 12: 0.2},
			"[allreduce,5888K,23M,ring,simple,*,2,16]"},
		"little reach past the end": {3, map[int]float64{15: 0.2, 16: 0.2},
			"[allreduce,92M,368M,ring,simple,*,2,16]"},
		"under the minimum gain":    {3, map[int]float64{3: 0.03, 4: 0.03, 5: 0.03}, "[]"},
		"isolated and modest":       {3, map[int]float64{8: 0.1}, "[]"},
		"isolated and overwhelming": {3, map[int]float64{8: 0.4}, "[allreduce,736K,1472K,ring,simple,*,2,16]"},
		"a loss splits a rule": {3, map[int]float64{0: 0.2, 1: 0.2, 2: -0.1, 3: 0.2, 4: 0.2},
			"[allreduce,2944,11776,ring,simple,*,2,16 allreduce,23K,92K,ring,simple,*,2,16]"},
		"one run and a modest gain":    {1, map[int]float64{7: 0.08, 8: 0.08, 9: 0.08}, "[]"},
		"one run and an isolated gain": {1, map[int]float64{8: 0.4}, "[]"},
		"one run and a large gain": {1, map[int]float64{11: 0.2, 12: 0.2},
			"[allreduce,5888K,23M,ring,simple,*,2,16]"},
	} {
		result := mustOptimize(t, world{candidates: 2, runs: c.runs, noise: 0.005, gains: c.gains}.dataset(1))
		file, err := config.Parse("", []byte(report.RuleFile(result)))
		require.NoError(t, err)
		assert.Equal(t, c.want, fmt.Sprint(file.Rules[:len(file.Rules)-1]), name)
		assert.Empty(t, lint.Check(file, config.FallbackRingSimple), name)
		assert.Equal(
			t,
			c.runs == 1,
			len(result.Warnings) == 1,
			"only a single run warns that the noise is unknown: %s",
			name,
		)
	}
}

var clearGain = world{candidates: 2, runs: 3, noise: 0.005, gains: map[int]float64{8: 0.2, 9: 0.2}}

func TestWrongValuesDisqualify(t *testing.T) {
	for choice, rules := range map[sample.Candidate]int{
		winner: 0, sample.Baseline: 0, winnerWithChannels: 0, cell(1): 1,
	} {
		d := clearGain.dataset(1)
		d.Add(
			&sample.Launch{
				Path:    "bad.log",
				Setup:   setup,
				Samples: []sample.Sample{{Bytes: 4, Data: "half", Micros: 1, Candidate: choice, Wrong: true}},
			},
		)
		result := mustOptimize(t, d)
		assert.Len(t, result.Rules, rules, choice)
		assert.Regexp(t, "WRONG VALUES .* bad.log", result.Warnings[0])
	}
}

func TestARuleMustSuitEveryDataType(t *testing.T) {
	for gain, rules := range map[float64]int{0.2: 1, 0: 1, -0.1: 0} {
		other := world{candidates: 2, runs: 3, noise: 0.005, gains: map[int]float64{8: gain, 9: gain}, data: "half"}
		result := mustOptimize(t, other.addTo(clearGain.dataset(1), rand.New(rand.NewPCG(2, 2))))
		assert.Len(t, result.Setups, 2, "types are never pooled")
		assert.Len(t, result.Rules, rules, gain)
	}
}

func TestGainSharedByEveryCellIsAnArtefact(t *testing.T) {
	d := &sample.Set{}
	for i := range 3 * 4 * 3 {
		row := sample.Sample{Bytes: size(i % 3), Micros: 50, Candidate: sample.Baseline}
		if c := i / 3 % 4; c > 0 {
			row.Micros, row.Candidate = 40, cell(c-1)
		}
		d.Add(&sample.Launch{Setup: setup, Samples: []sample.Sample{row}})
	}
	assert.Empty(t, mustOptimize(t, d).Rules)
}

func TestChannelCountMustEarnItsPlace(t *testing.T) {
	for micros, want := range map[float64]uint8{79: 0, 70: 4} {
		d := &sample.Set{}
		for i := range 3 * 3 {
			times := map[sample.Candidate]float64{sample.Baseline: 100, winner: 80, winnerWithChannels: micros}
			for choice, time := range times {
				d.Add(
					&sample.Launch{
						Setup:    setup,
						Channels: sample.Channels{Total: 4},
						Samples:  []sample.Sample{{Bytes: size(i % 3), Micros: time, Candidate: choice}},
					},
				)
			}
		}
		assert.Equal(t, want, mustOptimize(t, d).Rules[0].Choice.Channels)
	}
}

func TestVerifyReportsFreshFiguresAndDropsWhatFails(t *testing.T) {
	found := world{candidates: 1, runs: 3, noise: 0.005, gains: map[int]float64{2: 0.2, 3: 0.2, 8: 0.2, 9: 0.2}}
	findings, err := optimize.Search(found.dataset(1), options)
	require.NoError(t, err)
	require.Len(t, findings.Rules(), 2)
	found.gains = map[int]float64{8: 0.1, 9: 0.1}
	fresh := found.dataset(2)
	verified, warnings := optimize.Verify(findings.Rules(), fresh, options)
	result := optimize.Summarize(findings, verified, fresh)
	require.Len(t, result.Rules, 1)
	assert.InDelta(t, 0.1, result.Rules[0].Gain, 0.01)
	assert.Contains(t, warnings[0], "did not hold up")
	row := result.Setups[0].Rows[8]
	assert.InDelta(t, 0.9, row.TunedMicros/row.BaselineMicros, 0.015)
}
