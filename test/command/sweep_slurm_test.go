package command_test

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/measure/launch"
	"gotuner/test/harness"
)

const (
	twoNodeRule = "\nallreduce,2944K,23M,ring,simple,*,2,2\n"
	sweepSizes  = "--min-size 1M --max-size 64M"
)

func newSlurmShell(t *testing.T) *shell {
	t.Parallel()
	return newShell(t, harness.StartSlurm(t).Env()...)
}

// sbatchSweep runs a sweep as a batch job of two nodes, and returns its exit code and output.
func sbatchSweep(s *shell, options ...string) (code int, output string) {
	sweep := append([]string{harness.Built(s.t, "gotuner")}, sweepThrough(s.t, sweepSizes, "srun")...)
	args := append([]string{"--wait", "-N2", "--output=job.out", "--wrap=exec " + launch.Quote(sweep)}, options...)
	return s.run("sbatch", args...).code, s.read("job.out")
}

func TestSweepInSbatchResumesAfterATimeLimit(t *testing.T) {
	s := newSlurmShell(t)
	// The last candidate hangs, so the job meets its limit, which cannot be less than a minute.
	code, output := sbatchSweep(s, "--time=1", "--export=ALL,STANDIN_HANG=0")
	require.NotZero(t, code, output)
	require.Contains(t, output, "DUE TO TIME LIMIT")

	code, output = sbatchSweep(s)
	require.Zero(t, code, output)
	assert.Contains(t, output, "default (from its log)")
	assert.NotRegexp(t, "dropped|Slurm's queue", output)
	assert.Contains(t, s.read("tuned/nccl_tuner.conf"), twoNodeRule)
}

func TestSweepWaitsInTheQueueForLongerThanItsTimeout(t *testing.T) {
	const timeout = 10 * time.Second
	s := newSlurmShell(t)
	blocker := strings.TrimSpace(s.expect(0, "sbatch", "--parsable", "-N4", "--wrap", "sleep 600").out)
	args := sweepThrough(t, "--min-size 8M --max-size 16M --timeout "+timeout.String(), "srun", "-N2")
	cmd := s.command(harness.Built(t, "gotuner"), args...)
	pipe, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	lines := bufio.NewScanner(pipe)
	require.True(t, lines.Scan())
	assert.Regexp(t, "wait in Slurm's queue.*salloc or sbatch", lines.Text())
	time.Sleep(timeout + 3*time.Second)
	s.expect(0, "scancel", blocker)
	for lines.Scan() {
		assert.NotRegexp(t, `^\[1/.*FAILED`, lines.Text())
	}
	require.NoError(t, cmd.Wait())
	assert.Contains(t, s.read("tuned/nccl_tuner.conf"), "ring,simple,*,2,2\n")
}

func TestSweepWithSrunsOptions(t *testing.T) {
	s := newSlurmShell(t)
	for option, diagnosis := range map[string]string{
		"--output=ranks.out": "the benchmark's output did not arrive",
		"--error=ranks.err":  "the ranks' stderr did not arrive",
	} {
		r := s.gotuner(1, sweepThrough(t, sweepSizes, "srun", "-N2", option)...)
		assert.Regexp(t, diagnosis+".*--output and --error", r.errOut)
		assert.NotContains(t, r.errOut, "did not load")
	}

	sweep := append([]string{harness.Built(t, "gotuner")}, sweepThrough(t, sweepSizes, "srun", "--export=NONE")...)
	s.expect(0, "salloc", append([]string{"-N2"}, sweep...)...)
	assert.Contains(t, s.read("tuned/nccl_tuner.conf"), twoNodeRule)
}
