package sweep_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/record"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/sweep"
)

func TestCalmSweepFindsTheTruthInHalfTheGridsLaunches(t *testing.T) {
	for seed := range uint64(10) {
		c, options := newSweep(t, seed)
		want, grid := trueRules, 7*5
		if seed%2 == 1 {
			options.Channels = []uint8{4, 8}
			want, grid = []string{trueRules[0], "allreduce,736K,5888K,ring,simple,8,1,2"}, 19*5
		}
		rules, outcome := rulesOf(t, options)
		assert.Equal(t, want, rules, "seed %d", seed)
		assert.Equal(t, grid, outcome.GridLaunches)
		assert.LessOrEqual(t, 2*outcome.SearchLaunches, grid)
		assert.Equal(t, 6, outcome.VerifyLaunches)
		assert.Len(t, c.launches, min(len(options.Channels), 1)+outcome.SearchLaunches+outcome.VerifyLaunches)
	}
}

func TestNoRuleAsksForMoreChannelsThanTheCommunicatorHas(t *testing.T) {
	for channels, warning := range map[int]string{4: "the communicator has only 4", 0: "NCCL did not log how many"} {
		c, options := newSweep(t, 1)
		c.channels, options.Channels = channels, []uint8{8}
		rules, outcome := rulesOf(t, options)
		assert.Equal(t, trueRules, rules)
		assert.Contains(t, outcome.Warnings[0], "8 channels were not tried, because "+warning)
	}
}

func vanishesInVerification(c *cluster, choices ...string) {
	c.factor = func(r row) float64 {
		if c.launches[len(c.launches)-1].isVerifying && slices.Contains(choices, r.choice) {
			return 1
		}
		return twoWinners(r)
	}
}

func TestGainThatVanishesIsDropped(t *testing.T) {
	c, options := newSweep(t, 1)
	vanishesInVerification(c, "tree/ll")
	rules, outcome := rulesOf(t, options)
	assert.Equal(t, trueRules[1:], rules)
	assert.Contains(t, outcome.Warnings[0], "did not hold up")

	c, options = newSweep(t, 1)
	vanishesInVerification(c, "tree/ll", "ring/simple")
	outcome = mustSweep(t, options)
	assert.Equal(t, estimate.Inconclusive, outcome.Verdict)
	assert.Contains(t, outcome.Reason, "did not hold up")
}

func TestRepeatsLimitsAnOpenVerdict(t *testing.T) {
	for repeats, want := range map[int]int{0: 15, 3: 3} {
		c, options := newSweep(t, 1)
		c.factor, c.noise, options.Repeats = oneWinner(0, 0), 0.3, repeats
		outcome := mustSweep(t, options)
		assert.Equal(t, estimate.Inconclusive, outcome.Verdict)
		most := 0
		for _, curve := range outcome.Setups[0].Table.Candidates {
			for _, point := range curve.Points {
				most = max(most, point.Launches+point.SetAside)
			}
		}
		assert.Equal(t, want, most)
	}
}

func TestUnderRCCLTheCheapestCellIsACandidate(t *testing.T) {
	for library, want := range map[record.Library][]string{
		record.NCCL: nil,
		record.RCCL: {"allreduce,2944,23M,ring,ll128,*,1,2"},
	} {
		c, options := newSweep(t, 1)
		c.library = library
		c.factor = func(r row) float64 {
			if r.choice == "ring/ll128" {
				return 0.8
			}
			return 1
		}
		rules, _ := rulesOf(t, options)
		assert.Equal(t, want, rules)
	}
}

// Over both types, the winner's gain is below the minimum, and the rival's is above it.
func TestDataTypesAreNotPooled(t *testing.T) {
	c, options := newSweep(t, 1)
	c.types, c.noise = []string{"half", "float"}, 0.003
	c.factor = func(r row) float64 {
		switch {
		case r.choice == winner && r.data == "half":
			return 0.92
		case r.choice == "tree/ll" && r.data == "half":
			return 0.6
		case r.choice == "tree/ll":
			return 1.1
		}
		return 1
	}
	rules, outcome := rulesOf(t, options)
	assert.Equal(t, []string{"allreduce,2944,23M,ring,simple,*,1,2"}, rules)
	assert.Len(t, outcome.Setups, 2)
}

func TestLaunchesOnOtherHostsAreNamed(t *testing.T) {
	c, options := newSweep(t, 1)
	c.slowdown = func(l *simulated) float64 {
		c.host = fmt.Sprint("node", l.number%3)
		return 1
	}
	rules, outcome := rulesOf(t, options)
	assert.Equal(t, trueRules, rules)
	assert.Regexp(t, `different hosts \(node0, node1, node2\).*salloc or sbatch`, strings.Join(outcome.Warnings, "\n"))
}

func TestCommandSurvivesARemoteShellAndAnEqualsSign(t *testing.T) {
	_, options := newSweep(t, 1)
	options.Launcher, options.Tests = []string{"timeout", "20", "ssh", "node"}, "/cuda=12"
	argv := sweep.Commands(options)[0]
	require.Len(t, argv, 5)
	assert.Regexp(t, `^/usr/bin/env \S+ 'NCCL_GOTUNER_RULES=[^']+' .* /bin/sh -c '.*' /cuda=12/all_reduce_perf -b`,
		argv[4])
}
