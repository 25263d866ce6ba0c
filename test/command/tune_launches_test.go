package command_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/test/harness"
)

const (
	// fewerCTAsGain is the stand-in's, from NCCL_MAX_CTAS=32 to 16.
	fewerCTAsGain   = 1 - 1/1.05
	activationsRule = "allreduce,1728K,2432K,ring,simple,*,1,2"
)

var byThroughput = []string{"--metric", `throughput: ([0-9.]+)`, "--maximize"}

// newGraphShell has a job that captures one step, replays it, and ends by itself.
func newGraphShell(t *testing.T, env ...string) tuneShell {
	t.Parallel()
	return newTuneShell(t, append([]string{"STANDIN_GRAPH=1", "STANDIN_STEPS=20"}, env...)...)
}

func (s tuneShell) tuneByThroughput(verdict string, flags ...string) (got tuning, said string) {
	s.t.Helper()
	return s.tune(verdict, slices.Concat(byThroughput, flags)...)
}

func TestLaunchesFindARuleAndASettingForAGraph(t *testing.T) {
	for name, release := range map[string]int{"with a profiler's interface": 22809, "before 2.28": 22605} {
		t.Run(name, func(t *testing.T) {
			s := newGraphShell(t, "NCCL_MAX_CTAS=32", fmt.Sprint("STANDIN_RELEASE=", release))
			got, said := s.tuneByThroughput("rules", "--try", "NCCL_MAX_CTAS=16,32,64", "--try", "BATCH=2")
			assert.Equal(t, map[string]string{"NCCL_MAX_CTAS": "16"}, got.Settings)
			assert.Equal(t, "NCCL_MAX_CTAS=16\n", s.read("tuned/nccl.env"))
			assert.InDelta(t, activationsGain, s.trueGain("tuned/nccl_tuner.conf"), 1e-9,
				s.read("tuned/nccl_tuner.conf"))
			assert.InDelta(t, 1-(1-activationsGain)*(1-fewerCTAsGain), got.Gain, 0.005)
			assert.Regexp(t, `expect \d+ to \d+ more launches`, said)
			assert.NotContains(t, said, "hardly asked")
			assert.Contains(t, s.read("tuned/report.html"), "gotuner run "+s.dir+"/tuned")

			text := s.gotuner(0, slices.Concat([]string{"tune", "--out", "tuned"}, byThroughput,
				[]string{"--try", "NCCL_MAX_CTAS=16,32,64", "--try", "BATCH=2", "--", s.job})...).out
			assert.Contains(t, text, "With NCCL_MAX_CTAS=16 and 1 new rule, the job is")
			assert.Contains(t, text, "stored verdict")
			assert.Contains(t, s.gotuner(1, "tune", "--out", "tuned", "--", s.job).errOut,
				"--metric 'throughput: ([0-9.]+)' --maximize --try NCCL_MAX_CTAS=16,32,64 --try BATCH=2")
			assert.Len(t, s.launchOutputs(), got.Launches)
		})
	}
}

func TestAPatternWithoutAFigureStopsAfterOneLaunch(t *testing.T) {
	for pattern, cause := range map[string]string{`speed: (\d+)`: "no line", `true gain: (\S+)`: "no positive number"} {
		t.Run(cause, func(t *testing.T) {
			s := newGraphShell(t)
			got, _ := s.tune("inconclusive", "--metric", pattern)
			assert.Contains(t, got.Reason, cause)
			assert.Contains(t, got.Reason, "| throughput: ")
			assert.Len(t, s.launchOutputs(), 1)
			assert.NoFileExists(t, filepath.Join(s.dir, "tuned/nccl_tuner.conf"))
		})
	}
}

func TestValuesThatCrashOrHangCostOnlyThemselves(t *testing.T) {
	harness.SkipIfShort(t, "waits for launches that hang")
	s := newGraphShell(t, "NCCL_MAX_CTAS=32")
	s.job = s.writeScript("job", fmt.Sprintf(
		`case $NCCL_MAX_CTAS in 1) kill -9 $$;; 2) sleep 600;; 4) echo out of memory; exit 0;; esac; exec %s`, s.job))
	got, said := s.tuneByThroughput("rules", "--try", "NCCL_MAX_CTAS=1,2,4,16", "--timeout", "15s")
	assert.Equal(t, map[string]string{"NCCL_MAX_CTAS": "16"}, got.Settings)
	assert.Equal(t, 3, strings.Count(said, "warning: dropped NCCL_MAX_CTAS="), said)
	assert.Equal(t, 3, strings.Count(said, "warning: "), said)
	s.assertJobHasEnded()
}

func TestNothingOfAServersScriptIsLeftRunning(t *testing.T) {
	s := newGraphShell(t)
	s.job = s.writeScript("bench", fmt.Sprintf(`
if [ -f server.pid ] && grep -qs '^State:.[^Z]' /proc/$(cat server.pid)/status; then echo VIOLATION; fi
setsid sh -c 'echo $$ >server.pid; trap "sleep 0.2; exit" TERM; sleep 600 & wait' >/dev/null 2>&1 &
%s`, s.job))
	s.write("given.conf", activationsRule+"\n"+otherwiseNCCL)
	got, _ := s.tuneByThroughput("rules", "--rules", "given.conf")
	assert.InDelta(t, activationsGain, got.Gain, 0.005)
	s.assertJobHasEnded()
}

func TestLaunchesStopIfARankLacksTheVariables(t *testing.T) {
	s := newGraphShell(t, "STANDIN_BARE_RANK=2")
	got, _ := s.tuneByThroughput("inconclusive", "--timeout", "5s")
	assert.Contains(t, got.Reason, "only some ranks left their counts")
	assert.Len(t, s.launchOutputs(), 1)
}

func TestAJobThatHardlyAsksTheTunerIsToldSo(t *testing.T) {
	s := newGraphShell(t, "STANDIN_STEPS=1")
	r := s.gotuner(0, s.args(append(byThroughput, "--observe-only")...)...)
	assert.Contains(t, r.errOut, "vLLM and SGLang have an allreduce of their own")
	assert.Len(t, s.launchOutputs(), 1)
}

// That release of NCCL ignores a path.
func TestLaunchesNameThePluginIfItsPathIsNotLoaded(t *testing.T) {
	s := newGraphShell(t)
	s.job = s.writeScript("job", `case $NCCL_TUNER_PLUGIN in */*) unset NCCL_TUNER_PLUGIN;; esac; exec `+s.job)
	got, _ := s.tuneByThroughput("rules")
	assert.InDelta(t, activationsGain, got.Gain, 0.005)
}

func TestABudgetEndsTheLaunchesAndTheNextRunGoesOn(t *testing.T) {
	harness.SkipIfShort(t, "tunes a job several times")
	s := newGraphShell(t)
	s.job = s.writeScript("job", `[ -f fast ] || [ ! -d tuned/whole-launches/003 ] || sleep 600; exec `+s.job)
	first, _ := s.tuneByThroughput("inconclusive", "--budget", "10s")
	assert.Contains(t, first.Reason, "budget")
	before := s.launchOutputs()[0]
	s.write("fast", "")
	s.tuneByThroughput("rules")
	assert.Equal(t, before, s.launchOutputs()[0])
}

func TestSettingsAreComparedByTheStepAndRulesAreSearchedUnderThem(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	s := newTuneShell(t, "NCCL_MAX_CTAS=32")
	s.job = s.writeScript("job", `echo "CTAs: $NCCL_MAX_CTAS"; exec `+s.job)
	got, _ := s.tune("rules", "--try", "NCCL_MAX_CTAS=16", "--min-gain", "2%")
	assert.Equal(t, "NCCL_MAX_CTAS=16\n", s.read("tuned/nccl.env"))
	assert.Contains(t, s.read("tuned/launches/001/output.log"), "CTAs: 16")
	byRules := s.trueGain("tuned/nccl_tuner.conf")
	assert.GreaterOrEqual(t, byRules, gradientsGain-1e-9)
	assert.InDelta(t, 1-(1-byRules*calmShare)*(1-fewerCTAsGain), got.Gain, 1.5*gainTolerance)
	s.assertJobHasEnded()
	assert.Contains(t, s.gotuner(1, s.args()...).errOut, "another --try")
}

func TestAGraphIsSentToTheMetricWhichTakesItsFolder(t *testing.T) {
	harness.SkipIfShort(t, "tunes a job several times")
	s := newGraphShell(t, "STANDIN_STEPS=200")
	_, said := s.tune("inconclusive", "--try", "BATCH=2")
	assert.Contains(t, said, "--metric")
	s.tuneByThroughput("rules")
}

func TestFlagsForLaunchesAreChecked(t *testing.T) {
	s := newGraphShell(t)
	for _, flags := range [][]string{
		{"--maximize"}, {"--metric", "no group"}, {"--metric", "("}, {"--try", "NCCL_PROTO=LL128"},
		{"--try", "A=1", "--keep-running"}, {"--try-defaults", "--rules", "x"}, {"--try", "A=1", "--guard", "(.)"},
	} {
		s.gotuner(2, s.args(flags...)...)
	}
	s.gotuner(2, "tune", "--out", "tuned", "--try-defaults")
	assert.NoDirExists(t, filepath.Join(s.dir, "tuned"))
}

func TestASettingThatBreaksTheJobDoesNotWin(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	for cause, script := range map[string]string{
		`"loss nan"`:              `[ $NCCL_MAX_CTAS = 16 ] && echo "loss: nan" || echo "loss: 2.5"`,
		"200 successful requests": `echo "Successful requests:     $([ $NCCL_MAX_CTAS = 16 ] && echo 200 || echo 500)"`,
	} {
		t.Run(cause, func(t *testing.T) {
			s := newGraphShell(t, "NCCL_MAX_CTAS=32")
			s.job = s.writeScript("job", script+"; exec "+s.job)
			got, said := s.tuneByThroughput("rules", "--try", "NCCL_MAX_CTAS=16")
			assert.Empty(t, got.Settings)
			assert.Regexp(t, "dropped NCCL_MAX_CTAS=16: .*"+strings.ReplaceAll(cause, `"`, `\\?"`), said)
		})
	}
}

func TestASettingThatGivesNaNDoesNotWinByTheStep(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	s := newTuneShell(t, "NCCL_MAX_CTAS=32")
	s.job = s.writeScript("job", `[ $NCCL_MAX_CTAS = 32 ] || echo "step 1 loss=-inf"; exec `+s.job)
	got, said := s.tune("rules", "--try", "NCCL_MAX_CTAS=16", "--min-gain", "3%")
	assert.Empty(t, got.Settings)
	assert.Contains(t, said, "dropped NCCL_MAX_CTAS=16")
}

func TestAWinnerThatRaisesAGuardIsNotWritten(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	s := newGraphShell(t, "NCCL_MAX_CTAS=32")
	s.job = s.writeScript("job", `echo "errors: 0, P99: $((1600 / NCCL_MAX_CTAS))"; exec `+s.job)
	got, said := s.tuneByThroughput("rules", "--try", "NCCL_MAX_CTAS=16",
		"--guard", `errors: (\d+)`, "--guard", `P99: (\d+)`)
	assert.Empty(t, got.Settings)
	assert.InDelta(t, activationsGain, got.Gain, 0.005)
	assert.Regexp(t, "NCCL_MAX_CTAS=16 is faster, but was not written.*P99.* from 50 to 100", said)
}

func TestAWorkerThatDiesDuringInitDoesNotStopTheLaunches(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	s := newGraphShell(t)
	s.job = s.writeScript("job", fmt.Sprintf(`for rank in 1 2 3; do
  [ -d tuned/whole-launches/004 ] || printf 'open 0\ninit 0 1 4\n' | %s "$NCCL_TUNER_PLUGIN"
done
exec %s`, harness.Built(t, "gotuner-testhost"), s.job))
	got, said := s.tuneByThroughput("rules")
	assert.InDelta(t, activationsGain, got.Gain, 0.005)
	assert.NotContains(t, said, "FAILED")
}

func TestAScriptThatReplacesThePluginIsNamedAsACause(t *testing.T) {
	s := newGraphShell(t)
	s.job = s.writeScript("job", "NCCL_TUNER_PLUGIN="+harness.Fake(t, "libnccl-tuner-v5.so")+" exec "+s.job)
	got, _ := s.tuneByThroughput("inconclusive")
	assert.Contains(t, got.Reason, "a script of the job sets NCCL_TUNER_PLUGIN")
}
