package command_test

import (
	"bufio"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/launch"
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

// threeShapes stands for a job with tensor parallel groups within a node, data parallel ones across the nodes, and
// calls on all ranks. Only the last have a rule.
const threeShapes = `export NCCL_GOTUNER_STATS_DIR=$PWD/stats NCCL_TUNER_PLUGIN=$1
export NCCL_GOTUNER_RULES='allreduce,0,1K,ring,ll,*,2,4;*,0,max,*,*,*,*,*'
NCCL_TESTS_SPLIT='DIV 2' srun $2 -b 4194304 -e 8388608
NCCL_TESTS_SPLIT='MOD 2' srun $2 -b 16777216 -e 33554432
srun $2 -b 8388608 -e 8388608`

func TestStatsOfThreeShapesLeadToOneVerifiedFile(t *testing.T) {
	s := newSlurmShell(t)
	inAllocation := func(code int, argv ...string) result {
		return s.expect(code, "salloc", append([]string{"-N2", "--ntasks-per-node=2"}, argv...)...)
	}
	benchmark, gotuner := harness.Built(t, "standin/all_reduce_perf"), harness.Built(t, "gotuner")
	inAllocation(0, s.writeScript("job", threeShapes), harness.Library(t), benchmark)
	assert.Contains(t, s.gotuner(0, "stats", "stats").out, "no rule for them: 1 node, 2 ranks; 2 nodes, 2 ranks.")

	r := inAllocation(0, append([]string{gotuner}, sweepThrough(t, "--workload stats", "srun")...)...)
	assert.NotContains(t, r.errOut, "warning")
	assert.Contains(t, r.out, "Found 3 verified rules")
	for _, rule := range []string{
		"allreduce,2944K,11776K,ring,simple,*,1,2", "allreduce,11776K,23M,ring,simple,*,2,2",
		"allreduce,5888K,11776K,tree,simple,*,2,4",
	} {
		assert.Regexp(t, `# Verified: (19|20)\.\d% faster.*\n`+regexp.QuoteMeta(rule), s.read("tuned/nccl_tuner.conf"))
	}
	s.gotuner(0, "check", "--strict", "tuned/nccl_tuner.conf")

	r = inAllocation(0, gotuner, "verify", "tuned/nccl_tuner.conf", "--tests", filepath.Dir(benchmark), "--", "srun")
	assert.Len(t, regexp.MustCompile(`faster +(19|20)\.\d% faster`).FindAllString(r.out, -1), 3, r.out)

	// One node can give only the first shape. The command that it prints for the last one works.
	small := slices.Replace(sweepThrough(t, "--workload stats", "srun", "-N1", "-n", "2"), 2, 3, "small")
	r = s.gotuner(0, small...)
	_, command, _ := strings.Cut(r.out, "Not swept: 2 nodes, 4 ranks, because it cannot be cut from the launcher's "+
		"1 node, 2 ranks. To sweep it, run:\n  gotuner")
	command, _, _ = strings.Cut(command, "\n")
	require.Contains(t, command, "-- srun -N 2 --ntasks-per-node 2", r.out)
	s.expect(0, "sh", "-c", gotuner+command)
	assert.Contains(t, s.read("small-2n-4r/nccl_tuner.conf"), "tree,simple,*,2,4")
	assert.NotContains(t, s.read("small-2n-4r/nccl_tuner.conf"), "1 node")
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
