package command_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/launch"
	"gotuner/test/harness"
)

// nodeAgent starts two ranks on each of srun's two nodes, and numbers them as DeepSpeed does.
const nodeAgent = `export WORLD_SIZE=4
for local in 0 1; do
	export RANK=$((2 * SLURM_PROCID + local))
	[ $RANK = "$DEAD_RANK" ] || "$@" &
done
wait`

func TestSelftestUnderSlurm(t *testing.T) {
	t.Parallel()
	slurm := harness.StartSlurm(t)
	deployed := func(t *testing.T, env ...string) *shell {
		return submitter(t, slices.Concat(slurm.Env(), []string{fileKey + "=rules", pinKey + "=PIN"}, env)...)
	}
	// inBatch runs the preflight in a batch job of two nodes.
	inBatch := func(s *shell, launcher ...string) string {
		command := launch.Quote(append([]string{harness.Built(s.t, "gotuner"), "selftest", "--"}, launcher...))
		job := s.run("sbatch", "--wait", "-N2", "-n16", "--output=log", "--wrap", command)
		assert.Zero(s.t, job.code, job.errOut+s.read("log"))
		return s.read("log")
	}
	const allPass = "[  PASSED  ] 14 checks."

	t.Run("everything arrives", func(t *testing.T) {
		out := deployed(t).selftest(0, "timeout", "600", "srun", "-N4", "--ntasks-per-node=2", "--label")
		assert.Contains(t, out, "on 8 ranks")
		assert.Contains(t, out, allPass)
		assert.NotContains(t, out, "WARNING")
	})
	t.Run("only the plugin arrives", func(t *testing.T) {
		s := deployed(t, "NCCL_TUNER_PLUGIN="+harness.Library(t))
		out := s.selftest(1, "srun", "-N2", "--export=NCCL_TUNER_PLUGIN")
		assert.Contains(t, out, fileKey+", "+pinKey+" did not arrive")
		assert.Contains(t, out, "--export="+fileKey+","+pinKey+"\n")
	})
	t.Run("one round of advice is enough", func(t *testing.T) {
		s := deployed(t)
		_, advice, _ := strings.Cut(s.selftest(1, "srun", "-N2", "--export=NCCL_TUNER_PLUGIN"), "list: --export=")
		lost, _, _ := strings.Cut(advice, "\n")
		assert.Contains(t, s.selftest(0, "srun", "-N2", "--export=NCCL_TUNER_PLUGIN,"+lost), allPass)
	})
	t.Run("one stale file on every rank", func(t *testing.T) {
		s := submitter(t, slurm.Env()...)
		s.write("nccl_tuner.conf", goodRules)
		out := s.selftest(1, "srun", "-N2", "--chdir", filepath.Join(s.dir, "node"))
		assert.Regexp(t, `ranks 0-1 on .*/node/nccl_tuner.conf is stale`, out)
	})
	t.Run("one dead rank", func(t *testing.T) {
		out := deployed(t).selftest(1, "srun", "-N4", "sh", "-c", `[ $SLURM_PROCID != 2 ] && exec "$@"`, "sh")
		assert.Contains(t, out, "rank 2: never reported")
		assert.Contains(t, out, "[  FAILED  ] 1 check.")
	})
	t.Run("a launcher inside srun", func(t *testing.T) {
		launcher := []string{"srun", "-N2", "sh", "-c", nodeAgent, "sh"}
		assert.Contains(t, deployed(t).selftest(0, launcher...), "on 4 ranks")
		assert.Contains(t, deployed(t, "TORCHELASTIC_RUN_ID=1").selftest(0, launcher...), "on 4 ranks")
		assert.Contains(t, deployed(t, "DEAD_RANK=3").selftest(1, launcher...), "rank 3: never reported")
	})
	t.Run("mpirun inside srun", func(t *testing.T) {
		// The node's name is not this host's, so mpirun would otherwise wait for another srun to reach it.
		stayHere := []string{"--mca", "ras", "^slurm", "--mca", "plm", "isolated"}
		launcher := slices.Concat([]string{"srun", "-N1", "-n1"}, openMPI(t, "3"), stayHere)
		assert.Contains(t, deployed(t).selftest(0, launcher...), "on 3 ranks")
	})
	t.Run("stale rank variables", func(t *testing.T) {
		s := deployed(t, "RANK=5", "WORLD_SIZE=8", "TORCHELASTIC_RUN_ID=1", "OMPI_COMM_WORLD_RANK=1")
		assert.Contains(t, s.selftest(0, "srun", "-N2"), "on 2 ranks")
		assert.Contains(t, s.selftest(0, "srun", "-N1"), "on 1 rank")
	})
	t.Run("no launcher in a batch job", func(t *testing.T) {
		assert.Contains(t, inBatch(deployed(t)), "only this host was checked, but the allocation has 2 nodes")
	})
	t.Run("mpirun in a batch job", func(t *testing.T) {
		out := inBatch(deployed(t), openMPI(t, "3")...)
		assert.Contains(t, out, "on 3 ranks")
		assert.NotContains(t, out, "WARNING")
	})
	t.Run("a timeout ends the job", func(t *testing.T) {
		args := []string{"selftest", "--timeout=2s", "--", "timeout", "600", "srun", "-N2", "sh", "-c", "sleep 600"}
		assert.Contains(t, deployed(t).gotuner(1, args...).out, "timed out")
		slurm.AwaitNoJobs()
	})
}
