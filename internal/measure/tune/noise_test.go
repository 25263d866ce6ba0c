package tune_test

import (
	"flag"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/report"
)

var simulations = flag.Int("simulations", 40, "how many tunings to simulate for each case")

// frequentStalls is a chance of stalling at which a job loses a tenth of its time.
const frequentStalls = 0.02

// simulate tunes jobs whose steps have 2% of noise, drift by a few percent, and stall at random.
func simulate(t *testing.T, gain, stalls, treeStalls float64, see func(j *job, result *report.Tuning)) {
	if testing.Short() {
		t.Skip("a long simulation, which make test-long runs")
	}
	for seed := range uint64(*simulations) {
		j, options := newJob(t, seed)
		j.effect, j.noise, j.drift, j.stalls = gainOf(gain), 0.02, 0.02, stalls
		j.treeStalls, j.hostStep = treeStalls, 2*time.Millisecond
		see(j, mustTune(t, options))
	}
}

func shareOf(count int) float64 { return float64(count) / float64(*simulations) }

func TestGainOfThreePercentIsFoundWithAnHonestMargin(t *testing.T) {
	t.Parallel()
	found, covered, steps := 0, 0, 0
	simulate(t, 0.03, frequentStalls/10, 0, func(j *job, result *report.Tuning) {
		steps += j.steps
		if result.Verdict != estimate.FoundRules {
			return
		}
		for _, rule := range result.Rules {
			if rule.Text == trueRule {
				found++
			}
		}
		if math.Abs(*result.Gain-0.03) <= *result.Margin {
			covered++
		}
	})
	t.Logf("found in %.1f%%, the margin holds in %.1f%%, %d steps on average",
		100*shareOf(found), 100*shareOf(covered), steps / *simulations)
	assert.GreaterOrEqual(t, shareOf(found), 0.9)
	assert.GreaterOrEqual(t, shareOf(covered), 0.9)
	// The phases at their longest have 11,000 steps, and a tenth of the runs may go on to longer blocks.
	assert.LessOrEqual(t, steps / *simulations, 14_000)
}

// A few more such stalls under the rules would undo the gain, so one run may lack the steps to prove it.
func TestAGainAmongFrequentStallsIsNeitherOverstatedNorDenied(t *testing.T) {
	t.Parallel()
	verdicts, covered := map[estimate.Conclusion]int{}, 0
	simulate(t, 0.03, frequentStalls, 0, func(_ *job, result *report.Tuning) {
		verdicts[result.Verdict]++
		if result.Gain != nil && math.Abs(*result.Gain-0.03) <= *result.Margin {
			covered++
		}
	})
	t.Logf("%v, the margin holds in %.1f%%", verdicts, 100*shareOf(covered))
	assert.LessOrEqual(t, shareOf(verdicts[estimate.NoGain]), 0.05)
	assert.GreaterOrEqual(t, shareOf(covered), 0.9)
}

func TestRulesThatAddToAJobsOwnStallsAreNotWritten(t *testing.T) {
	t.Parallel()
	verdicts := map[estimate.Conclusion]int{}
	// They save 3% of a calm step, and lose 2% in all.
	simulate(t, 0.03, frequentStalls, frequentStalls/2, func(_ *job, result *report.Tuning) {
		verdicts[result.Verdict]++
	})
	t.Log(verdicts)
	assert.LessOrEqual(t, shareOf(verdicts[estimate.FoundRules]), 0.05)
}

func TestNoGainYieldsNoRule(t *testing.T) {
	t.Parallel()
	verdicts := map[estimate.Conclusion]int{}
	simulate(t, 0, frequentStalls, 0, func(_ *job, result *report.Tuning) { verdicts[result.Verdict]++ })
	t.Logf("a rule in %.1f%%, no-gain in %.1f%%",
		100*shareOf(verdicts[estimate.FoundRules]), 100*shareOf(verdicts[estimate.NoGain]))
	assert.LessOrEqual(t, shareOf(verdicts[estimate.FoundRules]), 0.05)
	assert.GreaterOrEqual(t, shareOf(verdicts[estimate.NoGain]), 0.8)
}

// simulateWandering tunes jobs that are as noisy as an H200 under load: a step differs little from the one before it,
// and three times as much from those a dozen steps away.
func simulateWandering(t *testing.T, gain float64, see func(j *job, result *report.Tuning)) {
	if testing.Short() {
		t.Skip("a long simulation, which make test-long runs")
	}
	for seed := range uint64(*simulations) {
		j, options := newJob(t, seed)
		j.effect, j.noise, j.wander = gainOf(gain), 0.002, 0.012
		j.hostStep = 2 * time.Millisecond
		see(j, mustTune(t, options))
	}
}

func TestWanderingStepsGetAnHonestMargin(t *testing.T) {
	t.Parallel()
	covered := 0
	simulateWandering(t, 0.03, func(_ *job, result *report.Tuning) {
		require.Equal(t, estimate.FoundRules, result.Verdict)
		if math.Abs(*result.Gain-0.03) <= *result.Margin {
			covered++
		}
	})
	t.Logf("the margin holds in %.1f%%", 100*shareOf(covered))
	assert.GreaterOrEqual(t, shareOf(covered), 0.9)
}
