package benchlog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/measure/sample"
)

// withVariables returns the JSON log with more variables in its environment.
func withVariables(variables ...string) string {
	return edited(jsonLog, "TOKEN=secret", strings.Join(variables, `","`))
}

func TestSettings(t *testing.T) {
	const maxCTAs = "NCCL_MAX_CTAS=16"
	ringByName := func(log string) string { return edited(log, "NCCL_ALGO", "OTHER") }
	cases := []struct{ name, path, log, want string }{
		{"JSON", "a", withVariables("RCCL_B=1", "NCCL_MAX_CTAS=0x10", "NCCL_C="), maxCTAs + " RCCL_B=1"},
		{"INFO", "ring", withInfo("NCCL_MAX_CTAS set by environment to 16."), maxCTAs},
		{"INFO first", "ring", "a:1:1 [0] NCCL INFO NCCL_IB_HCA set to mlx5\n" + cleanLog, "NCCL_IB_HCA=mlx5"},
		{"INFO without a host", "ring", "NCCL INFO NCCL_MAX_CTAS set by environment to 16.\n" + cleanLog, maxCTAs},
		{"spaces", "ring", withInfo("NCCL_THREAD_THRESHOLDS set by environment to 8 8"), "NCCL_THREAD_THRESHOLDS=8,8"},
		{"mpirun", "ring", "$ mpirun -x NCCL_MAX_CTAS=16 \\\n  all_gather_perf -b 1K\n" + cleanLog, maxCTAs},
		{"srun", "ring", "srun --export=ALL,NCCL_MAX_CTAS=16,NCCL_DEBUG=WARN,A=1 x\n" + cleanLog, maxCTAs},
		{"MPICH", "ring", "mpiexec -genv NCCL_MAX_CTAS 16 all_gather_perf\n" + cleanLog, maxCTAs},
		{"quotes", "ring", "+ export 'NCCL_IB_HCA=a,b' NCCL_X=\"1\"\n" + cleanLog, "NCCL_IB_HCA=a,b NCCL_X=1"},
		{"not in force", "ring", "# export NCCL_A=1\nexport NCCL_B=$b NCCL_C=1\nunset NCCL_C\n" + cleanLog, ""},
		{"a folder", "NCCL_MAX_CTAS=16/ring.log", cleanLog, maxCTAs},
		{"a name", "ring_NCCL_MAX_CTAS_16_run1.log", cleanLog, maxCTAs},
		{"a tuner", "ring", withInfo("TUNER/Plugin: Using nccl_ofi_tuner (v3)"), "NCCL_TUNER_PLUGIN=nccl_ofi_tuner"},
		{"an older tuner", "ring", withInfo("Using tuner plugin: 'gib'"), "NCCL_TUNER_PLUGIN=gib"},
		{"no tuner", "ring", withInfo("TUNER/Plugin: Using internal tuner plugin."), ""},
		{"forced channels", "ch8", withVariables("NCCL_MIN_NCHANNELS=8", "NCCL_MAX_NCHANNELS=8", maxCTAs), maxCTAs},
		{"other channels", "ch8", withVariables("NCCL_MAX_NCHANNELS=4"), "NCCL_MAX_NCHANNELS=4"},
		{"forcing rules", "ring", ringByName(withVariables("NCCL_TUNER_PLUGIN=x", "NCCL_TUNER_CONFIG_FILE=y")), ""},
		{"a tuned default", "default", ringByName(withVariables("NCCL_TUNER_PLUGIN=x")), "NCCL_TUNER_PLUGIN=x"},
		{"a sweep", "NCCL_MAX_CTAS=16/a", edited(sweepLog, "#  size", "NCCL INFO NCCL_X set to 1\n#  size"), ""},
		{"harmless", "a", withVariables("NCCL_DEBUG=INFO", "NCCL_DEBUG_FILE=x", "NCCL_COMM_ID=a:1", "NCCL_VERSION=2",
			"NCCL_HOME=/x", "NCCL_TOPO_DUMP_FILE=x", "NCCL_IB_TIMEOUT=22", "NCCL_RAS_ENABLE=0", "SLURM_JOB_ID=7"), ""},
		{"secrets", "a", withVariables("NCCL_API_KEY=x", "NCCL_S3_TOKEN=x", "NCCL_IB_PKEY=1"), "NCCL_IB_PKEY=1"},
	}
	for _, c := range cases {
		got := read(c.path, c.log)
		require.Len(t, got.launches, 1, c.name)
		assert.Equal(t, c.want, got.launches[0].Setup.Settings, c.name)
	}

	got := read("a", withVariables("NCCL_STORE=https://me:secret@store"))
	assert.Regexp(t, `^NCCL_STORE=\(hidden:[0-9a-f]{4}\)$`, got.launches[0].Setup.Settings)
}

func TestWhatAScriptEchoesHoldsAsInAShell(t *testing.T) {
	var log strings.Builder
	for i, echoed := range []string{
		"+ export NCCL_A=1\n+ NCCL_B=2 NCCL_ALGO=PAT all_gather_perf -b 1K\n",
		"",
		"+ unset NCCL_A\nNCCL_C=3\nNCCL_ALGO=Ring\n",
		"",
		"NCCL_D=4\n",
		// This lists a script, and does not say which of its commands ran first.
		"all_gather_perf -b 1K\nNCCL_ALGO=PAT all_gather_perf -b 1K\n",
	} {
		log.WriteString(echoed + edited(cleanLog, "Pid 11", "Pid "+strings.Repeat("1", i+3)))
	}
	var got []string
	for _, launch := range read("default.log", log.String()).launches {
		got = append(got, launch.Samples[0].Candidate.String()+" "+launch.Setup.Settings)
	}
	assert.Equal(t, []string{
		"pat/simple NCCL_A=1 NCCL_B=2", "default NCCL_A=1", "ring/* NCCL_C=3", "default NCCL_C=3", "default NCCL_D=4",
		"default ",
	}, got)
}

func TestTheLibraryIsPartOfTheSetup(t *testing.T) {
	unversioned := without("# nccl-tests")
	for want, log := range map[string]string{
		"NCCL 2.18.5":              "NCCL version 2.18.5+cuda12.2\n" + unversioned,
		"RCCL 2.27.7-HEAD:abc1234": edited(cleanLog, "#  size", "RCCL version : 2.27.7-HEAD:abc1234\n#  size"),
		"RCCL 2.20.5":              unversioned + "0: RCCL version 2.20.5+hip6.2 HEAD:45b618a\n",
		"RCCL 2.32.3":              edited(cleanLog, "nccl-", "rccl-"),
		"RCCL unknown":             edited(unversioned, "NVIDIA H200", "AMD Instinct MI300X"),
	} {
		got := read("ring.log", log)
		require.Len(t, got.launches, 1, want)
		assert.Equal(t, want, got.launches[0].Setup.Library())
	}
}

func TestUnlikeRunsAreNotPooled(t *testing.T) {
	another := func(log string) string { return edited(log, "30.00", "31.00") }
	for reason, logs := range map[string][]string{
		"this one shows NCCL_PROTO=ll, but a.log shows neither": {
			cleanLog, another(withInfo("NCCL_PROTO set by environment to LL")),
		},
		"at 1024 bytes NCCL chose pat/simple here, but ring/ll in a.log": {
			withInfo(ringLLAt1024), another(withInfo(edited(ringLLAt1024, "RING", "PAT", " LL", " SIMPLE"))),
		},
		`the network "Socket", but a.log used "IB"`: {
			withInfo("Using network IB"), another(withInfo("Using network Socket")),
		},
	} {
		got := readSource(Source{Path: "a.log", Label: &sample.Baseline}, logs...)
		assert.Len(t, got.launches, 1, reason)
		assert.Contains(t, texts(got.LeftOut), reason)
	}

	got := read("default_ib_1.log", withInfo(ringLLAt1024)).with(Source{Path: "default_ib_2.json.0"}, another(cleanLog))
	assert.Len(t, got.launches, 2)
	assert.Empty(t, got.Warnings)
	got.with(Source{Path: "default_tcp_1.log"}, edited(cleanLog, "30.00", "90.00"))
	assert.Contains(t, texts(got.Warnings), "the names differ")
}
