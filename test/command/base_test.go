package command_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

const baseKey = "NCCL_GOTUNER_BASE_TUNER"

func TestFingerprintAndExplainReadTheBaseTuner(t *testing.T) {
	t.Parallel()
	s := healthyCluster(t)
	plain := s.gotuner(0, "fingerprint", "rules").out
	s.env = append(s.env, baseKey+"=none")
	assert.Equal(t, plain, s.gotuner(0, "fingerprint", "rules").out)

	s.env = append(s.env, baseKey+"="+harness.FakeTuner(t, 6))
	pin := strings.TrimSpace(s.gotuner(0, "fingerprint", "rules").out)
	assert.NotEqual(t, strings.TrimSpace(plain), pin)
	s.env = append(s.env, pinKey+"="+pin)
	assert.Contains(t, s.gotuner(0, "selftest").out, "[  PASSED  ] 14 checks.")
	assert.Regexp(t, `1M\+1 +max +the base tuner's choice +line 2`,
		s.gotuner(0, "explain", "rules", "--nodes=1", "--ranks=8").out)
}

func TestSelftestHoldsRanksToOneBaseTuner(t *testing.T) {
	t.Parallel()
	for fault, want := range map[string]string{
		"unset " + baseKey: baseKey + " names no base tuner there",
		"export " + baseKey + "=" + harness.FakeTuner(t, 5): `the base tuner is Vendor of build \w+ in \S+-v5.so`,
		"export " + baseKey + "=auto":                       "the base tuner is none",

		"export FAKE_TUNER_INIT=2": "init fails: cannot use the base tuner: the init of Vendor",
	} {
		s := healthyCluster(t)
		s.env = append(s.env, baseKey+"="+harness.FakeTuner(t, 6))
		assert.Regexp(t, `rank 2 on \S+: `+want, s.gotuner(1, selftestWithFault(openMPI(t, "4"), fault)...).out)
	}
}

func TestSelftestWarnsOfADisplacedTuner(t *testing.T) {
	t.Parallel()
	s := healthyCluster(t)
	require.NoError(t, os.Symlink(harness.FakeTuner(t, 36), filepath.Join(s.dir, "libnccl-net.so")))
	s.env = append(s.env, "LD_LIBRARY_PATH="+s.dir)
	assert.Regexp(t, `WARNING.*displaces the tuner Vendor \(.*/libnccl-net.so\); set `+baseKey+"=auto",
		s.gotuner(0, "selftest").out)
	for _, value := range []string{"auto", "none"} {
		s.env = append(s.env, baseKey+"="+value)
		assert.NotContains(t, s.gotuner(0, "selftest").out, "tuner Vendor")
	}
}

func TestSelftestWarnsOfOtherGPUs(t *testing.T) {
	t.Parallel()
	s := healthyCluster(t)
	s.writeScript("bin/nvidia-smi", `printf '%s\n' "$GPU" "$GPU"`)
	s.env = append(s.env, "PATH="+s.dir+"/bin:"+os.Getenv("PATH"), "GPU=NVIDIA H100")
	s.write("rules", "# gotuner origin 1: collective=allreduce | nodes=1 | ranks=8 | gpu=NVIDIA H100\n"+goodRules)
	assert.NotContains(t, s.gotuner(0, selftestWithFault(openMPI(t, "4"), "true")...).out, "GPUs")

	out := s.gotuner(0, selftestWithFault(openMPI(t, "4"), "export GPU='NVIDIA B200'")...).out
	assert.Regexp(t, `the GPUs differ.*ranks 0-1, 3 on \S+: NVIDIA H100; rank 2 on \S+: NVIDIA B200`, out)
	assert.Regexp(t, `rank 2 on \S+: the rules were measured on NVIDIA H100, and the GPUs here are NVIDIA B200`, out)
}

// The fake tuner runs tree/simple, which is slower than NCCL's own choice in the stand-in benchmark. So that choice
// must be a candidate now, and wins wherever ring/simple does not.
func TestSweepAndVerifyMeasureAgainstTheBaseTuner(t *testing.T) {
	harness.SkipIfShort(t, "starts a launcher many times")
	t.Parallel()
	vendor := filepath.Join(t.TempDir(), "gotuner", "libvendor.so") // its folder does not make it ours
	require.NoError(t, os.Mkdir(filepath.Dir(vendor), 0o755))
	require.NoError(t, os.Symlink(harness.FakeTuner(t, 36), vendor))
	s := newShell(t, "NCCL_TUNER_PLUGIN="+vendor)
	dryRun := s.gotuner(0, sweepArgs(t, "--dry-run")...)
	assert.Contains(t, dryRun.errOut, "is displaced, and is no part of the baseline")

	s.env = append(s.env, baseKey+"=auto")
	out := s.gotuner(0, sweepArgs(t, "--min-size 1M --max-size 8M")...).out
	assert.Contains(t, out, "The default is the choice of the base tuner Vendor.")
	assert.Contains(t, out, "Set "+baseKey+"="+vendor+" wherever", "auto will not find it behind our plugin")
	assert.Contains(t, out, strings.TrimSpace(s.gotuner(0, "fingerprint", "tuned/nccl_tuner.conf").out))
	assert.Regexp(t, `(?s)gpu=Stand-in \| library=NCCL 2.32.3 \| base-tuner=Vendor\n.*,ring,ll128,.*,ring,simple,.*`+
		`the base tuner's choice.\n\*,0,max,\*,\*,`, s.read("tuned/nccl_tuner.conf"))
	assert.Regexp(t, `ring/ll128 .* faster +2[23]\.\d% faster(?s:.*)choice of the base tuner Vendor`,
		s.gotuner(0, verifyArgs(t, "tuned/nccl_tuner.conf")...).out)

	s.env = append(s.env, baseKey+"=none")
	assert.Contains(t, s.gotuner(1, sweepArgs(t, "--min-size 1M --max-size 8M")...).errOut, "or base tuner")
	s.env = append(s.env, "NCCL_TUNER_PLUGIN="+harness.Library(t), fileKey+"=tuned/nccl_tuner.conf")
	assert.Contains(t, s.gotuner(0, "selftest").out, "measured with the base tuner Vendor, and here it is none")
}

func TestVerifySaysWhyThereIsNoBaseTuner(t *testing.T) {
	harness.SkipIfShort(t, "starts a launcher many times")
	t.Parallel()
	for setting, want := range map[string]string{
		baseKey + "=ofi":              "the plugin refused to start: cannot use the base tuner: .*-ofi.so",
		baseKey + "=auto":             "the plugin refused to start: base tuner mismatch: .*found none",
		"NCCL_GOTUNER_BASETUNER=auto": "warning: .*NCCL_GOTUNER_BASETUNER.*" + baseKey,
	} {
		s := newShell(t, setting, "TMPDIR="+t.TempDir())
		s.write("rules", goodRules) // which is slower than the default here
		assert.Regexp(t, want, s.gotuner(1, verifyArgs(t, "rules --min-size 1M")...).errOut)
	}
}

func TestTuneMeasuresAgainstTheBaseTuner(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	s := newShell(t, baseKey+"="+harness.FakeTuner(t, 6))
	job := []string{"--", harness.Built(t, "standin/job")}
	out := s.gotuner(0, slices.Concat([]string{"tune", "--out", "tuned", "--min-gain", "3%"}, job)...).out
	assert.Regexp(t, `tree/simple \(3 ch\)(?s:.*)faster \(\+/- [\d.]+\) than with the base tuner Vendor`, out)
	assert.Regexp(t, `(?s)library=NCCL 2\.\d+\.\d+ \| base-tuner=Vendor\n.*\n\*,0,max,\*,\*,\*,\*,\*\n$`,
		s.read("tuned/nccl_tuner.conf"))
	assert.Contains(t, s.read("tuned/report.html"), baseKey)
}

func TestStatsShowsWhatWentToTheBaseTuner(t *testing.T) {
	t.Parallel()
	s := newShell(t, baseKey+"="+harness.FakeTuner(t, 4), "NCCL_TUNER_PLUGIN="+harness.Library(t),
		"NCCL_GOTUNER_RULES="+goodRules, "NCCL_GOTUNER_STATS_DIR=stats", "OMPI_COMM_WORLD_SIZE=2")
	s.expect(0, harness.Built(t, "standin/all_reduce_perf"), "-b", "1048576", "-e", "8388608")
	assert.Contains(t, s.gotuner(0, "stats", "stats").out, "Went to the base tuner Vendor: 3 (75.0%).")
}
