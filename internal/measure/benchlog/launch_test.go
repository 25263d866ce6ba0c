package benchlog

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatIsLeftOutIsNamed(t *testing.T) {
	logsByReason := map[string]string{
		"CPU times":       edited(cleanLog, " time ", " cputime "),
		"one rank":        without("#  Rank  1"),
		"list of devices": without("#  Rank"),
		"for alltoall":    edited(cleanLog, "all_gather", "alltoall"),
		"aggregated":      edited(cleanLog, "agg iters: 1", "agg iters: 8"),
		"its collective":  without("# Collective"),
		"no complete row": textHeader,
		"size 0":          edited(cleanLog, "  1024  ", "  0  ", "  2048  ", "  0  "),
		"binary":          "\x1f\x8b\x08\x00",
		"not a log":       `{"env":["TOKEN=secret"`,
		"no nccl-tests":   "hello\n",
		"line 2: ":        csvHeaderLine + edited(csvBaselineRow, "20.5", `"1,234"`),
	}
	for reason, log := range logsByReason {
		got := read("ring.log", log)
		assert.Empty(t, got.launches, reason)
		assert.Contains(t, texts(got.LeftOut), reason)
		assert.NotContains(t, texts(got.LeftOut), "secret")
	}
}

func TestRunThatDiedKeepsItsCompleteRows(t *testing.T) {
	for _, log := range []string{cutBefore(cleanLog, "30.00"), cutBefore(jsonLog, `"time":30`)} {
		got := read("ring.log", log)
		assert.Equal(t, "1024 ring/* 20.0", got.samples())
		require.Len(t, got.Warnings, 1)
		assert.Contains(t, got.Warnings[0].Text, "died")
	}
}

func TestWrongValuesAreMarked(t *testing.T) {
	failed := edited(cleanLog, "0 OK", "1 FAILED")
	cases := []struct{ name, log, want string }{
		{
			name: "a row shows them",
			log:  strings.Replace(failed, "0.1  0\n", "0.1  3\n", 1),
			want: "1024 ring/* 20.0 wrong, 2048 ring/* 30.0",
		},
		{
			name: "the run died after the first half of a row",
			log:  cutBefore(cleanLog, "30.00") + "30.00  0.1  0.1  7",
			want: "1024 ring/* 20.0, 2048 ring/* 30.0 wrong",
		},
		{
			name: "only the footer shows them",
			log:  failed,
			want: "1024 ring/* 20.0 wrong, 2048 ring/* 30.0 wrong",
		},
	}
	for _, c := range cases {
		assert.Equal(t, c.want, read("ring.log", c.log).samples(), c.name)
	}
}

func TestSeveralRunsCountButCopiesDoNot(t *testing.T) {
	twoRuns := cleanLog + edited(cleanLog, "30.00", "31.00")
	got := read("ring.log", twoRuns, cleanLog, jsonLog)
	assert.Equal(t, ringSamples+", 1024 ring/* 20.0, 2048 ring/* 31.0", got.samples())
	assert.Equal(t, copyOfARun, texts(got.LeftOut))
}

func TestNCCLsNodeCountOutranksHostNames(t *testing.T) {
	const shape = "comm 0x1 rank 0 nRanks 2 nNodes 2 localRanks 1"

	got := read("ring.log", edited(cleanLog, "10b", "10a"))
	require.Len(t, got.launches, 1)
	assert.Equal(t, 1, got.launches[0].Setup.Nodes)
	assert.Contains(t, texts(got.Warnings), "the same host name and GPU")

	got = read("ring.log", edited(withInfo(shape), "10b", "10a"))
	require.Len(t, got.launches, 1)
	assert.Equal(t, 2, got.launches[0].Setup.Nodes)
	assert.Empty(t, got.Warnings)
}

func TestALaunchKnowsItsHostsCommandAndStart(t *testing.T) {
	cases := []struct{ log, command string }{
		{edited(jsonLog, `"args"`, `"start_time":"2026-01-05 10:00:00","args"`), "bin/all_gather_perf"},
		{
			"+ TOKEN=secret srun ./all_gather_perf -b 1K -e 2K 2>&1 | tee a\n" +
				taggedWith("Mon Jan  5 10:00:00 2026<stdout>:"),
			"all_gather_perf -b 1K -e 2K",
		},
		{edited(sweepLog, "  0\n  2", "  0 2026-01-05 10:00:00\n  2"), "all_gather_perf"},
	}
	for _, c := range cases {
		got := read("ring.log", edited(c.log, ".example", ""))
		require.Len(t, got.launches, 1)
		assert.Equal(t, []string{"10a", "10b"}, got.launches[0].Hosts)
		assert.Equal(t, c.command, got.launches[0].Command)
		assert.Equal(t, "2026-01-05 10:00:00", got.launches[0].Started.Format(time.DateTime))
	}
}

func TestModesArePartOfTheSetup(t *testing.T) {
	logsByModes := map[string]string{
		"graphs, blocking":   edited(cleanLog, "graph: 0\n", "graph: 4\n# Blocking Enabled: wait for completion\n"),
		"graphs":             edited(jsonLog, `"graph":0`, `"graph":4`),
		"blocking":           edited(jsonLog, `"false"`, `"true"`),
		"registered buffers": edited(jsonLog, `_perf"`, `_perf","-R","1"`),
		"symmetric buffers":  "all_gather_perf --local_register=2\n" + cleanLog,

		"times of the slowest rank": edited(jsonLog, `_perf"`, `_perf","-a3"`),
	}
	for modes, log := range logsByModes {
		got := read("ring.log", log)
		require.Len(t, got.launches, 1, modes)
		assert.Equal(t, modes, got.launches[0].Setup.Modes)
	}
}
