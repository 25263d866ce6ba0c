package library_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/record"
	"gotuner/match"
	"gotuner/test/harness"
)

func TestPrintedRecordsAreWhatFindReads(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, "# comment\nallreduce,0,1M,nvls,simple,*,*,*\nallreduce,0,1M,ring,ll,*,*,*\n",
		"NCCL_GOTUNER_CONFIRM=1", "NCCL_DEBUG=WARN")
	h.Ask(0, match.Call{Collective: config.AllReduce, PipeOps: 0}) // a probe, which uses no rule
	h.Offer(offerAllBut(treeLL, nvlsSimple))
	for range 2 {
		assert.Equal(t, "ring/ll", allreduce(h, 0, 1))
		assert.Equal(t, ringSimple, allreduce(h, 0, 1<<30))
	}
	stderr, err := h.Wait()
	require.NoError(t, err, stderr)

	const (
		everyCell     = 1<<config.NumCells - 1
		treeLLBit     = 1 << 0
		nvlsSimpleBit = 1 << 14
		treeLL128     = 1
	)
	host, err := os.Hostname()
	require.NoError(t, err)
	want := []record.Record{
		{
			Version: record.Version, Event: record.Loaded, Nodes: 2, Ranks: 16,
			Host: host, Settings: map[string]string{"NCCL_CONF_FILE": os.DevNull},
		},
		{Version: record.Version, Event: record.PassedOver, Line: 2},
		{
			Version: record.Version, Event: record.Applied, Line: 3,
			Offered: everyCell - treeLLBit - nvlsSimpleBit, Cheapest: treeLL128,
		},
	}
	got, err := record.Find(stderr)
	require.NoError(t, err)
	assert.Equal(t, want, got)
	for _, each := range want {
		assert.Contains(t, stderr, each.String()+"\n", "C and Go spell a record alike")
	}
}

// recordsOf ends a host, and returns the records that it printed.
func recordsOf(t *testing.T, h *harness.Host) []record.Record {
	t.Helper()
	records, err := record.Find(strings.Join(stderrOf(t, h), ""))
	require.NoError(t, err)
	require.NotEmpty(t, records)
	return records
}

func TestLoadedRecordHoldsTheSettingsThatCSees(t *testing.T) {
	t.Parallel()
	const awkward = "\"%s\\\n\x1b" + record.Marker + `{"v":2}`
	h := hostWith(t, treeRule, "NCCL_GOTUNER_CONFIRM=1", "RCCL_MSCCL_ENABLE=", "NCCL_IB_HCA="+awkward,
		"NCCL_DEBUG_SUBSYS=ALL", "NCCL_COMM_ID=a:1", "NCCL_HOSTID=a", "NCCL_NET_TOKEN=1", "TORCH_NCCL_BLOCKING_WAIT=1",
		"NCCL_IB_PKEY=1", "RCCL_secret=1", "NCCL_PASSWORD_FILE=1")
	h.Do("setenv NCCL_MAX_CTAS 16")
	mustInit(t, h, 0)
	loaded := recordsOf(t, h)[0]
	assert.Equal(t, map[string]string{
		"NCCL_CONF_FILE": os.DevNull, "RCCL_MSCCL_ENABLE": "", "NCCL_IB_HCA": awkward, "NCCL_MAX_CTAS": "16",
	}, loaded.Settings)
	assert.Zero(t, loaded.OmittedSettings)
}

func TestLoadedRecordSaysHowManySettingsDidNotFit(t *testing.T) {
	t.Parallel()
	env := []string{"NCCL_GOTUNER_CONFIRM=1", "NCCL_ALGO=Ring"}
	for i := range 100 {
		env = append(env, fmt.Sprintf("NCCL_A_SETTING_%d=%s", i, strings.Repeat("x", i)))
	}
	loaded := recordsOf(t, tunerWith(t, treeRule, env...))[0]
	assert.Equal(t, "Ring", loaded.Settings["NCCL_ALGO"])
	assert.Positive(t, loaded.OmittedSettings)
	assert.Equal(t, 102, len(loaded.Settings)+loaded.OmittedSettings)
}

func initRecord(t *testing.T, h *harness.Host) *record.Init {
	t.Helper()
	result, text, _ := strings.Cut(h.Line("init-record"), " ")
	require.Equal(t, "0", result)
	parsed, err := record.ParseInit(text)
	require.NoError(t, err)
	return parsed
}

func TestInitRecordDescribesTheLatestInit(t *testing.T) {
	t.Parallel()
	h := hostWith(t, treeRule+"nonsense\n")
	assert.Equal(t, "4 untouched", h.Line("init-record"), "there has been none")

	mustInit(t, h, 0)
	assert.Equal(t, &record.Init{
		Version:     record.Version,
		Fingerprint: fingerprintOf(t, treeRule),
		Fallback:    "ring-simple",
		Source:      ruleFile,
		HasRuleFile: true,
		Warnings:    []record.Warning{{Topic: record.AboutRules, Text: h.Warnings[0]}},
	}, initRecord(t, h))

	h.Do("setenv NCCL_TUNER_CONFIG_FILE missing")
	require.Equal(t, harness.InvalidUsage, h.Init(1, 2, 16))
	failed := initRecord(t, h)
	assert.Equal(t, record.UnreadableRules, failed.Failure.Kind)
	assert.Regexp(t, "^cannot read the rules: missing: no such file", failed.Failure.Text)
	assert.Empty(t, failed.Fingerprint)
}

func TestInitRecordOfAPanic(t *testing.T) {
	t.Parallel()
	h := unopenedHostWith(t, harness.TestBuild(t), treeRule, "PLANTED_FAULT=panic").Open(0)
	require.Equal(t, harness.InternalError, h.Init(0, 2, 16))
	assert.Equal(t, &record.Failure{Kind: record.Internal, Text: "internal error: planted"}, initRecord(t, h).Failure)
}
