package command_test

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

func TestAScriptTellsALaunchFromAVerdict(t *testing.T) {
	harness.SkipIfShort(t, "tunes a job several times")
	t.Parallel()
	s := newTuneShell(t)
	loop := s.writeScript("loop.sh", fmt.Sprintf(`
		until %s tune --out "it's tuned" --min-gain 3%% --next next.env; [ $? != 3 ]; do
			(. ./next.env && STANDIN_STEPS=$GOTUNER_STEPS %s)
		done`, harness.Built(t, "gotuner"), s.job))
	r := s.expect(0, loop)
	assert.Contains(t, r.out, "fresh steps")
	assert.Regexp(t, `It needs to run for \d+ steps, which is about [\d.]+ (s|min) after its start`, r.errOut)
	assert.Empty(t, s.read("next.env"))
	assert.Positive(t, s.trueGain("it's tuned/nccl_tuner.conf"))
}

func TestTuneStartsNoJobBesideOneThatStillRuns(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t, "STANDIN_PACE_MICROS=20000")
	s.write("next.env", s.gotuner(0, "tune", "--out", "tuned").out)
	started := s.expect(0, "sh", "-c", `. ./next.env; setsid "$0" >/dev/null 2>&1 & echo $!`, s.job)
	pid, err := strconv.Atoi(strings.TrimSpace(started.out))
	require.NoError(t, err)
	defer syscall.Kill(-pid, syscall.SIGKILL) //nolint:errcheck // the test has failed if the job is gone
	require.Eventually(t, func() bool {
		return strings.Contains(s.run(harness.Built(t, "gotuner"), "stats", "tuned").out, "allreduce")
	}, patience, pollEvery)

	again := s.gotuner(0, "tune", "--out", "tuned")
	assert.Contains(t, again.errOut, "The last launch is still running")
	assert.Equal(t, s.read("next.env"), again.out)
	assert.Contains(t, s.gotuner(1, s.args("--timeout", "3s")...).errOut, "an earlier job is still running")
	assert.NoDirExists(t, filepath.Join(s.dir, "tuned/launches"))
}

// launchByHand runs the job with the variables that the command has printed.
func (s tuneShell) launchByHand(exports string) string {
	require.Regexp(s.t, `^(export [A-Z_]+=.*\n)+$`, exports)
	return s.expect(0, "sh", "-c", exports+`exec "$0"`, s.job).out
}

func TestOneLongLaunchByHandIsTunedAndReturnsToTheBaseline(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	s := newTuneShell(t, "STANDIN_STEPS=20000")
	exports := s.gotuner(0, "tune", "--out", "tuned").out
	assert.Equal(t, exports, s.gotuner(0, "tune", "--out", "tuned").out, "asking twice changes nothing")
	assert.Zero(t, lastStepsGain(t, s.launchByHand(exports)))

	got, said := s.tuneByHand(0)
	require.Equal(t, "rules", got.Verdict)
	assert.NotContains(t, said, "stored")
	s.assertGains(bestGain, got)
	s.assertJobHasEnded()
}

func (s tuneShell) tuneByHand(code int) (got tuning, said string) {
	r := s.gotuner(code, "tune", "--out", "tuned", "--json")
	return decode[tuning](s.t, r), r.out + r.errOut
}

func TestAControllerGivesUpOnALaunchThatDoesNotCome(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t, "STANDIN_STEPS=300")
	exports := s.gotuner(0, "tune", "--out", "tuned", "--timeout", "1s").out
	s.assertJobHasEnded()
	assert.Contains(t, s.read("tuned/controller.log"), "gave up")

	assert.NotContains(t, s.launchByHand(exports), "switched")
	assert.Contains(t, s.gotuner(0, "tune", "--out", "tuned").errOut, "All ranks agree", "it is observed all the same")
}

func TestLaunchesByHandThatCannotBeTunedGetAVerdict(t *testing.T) {
	t.Parallel()
	for variable, reason := range map[string]string{
		"STANDIN_STEPS=4":          "has not run enough steps",
		"STANDIN_SHARED_ID=1":      "NCCL_COMM_ID",
		"STANDIN_UNGROUPED_RANK=3": "rank 3 launched other collectives",
	} {
		t.Run(variable, func(t *testing.T) {
			t.Parallel()
			s := newTuneShell(t, "STANDIN_STEPS=4000", variable)
			r := s.gotuner(0, "tune", "--out", "tuned")
			for launches := 1; strings.HasPrefix(r.out, "export "); launches++ {
				require.LessOrEqual(t, launches, 2)
				s.launchByHand(r.out)
				r = s.run(harness.Built(t, "gotuner"), "tune", "--out", "tuned")
			}
			assert.Contains(t, r.out, reason)
		})
	}
}
