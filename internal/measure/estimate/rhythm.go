package estimate

import (
	"cmp"
	"math"
	"slices"

	"gotuner/internal/lists"
)

const (
	// A rhythm has so many beats, each within this share of its interval, and lasts for this share of its kind's time.
	leastBeats  = 4
	beatWithin  = 0.05
	leastExtent = 0.75
	// It may miss one, and another for each so many.
	beatsPerMiss = 10
	// A rhythm's first two beats are among so many stalls at the start.
	mostLeadingStalls = 6
)

// splitByRhythm sorts the stalls of one kind into those that come at even intervals, as checkpoints do, and the others.
// A treatment's own stalls can be as long as a checkpoint, so a rhythm that only one side has counts only if that side
// is excused.
func splitByRhythm(blocks []block, stalls []stall, excused int) (even, others []stall) {
	slices.SortFunc(stalls, func(a, b stall) int { return cmp.Or(a.series-b.series, a.index-b.index) })
	interval := 0.0
	// A launch can have several series, and its indexes go on through them.
	for _, own := range lists.Runs(stalls, func(before, s stall) bool { return s.index > before.index }) {
		if beats := longestRhythm(blocks, own, excused); beats != nil {
			even, interval = append(even, beats...), float64(beats[1].index-beats[0].index)
		}
	}
	// A series that is too short to show a rhythm can keep that of another.
	for _, own := range lists.Runs(stalls, func(before, s stall) bool { return s.series == before.series }) {
		if interval > 0 && len(own) < leastBeats && len(followBeat(blocks, own, interval)) == len(own) {
			even = append(even, slices.DeleteFunc(own, func(s stall) bool { return slices.Contains(even, s) })...)
		}
	}
	return even, slices.DeleteFunc(slices.Clone(stalls), func(s stall) bool { return slices.Contains(even, s) })
}

func longestRhythm(blocks []block, stalls []stall, excused int) (longest []stall) {
	extentOf := func(stalls []stall) float64 { return float64(stalls[len(stalls)-1].index - stalls[0].index) }
	for second := range min(len(stalls), mostLeadingStalls) {
		for first := range second {
			beats := followBeat(blocks, stalls[first:], float64(stalls[second].index-stalls[first].index))
			mayCount := slices.ContainsFunc(beats, func(s stall) bool { return s.side == excused })
			if mayCount && len(beats) >= max(leastBeats, len(longest)) &&
				extentOf(beats) >= leastExtent*extentOf(stalls) {
				longest = beats
			}
		}
	}
	return longest
}

// followBeat returns the stalls that follow the first at an interval. A beat may be missing now and then, as it can
// have fallen on another stall. One that was due while no step was timed, as between two series, is not missing.
func followBeat(blocks []block, stalls []stall, interval float64) []stall {
	beats, misses := []stall{stalls[0]}, 0
	first, last := stalls[0], stalls[len(stalls)-1]
	for due := float64(first.index) + interval; due <= float64(last.index)+beatWithin*interval; due += interval {
		distance := func(s stall) float64 { return math.Abs(float64(s.index) - due) }
		nearest := slices.MinFunc(stalls, func(a, b stall) int { return cmp.Compare(distance(a), distance(b)) })
		switch {
		case distance(nearest) <= beatWithin*interval:
			beats, due = append(beats, nearest), float64(nearest.index)
		case !wasTimed(blocks[first.block:last.block+1], due): // neither a beat nor a miss
		case misses <= len(beats)/beatsPerMiss:
			misses++
		default:
			return beats
		}
	}
	return beats
}

func wasTimed(blocks []block, index float64) bool {
	return slices.ContainsFunc(blocks, func(b block) bool {
		return float64(b.steps[0].Index) <= index && index <= float64(b.steps[len(b.steps)-1].Index)
	})
}
