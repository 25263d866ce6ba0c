package command_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/test/harness"
)

func TestDiffExitsByWhetherTheFilesDecideAlike(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("a", goodRules)
	s.write("alike", "AllReduce;1;1048576;Tree;LL;;;\r\n*;0;max;;;;;\r\n")
	s.write("other", "allreduce,0,64K,tree,ll,*,2..,*\n"+goodRules[strings.Index(goodRules, "\n")+1:])
	s.write("bad", "allreduce,0,1M,tre,ll,*,*,*\n")

	assert.Equal(t, "The files decide alike.\n", s.gotuner(0, "diff", "a", "alike").out)
	assert.Contains(t, s.gotuner(0, "diff", "a", "alike", "--nodes", "2").out, "alike where the nodes are 2,")
	assert.Regexp(t, `allreduce +2\.\. +\* +64K\+1 +1M +tree/ll \(line 1\) +NCCL's choice \(line 2\)`,
		s.gotuner(1, "diff", "a", "other").out)
	got := decode[struct{ Differences []map[string]any }](t,
		s.gotuner(1, "diff", "a", "other", "--json", "--nodes", "1", "--ranks", "8"))
	assert.Len(t, got.Differences, 1)
	assert.EqualValues(t, 1<<20, got.Differences[0]["max_bytes"])
	assert.Contains(t, s.gotuner(1, "diff", "a", "bad").errOut, "bad has 1 bad line")
	s.gotuner(2, "diff", "a", "other", "--nodes", "8", "--ranks", "4")
}

func TestMergeRefusesAConflictUnlessAFileIsPreferred(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("a", goodRules)
	s.write("b", "# theirs\nallreduce,1M,2M,ring,simple,*,*,*\n")
	assert.Contains(t, s.gotuner(1, "merge", "a", "b", "-o", "out").out,
		"a:1 differs from b:2\n  allreduce from 1M to 1M")
	assert.NoFileExists(t, filepath.Join(s.dir, "out"))
	s.gotuner(2, "merge", "a", "b", "-o", "out", "--prefer", "c")

	assert.Contains(t, s.gotuner(0, "merge", "a", "b", "-o", "a", "--prefer", "./b").out, "b:2 wins against a:1")
	explained := s.gotuner(0, "explain", "a", "--nodes=1", "--ranks=2", "--collective=allreduce", "--size=1M").out
	assert.Contains(t, explained, "wins: ring/simple")
}

func verifyArgs(t *testing.T, flags string) []string {
	tests := filepath.Dir(harness.Built(t, "standin/all_reduce_perf"))
	return slices.Concat(strings.Fields("verify "+flags), []string{"--tests", tests, "--"}, openMPI(t, "2"))
}

func TestVerifyFailsForARuleThatIsSlower(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.env = append(s.env, "TMPDIR="+s.dir)
	s.write("good", "allreduce,4M,16M,ring,simple,*,*,*\nallreduce,0,1M,nvls,simple,*,*,*\n*,0,max,*,*,*,*,*\n")
	s.write("aged", "allreduce,64K,1M,tree,ll,*,*,*\n"+s.read("good"))

	r := s.gotuner(0, verifyArgs(t, "good")...)
	assert.Regexp(t, `1 +ring/simple +from 4 MiB to 16 MiB +faster +(19|20)\.\d% faster`, r.out)
	assert.Contains(t, r.out, "Line 2 was not measured: NCCL does not offer nvls/simple here.\nPassed")
	left, _ := filepath.Glob(filepath.Join(s.dir, "gotuner-verify-*"))
	assert.Empty(t, left)

	type finding struct {
		Line    int
		Verdict string
	}
	got := decode[struct{ Rules []finding }](t, s.gotuner(1, verifyArgs(t, "aged --json --out kept")...))
	assert.Equal(t, []finding{{1, "slower"}, {2, "faster"}}, got.Rules)
	logs, _ := filepath.Glob(filepath.Join(s.dir, "kept/*/logs/*"))
	assert.NotEmpty(t, logs)
	s.gotuner(2, "verify", "good", "srun")
}

func TestSweepsVerdictNamesAMissingBenchmark(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	out := s.gotuner(0, sweepArgs(t, "--collectives allreduce,allgather --min-size 64K --max-size 256K")...).out
	assert.Regexp(t, `already best.*\nThat leaves out the benchmarks that are missing: \S+/all_gather_perf`, out)
	assert.Contains(t, s.read("tuned/report.html"), "all_gather_perf")
}
