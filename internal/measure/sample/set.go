package sample

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"gotuner/config"
	"gotuner/match"
)

// These limits bound a Set's memory, however many launches it is given.
const (
	// MaxLaunches is how many times a series keeps. Of more launches, it keeps a selection from all of them.
	MaxLaunches = 64
	maxSeries   = 200_000
)

// A Set collects launches. The zero value is ready.
type Set struct {
	// IsControlled says that an experiment made the launches: the baseline ran through the plugin like the candidates,
	// took turns with them, and each launch was checked against others. Logs that are only found may differ in any way.
	IsControlled bool

	setups    map[Setup]map[Candidate]map[uint64]*series
	origins   map[Setup]map[Candidate]*origin
	wrong     map[Target]map[Candidate]string // the first file with wrong values
	channels  map[match.Comm]Channels
	offers    map[Setup]map[config.Cell]bool // without Data
	numSeries int
}

// NewSet returns a set of some launches.
func NewSet(launches ...*Launch) *Set {
	set := &Set{}
	for _, launch := range launches {
		set.Add(launch)
	}
	return set
}

// A series is the times of one candidate at one size.
type series struct {
	logTimes   []float64
	launches   int
	ncclChoice MaybeCell
}

// Add takes a launch.
func (set *Set) Add(launch *Launch) {
	set.NoteChannels(launch)
	set.noteOffers(launch)
	for i, sample := range launch.Samples {
		if sample.Wrong {
			wrong := inner(&set.wrong, launch.Setup.Target())
			wrong[sample.Candidate] = cmp.Or(wrong[sample.Candidate], launch.Path)
		}
		if set.numSeries > maxSeries {
			continue
		}
		set.seriesOf(launch.SetupOf(sample), sample).add(sample)
		// The rows of a launch mostly share an origin, and comparing long lists of hosts takes time.
		if i == 0 || sample.Candidate != launch.Samples[i-1].Candidate || sample.Data != launch.Samples[i-1].Data {
			set.originOf(launch.SetupOf(sample), sample.Candidate).add(launch)
		}
	}
}

func (set *Set) seriesOf(setup Setup, sample Sample) *series {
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
	s.launches++
	logTime := math.Log(sample.Micros)
	if len(s.logTimes) < MaxLaunches {
		s.logTimes = append(s.logTimes, logTime)
		return
	}
	// This is reservoir sampling. Its seed is the launch's number, so that all sizes keep the same launches.
	place := rand.NewPCG(uint64(s.launches), 0).Uint64() % uint64(s.launches)
	if place < MaxLaunches {
		s.logTimes[place] = logTime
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
