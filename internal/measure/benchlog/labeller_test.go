package benchlog

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/measure/sample"
)

// ringLLAt1024 is NCCL's message about the first row. It gives the share of one of the two ranks.
const ringLLAt1024 = "AllGather: 512 Bytes -> Algo RING proto LL"

var ringLL = config.Cell{Algorithm: config.Ring, Protocol: config.LL}

func TestNamesGiveLabels(t *testing.T) {
	candidatesByPath := map[string]string{
		"x_Ring_LL128_run2.log":             "ring/ll128",
		"ring-simple/1.log":                 "ring/simple",
		"g4_NVLS.log":                       "nvls/simple",
		"RingLL.txt":                        "ring/ll",
		"g2_auto.log":                       "default",
		"baseline/a.log":                    "default",
		"ring/ll/a.log":                     "ring/ll",
		"proto_ll128.log":                   "ring/ll128",
		"collnet_direct.log":                "collnet_direct/simple",
		"ring_ll_ch8.log":                   "ring/ll (8 ch)",
		"ring-vs-tree/ring.log":             "ring/*",
		"nvls-study/default.log":            "default",
		"ring/ll_128_gpus.log":              "ring/ll",
		"ring_ll_128.log":                   "ring/ll128",
		"auto_ll128/1.log":                  "ring/ll128",
		"auto/ll128/1.log":                  "ring/ll128",
		"ring/auto/1.log":                   "ring/*",
		"Ring-default.log":                  "ring/*",
		"ring_ll_auto.log":                  "ring/ll",
		"algo_auto_proto_ll.log":            "ring/ll",
		"auto_auto.log":                     "default",
		"NCCL_ALGO=Ring_NCCL_PROTO=LL.log":  "ring/ll",
		"NCCL_ALGO_RING/1.log":              "ring/*",
		"NCCL_RING_LL_RUN_1.log":            "ring/ll",
		"nccl_ring_size_1M.log":             "ring/*",
		"ring_NCCL_MAX_NCHANNELS=8.log":     "ring/* (8 ch)",
		"NCCL_LL128_BUFFSIZE_4096/ring.log": "ring/*",
	}
	for path, candidate := range candidatesByPath {
		assert.Contains(t, read(path, cleanLog).samples(), "1024 "+candidate+" 20.0", path)
	}
}

func TestUnclearOrImpossibleNamesAreLeftOut(t *testing.T) {
	paths := []string{
		"a.log", "string.log", "home/pat/a.log", // no label
		"NCCL_NVLS_ENABLE=1.log", "nvls=0.log", "no_nvls.log", // a switch
		"ring_vs_pat.log", "ring/default.log", "ring_4gpu/simple.log", // more than one reading
		"FI_CXI_DEFAULT_CQ_SIZE_4096/a.log", "fi_cxi_default_tx_size=64.log", "NCCL_LL128_BUFFSIZE.log", // a variable
		"UCX_RC_DEFAULT_MODE/a.log", "FI_PROVIDER=auto.log", "NCCL_NVLS_NCHANNELS_8.log", "MY_RING_QUEUE_SIZE_1.log",
		"default_vs_ll.log", "baseline_ll.log",
		"tree.log", // not offered for allgather
	}
	for _, path := range paths {
		got := read(path, cleanLog)
		assert.Empty(t, got.launches, path)
		assert.Len(t, got.LeftOut, 1, path)
	}
}

func TestTheLogOutranksItsName(t *testing.T) {
	cases := []struct{ path, log, want string }{
		{
			path: "ring_ll.log",
			log:  withInfo("AllGather: 512 Bytes -> Algo PAT proto SIMPLE channel{Lo..Hi}={0..1}"),
			want: "1024 pat/simple 20.0, 2048 ring/ll 30.0",
		},
		{
			path: "ring_ll.log",
			log:  withInfo("1024 Bytes -> Algo 1 proto 2 time 9.0"),
			want: "1024 ring/simple 20.0, 2048 ring/ll 30.0",
		},
		{
			path: "auto.log",
			log:  withInfo(ringLLAt1024),
			want: "1024 default 20.0, 2048 default 30.0",
		},
		{
			path: "default.log",
			log:  withInfo("NCCL_PROTO set by environment to LL128"),
			want: "1024 ring/ll128 20.0, 2048 ring/ll128 30.0",
		},
		{
			path: "default.log",
			log:  withInfo("NCCL_PROTO set by environment to ^LL128"),
			want: "",
		},
		{
			path: "a.json",
			log:  edited(jsonLog, "NCCL_ALGO", "OTHER"),
			want: "1024 default 20.0, 2048 default 30.0",
		},
		{
			path: "a.json",
			log:  edited(jsonLog, "NCCL_ALGO", "NCCL_TUNER_PLUGIN"),
			want: "",
		},
		{
			path: "a.log",
			log:  edited(cleanLog, "#wrong\n", "#wrong algo proto nchannels\n", "0.1  0\n", "0.1  0 RING LL 4\n"),
			want: "1024 ring/ll 20.0, 2048 ring/ll 30.0",
		},
	}
	for _, c := range cases {
		assert.Equal(t, c.want, read(c.path, c.log).samples(), c.log)
	}
}

func TestTheBaselineKnowsNCCLsChoiceOnlyWhereTheLogTellsIt(t *testing.T) {
	got := read("default.log", withInfo(ringLLAt1024))
	require.Len(t, got.launches, 1)
	samples := got.launches[0].Samples
	require.Len(t, samples, 2)
	assert.Equal(t, sample.Baseline, samples[0].Candidate)
	assert.Equal(t, sample.Known(ringLL), samples[0].NCCLChoice)
	assert.False(t, samples[1].NCCLChoice.Known)
}

func TestAChannelCountAloneLeavesTheCellToNCCLButIsNoBaseline(t *testing.T) {
	got := read("ch8.log", withInfo(ringLLAt1024))
	require.Len(t, got.launches, 1)
	want := sample.Forcing(config.Choice{Cell: config.LeaveToNCCL(), Channels: 8})
	assert.Equal(t, want, got.launches[0].Samples[0].Candidate)
}

func TestWhatNoRuleCanAskForIsNoCandidate(t *testing.T) {
	withColumns := func(values string) string {
		return edited(cleanLog, "#wrong\n", "#wrong algo proto nchannels\n", "0.1  0\n", "0.1  0"+values+"\n")
	}
	for _, log := range []string{
		withColumns(" Direct SIMPLE 32"),
		withColumns("10a:1:1 [0] NCCL INFO hello\n MSCCL LL 4"),
		withInfo("AllGather: 512 Bytes -> Algo NEW proto LL"),
		withInfo("1024 Bytes -> Algo 9 proto 0 time 9.0"),
		withInfo("AllGather [Symmetric]: 512 Bytes -> Kernel AllGather_LL nchannels 1"),
		withInfo("AllGather [Copy Engine]: 512 Bytes -> cudaMemcpy"),
	} {
		got := read("ring.log", log)
		assert.NotContains(t, got.samples(), "1024", log)
		assert.Contains(t, texts(got.LeftOut), "which no rule can ask for")
		assert.Contains(t, read("default.log", log).samples(), "1024 default")
	}
	assert.Equal(t, ringSamples, read("ring.log", withColumns(" N/A N/A N/A")).samples())
}

func TestShortNamesOfCollectives(t *testing.T) {
	for path, want := range map[string]config.Collective{
		"bcast/ring.log":    config.Broadcast,
		"Bcast_ring.log":    config.Broadcast,
		"red_scat/ring.log": config.ReduceScatter,
	} {
		got := read(path, without("# Collective"))
		require.Len(t, got.launches, 1, path)
		assert.Equal(t, want, got.launches[0].Setup.Collective)
	}
}

func TestTheUsersLabel(t *testing.T) {
	forced := sample.Forcing(config.Choice{Cell: ringLL})
	cases := []struct {
		name  string
		label sample.Candidate
		log   string
		want  string
	}{
		{"outranks the name", forced, cleanLog, "ring/ll"},
		{"yields to a variable", forced, withInfo("NCCL_PROTO set by environment to LL128"), "ring/ll128"},
		{"outranks a list", forced, withInfo("NCCL_PROTO set by environment to LL,LL128"), "ring/ll"},
		{"as the default, outranks a variable", sample.Baseline, jsonLog, "default"},
	}
	for _, c := range cases {
		got := readSource(Source{Path: "pat.log", Label: &c.label}, c.log)
		assert.Contains(t, got.samples(), "1024 "+c.want+" 20.0", c.name)
	}
}
