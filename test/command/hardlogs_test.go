package command_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotuner/test/harness"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The folders in testdata/hard-logs hold made-up logs, each with one trait that real logs have.

// newShellWithLogs returns a shell whose directory has a copy of one such folder, named logs.
func newShellWithLogs(t *testing.T, folder string) *shell {
	s := newShell(t)
	require.NoError(t, os.CopyFS(filepath.Join(s.dir, "logs"), os.DirFS(filepath.Join("testdata/hard-logs", folder))))
	return s
}

// measuredRules returns the rules of a file, without its catch-all.
func measuredRules(s *shell, name string) (rules []string) {
	for line := range strings.Lines(s.read(name)) {
		if !strings.ContainsAny(line[:1], "#*\n") {
			rules = append(rules, strings.TrimSpace(line))
		}
	}
	return rules
}

func TestHardLogsThatCannotBeCompared(t *testing.T) {
	t.Parallel()
	for folder, says := range map[string][]string{
		"one-rank-copies":          {"one rank", "MPI=1"},
		"snipped-ranks":            {"Rank lines of ranks 1 to 6, 9 to 14"},
		"nvl-domain":               {"NVLink domain", "NCCL_DEBUG=INFO", "--nodes"},
		"rccl-versions":            {"2.22.3", "2.27.7"},
		"rccl-direct":              {`"Direct/SIMPLE" ran`},
		"rccl-2022-header":         {"Read 42 rows in 6 runs", "2.22.3", "2.26.6"},
		"label-inside-variable":    {"unclear what was forced", "FI_CXI_DEFAULT_CQ_SIZE_4096"},
		"bcast-folder":             {"never offers tree/* for broadcast"},
		"limited-by-environment":   {"NCCL_MAX_CTAS=4"},
		"mode-cta-policy":          {"-x 2"},
		"mode-iterations":          {"1 iterations", "200 iterations"},
		"profiler-only-in-default": {"NCCL_PROFILER_PLUGIN=Inspector there"},
		"job-info-log":             {"a job's log", "gotuner tune", "gotuner stats"},
	} {
		t.Run(folder, func(t *testing.T) {
			s := newShellWithLogs(t, folder)
			r := s.gotuner(1, "optimize", "logs", "-o", "out")
			for _, text := range says {
				assert.Contains(t, r.errOut, text)
			}
			assert.NoFileExists(t, filepath.Join(s.dir, "out"))
		})
	}
}

func TestHardLogsThatAreReadWhole(t *testing.T) {
	t.Parallel()
	for folder, rule := range map[string]string{
		"same-bus-id":       "allreduce,736K,11776K,tree,*,*,2,4",
		"mpirun-timestamps": "allreduce,736K,11776K,tree,*,*,2,4",
		"no-hash":           "allreduce,736K,11776K,tree,*,*,2,4",
		"rccl-json-lines":   "allreduce,736K,11776K,tree,*,*,1,4",
		"partial-label":     "allreduce,736K,11776K,*,ll128,*,2,4",
	} {
		t.Run(folder, func(t *testing.T) {
			s := newShellWithLogs(t, folder)
			input := decode[optimized](t, s.gotuner(0, "optimize", "logs", "-o", "out", "--json")).Input
			assert.Equal(t, 8, input.Rows)
			assert.Empty(t, input.LeftOut)
			assert.Empty(t, input.Warnings)
			assert.Equal(t, []string{rule}, measuredRules(s, "out"))
		})
	}
}

func TestHardLogsThatSayInOtherWaysWhatRan(t *testing.T) {
	t.Parallel()
	for folder, choice := range map[string]string{
		"algo-per-collective": ",tree,*,*,", "backticks-in-notes": ",tree,*,*,", "channels-by-environment": ",*,*,4,",
	} {
		s := newShellWithLogs(t, folder)
		assert.Empty(t, s.gotuner(0, "optimize", "logs", "-o", "out").errOut, folder)
		require.Len(t, measuredRules(s, "out"), 1, folder)
		assert.Contains(t, measuredRules(s, "out")[0], choice)
	}
}

func TestOneRunThatIsFarSlowerEverywhereIsNoGain(t *testing.T) {
	t.Parallel()
	r := newShellWithLogs(t, "one-run-far-slower").gotuner(0, "optimize", "logs", "--json")
	assert.Equal(t, "no-gain", decode[struct{ Verdict string }](t, r).Verdict)
}

func TestACellThatRanOnlyByForceEarnsNoRule(t *testing.T) {
	t.Parallel()
	s := newShellWithLogs(t, "ll128-not-offered")
	assert.Contains(t, s.gotuner(0, "optimize", "logs", "-o", "out").out, "a bandwidth of 0")
	assert.Empty(t, measuredRules(s, "out"))

	const warning = "NCCL_PROTO can force LL128"
	s.expect(0, "sh", "-c", `sed -i 's|/   0.0|/   9.0|g' logs/default*`)
	assert.NotContains(t, s.gotuner(0, "optimize", "logs", "-o", "out").errOut, warning)
	assert.Len(t, measuredRules(s, "out"), 1)

	s.expect(0, "sh", "-c", `sed -i '/ | /d' logs/default*`)
	assert.Contains(t, s.gotuner(0, "optimize", "logs", "-o", "out").errOut, warning)
	assert.Len(t, measuredRules(s, "out"), 1)
}

func TestOnlyRulesGoToStdoutIfItIsTheirFile(t *testing.T) {
	t.Parallel()
	s := newShellWithLogs(t, "no-hash")
	s.write("a.conf", goodRules)
	for _, args := range [][]string{{"merge", "a.conf"}, {"optimize", "logs"}} {
		s.gotuner(0, append(args, "-o", "file")...)
		assert.Equal(t, s.read("file"), s.gotuner(0, append(args, "-o", "/dev/stdout")...).out)
		s.write("appended", "# mine\n")
		const script = `"$0" "$@" -o /dev/stdout >>appended`
		s.expect(0, "sh", append([]string{"-c", script, harness.Built(t, "gotuner")}, args...)...)
		assert.Equal(t, "# mine\n"+s.read("file"), s.read("appended"))
	}
}

func TestHardLogsWithASecondRunWithoutItsHeader(t *testing.T) {
	t.Parallel()
	type shape struct{ Nodes, Ranks int }
	r := newShellWithLogs(t, "second-run-no-header").gotuner(0, "optimize", "logs", "--json")
	input := decode[optimized](t, r).Input
	assert.Equal(t, []int{2, 4, 16}, []int{input.Files, input.Runs, input.Rows})
	assert.Empty(t, input.LeftOut)
	comparisons := decode[struct{ Comparisons []struct{ Setup shape } }](t, r).Comparisons
	require.Len(t, comparisons, 1)
	assert.Equal(t, shape{Nodes: 2, Ranks: 4}, comparisons[0].Setup)
}

func TestHardLogsWithRepeatedRows(t *testing.T) {
	t.Parallel()
	s := newShellWithLogs(t, "duplicated-rows")
	assert.Contains(t, s.gotuner(0, "optimize", "logs", "-o", "out").out, "copies of rows")
	assert.Empty(t, measuredRules(s, "out"))

	s = newShellWithLogs(t, "csv-appended")
	assert.NotContains(t, s.gotuner(0, "optimize", "logs/tuesday.csv", "-o", "alone").out, "Left out")
	s.gotuner(0, "optimize", "logs", "-o", "both")
	assert.Len(t, measuredRules(s, "both"), 6)
	assert.Equal(t, s.read("alone"), s.read("both"))
}

func TestHardLogsGiveRulesOnceTheUserSaysWhatTheyLack(t *testing.T) {
	t.Parallel()
	s := newShellWithLogs(t, "nvl-domain")
	s.gotuner(0, "optimize", "logs", "-o", "out", "--nodes", "1")
	assert.Equal(t, []string{"allreduce,736K,11776K,tree,*,*,1,8"}, measuredRules(s, "out"))

	s = newShellWithLogs(t, "limited-by-environment")
	s.gotuner(0, "optimize", "logs", "-o", "out", "--ignore-settings", "NCCL_IB_HCA,NCCL_MAX_CTAS")
	assert.NotEmpty(t, measuredRules(s, "out"))
}

func TestOptimizeNeverOverwritesAnInput(t *testing.T) {
	t.Parallel()
	const log = "logs/allreduce_tree_1.log"
	s := newShellWithLogs(t, "no-hash")
	before := s.read(log)
	s.write("logs/notes.txt", "hello\n")
	s.write("linked.log", before)
	require.NoError(t, os.Symlink(log, filepath.Join(s.dir, "soft")))
	require.NoError(t, os.Symlink("logs", filepath.Join(s.dir, "folder")))
	require.NoError(t, os.Symlink("../linked.log", filepath.Join(s.dir, "logs/ring.log")))
	require.NoError(t, os.Link(filepath.Join(s.dir, log), filepath.Join(s.dir, "hard")))
	outputs := []string{log, "soft", "hard", "folder/allreduce_tree_1.log", "linked.log", "logs/notes.txt"}
	for _, output := range outputs {
		for _, flag := range []string{"-o", "--report"} {
			assert.Contains(t, s.gotuner(2, "optimize", "logs", flag, output).errOut, "both an input and an output")
		}
	}
	assert.Equal(t, before, s.read(log))
	assert.Equal(t, before, s.read("linked.log"))
}

func TestOptimizeReplacesItsOwnResultsInsideTheFolder(t *testing.T) {
	t.Parallel()
	s := newShellWithLogs(t, "no-hash")
	command := strings.Fields("optimize logs -o logs/tuned.conf --report logs/report.html")
	first := s.gotuner(0, command...)
	assert.Equal(t, first, s.gotuner(0, command...))
}

func TestHardLogsThatNeedRobustStatistics(t *testing.T) {
	t.Parallel()
	s := newShellWithLogs(t, "slow-loser")
	assert.Equal(t, "rules", decode[judged](t, s.gotuner(0, "optimize", "logs", "-o", "out", "--json")).Verdict)
	assert.Equal(t, []string{"allreduce,2944K,46M,ring,simple,*,1,4"}, measuredRules(s, "out"))

	for folder, reason := range map[string]string{"slow-node": "other hosts", "too-noisy": "noise is too large"} {
		s := newShellWithLogs(t, folder)
		r := s.gotuner(0, "optimize", "logs", "-o", "out", "--json")
		got := decode[judged](t, r)
		for _, judgement := range []judged{got, got.Comparisons[0]} {
			assert.Equal(t, "inconclusive", judgement.Verdict, folder)
			assert.Contains(t, judgement.Reason, reason)
			assert.NotEmpty(t, judgement.NextStep)
		}
		assert.Empty(t, measuredRules(s, "out"), folder)
		assert.Equal(t, folder == "slow-node", strings.Contains(r.errOut, "hosts differ: the default ran on node-slow"))
	}
}

func TestLogsThatDifferOnlyInASettingAreCompared(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	write := func(name, setting string, micros float64) {
		log := setting + "# Collective test starting: all_reduce_perf\n# Using devices\n" +
			"#  Rank  0 Group  0 Pid 1 on a device  0 [0x01] H100\n" +
			"#  Rank  1 Group  0 Pid 1 on a device  1 [0x02] H100\n" +
			"# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
		for _, size := range []float64{1 << 20, 2 << 20} {
			half := fmt.Sprintf("%.1f %.2[2]f %.2[2]f 0", micros, size/micros/1000)
			log += fmt.Sprintf("%.0f %.0f float sum -1 %s %[3]s\n", size, size/4, half)
		}
		s.write(name, log+"# Out of bounds values : 0 OK\n")
	}
	const larger = "a:1:1 [0] NCCL INFO NCCL_BUFFSIZE set by environment to 8388608.\n"
	for run, micros := range []float64{100, 101, 99} {
		write(fmt.Sprintf("logs/default_%d.log", run), "", micros)
		write(fmt.Sprintf("logs/default_large_%d.log", run), larger, 0.9*micros)
	}
	said := s.gotuner(0, "optimize", "logs", "--report", "report.html").out
	assert.Regexp(t, `NCCL_BUFFSIZE=8388608 was 10\.0% faster \(\+/- \d`, said)
	assert.NotContains(t, said, "not proven")
	assert.Contains(t, s.read("report.html"), "NCCL_BUFFSIZE=8388608 was")
	assert.Contains(t, s.gotuner(0, "optimize", "logs/default_0.log", "logs/default_large_0.log").out, "not proven")
}
