package gputime

import (
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"gotuner/internal/control/desk"
	"gotuner/internal/job/trace"
	"gotuner/internal/measure/estimate"
)

// A collective ends on all ranks at about the same time, so the rank with the shortest duration arrived last. Each
// sampled launch is a vote for that rank, which no single stall can sway. A rank is named only if it wins far more
// votes than chance allows, and is late by more than healthy GPUs differ.
//
// A slow rank also delays its peers, which then arrive last on their other communicators. So the one that is named must
// itself wait for nobody. The stages of a pipeline differ by nature, and are not compared.
const (
	leastWaits = 10
	// slowRankRate is the chance allowed for luck to make some rank of a job the last so often.
	slowRankRate = 0.001
	// leastLateness is the share of the job's time by which a slow rank is behind the median one.
	leastLateness = 0.025
	// leastDelay is the same for one communicator, on which the others are then said to wait.
	leastDelay = leastLateness / 4
	// leastPipelineTransfers tells a pipeline from a job that sends a few objects around.
	leastPipelineTransfers = 100
)

// A delay is how late a rank arrives, as shares of the job's time: behind the median rank, and behind all others.
type delay struct{ behindMedian, behindAll float64 }

// FindSlowRank takes the records of a job, and returns nil unless they clearly show one.
func FindSlowRank(ranks []*trace.File) *desk.SlowRank {
	comms := trace.Communicators(ranks)
	pipelineOf := findPipelines(comms)
	delays, isWaiting := map[string]delay{}, map[string]bool{}
	for _, comm := range comms {
		if len(comm) != comm[0].Ranks || joinsStages(comm, pipelineOf) {
			continue
		}
		if last, own := findLastRank(comm, slowRankRate/float64(len(comms))); last != nil {
			sum := delays[last.Process]
			delays[last.Process] = delay{sum.behindMedian + own.behindMedian, sum.behindAll + own.behindAll}
			for _, other := range comm {
				isWaiting[other.Process] = isWaiting[other.Process] || other.Process != last.Process
			}
		}
	}

	var slowest *desk.SlowRank
	for _, own := range trace.ByProcess(ranks) {
		rank := trace.Outermost(own)
		cost, isLate := delays[rank.Process].behindAll, delays[rank.Process].behindMedian >= leastLateness
		if isLate && !isWaiting[rank.Process] && (slowest == nil || cost > slowest.Cost) {
			slowest = &desk.SlowRank{Rank: rank.Rank, Host: rank.Host, PID: rank.PID, Cost: min(cost, 1)}
		}
	}
	return slowest
}

// findPipelines numbers, from 1, the sets of processes that keep sending to each other.
func findPipelines(comms []trace.Communicator) (pipelineOf map[string]int) {
	isPipeline := func(t trace.Total) bool { return t.Direction != trace.AllToAll && t.Calls >= leastPipelineTransfers }
	var linked []*trace.File
	for _, comm := range comms {
		if slices.ContainsFunc(comm[0].TransferTotals, isPipeline) {
			linked = append(linked, comm...)
		}
	}
	pipelineOf = map[string]int{}
	for i, stages := range trace.Jobs(linked) {
		for _, stage := range stages {
			pipelineOf[stage.Process] = i + 1
		}
	}
	return pipelineOf
}

func joinsStages(comm trace.Communicator, pipelineOf map[string]int) bool {
	hasStageOf := map[int]bool{}
	for _, rank := range comm {
		pipeline := pipelineOf[rank.Process]
		if pipeline > 0 && hasStageOf[pipeline] {
			return true
		}
		hasStageOf[pipeline] = true
	}
	return false
}

// commonWaits returns the durations by rank of each launch that all ranks have sampled, as shares of the job's time.
func commonWaits(comm trace.Communicator) (launches [][]float64) {
	var paces []float64
	for _, wait := range comm[0].Waits {
		paces = append(paces, float64(wait.NanosPerLaunch))
	}
	pace := max(estimate.Median(paces), 1)

	byLaunch := map[uint64][]float64{}
	for _, rank := range comm {
		for _, wait := range rank.Waits {
			byLaunch[wait.Launch] = append(byLaunch[wait.Launch], float64(wait.Nanos)/pace)
		}
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(byLaunch)), func(all []float64) bool {
		return len(all) != len(comm)
	})
}

// findLastRank returns nil unless one clearly is.
func findLastRank(comm trace.Communicator, errorRate float64) (last *trace.File, by delay) {
	launches := commonWaits(comm)
	if len(launches) < leastWaits || len(comm) < 2 {
		return nil, by
	}
	votes := make([]float64, len(comm))
	for _, durations := range launches {
		votes[floats.MinIdx(durations)]++
	}
	suspect := floats.MaxIdx(votes)

	var behindMedian, behindAll []float64
	for _, durations := range launches {
		others := slices.Delete(slices.Clone(durations), suspect, suspect+1)
		behindMedian = append(behindMedian, estimate.Median(others)-durations[suspect])
		behindAll = append(behindAll, max(0, floats.Min(others)-durations[suspect]))
	}
	byLuck := distuv.Binomial{N: float64(len(launches)), P: 1 / float64(len(comm))}.Survival(votes[suspect] - 1)
	by = delay{estimate.Median(behindMedian), estimate.Median(behindAll)}
	if byLuck*float64(len(comm)) > errorRate || by.behindMedian < leastDelay {
		return nil, by
	}
	return comm[suspect], by
}
