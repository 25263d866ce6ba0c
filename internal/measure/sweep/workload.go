package sweep

import (
	"fmt"
	"math"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/stats"
	"gotuner/internal/measure/optimize"
)

// maxMismatch is how far a measured size may lie from the job's; a rule reaches a little further.
const maxMismatch = 1.35

// smallestSize is one element of the benchmarks' default type.
const smallestSize = 4

// TracksFor covers the sizes that a job used. Sizes that double, roughly, share a track and so a launch.
func TracksFor(workload *stats.Summary, collectives []config.Collective) (tracks []Track) {
	for _, bucket := range workload.Sizes {
		size := bucket.MeanBytes()
		if size < smallestSize || !slices.Contains(collectives, bucket.Collective) {
			continue
		}
		if last := len(tracks) - 1; last >= 0 && tracks[last].Collective == bucket.Collective {
			if isNear(tracks[last].Max, size) {
				continue
			}
			if isNear(2*tracks[last].Max, size) {
				tracks[last].Max *= 2
				continue
			}
		}
		tracks = append(tracks, Track{bucket.Collective, size, size, 2})
	}
	return tracks
}

func distance(a, b uint64) float64 { return math.Abs(math.Log(float64(a) / float64(b))) }
func isNear(a, b uint64) bool      { return distance(a, b) <= math.Log(maxMismatch) }

// weigh sets the result's gain for a job: each size counts by its calls and the default's time for it.
func weigh(result *optimize.Result, workload *stats.Summary) {
	var before, after float64
	for _, c := range result.Comparisons {
		if !slices.ContainsFunc(workload.Shapes, func(s stats.Shape) bool { return s.Nodes == c.Setup.Nodes && s.Ranks == c.Setup.Ranks }) {
			result.Warnings = append(result.Warnings, fmt.Sprintf("the job had no communicator like the one measured (%s), so these rules would not apply to it", c.Setup.Topology()))
		}
		for _, bucket := range workload.Sizes {
			size := bucket.MeanBytes()
			at := slices.IndexFunc(c.Rows, func(row optimize.Row) bool { return isNear(row.Bytes, size) })
			if bucket.Collective != c.Setup.Collective || at < 0 {
				continue
			}
			row := &c.Rows[at]
			row.Calls += bucket.Calls
			tuned := row.DefaultMicros
			if row.TunedMicros > 0 && slices.ContainsFunc(result.Rules, func(r *optimize.Rule) bool { return r.Covers(c.Setup, size) }) {
				tuned = row.TunedMicros
			}
			before, after = before+float64(bucket.Calls)*row.DefaultMicros, after+float64(bucket.Calls)*tuned
		}
	}
	if before > 0 {
		result.WorkloadGain = new(1 - after/before)
	}
}
