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
	t.Parallel()
	s := newTuneShell(t)
	loop := s.writeScript("loop.sh", fmt.Sprintf(`
		until %s tune --out "it's tuned" --min-gain 3%% --next next.env; [ $? != 3 ]; do
			(. ./next.env && STANDIN_STEPS=$GOTUNER_STEPS %s)
		done`, harness.Built(t, "gotuner"), s.job))
	r := s.expect(0, loop)
	assert.Contains(t, r.out, "fresh steps")
	assert.Regexp(t, `It needs to run for \d+ steps, which is about \d+ s after its start`, r.errOut)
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

	assert.Contains(t, s.gotuner(1, s.args("--timeout", "3s")...).errOut, "the job of launch 1 is still running")
	assert.NoDirExists(t, filepath.Join(s.dir, "tuned/launches/002"))
}
