package harness_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

func TestTwoSlurmsRunSideBySide(t *testing.T) {
	run := func(slurm *harness.Slurm, program string, args ...string) []string {
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Env = t.TempDir(), harness.Env(slurm.Env()...)
		output, err := cmd.Output()
		require.NoError(t, err)
		return strings.Fields(string(output))
	}
	busy, idle := harness.StartSlurm(t), harness.StartSlurm(t)
	run(busy, "sbatch", "--nodes=4", "--wrap", "sleep 600")
	nodes := run(idle, "srun", "--nodes=4", "printenv", "SLURMD_NODENAME")
	assert.ElementsMatch(t, []string{"n1", "n2", "n3", "n4"}, nodes)
	assert.Len(t, run(busy, "squeue", "--noheader", "--format=%i"), 1)
}
