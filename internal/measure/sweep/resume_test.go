package sweep_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/sweep"
)

func TestResumesAfterTheClusterFails(t *testing.T) {
	c, options := newSweep(t, 1)
	c.fail = failIf(errLost, func(l *simulated) bool { return l.number > 5 })
	_, err := sweep.Run(t.Context(), options)
	require.ErrorContains(t, err, "fails with nothing forced: node failure")

	c.fail, c.launches = nil, nil
	rules, outcome := rulesOf(t, options)
	assert.Equal(t, trueRules, rules, "no candidate is blamed for the cluster")
	assert.Len(t, c.launches, outcome.SearchLaunches+outcome.VerifyLaunches-5)

	c.launches = nil
	rules, _ = rulesOf(t, options)
	assert.Equal(t, trueRules, rules)
	assert.Len(t, c.launches, 1, "a finished sweep only checks that the cluster is the same")

	options.Benchmarks[0].Max *= 2
	_, err = sweep.Run(t.Context(), options)
	assert.ErrorContains(t, err, "choose another --out")
}

func TestStoredResultSaysIfTheClusterCouldNotBeChecked(t *testing.T) {
	c, options := newSweep(t, 1)
	mustSweep(t, options)
	c.fail = func(*simulated) error { return errLost }
	rules, outcome := rulesOf(t, options)
	assert.Equal(t, trueRules, rules)
	assert.Contains(t, outcome.Warnings[0], "could not be checked to be the same")
}

func interruptAfter(t *testing.T, launches int, c *cluster, options *sweep.Options) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	c.fail = func(l *simulated) error {
		if l.number > launches {
			interrupt()
		}
		return nil
	}
	_, err := sweep.Run(ctx, options)
	require.ErrorContains(t, err, "interrupted")
	c.fail = nil
}

func TestResumedSweepRefusesAnotherCluster(t *testing.T) {
	for cause, change := range map[string]func(*cluster){
		"the number of ranks was 2, and is now 4":             func(c *cluster) { c.ranks = 4 },
		"the GPU was Simulated, and is now Newer":             func(c *cluster) { c.gpu = "Newer" },
		"the release was NCCL 2.32.3, and is now NCCL 2.33.1": func(c *cluster) { c.release = "23301" },
		"NCCL_MAX_CTAS was unset, and is now 4": func(c *cluster) {
			c.settings = map[string]string{"NCCL_MAX_CTAS": "4"}
		},
	} {
		for _, isFinished := range []bool{true, false} {
			c, options := newSweep(t, 1)
			if isFinished {
				mustSweep(t, options)
			} else {
				interruptAfter(t, 3, c, options)
			}
			original := *c
			change(c)
			for range 2 {
				_, err := sweep.Run(t.Context(), options)
				require.ErrorContains(t, err, cause)
			}

			*c = original
			rules, _ := rulesOf(t, options)
			assert.Equal(t, trueRules, rules, "the refused launch left no trace")
		}
	}
}

func TestInconclusiveSweepMeasuresMore(t *testing.T) {
	c, options := newSweep(t, 1)
	c.noise, options.Repeats = 0.3, 3
	outcome := mustSweep(t, options)
	require.Equal(t, estimate.Inconclusive, outcome.Verdict)
	assert.Contains(t, outcome.NextStep, "same command")

	c.noise = 0.01
	rules, _ := rulesOf(t, options)
	assert.Equal(t, trueRules, rules)
}

func TestRunsThatAreInconclusiveAloneAddUp(t *testing.T) {
	c, options := newSweep(t, 1)
	c.factor, c.noise, options.Repeats = oneWinner(0, 0.03), 0.04, 2
	runs := 1
	for mustSweep(t, options).Verdict == estimate.Inconclusive {
		runs++
		require.Less(t, runs, 10)
	}
	assert.Greater(t, runs, 1)
}

func TestNewRulesAreNeverVerifiedAgainstOldLaunches(t *testing.T) {
	c, options := newSweep(t, 1)
	mustSweep(t, options)
	options.Channels, c.launches = []uint8{8}, nil
	mustSweep(t, options)
	verifying := 0
	for _, l := range c.launches {
		if l.isVerifying {
			verifying++
		}
	}
	assert.Equal(t, 6, verifying)
}

// sweepAndWrite does what the command does, and returns the name of the rule file that it wrote.
func sweepAndWrite(t *testing.T, options *sweep.Options) string {
	outcome := mustSweep(t, options)
	require.NoError(t, os.WriteFile(outcome.RulesPath, []byte(report.RuleFile(outcome.Result)), 0o644))
	return filepath.Base(outcome.RulesPath)
}

func editRuleFile(t *testing.T, options *sweep.Options, old, replacement string) {
	path := filepath.Join(options.Dir, experiment.RuleFileName)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(text), old)
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(text), old, replacement, 1)), 0o644))
}

func TestEditedRuleFileIsLeftAlone(t *testing.T) {
	_, options := newSweep(t, 1)
	assert.Equal(t, "nccl_tuner.conf", sweepAndWrite(t, options))
	options.Channels = []uint8{8}
	assert.Equal(t, "nccl_tuner.conf", sweepAndWrite(t, options), "a sweep's own file is replaced")
	editRuleFile(t, options, "\n", "\n# Approved.\n")
	assert.Equal(t, "nccl_tuner.conf.new", sweepAndWrite(t, options))
}

const version1Rules = `# Measured rules, written by gotuner. They hold for this hardware and NCCL release.

# allreduce, 1 node, 2 ranks, GPU unknown, NCCL unknown, float sum
# Verified: 12.0% faster (+/- 1.0) at 2 sizes from 1M to 2M (least 11.0%); 3 launches against 3 of the default
allreduce,736K,2944K,ring,simple,*,1,2

# Everything else is NCCL's choice.
*,0,max,*,*,*,*,*
`

// testdata/v1 was written by format version 1, and must resume in every later release.
func newVersion1Sweep(t *testing.T) (*cluster, *sweep.Options) {
	c, options := newSweep(t, 1)
	c.gpu, c.release = "", ""
	options.Benchmarks[0].Min, options.Benchmarks[0].Max = 1<<20, 2<<20
	require.NoError(t, os.CopyFS(options.Dir, os.DirFS("testdata/v1")))
	require.NoError(t, os.WriteFile(filepath.Join(options.Dir, experiment.RuleFileName), []byte(version1Rules), 0o644))
	return c, options
}

func TestStoredFolderStillOpens(t *testing.T) {
	c, options := newVersion1Sweep(t)
	rules, _ := rulesOf(t, options)
	assert.Equal(t, []string{"allreduce,736K,2944K,ring,simple,*,1,2"}, rules)
	assert.Len(t, c.launches, 1, "it only checks that the cluster is the same")
}

func TestEditsAreSeenInAFolderOfVersion1(t *testing.T) {
	_, options := newVersion1Sweep(t)
	assert.Equal(t, "nccl_tuner.conf", sweepAndWrite(t, options))
	for old, replacement := range map[string]string{
		"736K": "512K",
		"allreduce,736K,2944K,ring,simple,*,1,2\n": "",
		"\n\n": "\n# Approved.\n\n",
	} {
		_, options := newVersion1Sweep(t)
		editRuleFile(t, options, old, replacement)
		assert.Equal(t, "nccl_tuner.conf.new", sweepAndWrite(t, options), old)
	}
}
