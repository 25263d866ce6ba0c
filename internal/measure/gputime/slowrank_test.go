package gputime_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/trace"
	"gotuner/internal/measure/gputime"
)

// A cluster has 64 ranks, in eight tensor groups and eight data groups. Each collective follows some computation.
type cluster struct {
	// jitter is how a rank's computation varies from call to call, and spread how healthy GPUs differ for good.
	jitter, spread float64
	// stallChance is that of a rank being far too late at a call.
	stallChance float64
	// isPipeline makes each data group a pipeline, whose last stage has more to do.
	isPipeline bool
}

const (
	groupSize, allRanks = 8, 64
	computeNanos        = 700_000
	transferNanos       = 300_000
	// samples is how many a job has after its first 112 launches.
	samples = 15
)

// play takes -1 for a job without a slow rank.
func (c cluster) play(random *rand.Rand, slow int) (files []*trace.File) {
	var speeds [allRanks]float64
	for rank := range speeds {
		speeds[rank] = 1 + c.spread*random.NormFloat64()
		if rank == slow {
			speeds[rank] *= 1.1
		}
		if c.isPipeline && rank >= allRanks-groupSize {
			speeds[rank] *= 1.3
		}
	}
	join := func(id string, members []int) (comm []*trace.File) {
		for i, member := range members {
			process := fmt.Sprint(member)
			comm = append(comm, &trace.File{Description: trace.Description{
				Host: "host" + process, Process: process, CommID: id, Ranks: len(members), Rank: i,
			}})
		}
		files = append(files, comm...)
		return comm
	}
	var world []int
	for rank := range allRanks {
		world = append(world, rank)
	}
	join("world", world)

	computation := func(rank int) float64 {
		nanos := computeNanos * speeds[rank] * (1 + c.jitter*random.NormFloat64())
		if random.Float64() < c.stallChance {
			nanos *= 1000
		}
		return nanos
	}
	// A data group's collective follows one of each member's tensor group.
	ofTensorGroup := func(rank int) (nanos float64) {
		for peer := range groupSize {
			nanos = max(nanos, computation(rank/groupSize*groupSize+peer))
		}
		return nanos
	}
	for group := range groupSize {
		var column []int
		for row := range groupSize {
			column = append(column, row*groupSize+group)
		}
		row := world[group*groupSize:][:groupSize]
		sample(join(fmt.Sprint("tensor", group), row), row, computation)
		data := join(fmt.Sprint("data", group), column)
		sample(data, column, ofTensorGroup)
		if c.isPipeline {
			data[0].TransferTotals = []trace.Total{{Direction: trace.Send, Calls: 1000}}
		}
	}
	return files
}

// sample gives a communicator every other collective of the job.
func sample(comm []*trace.File, members []int, arrivalOf func(rank int) float64) {
	for launch := range uint64(samples) {
		var arrivals []float64
		for _, member := range members {
			arrivals = append(arrivals, arrivalOf(member))
		}
		end := slices.Max(arrivals) + transferNanos
		for i, file := range comm {
			wait := trace.Wait{Launch: launch, Nanos: uint64(end - arrivals[i]), NanosPerLaunch: 2 * uint64(end)}
			file.Waits = append(file.Waits, wait)
		}
	}
}

func TestOnlyARankThatIsTrulySlowIsNamed(t *testing.T) {
	const runs = 200
	for name, c := range map[string]cluster{
		"quiet":            {jitter: 0.005},
		"jitter":           {jitter: 0.03},
		"GPUs that differ": {jitter: 0.02, spread: 0.01},
		"stalls":           {jitter: 0.02, spread: 0.005, stallChance: 0.002},
		"a pipeline":       {jitter: 0.02, spread: 0.005, isPipeline: true},
	} {
		var found, wrong int
		for seed := range uint64(runs) {
			random := rand.New(rand.NewPCG(seed, 0))
			slow := random.IntN(allRanks)
			if named := gputime.FindSlowRank(c.play(random, slow)); named != nil && named.Rank == slow {
				found++
				assert.Equal(t, fmt.Sprint("host", slow), named.Host)
			}
			if gputime.FindSlowRank(c.play(random, -1)) != nil {
				wrong++
			}
		}
		t.Logf("%s: named in %d of %d runs, and a healthy rank in %d", name, found, runs, wrong)
		assert.GreaterOrEqual(t, found, runs*95/100, name)
		assert.LessOrEqual(t, wrong, runs*2/100, name)
	}
}

func TestTheCostOfASlowRankIsTheTimeThatAllOthersWait(t *testing.T) {
	named := gputime.FindSlowRank(cluster{}.play(rand.New(rand.NewPCG(1, 0)), 9))
	require.NotNil(t, named)
	assert.InDelta(t, 0.1*computeNanos/(1.1*computeNanos+transferNanos), named.Cost, 0.001)
}
