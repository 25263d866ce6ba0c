package command_test

import (
	"bufio"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/match"
	"gotuner/test/harness"
)

const standinRule = "\nallreduce,2944K,23M,ring,simple,*,1,2\n"

func sweepThrough(t *testing.T, flags string, launcher ...string) []string {
	tests := filepath.Dir(harness.Built(t, "standin/all_reduce_perf"))
	args := strings.Fields("sweep --out tuned --collectives allreduce " + flags)
	return slices.Concat(args, []string{"--tests", tests, "--"}, launcher)
}

func sweepArgs(t *testing.T, flags string) []string {
	return sweepThrough(t, flags, openMPI(t, "2")...)
}

func TestSweepUnderOpenMPISurvivesBadCandidates(t *testing.T) {
	harness.SkipIfShort(t, "waits for launches that hang")
	t.Parallel()
	s := newShell(t, "STANDIN_HANG=0", "STANDIN_WRONG=1", "STANDIN_CRASH=2",
		"NCCL_GOTUNER_FINGERPRINT=0000000000000000")
	r := s.gotuner(0, sweepArgs(t, "--min-size 1M --max-size 64M --timeout 6")...)
	assert.Contains(t, s.read("tuned/nccl_tuner.conf"), standinRule)
	assert.Regexp(t, `Verified: (19|20)\.\d% faster`, s.read("tuned/nccl_tuner.conf"))
	assert.Contains(t, s.read("tuned/report.html"), "<svg")
	for _, said := range []string{
		"dropped tree/ll for", "timed out", "WRONG VALUES from tree/ll128", "dropped tree/simple for", " left\n",
	} {
		assert.Contains(t, r.errOut, said)
	}
	assert.NotContains(t, r.errOut, "nvls", "it is not offered, so it is never launched")
	s.gotuner(0, "check", "--strict", "tuned/nccl_tuner.conf")
	s.gotuner(0, "optimize", "tuned", "-o", "again.conf")
	assert.Contains(t, s.read("again.conf"), standinRule)

	processes, _ := filepath.Glob("/proc/*/cwd")
	for _, process := range processes {
		dir, _ := os.Readlink(process)
		assert.NotEqual(t, s.dir, dir, "a hung rank is still running")
	}
}

func TestSweepResumesAfterCtrlC(t *testing.T) {
	t.Parallel()
	s, args := newShell(t, "STANDIN_HANG=0"), sweepArgs(t, "--min-size 1M --max-size 64M")
	cmd := s.command(harness.Built(t, "gotuner"), args...)
	progress, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	for lines := bufio.NewScanner(progress); lines.Scan(); {
		// The launch after this one hangs, so the sweep cannot finish before the signal.
		if strings.Contains(lines.Text(), "tree/ll128") {
			require.NoError(t, cmd.Process.Signal(os.Interrupt))
		}
	}
	require.ErrorContains(t, cmd.Wait(), "exit status 1")

	s.env = append(s.env, "STANDIN_HANG=-1")
	assert.Equal(t, 5, strings.Count(s.gotuner(0, args...).errOut, "from its log"))
	assert.Contains(t, s.read("tuned/nccl_tuner.conf"), standinRule)
}

func TestSweepStopsIfThePluginDoesNotLoad(t *testing.T) {
	t.Parallel()
	assert.Contains(t, newShell(t).gotuner(1, sweepArgs(t, "--plugin missing.so")...).errOut, "did not load the plugin")
}

func TestSweepNamesAMistypedTestArgument(t *testing.T) {
	t.Parallel()
	r := newShell(t).gotuner(1, sweepArgs(t, "--test-args=-Q")...)
	assert.Regexp(t, "refused an argument .*invalid option.*check --test-args", r.errOut)
	assert.NotContains(t, r.errOut, "did not load")
}

func TestSweepThroughTimeoutAndARemoteShell(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	// Like ssh, it joins its arguments into a line for a shell.
	ssh := s.write("bin/ssh", "#!/bin/sh\nshift\nexport OMPI_COMM_WORLD_SIZE=2\n"+
		"OMPI_COMM_WORLD_RANK=1 sh -c \"$*\" &\nsh -c \"$*\"\nwait\n")
	require.NoError(t, os.Chmod(ssh, 0o755))
	s.gotuner(0, sweepThrough(t, "--min-size 2M --max-size 32M", "timeout", "200", ssh, "host")...)
	assert.Contains(t, s.read("tuned/nccl_tuner.conf"), standinRule)
}

func TestResumedSweepRefusesOtherNCCLVariables(t *testing.T) {
	t.Parallel()
	s, args := newShell(t), sweepArgs(t, "--min-size 8M --max-size 8M")
	s.gotuner(0, args...)
	s.env = append(s.env, "NCCL_MAX_CTAS=4")
	r := s.gotuner(1, args...)
	assert.Contains(t, r.errOut, "NCCL_MAX_CTAS was unset, and is now 4")
	assert.NotContains(t, r.out, "Verified")
}

func TestInconclusiveSweepExitsWithOne(t *testing.T) {
	t.Parallel()
	s, args := newShell(t), sweepArgs(t, "--min-size 1K --max-size 8K --json")
	once := slices.Insert(slices.Clone(args), 1, "--repeats=1")
	got := decode[judged](t, s.gotuner(1, once...))
	assert.Equal(t, "inconclusive", got.Verdict)
	assert.Contains(t, got.Reason, "the noise is unknown")
	assert.Equal(t, "no-gain", decode[judged](t, s.gotuner(0, args...)).Verdict)
}

func TestSweepLeavesAnOptInCellAlone(t *testing.T) {
	t.Parallel()
	s := newShell(t, "STANDIN_OPT_IN=2", "STANDIN_CRASH=2")
	r := s.gotuner(0, sweepArgs(t, "--min-size 2M --max-size 32M")...)
	assert.Contains(t, s.read("tuned/nccl_tuner.conf"), standinRule)
	assert.NotContains(t, r.errOut, "tree/simple")
	assert.Contains(t, r.errOut, "tree/ll128", "the other cells are tried")
}

func TestSweepUnderAnNCCLThatLoadsNoPath(t *testing.T) {
	t.Parallel()
	s := newShell(t, "STANDIN_NO_PATHS=1")
	r := s.gotuner(0, sweepArgs(t, "--min-size 2M --max-size 32M --channels 16")...)
	assert.Contains(t, s.read("tuned/nccl_tuner.conf"), standinRule)
	assert.Equal(t, 1, strings.Count(r.errOut, "FAILED"))
	assert.Contains(t, r.errOut, "16 channels were not tried, because the communicator has only 8")
}

func TestSweepDryRunPrintsCommandsAndTouchesNothing(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	out := s.gotuner(0, "sweep", "--dry-run", "--out=d", "--tests=/my tests", "--collectives=reduce_scatter",
		"--max-size=2K", "--test-args=-d half", "--", "srun", "-N2").out
	assert.Regexp(t, `(?m)^srun -N2 /usr/bin/env NCCL_TUNER_PLUGIN=.* `+
		`'NCCL_GOTUNER_RULES=reducescatter,513,1K,ring,simple,.*`+
		`'/my tests/reduce_scatter_perf' -d half -b 1024 -e 2048 -f 2 -c 1$`, out)
	assert.NoDirExists(t, filepath.Join(s.dir, "d"))
}

// runJob leaves the stats of one rank that made some allreduces.
func runJob(s *shell, rules string, sizes ...uint64) {
	h := harness.StartHost(s.t, harness.Library(s.t), "NCCL_GOTUNER_RULES="+rules,
		"NCCL_GOTUNER_STATS_DIR="+filepath.Join(s.dir, "stats")).Open(0)
	require.Equal(s.t, harness.Success, h.Init(0, 1, 2))
	for _, bytes := range sizes {
		h.Ask(0, match.Call{Collective: config.AllReduce, Bytes: bytes, PipeOps: 1})
	}
}

func TestSweepOfAWorkload(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	runJob(s, "*,0,max,*,*,*,*,*", 6<<20, 6<<20, 12<<20)
	r := s.gotuner(0, sweepArgs(t, "--workload stats")...)
	assert.Contains(t, r.errOut, "allreduce 6M to 12M")
	assert.Regexp(t, `Weighted by the job&#39;s calls, .* falls by (19|20)\.\d%`, s.read("tuned/report.html"))
}

func TestStatsMergesRanksAndSkipsOtherFiles(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	assert.Contains(t, s.gotuner(1, "stats", ".").errOut, "holds no stats")
	const rules = "allreduce,0,1M,ring,ll,*,*,*;reduce,0,1,ring,ll,*,*,*"
	runJob(s, rules, 1024, 1<<30)
	runJob(s, rules, 1500, 1024)
	files, _ := os.ReadDir(filepath.Join(s.dir, "stats"))
	whole := s.read("stats/" + files[0].Name())
	s.write("stats/cut", whole[:len(whole)-1])
	s.write("stats/newer", whole[:16]+"\x63"+whole[17:])
	s.write("stats/notes", "hello")

	r := s.gotuner(0, "stats", "stats")
	assert.Regexp(t, `(?s)Fell back: 1 \(25.0%\).*allreduce +1K +1K to 1500 +3548 +3 +75.0%.*`+
		`\n1 +3 +3 +0 +allreduce.*Lines never hit: 2`, r.out)
	assert.Regexp(t, `cut: truncated.*\n.*newer: format version 99.*\n.*notes: not a gotuner stats file`, r.errOut)

	runJob(s, "*,0,max,*,*,*,*,*")
	assert.Contains(t, s.gotuner(1, "stats", "stats").errOut, "different fingerprints")
}
