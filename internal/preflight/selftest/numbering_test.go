package selftest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheInnermostLauncherNumbersTheRanks(t *testing.T) {
	type workers map[string][]Position // each worker's position in each numbering
	for name, c := range map[string]struct {
		shell   Positions
		workers workers
		want    string
	}{
		"DeepSpeed in srun": {
			nil, workers{"slurm-step": {{0, 1}, {0, 1}}, "plain": {{0, 2}, {1, 2}}}, "plain",
		},
		"DeepSpeed in srun, one rank dead": {nil, workers{"slurm-step": {{0, 1}}, "plain": {{0, 2}}}, "plain"},
		"DeepSpeed in mpirun": {
			nil, workers{"open-mpi": {{0, 1}, {0, 1}}, "plain": {{0, 2}, {1, 2}}}, "plain",
		},
		"torchrun in srun": {
			nil, workers{"slurm-step": {{0, 1}, {0, 1}}, "torchrun": {{0, 2}, {1, 2}}, "plain": {{0, 2}, {1, 2}}},
			"torchrun",
		},
		"mpirun on part of an allocation": {
			nil, workers{"slurm-step": {{0, 4}, {1, 4}}, "open-mpi": {{0, 2}, {1, 2}}}, "open-mpi",
		},
		"RANK in an image": {
			nil, workers{"slurm-step": {{0, 2}, {1, 2}}, "plain": {{0, 8}, {0, 8}}}, "slurm-step",
		},
		"RANK in an image, one rank dead": {nil, workers{"slurm-step": {{0, 2}}, "plain": {{0, 1}}}, "slurm-step"},
		"stale torchrun in the shell": {
			Positions{"torchrun": {3, 8}, "plain": {3, 8}},
			workers{"slurm-step": {{0, 1}}, "torchrun": {{3, 8}}, "plain": {{3, 8}}}, "slurm-step",
		},
		"fresh values that one rank shares with the shell": {
			Positions{"plain": {0, 2}}, workers{"slurm-step": {{0, 1}, {0, 1}}, "plain": {{0, 2}, {1, 2}}}, "plain",
		},
		"only the shell's": {Positions{"plain": {0, 2}}, workers{"plain": {{0, 2}}}, "plain"},
		"none":             {nil, nil, ""},
	} {
		var reports []*Report
		for numbering, positions := range c.workers {
			for i, position := range positions {
				if i == len(reports) {
					reports = append(reports, &Report{Worker: fmt.Sprint(i), Positions: Positions{}})
				}
				reports[i].Positions[numbering] = position
			}
		}
		assert.Equal(t, c.want, innermostNumbering(reports, c.shell).name, name)
	}
}
