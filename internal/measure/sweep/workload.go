package sweep

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/stats"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
	"gotuner/match"
)

const (
	// maxMismatch is the factor by which a measured size may differ from the job's. A rule reaches 1.41 times as far.
	maxMismatch = 1.35
	// smallestSize is one element of the benchmarks' default type.
	smallestSize = 4
)

// benchmarksFor covers the sizes that a job used on each of its shapes, for the given collectives or, if there are
// none, for all.
func benchmarksFor(workload *stats.Summary, collectives []config.Collective) (benchmarks []Benchmark) {
	for _, shape := range workload.Shapes {
		for _, b := range coverSizes(shape.Sizes) {
			if collectives == nil || slices.Contains(collectives, b.Collective) {
				benchmarks = append(benchmarks, b.on(shape.Comm()))
			}
		}
	}
	return benchmarks
}

// coverSizes lets sizes that roughly double share a benchmark, and so a launch.
func coverSizes(buckets []stats.Bucket) (benchmarks []Benchmark) {
	for _, bucket := range buckets {
		size := bucket.MeanBytes()
		if size < smallestSize {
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

// isPooledPlanOf reports whether stored benchmarks are those that release 65e6cc4 made of a workload. It pooled the
// sizes of all shapes, and measured them on the allocation.
func isPooledPlanOf(workload *stats.Summary, stored []Benchmark) bool {
	pooled := coverSizes(workload.Sizes)
	isOther := func(b Benchmark) bool { return !slices.Contains(pooled, b) }
	return stored != nil && !slices.ContainsFunc(stored, isOther)
}

// weigh sets the result's gain for a job: each size counts by its calls on that shape, and the baseline's time for it.
func weigh(result *optimize.Result, workload *stats.Summary, hasGraphs bool) {
	var before, after float64
	for _, setup := range result.Setups {
		for _, bucket := range trafficOn(workload, setup.Setup.Target().Comm()).Sizes {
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
	if hasGraphs || workload.Registered > 0 {
		result.Warnings = append(result.Warnings, "the job captures CUDA graphs or registers its buffers, "+
			"and a captured call is counted once however often it is replayed, "+
			"so no gain is given for the job; tune --metric measures it")
	} else if before > 0 {
		result.WorkloadGain = new(1 - after/before)
	}
}

func trafficOn(workload *stats.Summary, shape match.Comm) stats.Traffic {
	for _, s := range workload.Shapes {
		if s.Comm() == shape {
			return s.Traffic
		}
	}
	return stats.Traffic{}
}

// unsweptShapes returns the workload's shapes for which this folder will have no result.
func (s scope) unsweptShapes(shapes []match.Comm, h history) (unswept []optimize.UnsweptShape) {
	for _, shape := range shapes {
		obstacle := s.obstacles[shape]
		if s.shapes() == nil && !slices.ContainsFunc(h, shapeIs(shape)) {
			obstacle = cmp.Or(obstacle, "an earlier release began this folder, and measured only the launcher's shape")
		}
		if obstacle != "" && s.Workload != nil {
			unswept = append(unswept, optimize.UnsweptShape{
				Nodes:   shape.Nodes,
				Ranks:   shape.Ranks,
				Calls:   trafficOn(s.Workload, shape).Calls,
				Reason:  obstacle,
				Command: s.CommandFor(shape),
			})
		}
	}
	return unswept
}

func shapeIs(shape match.Comm) func(*launchLog) bool {
	return func(l *launchLog) bool { return l.shape() == shape }
}

func nothingToSweep(unswept []optimize.UnsweptShape) error {
	lines := []string{"none of the job's shapes can be measured through this launcher."}
	for _, shape := range unswept {
		lines = append(lines, shape.Sentences()...)
	}
	return errors.New(strings.Join(lines, "\n"))
}
