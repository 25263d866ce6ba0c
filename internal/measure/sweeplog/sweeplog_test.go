package sweeplog_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/record"
	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/sweeplog"
)

const rules = "allreduce,513,1K,tree,ll,*,*,*;allreduce,1025,2K,nvls,simple,*,*,*;allreduce,2049,4K,*,*,*,*,*"

var setup = sample.Setup{Collective: config.AllReduce, Nodes: 1, Ranks: 2}

func read(t *testing.T, text string) *sweeplog.Log {
	t.Helper()
	lines := strings.Split(text, "\n")
	log := sweeplog.Begin(lines[0])
	require.NotNil(t, log)
	for _, line := range lines[1:] {
		assert.Equal(t, strings.HasPrefix(line, "# gotuner"), log.ReadLine(line), line)
	}
	return log
}

func currentLog(failure *sweeplog.Failure) string {
	return sweeplog.Header{Rules: rules, Command: "a\nb", Failure: failure}.String() +
		record.Record{Event: record.Loaded, Nodes: 1, Ranks: 2}.String() + "\n" +
		record.Record{Event: record.Applied, Line: 1, Offered: 0b10001, Cheapest: 4}.String() +
		record.Record{Event: record.PassedOver, Line: 2}.String()
}

const version1Log = "# gotuner sweep log 1\n# gotuner rules: " + rules + "\n# gotuner command: a\n" +
	"TUNER/gotuner: confirm loaded, nodes 1, ranks 2;\n" +
	"0: TUNER/gotuner: confirm line 1 applied, offered 11, cheapest 4;TUNER/gotuner: confirm line 2 passed over;"

func TestBothVersionsLabelOnlyWhatThePluginConfirmed(t *testing.T) {
	treeLL := config.Cell{Algorithm: config.Tree, Protocol: config.LL}
	ringLL128 := config.Cell{Algorithm: config.Ring, Protocol: config.LL128}
	for _, text := range []string{currentLog(nil), version1Log} {
		log := read(t, text)
		assert.Equal(t, []int{1, 1, 2}, []int{log.LoadedRanks, log.Nodes, log.Ranks})

		s := sample.Sample{Bytes: 1024}
		require.NoError(t, log.Label(&s, setup))
		assert.Equal(t, "tree/ll", s.Candidate.String())
		assert.Equal(t, []config.Cell{treeLL, ringLL128}, s.Offered)
		assert.Equal(t, sample.Known(ringLL128), s.NCCLChoice)

		assert.ErrorContains(t, log.Label(&sample.Sample{Bytes: 2048}, setup), "did not offer nvls/simple")
		assert.ErrorContains(t, log.Label(&sample.Sample{Bytes: 4096}, setup), "did not confirm")
		assert.ErrorContains(t, log.Label(&sample.Sample{Bytes: 8192}, setup), "no rule")
	}
}

func TestAFailedLaunchGivesOnlyItsWrongValues(t *testing.T) {
	failure := &sweeplog.Failure{Kind: sweeplog.Crashed, Message: "timed out, says the benchmark"}
	log := read(t, currentLog(failure))
	assert.Equal(t, failure, log.Failure)
	assert.ErrorContains(t, log.Label(&sample.Sample{Bytes: 1024}, setup), "the launch failed")
	assert.NoError(t, log.Label(&sample.Sample{Bytes: 1024, Wrong: true}, setup))
}

func TestVersion1FailuresGetTheirKind(t *testing.T) {
	for message, kind := range map[string]sweeplog.FailureKind{
		"timed out after 10m0s": sweeplog.TimedOut,
		"exit status 3":         sweeplog.Crashed,
		"only 1 of 2 ranks confirmed that they loaded the plugin": sweeplog.Untuned,
	} {
		assert.Equal(t, kind, read(t, version1Log+"\n# gotuner failure: "+message).Failure.Kind)
	}
}

func TestOtherFilesAndNewerVersions(t *testing.T) {
	assert.Nil(t, sweeplog.Begin("# nccl-tests version 2.19.6"))
	assert.ErrorContains(t, sweeplog.Begin("# gotuner sweep log 3").Err(), "newer gotuner")
	assert.ErrorContains(t, read(t, "# gotuner sweep log 2\n# gotuner launch: {").Err(), "damaged")
}
