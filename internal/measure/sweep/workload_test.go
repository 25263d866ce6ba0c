package sweep_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/stats"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/sweep"
	"gotuner/match"
)

var (
	withinNode = match.Comm{Nodes: 1, Ranks: 8}
	acrossNode = match.Comm{Nodes: 4, Ranks: 4}
	whole      = match.Comm{Nodes: 4, Ranks: 32}
)

func allreduces(bytes, calls uint64) stats.Bucket {
	return stats.Bucket{
		Collective: config.AllReduce, Smallest: bytes, Largest: bytes, Calls: calls, Bytes: bytes * calls,
	}
}

func traffic(shape match.Comm, sizes ...stats.Bucket) stats.Shape {
	return stats.Shape{Nodes: shape.Nodes, Ranks: shape.Ranks, Traffic: stats.Traffic{Calls: 7, Sizes: sizes}}
}

func setWorkload(t *testing.T, options *sweep.Options, shapes ...stats.Shape) {
	options.Workload = &stats.Summary{Shapes: shapes}
	for _, shape := range shapes {
		options.Workload.Sizes = append(options.Workload.Sizes, shape.Sizes...)
	}
	plan, err := sweep.Request{Collectives: []config.Collective{config.AllReduce}}.Plan(options.Workload)
	require.NoError(t, err)
	options.Benchmarks = plan.Benchmarks
	options.CommandFor = func(shape match.Comm) string { return "sweep " + shape.Describe() }
}

// fourNodes has 8 ranks on each, which the launcher fills one after another. Each shape has a winner of its own.
func fourNodes(t *testing.T) (*cluster, *sweep.Options) {
	c, options := newSweep(t, 1)
	c.nodes, c.ranks = whole.Nodes, whole.Ranks
	c.groups = func(split string) match.Comm {
		return map[string]match.Comm{"DIV 8": withinNode, "MOD 8": acrossNode}[split]
	}
	c.factor = func(r row) float64 {
		if r.choice == map[match.Comm]string{withinNode: "ring/simple", acrossNode: "tree/ll"}[r.shape] {
			return 0.8
		}
		return map[bool]float64{true: 1, false: 1.3}[r.choice == "default"]
	}
	both := []stats.Bucket{allreduces(1<<20, 10), allreduces(2<<20, 10)}
	setWorkload(t, options, traffic(withinNode, both...), traffic(acrossNode, both...), traffic(whole, both...))
	return c, options
}

var rulesOfShapes = []string{"allreduce,736K,2944K,ring,simple,*,1,8", "allreduce,736K,2944K,tree,ll,*,4,4"}

func TestWorkloadChoosesSizesAndWeighsTheGain(t *testing.T) {
	_, options := newSweep(t, 1)
	broadcast := allreduces(64, 1)
	broadcast.Collective = config.Broadcast
	setWorkload(t, options, traffic(match.Comm{Nodes: 1, Ranks: 2},
		broadcast, allreduces(1_500_000, 100), allreduces(3_100_000, 100), allreduces(98e6, 4)))
	assert.Equal(t,
		"[allreduce 1500000 to 3000000 on 1 node, 2 ranks allreduce 98000000 to 98000000 on 1 node, 2 ranks]",
		fmt.Sprint(options.Benchmarks))
	_, outcome := rulesOf(t, options)
	assert.InDelta(t, 0.12*(3500+5000)/(3500+5000+4000), *outcome.WorkloadGain, 0.015)
	assert.Empty(t, outcome.Warnings)
}

func TestEachShapeGetsItsOwnRulesAndVerdict(t *testing.T) {
	c, options := fourNodes(t)
	rules, outcome := rulesOf(t, options)
	assert.Equal(t, rulesOfShapes, rules)
	assert.Equal(t, estimate.NoGain, outcome.Setups[2].Verdict)
	assert.InDelta(t, 0.2*2/3, *outcome.WorkloadGain, 0.015)
	assert.Empty(t, outcome.Warnings)
	assert.Empty(t, outcome.Unswept)

	launches := len(c.launches)
	rules, _ = rulesOf(t, options)
	assert.Equal(t, rulesOfShapes, rules)
	assert.Len(t, c.launches, launches+1, "a finished sweep only checks the cluster")
}

func TestShapesAreCutFromProcessesThatAreDealtOutInTurn(t *testing.T) {
	c, options := fourNodes(t)
	c.groups = func(split string) match.Comm {
		return map[string]match.Comm{
			"DIV 8": {Nodes: 4, Ranks: 8}, "MOD 4": withinNode, "MOD 8": {Nodes: 1, Ranks: 4}, "DIV 4": acrossNode,
		}[split]
	}
	rules, _ := rulesOf(t, options)
	assert.Equal(t, rulesOfShapes, rules)
}

func TestSplitCountsProcessesAndNotRanks(t *testing.T) {
	_, options := fourNodes(t)
	options.TestArgs = []string{"-g", "2", "--nthreads=2"}
	first := strings.Join(sweep.Commands(options)[0], " ")
	assert.Contains(t, first, "NCCL_TESTS_SPLIT=DIV 2 ")
}

func TestNoGainIsClaimedForAShapeThatWasNotMeasured(t *testing.T) {
	c, options := fourNodes(t)
	c.groups = nil
	rules, outcome := rulesOf(t, options)
	assert.Empty(t, rules)
	assert.Zero(t, *outcome.WorkloadGain)
	require.Len(t, outcome.Unswept, 2)
	assert.Contains(t, outcome.Unswept[0].Reason, "ignores NCCL_TESTS_SPLIT")
	assert.Equal(t, "sweep 1 node, 8 ranks", outcome.Unswept[0].Command)

	c, options = fourNodes(t)
	c.nodes, c.ranks = 1, 2
	_, err := sweep.Run(t.Context(), options)
	assert.ErrorContains(t, err, "Not swept: 4 nodes, 32 ranks, because it cannot be cut from the launcher's 1 node")
	assert.Len(t, c.launches, 1)
}

func TestCandidateIsDroppedOnlyOnTheShapeWhereItFails(t *testing.T) {
	c, options := fourNodes(t)
	c.fail = failIf(assert.AnError, func(l *simulated) bool { return l.shape == whole && l.forces("tree/ll") })
	rules, outcome := rulesOf(t, options)
	assert.Equal(t, rulesOfShapes, rules)
	assert.Equal(t, estimate.Inconclusive, outcome.Setups[2].Verdict)
}

func TestChannelsAreCountedForEachShape(t *testing.T) {
	_, options := fourNodes(t)
	options.Channels = []uint8{4}
	assert.Equal(t, []string{
		"4 channels were not tried on 4 nodes, 4 ranks, because the communicator has only 2",
		"4 channels were not tried on 4 nodes, 32 ranks, because the communicator has only 2",
	}, mustSweep(t, options).Warnings)
}

func TestFolderWithThePooledSizesOfAWorkloadResumes(t *testing.T) {
	c, options := newSweep(t, 1)
	options.Benchmarks = []sweep.Benchmark{{Collective: config.AllReduce, Min: 1 << 20, Max: 2 << 20, Factor: 2}}
	stored, _ := rulesOf(t, options)
	launches := len(c.launches)

	setWorkload(t, options,
		traffic(match.Comm{Nodes: 1, Ranks: 2}, allreduces(1<<20, 1)), traffic(whole, allreduces(2<<20, 1)))
	rules, outcome := rulesOf(t, options)
	assert.Equal(t, stored, rules)
	assert.Len(t, c.launches, launches+1)
	require.Len(t, outcome.Unswept, 1)
	assert.Equal(t, whole.Ranks, outcome.Unswept[0].Ranks)
}

func TestCountsThatMayBeOfCapturedCallsAreNoWeights(t *testing.T) {
	for _, isRegistered := range []bool{true, false} {
		_, options := fourNodes(t)
		if options.WorkloadHasGraphs = !isRegistered; isRegistered {
			options.Workload.Registered = 1
		}
		rules, outcome := rulesOf(t, options)
		assert.Equal(t, rulesOfShapes, rules)
		assert.Nil(t, outcome.WorkloadGain)
		require.Len(t, outcome.Warnings, 1)
		assert.Contains(t, outcome.Warnings[0], "counted once")
	}
}
