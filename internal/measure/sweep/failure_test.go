package sweep_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/launch"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/sweep"
)

var errLost = errors.New("node failure")

func isNumber(n int) func(*simulated) bool { return func(l *simulated) bool { return l.number == n } }

func TestNoSingleLaunchCostsARule(t *testing.T) {
	c, options := newSweep(t, 1)
	mustSweep(t, options)
	for number := 1; number <= len(c.launches); number++ {
		for name, disturb := range map[string]func(*cluster){
			"slow": func(c *cluster) { c.slowdown = slowIf(1.5, isNumber(number)) },
			"hung": func(c *cluster) { c.fail = failIf(launch.ErrTimeout, isNumber(number)) },
			"lost": func(c *cluster) { c.fail = failIf(errLost, isNumber(number)) },
		} {
			c, options := newSweep(t, 1)
			disturb(c)
			rules, _ := rulesOf(t, options)
			assert.Equal(t, trueRules, rules, "launch %d is %s", number, name)
		}
	}
}

func TestCandidateThatKeepsFailingIsDroppedAndTheOthersAreNot(t *testing.T) {
	for name, failsFrom := range map[string]int{"from the start": 1, "once it shares launches": 7} {
		c, options := newSweep(t, 1)
		c.fail = failIf(errLost, func(l *simulated) bool { return l.number >= failsFrom && l.forces("tree/ll") })
		rules, outcome := rulesOf(t, options)
		assert.Equal(t, trueRules[1:], rules, name)
		require.Len(t, outcome.Warnings, 1, name)
		assert.Contains(t, outcome.Warnings[0], "dropped tree/ll for allreduce", name)
	}
}

func TestNoGainNeedsEveryCandidateUnlessItFailsInTwoRuns(t *testing.T) {
	c, options := newSweep(t, 1)
	c.factor = oneWinner(0, 0.2)
	c.fail = failIf(errLost, func(l *simulated) bool { return l.forces("tree/ll") })
	first := mustSweep(t, options)
	assert.Equal(t, estimate.Inconclusive, first.Verdict)
	assert.Contains(t, first.Reason, "tree/ll could not be measured")
	assert.Equal(t, estimate.NoGain, mustSweep(t, options).Verdict)
}

func TestWrongValuesAreNeverForgotten(t *testing.T) {
	c, options := newSweep(t, 1)
	c.factor, c.noise, c.wrong, options.Repeats = oneWinner(0.15, 0), 0.3, winner, 2
	require.Equal(t, estimate.Inconclusive, mustSweep(t, options).Verdict)

	c.noise, c.wrong, options.Repeats = 0.01, "", 0
	rules, outcome := rulesOf(t, options)
	assert.Empty(t, rules)
	assert.Contains(t, outcome.Warnings[0], "WRONG VALUES from ring/simple")
}

func TestWrongValuesFromTheDefaultStopTheSweep(t *testing.T) {
	c, options := newSweep(t, 1)
	c.wrong = "default"
	_, err := sweep.Run(t.Context(), options)
	require.ErrorContains(t, err, "WRONG VALUES with nothing forced")

	c.wrong = ""
	rules, _ := rulesOf(t, options)
	assert.Equal(t, trueRules, rules, "the cluster was mended")
}

func TestVerificationThatKeepsFailingIsInconclusive(t *testing.T) {
	for name, fails := range map[string]func(*simulated) bool{
		"under the rules": func(l *simulated) bool { return l.isVerifying && l.forced != nil },
		"altogether":      func(l *simulated) bool { return l.isVerifying },
	} {
		for _, err := range []error{errLost, launch.ErrTimeout} {
			c, options := newSweep(t, 1)
			c.fail = failIf(err, fails)
			outcome := mustSweep(t, options)
			assert.Equal(t, estimate.Inconclusive, outcome.Verdict, name)
			assert.Contains(t, outcome.Reason, err.Error(), name)

			c.fail = nil
			rules, _ := rulesOf(t, options)
			assert.Equal(t, trueRules, rules, name)
		}
	}
}

func TestSpentBudgetLaunchesNothingMore(t *testing.T) {
	c, options := newSweep(t, 1)
	options.Budget, options.Now = time.Nanosecond, time.Now
	_, err := sweep.Run(t.Context(), options)
	require.ErrorContains(t, err, "time budget")
	assert.Empty(t, c.launches)
}

func TestSweepThatRunsOutOfTimeIsInconclusiveAndGoesOn(t *testing.T) {
	c, options := newSweep(t, 1)
	options.Budget = 4 * time.Minute
	outcome := mustSweep(t, options)
	assert.Equal(t, estimate.Inconclusive, outcome.Verdict)
	assert.True(t, outcome.Incomplete)
	assert.Empty(t, outcome.RulesPath, "it must not pass for a result, and replace one")

	options.Budget = 0
	rules, outcome := rulesOf(t, options)
	assert.Equal(t, trueRules, rules)
	assert.Len(t, c.launches, outcome.SearchLaunches+outcome.VerifyLaunches, "no launch is repeated")
}

func TestBudgetLeavesTimeForVerification(t *testing.T) {
	c, options := newSweep(t, 1)
	options.Channels, options.Budget = []uint8{4, 8}, 24*time.Minute
	rules, outcome := rulesOf(t, options)
	assert.True(t, outcome.Incomplete)
	assert.NotEmpty(t, rules)
	assert.Equal(t, 6, outcome.VerifyLaunches)
	assert.LessOrEqual(t, len(c.launches), 24)
}

func TestHangCostsNeitherTheBudgetNorTheRules(t *testing.T) {
	for _, number := range []int{1, 2, 8, 12} {
		c, options := newSweep(t, 1)
		start := c.clock
		c.fail, options.Budget = failIf(launch.ErrTimeout, isNumber(number)), 50*time.Minute
		rules, _ := rulesOf(t, options)
		assert.Equal(t, trueRules, rules, number)
		assert.LessOrEqual(t, c.clock.Sub(start), options.Budget, number)
	}
}

func TestEndlessHangsEndWithTheBudget(t *testing.T) {
	c, options := newSweep(t, 1)
	start := c.clock
	c.fail, options.Budget = func(*simulated) error { return launch.ErrTimeout }, 10*time.Minute
	_, err := sweep.Run(t.Context(), options)
	require.ErrorContains(t, err, "time budget")
	assert.LessOrEqual(t, c.clock.Sub(start), options.Budget)
}
