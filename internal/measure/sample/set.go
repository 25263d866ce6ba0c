package sample

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"gotuner/config"
)

// These limits bound a Set's memory, however many launches it is given.
const (
	// maxKept is how many times of a series are kept singly, to judge the noise by.
	maxKept   = 32
	maxSeries = 200_000
)

// A Set collects launches. The zero value is ready.
type Set struct {
	setups    map[Setup]map[Candidate]map[uint64]*series
	wrong     map[Target]map[Candidate]string // the first file with wrong values
	channels  map[shape]Channels
	numSeries int
}

// A series is the times of one candidate at one size, as logarithms.
type series struct {
	kept       []float64
	sum        float64
	launches   int
	ncclChoice MaybeCell
}

func (s *series) mean() float64 { return s.sum / float64(s.launches) }

// Add takes a launch.
func (set *Set) Add(launch *Launch) {
	set.noteChannels(launch)
	for _, sample := range launch.Samples {
		if sample.Wrong {
			wrong := inner(&set.wrong, launch.Setup.Target())
			wrong[sample.Candidate] = cmp.Or(wrong[sample.Candidate], launch.Path)
		}
		if set.numSeries <= maxSeries {
			set.seriesOf(launch.Setup, sample).add(sample)
		}
	}
}

func (set *Set) seriesOf(setup Setup, sample Sample) *series {
	setup.Data = sample.Data
	byCandidate := inner(&set.setups, setup)
	bySize := inner(&byCandidate, sample.Candidate)
	if bySize[sample.Bytes] == nil {
		bySize[sample.Bytes] = &series{}
		set.numSeries++
	}
	return bySize[sample.Bytes]
}

func (s *series) add(sample Sample) {
	if !s.ncclChoice.Known {
		s.ncclChoice = sample.NCCLChoice
	}
	logTime := math.Log(sample.Micros)
	s.sum += logTime
	s.launches++
	if len(s.kept) < maxKept {
		s.kept = append(s.kept, logTime)
	}
}

// inner returns the inner map of a key, making both maps as needed.
func inner[K, L comparable, V any](outer *map[K]map[L]V, key K) map[L]V {
	if *outer == nil {
		*outer = map[K]map[L]V{}
	}
	if (*outer)[key] == nil {
		(*outer)[key] = map[L]V{}
	}
	return (*outer)[key]
}

// Err returns an error if the set was given more than it can hold, and so lacks samples.
func (set *Set) Err() error {
	if set.numSeries > maxSeries {
		return fmt.Errorf("more than the limit of %d combinations of setup, candidate and size", maxSeries)
	}
	return nil
}

// Setups returns the setups that have samples, in the order in which their rules must stand.
func (set *Set) Setups() []Setup {
	return slices.SortedFunc(maps.Keys(set.setups), compareSetups)
}

// WrongValues says that a candidate computed a wrong result.
type WrongValues struct {
	Target    Target
	Candidate Candidate
	Path      string // of the first launch that showed it
}

// WrongValues lists the candidates that computed a wrong result.
func (set *Set) WrongValues() (all []WrongValues) {
	for target, candidates := range set.wrong {
		for candidate, path := range candidates {
			all = append(all, WrongValues{target, candidate, path})
		}
	}
	slices.SortFunc(all, func(a, b WrongValues) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return all
}

// Disqualified reports whether a candidate may run a cell that gave wrong values on the target.
// The baseline may run any cell, so wrong values from it disqualify every candidate.
func (set *Set) Disqualified(target Target, candidate Candidate) bool {
	for wrong := range set.wrong[target] {
		bothMayRun := func(cell config.Cell) bool {
			return wrong.Choice().Includes(cell) && candidate.Choice().Includes(cell)
		}
		if slices.ContainsFunc(target.Collective.Cells(), bothMayRun) {
			return true
		}
	}
	return false
}
