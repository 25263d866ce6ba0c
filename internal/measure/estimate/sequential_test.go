package estimate_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/measure/estimate"
)

var seeds = flag.Int("seeds", 20, "how often each job is simulated")

// These are the first blocks for steps of seconds, of half a second, and of less.
const slowSteps, mediumSteps, quickSteps = 16, 30, 60

const saved = 0.056

func randomStalls(random *rand.Rand, _ int, _ float64) float64 {
	return when(random.Float64() < 0.02, 0.5+10*random.Float64())
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("a long simulation, which make test-long runs")
	}
}

func TestConfirmationsApproveGainsAndNoLosses(t *testing.T) {
	skipIfShort(t)
	for _, c := range []struct {
		name  string
		first int
		job
	}{
		{"a gain", slowSteps, job{gain: 0.038}},
		{"a gain", quickSteps, job{gain: 0.03}},
		{"a small gain", slowSteps, job{gain: 0.02}},
		{"no gain", slowSteps, job{}},
		{"much noise", quickSteps, job{gain: 0.03, noise: 0.1}},
		{"varying work", quickSteps, job{gain: 0.035, workSpread: 0.42, noise: 0.02}},
		{"evaluations that lose", quickSteps, job{gain: saved, evaluation: 60}},
		{"evaluations that lose", slowSteps, job{gain: saved, evaluation: 60}},
		{"evaluations that cost a little", quickSteps, job{gain: saved, evaluation: 10}},
		{"checkpoints", quickSteps, job{gain: saved, stall: every(500, 83)}},
		{"frequent checkpoints", quickSteps, job{gain: 0.1, stall: every(197, 100)}},
		{"every eighth step slow", quickSteps, job{gain: saved, stall: every(8, 0.5)}},
		{"heat over 30 steps", slowSteps, job{gain: saved, heatSteps: 30}},
		{"heat over 100 steps", mediumSteps, job{gain: saved, heatSteps: 100}},
		{"heat over 200 steps", quickSteps, job{gain: saved, heatSteps: 200}},
		{"a gain that outweighs quick heat", quickSteps, job{gain: 0.12, heatSteps: 10}},
		{"a debt after 6 steps", slowSteps, job{gain: saved, debtSteps: 6}},
		{"a debt after 10 steps", slowSteps, job{gain: saved, debtSteps: 10}},
		{"a debt after 16 steps", mediumSteps, job{gain: saved, debtSteps: 16}},
		{"a debt after 48 steps", quickSteps, job{gain: saved, debtSteps: 48}},
		{"a loader of 8", slowSteps, job{gain: saved, workers: 8}},
		{"a loader of 32", mediumSteps, job{gain: saved, workers: 32}},
		{"frequent stalls", slowSteps, job{gain: saved, stall: causesStalls(0.15, 0.7)}},
		{
			"stalls beside checkpoints", quickSteps,
			job{gain: saved, stall: both(causesStalls(0.01, 11), every(500, 83))},
		},
		{"stalls like checkpoints", quickSteps, job{gain: saved, stall: both(causesStalls(0.003, 28), every(200, 28))}},
		{
			"stalls like checkpoints, with gaps", quickSteps,
			job{gain: saved, stall: both(causesStalls(0.003, 28), every(200, 28)), gap: 700},
		},
		{"stalls among random ones", quickSteps, job{gain: 0.03, stall: both(causesStalls(0.01, 5), randomStalls)}},
		{
			"long stalls among random ones", quickSteps,
			job{gain: saved, stall: both(causesStalls(0.003, 28), byChance(0.005, 28))},
		},
		{"short random stalls", quickSteps, job{gain: 0.03, stall: byChance(0.01, 1.5)}},
		{"checkpoints, with gaps", quickSteps, job{gain: saved, stall: every(200, 28), gap: 700}},
	} {
		t.Run(fmt.Sprint(c.name, ", from ", c.first), func(t *testing.T) {
			t.Parallel()
			truth, mostBlocks := c.truth(), map[int]int{slowSteps: 19, mediumSteps: 20, quickSteps: 28}[c.first]
			var approved, held float64
			var steps []float64
			for seed := range uint64(*seeds) {
				p := c.start(seed)
				got, isApproved := p.confirm(c.first, mostBlocks)
				approved += when(isApproved, 1/float64(*seeds))
				held += when(math.Abs(got.Gain()-truth) <= got.Doubt(), 1/float64(*seeds))
				steps = append(steps, 2*got.TreatedSteps)
			}
			t.Logf("truly %.1f%%: approved in %.0f%%, the margin holds in %.0f%%, %.0f steps",
				100*truth, 100*approved, 100*held, estimate.Median(steps))
			if truth < 0.005 {
				assert.LessOrEqual(t, approved, 0.0501)
			} else {
				assert.GreaterOrEqual(t, approved, 0.8999)
				assert.GreaterOrEqual(t, held, 0.8999)
			}
		})
	}
}

// One confirmation has too few steps to tell this job surely from "stalls among random ones", whose rules lose.
func TestAJobsOwnRandomStallsWidenTheMargin(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	j := job{gain: 0.03, noise: 0.02, stall: randomStalls}
	truth := j.truth()
	var approved, denied, held float64
	for seed := range uint64(*seeds) {
		got, isApproved := j.start(seed).confirm(quickSteps, 28)
		approved += when(isApproved, 1/float64(*seeds))
		denied += when(got.GainsTooLittle(), 1/float64(*seeds))
		held += when(math.Abs(got.Gain()-truth) <= got.Doubt(), 1/float64(*seeds))
	}
	t.Logf("truly %.1f%%: approved in %.0f%%, the margin holds in %.0f%%", 100*truth, 100*approved, 100*held)
	assert.LessOrEqual(t, denied, 0.0501)
	assert.GreaterOrEqual(t, held, 0.8999)
}

func TestRechecksWithdrawWhatNoConfirmationSees(t *testing.T) {
	skipIfShort(t)
	const lifetime = 100_000
	for name, j := range map[string]job{
		"heat over 150 steps":    {gain: saved, heatSteps: 150},
		"a debt after 150 steps": {gain: saved, debtSteps: 150},
		"a stall in 200 steps":   {gain: 0.03, stall: causesStalls(0.005, 12)},
		"a small gain":           {gain: 0.02},
		"a small gain and noise": {gain: 0.02, noise: 0.1, stall: every(500, 83)},
	} {
		for _, first := range []int{slowSteps, quickSteps} {
			t.Run(fmt.Sprint(name, ", from ", first), func(t *testing.T) {
				t.Parallel()
				var approved, withdrawn float64
				var steps []float64
				for seed := range uint64(*seeds) {
					p := j.start(seed)
					if got, isApproved := p.confirm(first, 19); isApproved {
						approved += 1 / float64(*seeds)
						if p.isWithdrawn(got.LongestBlock, lifetime) {
							withdrawn, steps = withdrawn+1/float64(*seeds), append(steps, float64(len(p.sides)))
						}
					}
				}
				t.Logf("approved in %.0f%%, and withdrawn in %.1f%% after %.0f steps", 100*approved, 100*withdrawn,
					estimate.Median(steps))
				if j.truth() < 0 {
					assert.LessOrEqual(t, approved-withdrawn, 0.0501)
				} else {
					assert.LessOrEqual(t, withdrawn, 0.0101)
				}
			})
		}
	}
}
