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
	s.write("stale", "allreduce,0,2M,tree,ll,*,*,*\n*,0,max,*,*,*,*,*\n")
	return s
}

// onRank2 wraps each worker in a shell that first runs a fault on rank 2.
func onRank2(launcher []string, fault string) []string {
	return slices.Concat([]string{"--"}, launcher, []string{"sh", "-c", `[ "$OMPI_COMM_WORLD_RANK$PMI_RANK" = 2 ] && ` + fault + `; exec "$@"`, "sh"})
}

func TestSelftestUnderOpenMPI(t *testing.T) {
	launcher := openMPI(t, "4")
	summary := decode[selftest.Summary](t, healthyCluster(t).gotuner(0, append([]string{"selftest", "--json"}, onRank2(launcher, "true")...)...))
	assert.Equal(t, []int{4, 13, 0}, []int{summary.Ranks, summary.Passed, summary.Skipped})

	for fault, want := range map[string]string{
		"export NCCL_TUNER_CONFIG_FILE=stale": `rank 2 on \S+: the fingerprint is \w+ from stale(?s:.*)rank 2 on \S+: the hash of the answers`,
		"export NCCL_TUNER_CONFIG_FILE=gone":  `rank 2 on \S+: init fails: .*gone: no such file`,
		"unset NCCL_TUNER_CONFIG_FILE":        `rank 2 on \S+: no rules`,
		"export NCCL_TUNER_PLUGIN=gone.so":    `rank 2 on \S+: .*gone.so: cannot open`,
		"export NCCL_TUNER_PLUGIN=libm.so.6":  `rank 2 on \S+: .*libm.so.6 is not gotuner`,
		"export NCCL_GOTUNER_FALLBACK=nccl":   `rank 2 on \S+: NCCL_GOTUNER_FALLBACK is nccl`,
		"export NCCL_ALGO=Tree":               `rank 2 on \S+: NCCL_ALGO is tree`,
		"ulimit -v 4000000":                   `rank 2 on \S+: .*ulimit -v is 3906 MiB`,
		"exit 0":                              `rank 2: never reported`,
	} {
		t.Run(fault, func(t *testing.T) {
			out := healthyCluster(t).gotuner(1, append([]string{"selftest"}, onRank2(launcher, fault)...)...).out
			assert.Regexp(t, want, out)
			assert.NotRegexp(t, `ranks? [013]`, out)
		})
	}
}

func TestSelftestUnderMPICH(t *testing.T) {
	launcher := []string{need(t, "mpiexec.hydra"), "-prepend-rank", "-np", "4"}
	healthyCluster(t).gotuner(0, append([]string{"selftest"}, onRank2(launcher, "true")...)...)
	out := healthyCluster(t).gotuner(1, append([]string{"selftest"}, onRank2(launcher, "export NCCL_TUNER_CONFIG_FILE=stale")...)...).out
	assert.Regexp(t, `rank 2 on \S+: the fingerprint`, out)
}

func TestSelftestEndsARankThatHangs(t *testing.T) {
	out := healthyCluster(t).gotuner(1, "selftest", "--timeout", "0.2", "--ranks", "1", "--", "sh", "-c", "echo waiting for nodes; sleep 600").out
	assert.Contains(t, out, "timed out")
}

func TestSelftestFindsThePluginAsNCCLDoes(t *testing.T) {
	s := newShell(t, "NCCL_CONF_FILE=nccl.conf", "LD_LIBRARY_PATH=lib")
	s.write("nccl_tuner.conf", goodRules)
	assert.Contains(t, s.gotuner(1, "selftest").out, "NCCL_TUNER_PLUGIN is not set")

	s.write("nccl.conf", "NCCL_TUNER_PLUGIN=gotuner\nNCCL_GOTUNER_STATS_DIR=stats\n")
	require.NoError(t, os.Mkdir(filepath.Join(s.dir, "lib"), 0o755))
	require.NoError(t, os.Symlink(harness.Library(t), filepath.Join(s.dir, "lib/libnccl-tuner-gotuner.so")))
	assert.Regexp(t, `\[  PASSED  \] 13 checks.\n\[   PERF   \] init.* ms\n`, s.gotuner(0, "selftest").out)
	assert.NoDirExists(t, filepath.Join(s.dir, "stats"))

	s.write("nccl.conf", "NCCL_TUNER_PLUGIN=gotuner\r\n")
	assert.Contains(t, s.gotuner(1, "selftest").out, "nccl.conf has CRLF line ends")
	s.write("nccl.conf", "NCCL_TUNER_PLUGIN=gotuner")

	require.NoError(t, os.Remove(filepath.Join(s.dir, "nccl_tuner.conf")))
	assert.Contains(t, s.gotuner(0, "selftest").out, "[  SKIPPED ] Rules.LoadCleanly")
}
