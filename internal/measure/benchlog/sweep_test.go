package benchlog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/record"
	"gotuner/internal/measure/sweeplog"
)

const sweepRules = "allgather,1K,1K,ring,ll,*,*,*;allgather,2K,2K,*,*,*,*,*"

// sweepLog is the log of a launch in which the plugin saw one node, and applied both rules.
var sweepLog = strings.Join([]string{
	sweeplog.Header{Rules: sweepRules, Command: "all_gather_perf"}.String(),
	record.Record{Event: record.Loaded, Nodes: 1, Ranks: 2}.String(),
	record.Record{Event: record.Applied, Line: 1}.String(),
	record.Record{Event: record.Applied, Line: 2}.String(),
	cleanLog,
}, "\n")

// version1SweepLog is the same launch in the first format.
var version1SweepLog = "# gotuner sweep log 1\n" +
	"# gotuner rules: " + sweepRules + "\n" +
	"TUNER/gotuner: confirm loaded, nodes 1, ranks 2;\n" +
	"TUNER/gotuner: confirm line 1 applied, offered 3f, cheapest 4;\n" +
	"TUNER/gotuner: confirm line 2 applied, offered 3f, cheapest 4;\n" +
	cleanLog

func TestASweepsLogIsLabelledByItsRules(t *testing.T) {
	for _, log := range []string{sweepLog, version1SweepLog} {
		got := read("pat.log", log)
		assert.Equal(t, "1024 ring/ll 20.0, 2048 default 30.0", got.samples())
		assert.Empty(t, got.LeftOut)
		require.Len(t, got.launches, 1)
		assert.Equal(t, 1, got.launches[0].Setup.Nodes, "the plugin's count outranks the two host names")
	}
}

func TestASweepsLogsAreNeverCopies(t *testing.T) {
	assert.Len(t, read("a.log", sweepLog, sweepLog).launches, 2)
}

func TestASweepsLogThatCannotBeTrustedIsLeftOutWhole(t *testing.T) {
	logsByReason := map[string]string{
		"needs a newer gotuner": edited(sweepLog, "sweep log 2", "sweep log 3"),
		"header is damaged":     edited(sweepLog, `{"rules"`, `{rules`),
		"records of version 9":  sweepLog + record.Marker + `{"v":9}`,
	}
	for reason, log := range logsByReason {
		got := read("ring.log", log)
		assert.Empty(t, got.launches, reason)
		require.Len(t, got.LeftOut, 1, reason)
		assert.Contains(t, got.LeftOut[0].Text, reason)
	}
}
