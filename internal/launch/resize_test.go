package launch_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/launch"
)

func TestResizeKeepsTheOtherOptions(t *testing.T) {
	for launcher, want := range map[string]string{
		"srun -N2 --mpi=pmix --ntasks-per-node=8 -n 16": "srun -N 4 --ntasks-per-node 8 --mpi=pmix",
		"orterun -np 16 -x A --map-by ppr:8:node":       "orterun -np 32 --map-by ppr:8:node -x A",
		"mpiexec.hydra -n 2":                            "mpiexec.hydra -np 32 -ppn 8",
		"mpirun --hostfile hosts":                       "mpirun -np 32 --hostfile hosts",
		"salloc -N2 srun":                               "",
		"./my-launcher":                                 "",
		"":                                              "",
	} {
		assert.Equal(t, want, strings.Join(launch.Resize(strings.Fields(launcher), 4, 32), " "))
	}
}
