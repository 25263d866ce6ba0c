package command_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/preflight/selftest"
	"gotuner/test/harness"
)

func healthyCluster(t *testing.T) *shell {
	s := newShell(t, "NCCL_TUNER_PLUGIN="+harness.Library(t), "NCCL_TUNER_CONFIG_FILE=rules")
	s.write("rules", goodRules)
	s.write("stale", staleRules)
	return s
}

// selftestWithFault returns the arguments of a selftest whose workers first run a shell command on rank 2.
func selftestWithFault(launcher []string, fault string, flags ...string) []string {
	script := `[ "$OMPI_COMM_WORLD_RANK$PMI_RANK" = 2 ] && ` + fault + `; exec "$@"`
	return slices.Concat([]string{"selftest"}, flags, []string{"--"}, launcher, []string{"sh", "-c", script, "sh"})
}

func TestSelftestUnderOpenMPI(t *testing.T) {
	t.Parallel()
	launcher := openMPI(t, "4")
	healthy := healthyCluster(t).gotuner(0, selftestWithFault(launcher, "true", "--json")...)
	summary := decode[selftest.Summary](t, healthy)
	assert.Equal(t, []int{4, 14, 0}, []int{summary.Ranks, summary.Passed, summary.Skipped})

	for fault, want := range map[string]string{
		"export NCCL_TUNER_CONFIG_FILE=stale": `rank 2 on \S+: the fingerprint is \w+ from stale(?s:.*)` +
			`rank 2 on \S+: the hash of the answers`,
		"export NCCL_TUNER_CONFIG_FILE=gone": `rank 2 on \S+: init fails: .*gone: no such file`,
		"unset NCCL_TUNER_CONFIG_FILE":       `rank 2 on \S+: no rules`,
		"export NCCL_TUNER_PLUGIN=gone.so":   `rank 2 on \S+: .*gone.so: cannot open`,
		"export NCCL_TUNER_PLUGIN=libm.so.6": `rank 2 on \S+: .*libm.so.6 is not gotuner`,
		"export NCCL_GOTUNER_FALLBACK=nccl":  `rank 2 on \S+: NCCL_GOTUNER_FALLBACK is nccl`,
		"export NCCL_ALGO=Tree":              `rank 2 on \S+: NCCL_ALGO is tree`,
		"export NCCL_BUFFSIZE=0x800000":      `rank 2 on \S+: NCCL_BUFFSIZE is 8388608`,
		"ulimit -v 4000000":                  `rank 2 on \S+: .*ulimit -v is 3906 MiB`,
		"exit 0":                             `rank 2: never reported`,
	} {
		t.Run(fault, func(t *testing.T) {
			out := healthyCluster(t).gotuner(1, selftestWithFault(launcher, fault)...).out
			assert.Regexp(t, want, out)
			assert.NotRegexp(t, `ranks? [013]`, out)
		})
	}
}

func TestSelftestUnderMPICH(t *testing.T) {
	t.Parallel()
	launcher := []string{harness.Need(t, "mpiexec.hydra"), "-prepend-rank", "-np", "4"}
	healthyCluster(t).gotuner(0, selftestWithFault(launcher, "true")...)
	out := healthyCluster(t).gotuner(1, selftestWithFault(launcher, "export NCCL_TUNER_CONFIG_FILE=stale")...).out
	assert.Regexp(t, `rank 2 on \S+: the fingerprint`, out)
}

func TestSelftestEndsARankThatHangs(t *testing.T) {
	t.Parallel()
	const hang = "echo waiting for nodes; sleep 600"
	out := healthyCluster(t).gotuner(1, "selftest", "--timeout", "0.2", "--ranks", "1", "--", "sh", "-c", hang).out
	assert.Contains(t, out, "timed out")
}

func TestSelftestShowsAFailureWithoutItsHost(t *testing.T) {
	t.Parallel()
	s := healthyCluster(t)
	s.env = append(s.env, "NCCL_GOTUNER_FINGERPRINT=abc")
	summary := decode[selftest.Summary](t, s.gotuner(1, "selftest", "--json", "--filter=LoadCleanly"))
	assert.Regexp(t, `^init fails: NCCL_GOTUNER_FINGERPRINT is malformed: "abc"`, summary.Checks[0].Groups[0].Value)
}

func TestSelftestSkipsTheRulesOnlyIfNothingElseIsWrong(t *testing.T) {
	t.Parallel()
	plugin := "NCCL_TUNER_PLUGIN=" + harness.Library(t)
	out := newShell(t, plugin, "NCCL_GOTUNER_STRICT=maybe").gotuner(1, "selftest", "--filter=LoadCleanly").out
	assert.Contains(t, out, "is not a switch")

	const awkwardName = "no rule file"
	s := newShell(t, plugin, "NCCL_TUNER_CONFIG_FILE="+awkwardName)
	s.write(awkwardName, goodRules+"nonsense\n")
	assert.Contains(t, s.gotuner(1, "selftest", "--filter=LoadCleanly").out, awkwardName+":3: ")
}

// mockLibrary is a gotuner that leaves every call to NCCL. Unless RECORD is defined, it has no record of its init.
const mockLibrary = `
#include "nccl_tuner_abi.h"
static int succeed() { return abiSuccess; }
const abiTunerV5 ncclTunerPlugin_v5 = {"gotuner", (void *)succeed, (void *)succeed, (void *)succeed};
int gotunerGetVersion(const char **version) { *version = "0.0.7"; return abiSuccess; }
#ifdef RECORD
int gotunerGetInitRecord(const char **record) { *record = RECORD; return abiSuccess; }
#endif
`

func TestSelftestFailsTheRulesOfALibraryThatItCannotRead(t *testing.T) {
	t.Parallel()
	for option, want := range map[string]string{
		`-URECORD`:              "the library (version 0.0.7) is older than this command",
		`-DRECORD="{\"v\":99}"`: "records of version 99",
		`-DRECORD="{"`:          "record is damaged",
		`-DRECORD=0`:            "gave no record",
	} {
		s := newShell(t, "NCCL_TUNER_PLUGIN=./mock.so")
		s.write("mock.c", mockLibrary)
		s.expect(0, "cc", "-shared", "-fPIC", "-I", harness.Root()+"/nccl_headers", option, "-o", "mock.so", "mock.c")
		var failed []string
		for _, check := range decode[selftest.Summary](t, s.gotuner(1, "selftest", "--json")).Checks {
			if check.Status == selftest.Failed {
				failed = append(failed, check.Name)
				assert.Contains(t, check.Groups[0].Value, want)
			}
		}
		assert.Equal(t, []string{"Rules.LoadCleanly", "Rules.FingerprintsAgree"}, failed, option)
	}
}

func TestSelftestFindsThePluginAsNCCLDoes(t *testing.T) {
	t.Parallel()
	s := newShell(t, "NCCL_CONF_FILE=nccl.conf", "LD_LIBRARY_PATH=lib")
	s.write("nccl_tuner.conf", goodRules)
	assert.Contains(t, s.gotuner(1, "selftest").out, "NCCL_TUNER_PLUGIN is not set")

	s.write("nccl.conf", "NCCL_TUNER_PLUGIN=gotuner\nNCCL_GOTUNER_STATS_DIR=stats\n")
	require.NoError(t, os.Mkdir(filepath.Join(s.dir, "lib"), 0o755))
	require.NoError(t, os.Symlink(harness.Library(t), filepath.Join(s.dir, "lib/libnccl-tuner-gotuner.so")))
	assert.Regexp(t, `\[  PASSED  \] 14 checks.\n\[   PERF   \] init.* ms\n`, s.gotuner(0, "selftest").out)
	assert.NoDirExists(t, filepath.Join(s.dir, "stats"))

	s.write("nccl.conf", "NCCL_TUNER_PLUGIN=gotuner\r\n")
	assert.Contains(t, s.gotuner(1, "selftest").out, "nccl.conf has CRLF line ends")
	s.write("nccl.conf", "NCCL_TUNER_PLUGIN=gotuner")

	require.NoError(t, os.Remove(filepath.Join(s.dir, "nccl_tuner.conf")))
	assert.Contains(t, s.gotuner(0, "selftest").out, "[  SKIPPED ] Rules.LoadCleanly")
}
