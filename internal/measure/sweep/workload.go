package sweep

import (
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/stats"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
)

const (
	// maxMismatch is the factor by which a measured size may differ from the job's. A rule reaches 1.41 times as far.
	maxMismatch = 1.35
	// smallestSize is one element of the benchmarks' default type.
	smallestSize = 4
)

// benchmarksFor covers the sizes that a job used, for the given collectives or, if there are none, for all.
// Sizes that roughly double share a benchmark, and so a launch.
func benchmarksFor(workload *stats.Summary, collectives []config.Collective) (benchmarks []Benchmark) {
	for _, bucket := range workload.Sizes {
		size := bucket.MeanBytes()
		isWanted := collectives == nil || slices.Contains(collectives, bucket.Collective)
		if size < smallestSize || !isWanted {
			continue
		}
		last := len(benchmarks) - 1
		continues := last >= 0 && benchmarks[last].Collective == bucket.Collective
		switch {
		case continues && isNear(benchmarks[last].Max, size):
		case continues && isNear(2*benchmarks[last].Max, size):
			benchmarks[last].Max *= 2
		default:
			benchmarks = append(benchmarks, Benchmark{Collective: bucket.Collective, Min: size, Max: size, Factor: 2})
		}
	}
	return benchmarks
}

func isNear(a, b uint64) bool { return float64(max(a, b)) <= maxMismatch*float64(min(a, b)) }

// weigh sets the result's gain for a job: each size counts by its calls and the baseline's time for it.
func weigh(result *optimize.Result, workload *stats.Summary) {
	var before, after float64
	for _, setup := range result.Setups {
		if !hasShape(workload, setup.Setup) {
			result.Warnings = append(result.Warnings, fmt.Sprintf(
				"the job had no communicator like the one measured (%s), so these rules would not apply to it",
				setup.Setup.Target()))
		}
		for _, bucket := range workload.Sizes {
			size := bucket.MeanBytes()
			nearest := slices.IndexFunc(setup.Rows, func(row optimize.Row) bool { return isNear(row.Bytes, size) })
			if bucket.Collective != setup.Setup.Collective || nearest < 0 {
				continue
			}
			row := &setup.Rows[nearest]
			row.Calls += bucket.Calls
			tuned := row.BaselineMicros
			if row.TunedMicros > 0 && setup.CandidateAt(size) != sample.Baseline {
				tuned = row.TunedMicros
			}
			before += float64(bucket.Calls) * row.BaselineMicros
			after += float64(bucket.Calls) * tuned
		}
	}
	if before > 0 {
		result.WorkloadGain = new(1 - after/before)
	}
}

func hasShape(workload *stats.Summary, setup sample.Setup) bool {
	return slices.ContainsFunc(workload.Shapes, func(shape stats.Shape) bool {
		return shape.Nodes == setup.Nodes && shape.Ranks == setup.Ranks
	})
}
