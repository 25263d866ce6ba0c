package library_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/match"
	"gotuner/test/harness"
)

// ringAndTree returns costs like those of NCCL 2.32.3 for a small allreduce on 16 ranks.
func ringAndTree(ringFactor float32) match.Costs {
	costs := make(match.Costs, config.NumAlgorithms)
	for algorithm := range costs {
		costs[algorithm] = []float32{-1, -1, -1}
	}
	costs[config.Tree] = []float32{65, -1, 190}
	costs[config.Ring] = []float32{40 * ringFactor, -ringFactor, 130 * ringFactor}
	return costs
}

const bf16, fp8 = 1, 1024

func TestFp8StaysOffRingWhereNCCLKeepsItOff(t *testing.T) {
	t.Parallel()
	const nextRule = "\n*,0,max,tree,simple,*,*,*"
	for _, c := range []struct {
		rules      string
		ranks      int
		collective config.Collective
		factor     float32
		want       string
	}{
		{"#", 16, config.AllReduce, bf16, "ring/simple"},
		{"#", 16, config.AllReduce, fp8, "NCCL's choice"},
		{"#", 9, config.ReduceScatter, fp8, "NCCL's choice"},
		{"#", 9, config.Reduce, fp8, "NCCL's choice"},
		{"#", 8, config.AllReduce, fp8, "ring/simple"},
		{"#", 16, config.AllGather, fp8, "ring/simple"},
		{"#", 16, config.Broadcast, fp8, "ring/simple"},
		{"*,0,max,ring,ll,4,*,*" + nextRule, 16, config.AllReduce, bf16, "ring/ll (4 ch)"},
		{"*,0,max,ring,ll,4,*,*" + nextRule, 16, config.AllReduce, fp8, "tree/simple"},
		{"*,0,max,ring,*,*,*,*" + nextRule, 16, config.AllReduce, fp8, "tree/simple"},
		{"*,0,max,*,ll,*,*,*", 16, config.AllReduce, bf16, "ring/ll"},
		{"*,0,max,*,ll,*,*,*", 16, config.AllReduce, fp8, "tree/ll"},
	} {
		h := hostWith(t, c.rules)
		require.Equal(t, harness.Success, h.Init(0, 2, c.ranks))
		h.Offer(ringAndTree(c.factor))
		assert.Equal(t, c.want, h.Ask(0, call(c.collective, 1024)).String(), "%+v", c)
	}
}

func TestFp8IsNamedAsTheCauseOfAPassedOverRule(t *testing.T) {
	t.Parallel()
	h := hostWith(t, "allreduce,0,max,ring,ll,*,*,*")
	mustInit(t, h, 0)
	h.Offer(ringAndTree(fp8))
	allreduce(h, 0, 1024)
	require.Len(t, h.Warnings, 1)
	assert.Contains(t, h.Warnings[0], "it keeps fp8 reductions off Ring")
}

func TestOptInCellIsMarkedButObeysARule(t *testing.T) {
	t.Parallel()
	h := hostWith(t, "allgather,0,max,pat,simple,*,*,*", "NCCL_GOTUNER_CONFIRM=1")
	mustInit(t, h, 0)
	costs := ringAndTree(bf16)
	costs[config.PAT][config.Simple] = math.MaxFloat32 / 2
	h.Offer(costs)
	assert.Equal(t, "pat/simple", h.Ask(0, call(config.AllGather, 1024)).String())
	const patSimple = uint64(1) << (config.NumProtocols*int(config.PAT) + int(config.Simple))
	assert.Equal(t, patSimple, recordsOf(t, h)[1].OptIn)
}
