package library_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/match"
	"gotuner/test/harness"
)

var (
	nvlsSimple = config.Cell{Algorithm: config.NVLS, Protocol: config.Simple}
	treeLL     = config.Cell{Algorithm: config.Tree, Protocol: config.LL}
)

func TestValidConfigLowersTheCellThatNCCLNumbers(t *testing.T) {
	t.Parallel()
	var rules string
	for a, algorithm := range []string{"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"} {
		for p, protocol := range []string{"ll", "ll128", "simple"} {
			rules += fmt.Sprintf("allreduce,%d,%[1]d,%s,%s,-1,-1,-1\n", a*3+p, algorithm, protocol)
		}
	}
	h := tunerWith(t, rules)
	for cell := range 21 {
		assert.Equal(t, fmt.Sprintf("0 -7 %d=0", cell), h.Line("ask 0 4 %d 1 0", cell))
	}
	assert.Empty(t, h.Warnings)
}

func TestCollectiveMatching(t *testing.T) {
	t.Parallel()
	var rules string
	for i, name := range []string{"broadcast", "reduce", "allgather", "reducescatter", "allreduce"} {
		rules += fmt.Sprintf("%s,0,100,ring,ll,%d,-1,-1\n", name, i+1)
	}
	h := tunerWith(t, rules)
	for i := range 5 {
		assert.EqualValues(t, i+1, h.Ask(0, call(config.Collective(i), 1)).Channels)
	}
}

func TestSizeMatchingAtBothEdges(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, `allreduce,0,0,tree,ll128,-1,-1,-1
allreduce,1024,4294967296,tree,ll,-1,-1,-1
allreduce,9223372036854775808,18446744073709551614,ring,ll,-1,-1,-1
allreduce,18446744073709551615,18446744073709551615,ring,ll128,-1,-1,-1`)
	for bytes, want := range map[uint64]string{
		0: "tree/ll128", 1: ringSimple, 1023: ringSimple, 1024: "tree/ll", 1 << 32: "tree/ll", 1<<32 + 1: ringSimple,
		1<<63 - 1: ringSimple, 1 << 63: "ring/ll", math.MaxUint64 - 1: "ring/ll", math.MaxUint64: "ring/ll128",
	} {
		assert.Equal(t, want, allreduce(h, 0, bytes), "%d bytes", bytes)
	}
}

func TestTopologyAndWildcardMatching(t *testing.T) {
	t.Parallel()
	h := hostWith(t, `allreduce,0,max,tree,ll,1,2,16
allreduce,0,max,tree,ll,2,2,-1
allreduce,0,max,tree,ll,3,-1,16
allreduce,0,max,tree,ll,4,4..8,64..
allreduce,0,max,tree,ll,5,-1,-1`)
	for slot, c := range []struct{ nodes, ranks, channels int }{
		{2, 16, 1}, {2, 8, 2}, {16, 16, 3}, {4, 64, 4}, {8, 9000, 4}, {9, 64, 5}, {3, 64, 5}, {4, 63, 5}, {16, 2, 5},
	} {
		require.Equal(t, harness.Success, h.Init(slot, c.nodes, c.ranks))
		assert.EqualValues(t, c.channels, h.Ask(slot, call(config.AllReduce, 1)).Channels, "%+v", c)
	}
}

func TestDefaultChannelsAreUntouched(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, "allreduce,1,1,tree,ll,-1,-1,-1\nallreduce,2,2,tree,ll,0,-1,-1\nallreduce,3,3,tree,ll,127,-1,-1")
	assert.Equal(t, "tree/ll", allreduce(h, 0, 1))
	assert.Equal(t, "tree/ll", allreduce(h, 0, 2))
	assert.Equal(t, "tree/ll (127 ch)", allreduce(h, 0, 3))
	assert.Equal(t, ringSimple, allreduce(h, 0, 4))
}

const regBuffRules = "allreduce,0,max,tree,ll,-1,-1,-1,-1,1\nallreduce,0,max,ring,ll,-1,-1,-1,-1,0"

func TestRegBuffMatching(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, regBuffRules)
	assert.Equal(t, "tree/ll", h.Ask(0, match.Call{Collective: config.AllReduce, PipeOps: 1, RegBuff: true}).String())
	assert.Equal(t, "ring/ll", allreduce(h, 0, 0))
}

func TestNumPipeOpsMatching(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, `allreduce,0,max,tree,ll,1,-1,-1,1
allreduce,0,max,tree,ll,2,-1,-1,900
allreduce,0,10,tree,ll,3,-1,-1,-1
allreduce,0,max,tree,ll,4,-1,-1,4
allreduce,0,max,tree,ll,5,-1,-1,5`)
	for pipeOps, want := range map[int][2]uint8{1: {1, 1}, 900: {2, 2}, 2: {3, 0}, 4: {3, 4}, 5: {3, 5}, 6: {3, 0}} {
		for i, bytes := range []uint64{10, 11} {
			got := h.Ask(0, match.Call{Collective: config.AllReduce, Bytes: bytes, PipeOps: pipeOps})
			assert.Equal(t, want[i], got.Channels, "%d operations of %d bytes", pipeOps, bytes)
		}
	}
}

func TestOldEightAndNineColumnFiles(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, "allreduce,0,max,tree,ll,-1,-1,-1,3\nallreduce,0,max,ring,ll,-1,-1,-1\n")
	for _, regBuff := range []bool{false, true} {
		for pipeOps, want := range map[int]string{3: "tree/ll", 7: "ring/ll"} {
			got := h.Ask(0, match.Call{Collective: config.AllReduce, PipeOps: pipeOps, RegBuff: regBuff})
			assert.Equal(t, want, got.String())
		}
	}
	assert.Empty(t, h.Warnings)
}

func TestFallback(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		"": ringSimple, "ring-simple": ringSimple, "nccl": untouched, "NCCL": untouched,
	} {
		h := tunerWith(t, treeRule, "NCCL_GOTUNER_FALLBACK="+setting)
		assert.Equal(t, want, h.Ask(0, call(config.Broadcast, 1)).String())
		h.Offer(offerAllBut(config.FallbackRingSimple.Cell()))
		assert.Equal(t, untouched, h.Ask(0, call(config.Broadcast, 1)).String())
		assert.Empty(t, h.Warnings)
	}
}

func TestRuleThatIsNotOfferedYieldsAndWarnsOnce(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, "allreduce,0,max,nvls,simple,9,-1,-1\n"+treeRule)
	mustInit(t, h, 1)
	costs := harness.OfferAll()
	for _, notOffered := range []float32{-1, -1024, float32(math.NaN())} {
		costs[config.NVLS][config.Simple] = notOffered
		h.Offer(costs)
		assert.Equal(t, "tree/ll", allreduce(h, 0, 1))
		assert.Equal(t, "tree/ll", allreduce(h, 1, 1))
	}
	require.Len(t, h.Warnings, 1)
	assert.Contains(t, h.Warnings[0], "rules.conf:1: NCCL does not offer nvls/simple")

	h.Offer(offerAllBut(nvlsSimple, treeLL))
	assert.Equal(t, ringSimple, allreduce(h, 0, 1))
	assert.Len(t, h.Warnings, 2)
}

func TestProbeCallsAreNotWarnedAbout(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, treeRule)
	h.Offer(match.Costs{{-1, -1, -1}, {-1, -1, -1}})
	assert.Equal(t, untouched, allreduce(h, 0, 1))
	h.Offer(offerAllBut(treeLL))
	h.Ask(0, match.Call{Collective: config.AllReduce, PipeOps: 0})
	assert.Empty(t, h.Warnings)
}

func TestWildcardCellTakesTheCheapestThatFits(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, `allreduce,1,1,ring,*,*,*,*
allreduce,2,2,none,ll128,*,*,*
allreduce,3,3,-1,-1,6,*,*
*,0,max,*,*,*,*,*`)
	h.Offer(match.Costs{{1, 9, 2}, {7, 6, -1}, {-1, 8, 3}})
	assert.Equal(t, "ring/ll128", allreduce(h, 0, 1))
	assert.Equal(t, "ring/ll128", allreduce(h, 0, 2))
	assert.Equal(t, "NCCL's choice (6 ch)", allreduce(h, 0, 3))
	assert.Equal(t, untouched, h.Ask(0, call(config.Reduce, 4)).String())
}

func TestPerRankBounds(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, `allreduce,1K/rank,256K/rank,tree,ll,*,*,*
allreduce,8E/rank,max,ring,ll,*,*,*
allreduce,1G,8E/rank,ring,ll128,*,*,*`)
	for bytes, want := range map[uint64]string{
		16<<10 - 1: ringSimple, 16 << 10: "tree/ll", 4 << 20: "tree/ll", 4<<20 + 1: ringSimple,
		math.MaxUint64: "ring/ll128",
	} {
		assert.Equal(t, want, allreduce(h, 0, bytes), "%d bytes", bytes)
	}
}

func TestOddCallsAreHarmless(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, "allreduce,0,max,pat,simple,3,-1,-1\n"+treeRule)
	assert.Equal(t, untouched, allreduce(h, 9, 1), "NULL context")
	assert.Equal(t, "0 0 4", h.Line("null-arguments 0"))
	for _, collective := range []config.Collective{-1, 5, 14} {
		assert.Equal(t, untouched, h.Ask(0, call(collective, 1)).String())
	}
	h.Offer(harness.OfferAll()[:6])
	assert.Equal(t, "tree/ll", allreduce(h, 0, 1), "the table of NCCL 2.22 has no PAT")
	h.Offer(match.Costs{})
	assert.Equal(t, untouched, allreduce(h, 0, 1))
	wide := make(match.Costs, 9)
	for i := range wide {
		wide[i] = []float32{1, 2, 3, 4, 5}
	}
	h.Offer(wide)
	assert.Equal(t, "pat/simple (3 ch)", allreduce(h, 0, 1))
}
