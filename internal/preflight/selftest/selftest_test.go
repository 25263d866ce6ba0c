package selftest

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/launch"
	"gotuner/internal/preflight/probe"
)

func healthy(rank, size int) Report {
	return Report{
		Worker: fmt.Sprint("w", rank), Rank: rank, Size: size, Host: fmt.Sprintf("node%04d", rank/8), Command: "1",
		Findings: &probe.Findings{
			Library: "/opt/gotuner/lib/libgotuner.so", Ours: true, Version: "1", Started: true,
			HasRuleFile: true, Source: "/etc/nccl_tuner.conf", Fingerprint: "aaaa", Decisions: "d",
			Settings: map[string]string{"NCCL_GOTUNER_FALLBACK": "ring-simple", "NCCL_GOTUNER_STRICT": "FALSE"},
		},
	}
}

func outputOf(t testing.TB, reports ...Report) []byte {
	var output bytes.Buffer
	for _, report := range reports {
		require.NoError(t, report.send(&output, "b"))
	}
	return output.Bytes()
}

func judgeOutput(t testing.TB, output []byte, selection Selection) (Summary, string) {
	c := newCollector()
	_, err := (&launch.Lines{Each: c.readLine}).Write(output)
	require.NoError(t, err)
	selected, err := Select(selection)
	require.NoError(t, err)
	job := c.job(Shell{}, 0)
	summary := Summarize(job, Judge(job, selected))
	var text strings.Builder
	summary.Print(&text)
	return summary, text.String()
}

func TestReportsSurviveTagsAndTornLines(t *testing.T) {
	first, second := outputOf(t, healthy(0, 2)), outputOf(t, healthy(1, 2))
	for cut := range first {
		torn := bytes.Join([][]byte{first[:cut], second, first[cut:]}, []byte("[1,1]<stdout>:"))
		summary, text := judgeOutput(t, bytes.ReplaceAll(torn, []byte("\n"), []byte("\r\n 0: ")), Selection{})
		require.Zero(t, summary.Failed, "cut at %d:\n%s", cut, text)
	}
}

func tenThousandRanks(t testing.TB) []byte {
	var reports []Report
	for rank := range 10_000 {
		report := healthy(rank, 10_000)
		switch {
		case rank%100 == 7:
			continue
		case rank/8 == 500:
			report.Findings.Fingerprint = "stale"
		case rank%9 == 0:
			report.Findings.Fingerprint = fmt.Sprint(rank)
		}
		reports = append(reports, report)
	}
	return outputOf(t, reports...)
}

func TestTenThousandRanksFitOnAScreen(t *testing.T) {
	_, text := judgeOutput(t, tenThousandRanks(t), Selection{})
	assert.Contains(t, text, "100 ranks (7, 107, 207, 307, 407, 507, ...): never reported")
	assert.Contains(t, text, "ranks 4000-4006 on node0500: the fingerprint is stale")
	assert.LessOrEqual(t, strings.Count(text, "\n"), 55, text)
	for line := range strings.Lines(text) {
		assert.Less(t, len(line), 120, line)
	}
}

func BenchmarkJudgeTenThousandRanks(b *testing.B) {
	output := tenThousandRanks(b)
	for b.Loop() {
		judgeOutput(b, output, Selection{})
	}
}

func TestEachFaultFailsItsCheck(t *testing.T) {
	for check, spoil := range map[string]func(r *Report){
		"Launch.AllRanksReport":   func(r *Report) { r.Findings, r.Crash = nil, "signal: segmentation fault" },
		"Plugin.Found":            func(r *Report) { r.Findings = &probe.Findings{LoadError: "missing"} },
		"Plugin.IsOurs":           func(r *Report) { r.Findings.Ours = false },
		"Version.Agrees":          func(r *Report) { r.Findings.Version = "2" },
		"Rules.LoadCleanly":       func(r *Report) { r.Findings.Problems = []string{"bad line"} },
		"Rules.FingerprintsAgree": func(r *Report) { r.Findings.Fingerprint = "b" },
		"Settings.Agree":          func(r *Report) { r.Findings.Settings["NCCL_GOTUNER_STRICT"] = "TRUE" },
		"Nccl.AlgoAndProtoAgree":  func(r *Report) { r.Findings.Env = map[string]string{"NCCL_PROTO": "LL"} },
		"Decisions.Agree":         func(r *Report) { r.Findings.Decisions = "e" },
		"Process.Limits":          func(r *Report) { r.Findings.Limits = []string{"ulimit"} },
		"Perf.Call":               func(r *Report) { r.Findings.Started = false },
	} {
		reports := []Report{healthy(0, 3), healthy(1, 3), healthy(2, 3)}
		spoil(&reports[1])
		summary, text := judgeOutput(t, outputOf(t, reports...), Selection{Filter: check})
		assert.Equal(t, 1, summary.Failed, text)
		assert.Contains(t, text, "  rank 1 on node0000: ")
	}
}

func TestRankWithoutARecordIsBlamedOnceAndNotCompared(t *testing.T) {
	reports := []Report{healthy(0, 3), healthy(1, 3), healthy(2, 3)}
	for _, report := range reports[1:] {
		report.Findings.Fingerprint = ""
		report.Findings.RecordError = "too old"
	}
	summary, text := judgeOutput(t, outputOf(t, reports...), Selection{Filter: "Rules"})
	require.Equal(t, 2, summary.Failed, text)
	for _, check := range summary.Checks {
		assert.Equal(t, []Group{{Value: "too old", Ranks: []int{1, 2}, Hosts: []string{"node0000"}}}, check.Groups)
	}
}

func TestRankRanges(t *testing.T) {
	assert.Equal(t, []string{"0", "2-4", "7", "9-10"}, rankRanges([]int{0, 2, 3, 3, 4, 7, 7, 9, 10}))
}

func TestTwoWorkersWithOneRankFail(t *testing.T) {
	twin := healthy(0, 1)
	twin.Worker = "twin"
	_, text := judgeOutput(t, outputOf(t, healthy(0, 1), twin), Selection{})
	assert.Contains(t, text, "more than one worker claims this rank")
}

func TestSelection(t *testing.T) {
	for selection, want := range map[Selection]int{
		{}: 14, {Filter: "Rules"}: 2, {Filter: "Rules,Found"}: 3, {Filter: "-Rules,Perf"}: 10,
		{ExcludePerf: true}: 12, {OnlyPerf: true}: 2,
		{Filter: "Nothing"}: 0, {Filter: "Rules", OnlyPerf: true}: 0, {ExcludePerf: true, OnlyPerf: true}: 0,
	} {
		selected, err := Select(selection)
		assert.Len(t, selected, want, "%+v", selection)
		assert.Equal(t, want == 0, err != nil)
	}
}

func TestTearDownRunsWhateverHappened(t *testing.T) {
	fail := func(t *T) { t.Failf("no") }
	skip := func(t *T) { t.Skipf("why") }
	broken := func(*T) { panic("bug") }
	for _, c := range []struct {
		setUp, run func(*T)
		status     Status
		messages   string
	}{
		{nil, nil, Passed, "[down]"}, {nil, fail, Failed, "[no down]"}, {fail, skip, Failed, "[no down]"},
		{skip, fail, Skipped, "[why down]"}, {nil, broken, Failed, "[the check itself broke: bug down]"},
	} {
		suite := &Suite{Name: "S", SetUp: c.setUp, TearDown: func(t *T) { t.Logf("down") }}
		result := Judge(&Job{}, []Check{{Suite: suite, Name: "N", Run: c.run}})[0]
		assert.Equal(t, c.status, result.Status)
		assert.Equal(t, c.messages, fmt.Sprint(result.Messages))
	}
}

func TestARankThatStopsEarlyFailsOneCheckWhateverTheFilter(t *testing.T) {
	for name, spoil := range map[string]func(reports []Report) []Report{
		"silent":     func(r []Report) []Report { return r[:2] },
		"all silent": func([]Report) []Report { return nil },
		"unfinished": func(r []Report) []Report { r[1].Findings = nil; return r },
		"crashed":    func(r []Report) []Report { r[1].Findings, r[1].Crash = nil, "SIGSEGV"; return r },
		"no library": func(r []Report) []Report { r[1].Findings = &probe.Findings{LoadError: "gone"}; return r },
		"foreign":    func(r []Report) []Report { r[1].Findings = &probe.Findings{Library: "other"}; return r },
	} {
		output := outputOf(t, spoil([]Report{healthy(0, 3), healthy(1, 3), healthy(2, 3)})...)
		for _, filter := range []string{"", "-Launch,Plugin", "Rules", "Perf"} {
			summary, text := judgeOutput(t, output, Selection{Filter: filter})
			assert.Equal(t, 1, summary.Failed, "%s, %q:\n%s", name, filter, text)
			assert.Contains(t, text, "[  SKIPPED ] "+summary.Checks[len(summary.Checks)-1].Name, name)
		}
	}
}

func TestADeadRankHidesNoOtherFault(t *testing.T) {
	stale := healthy(2, 4)
	stale.Findings.Fingerprint = "stale"
	summary, text := judgeOutput(t, outputOf(t, healthy(0, 4), healthy(1, 4), stale), Selection{})
	assert.Equal(t, 2, summary.Failed, text)
	assert.Contains(t, text, "rank 2 on node0000: the fingerprint is stale")
	assert.Contains(t, text, "checked on 3 of 4 ranks; see Launch.AllRanksReport")
}

func TestAnswersForTheJobsSizeAreComparedOnlyAtThatSize(t *testing.T) {
	for probedRanks, failed := range map[int]int{2: 1, 64: 0} {
		first, second := healthy(0, 2), healthy(1, 2)
		first.Findings.JobRanks, first.Findings.JobDecisions = 2, "a"
		second.Findings.JobRanks, second.Findings.JobDecisions = probedRanks, "b"
		summary, text := judgeOutput(t, outputOf(t, first, second), Selection{})
		assert.Equal(t, failed, summary.Failed, text)
	}
}
