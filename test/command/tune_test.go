package command_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

func TestTuneFindsTheFastestStepInOneLaunch(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t)
	got, said := s.tune("rules")
	s.assertGains(bestGain, got)
	assert.Len(t, got.Rules, 2)
	for _, rule := range got.Rules {
		assert.Contains(t, s.read("tuned/nccl_tuner.conf"), rule.Rule)
	}
	assert.Positive(t, got.Margin)
	assert.Less(t, got.Margin, got.Gain)
	assert.InEpsilon(t, clockRate*trueStepMillis, got.StepMillis, 0.1)
	assert.Positive(t, got.Steps)
	assert.Equal(t, 1, got.Launches)

	outputs := s.launchOutputs()
	require.Len(t, outputs, 1)
	assert.Contains(t, outputs[0], "switched gradients to tree/simple", "the fastest collective is tried, and loses")
	for _, warning := range []string{"several times", "checkpoints", "round differently", "GPU memory"} {
		assert.Contains(t, said, warning)
	}
	assert.Contains(t, s.read("tuned/report.html"), "ring/simple")
	s.gotuner(0, "check", "--strict", "tuned/nccl_tuner.conf")
	s.assertJobHasEnded()
}

func TestALaterRunGoesOnFromAnObservation(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	s := newTuneShell(t)
	observed := s.gotuner(0, "tune", "--out", "tuned", "--observe-only", "--", s.job)
	assert.Regexp(t, `Rules could affect \d+% of a step. Expect \d+ to \d+ more steps: .* GPU-hours`, observed.out)
	s.requireNothingSwitched()
	s.assertJobHasEnded()

	got, said := s.tune("rules")
	s.assertGains(bestGain, got)
	assert.NotContains(t, said, "watching the job")
}

func TestTuneWritesNoRuleWhereNothingGains(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t, "STANDIN_NO_GAIN=1")
	got, _ := s.tune("no-gain")
	assert.Empty(t, got.Rules)
	assert.Contains(t, s.jobOutput(), "switched")
}

func TestTuneCoversSizesThatVary(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	s := newTuneShell(t, "STANDIN_VARYING_SIZES=1")
	got, _ := s.tune("rules")
	s.assertGains(bestGain, got)
}

func TestTuneFindsTheSameRulesWhateverNCCLReports(t *testing.T) {
	harness.SkipIfShort(t, "tunes five jobs")
	t.Parallel()
	for _, variables := range []string{
		"STANDIN_NESTING_RANK=2", "STANDIN_NO_DRIVER=1", "STANDIN_STALE_TIMES=1",
		"STANDIN_BROADCASTS=1", "STANDIN_RELEASE=23300",
	} {
		t.Run(variables, func(t *testing.T) {
			t.Parallel()
			s := newTuneShell(t, variables)
			got, _ := s.tune("rules")
			s.assertGains(bestGain, got)
			assert.Equal(t, 1, got.Launches)
		})
	}
}

func TestABroadcastWithoutALaunchEventIsNoEstimate(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	s := newTuneShell(t, "STANDIN_RELEASE=23203", "STANDIN_BROADCASTS=1")
	got, said := s.tune("rules")
	s.assertGains(bestGain, got)
	assert.Equal(t, 1, got.Launches)
	assert.Contains(t, s.jobOutput(), "switched activations to tree/")
	assert.Contains(t, said, "NCCL reports no launch of a broadcast")
}

func TestAJobThatCannotBeSteeredIsComparedByWholeLaunches(t *testing.T) {
	harness.SkipIfShort(t, "launches a job some dozen times")
	t.Parallel()
	s := newTuneShell(t, "STANDIN_SHARED_ID=1", "STANDIN_PACE_MICROS=0")
	got, said := s.tune("rules")
	assert.Contains(t, said, "as under NCCL_COMM_ID. So whole launches are compared by their step time.")
	s.assertGains(activationsGain, got) // whole launches leave the channels alone

	launches := len(s.launchOutputs())
	s.tune("rules")
	assert.Len(t, s.launchOutputs(), launches)
}

func TestTuneNeverTriesRingForFP8(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	s := newTuneShell(t, "STANDIN_FP8=1", "STANDIN_NESTING_RANK=2")
	got, _ := s.tune("rules")
	s.assertGains(activationsGain, got)
}

func TestTuneLeavesAnOptInCellAlone(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	s := newTuneShell(t, "STANDIN_OPT_IN=tree/simple")
	s.tune("rules", "--min-gain", "3%")
	assert.NotContains(t, s.jobOutput(), "tree/simple")
	assert.Contains(t, s.jobOutput(), "tree/ll128", "the other cells are tried")
}

func TestTuneMeasuresAGoodRuleFile(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	s := newTuneShell(t)
	got, _ := s.tune("rules", "--rules", s.write("good.conf", gradientsRule+otherwiseNCCL))
	s.assertGains(gradientsGain, got)
	assert.NotContains(t, s.jobOutput(), "switched activations", "there is no search")
}

func TestTuneMeasuresAHarmfulRuleFile(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t)
	harmful := s.write("harmful.conf", fastestCollectiveRule+otherwiseNCCL)
	got := decode[tuning](t, s.gotuner(1, s.args("--rules", harmful)...))
	assert.Equal(t, "no-gain", got.Verdict)
	s.assertClaims(-fastestCollectiveLoss, got)
	assert.Empty(t, got.Rules)
}

func TestTuneBuildsOnTheRulesInTheEnvironment(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	s := newTuneShell(t)
	s.env = append(s.env, "NCCL_TUNER_CONFIG_FILE="+s.write("baseline.conf", gradientsRule+otherwiseNCCL))
	got, _ := s.tune("rules")
	s.assertClaims(activationsGain/(1-gradientsGain), got) // over the baseline
	assert.InDelta(t, bestGain, s.trueGain("tuned/nccl_tuner.conf"), 1e-9, "the file includes the baseline")
}

// The tests of tune rely on the job to notice this.
func TestStandInJobFailsOnHarmfulDecisions(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ variable, rules, want string }{
		{"STANDIN_BARE_RANK=3", gradientsRule, "VIOLATION: ranks disagree"},
		{"STANDIN_FP8=1", gradientsRule, "VIOLATION: Ring for a reduction of fp8"},
		{"STANDIN_SEED=1", "allreduce,0,max,ring,simple,17,*,*\n", "VIOLATION: more channels"},
	} {
		s := newShell(t, c.variable, "STANDIN_STEPS=5", "NCCL_TUNER_PLUGIN="+harness.Library(t))
		s.env = append(s.env, "NCCL_TUNER_CONFIG_FILE="+s.write("rules.conf", c.rules+otherwiseNCCL))
		assert.Contains(t, s.expect(1, harness.Built(t, "standin/job")).errOut, c.want)
	}
}

func TestStandInJobHasItsStatedTruth(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t)
	for rules, want := range map[string]float64{
		"":                    0,
		gradientsRule:         gradientsGain,
		fastestCollectiveRule: -fastestCollectiveLoss,
		gradientsRule + "allreduce,1M,4M,ring,simple,*,1,2\n": bestGain,
	} {
		assert.InDelta(t, want, s.trueGain(s.write("rules.conf", rules+otherwiseNCCL)), 1e-9, rules)
	}
}
