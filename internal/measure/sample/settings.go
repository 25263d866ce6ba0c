package sample

import (
	"maps"
	"slices"
)

// Candidates returns all that ran in a setup, in order.
func (set *Set) Candidates(setup Setup) []Candidate {
	return slices.SortedFunc(maps.Keys(set.setups[setup]), compareCandidates)
}

// Across returns one candidate's times in two setups, at the sizes that both have, or nil if there are none. The
// table's baseline is the first setup's, and its only candidate the second's.
func (set *Set) Across(first, second Setup, candidate Candidate) *Table {
	firstTimes, secondTimes := maps.Clone(set.setups[first][candidate]), set.setups[second][candidate]
	maps.DeleteFunc(firstTimes, func(size uint64, _ *series) bool { return secondTimes[size] == nil })
	if len(firstTimes) == 0 {
		return nil
	}
	var both Set
	other := Candidate{forced: true}
	times, origins := inner(&both.setups, second), inner(&both.origins, second)
	times[Baseline], origins[Baseline] = firstTimes, set.origins[first][candidate]
	times[other], origins[other] = secondTimes, set.origins[second][candidate]
	return both.Table(second)
}
