// Package optimize turns benchmark runs into rules that beat NCCL's default by more than the noise.
//
// docs/tuning.md describes the method. All statistics are on the logarithm of the time.
package optimize

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/benchlog"
)

const (
	// maxKept is how many launches of a series are kept singly, to judge noise by. The mean uses all.
	maxKept = 32
	// maxSeries bounds memory.
	maxSeries = 200_000

	wrongValues = "WRONG VALUES"
)

// A Dataset collects runs. The zero value is ready.
type Dataset struct {
	setups    map[benchlog.Setup]map[config.Choice]map[uint64]*series
	wrong     map[shape]map[config.Choice]string // the first file with wrong values
	numSeries int
}

// A shape is what a rule can tell about a setup.
type shape struct {
	collective   config.Collective
	nodes, ranks int
}

func shapeOf(s benchlog.Setup) shape { return shape{s.Collective, s.Nodes, s.Ranks} }

// A series is the launches of one choice at one size.
type series struct {
	kept     []float64
	sum      float64
	launches int
	own      config.Cell // of a default series: what NCCL chose, if known
}

func (s *series) mean() float64 { return s.sum / float64(s.launches) }

// Add takes a run.
func (d *Dataset) Add(run *benchlog.Run) {
	for _, row := range run.Rows {
		if row.Wrong {
			wrong := child(&d.wrong, shapeOf(run.Setup))
			wrong[row.Choice] = cmp.Or(wrong[row.Choice], run.Path)
		}
		if d.numSeries > maxSeries {
			continue
		}
		setup := run.Setup
		setup.Data = row.Data
		choices := child(&d.setups, setup)
		sizes := child(&choices, row.Choice)
		s := sizes[row.Bytes]
		if s == nil {
			s = &series{own: row.Own}
			sizes[row.Bytes] = s
			d.numSeries++
		}
		if s.own == config.LeaveToNCCL() {
			s.own = row.Own
		}
		value := math.Log(row.Micros)
		if s.sum, s.launches = s.sum+value, s.launches+1; s.launches <= maxKept {
			s.kept = append(s.kept, value)
		}
	}
}

// child returns the inner map of a key, making both maps as needed.
func child[K, L comparable, V any](outer *map[K]map[L]V, key K) map[L]V {
	if *outer == nil {
		*outer = map[K]map[L]V{}
	}
	if (*outer)[key] == nil {
		(*outer)[key] = map[L]V{}
	}
	return (*outer)[key]
}

// Disqualified reports whether a choice may be one that gave wrong values on the setup's communicator.
// Wrong values from the default disqualify everything.
func (d *Dataset) Disqualified(setup benchlog.Setup, choice config.Choice) bool {
	for wrong := range d.wrong[shapeOf(setup)] {
		if slices.ContainsFunc(setup.Collective.Cells(), func(cell config.Cell) bool { return wrong.Includes(cell) && choice.Includes(cell) }) {
			return true
		}
	}
	return false
}

// WrongValues describes each choice that gave wrong values.
func (d *Dataset) WrongValues() []string {
	var alarms []string
	for shape, choices := range d.wrong {
		for choice, path := range choices {
			verdict := "it is disqualified"
			if choice == benchlog.Default {
				verdict = "no rule is written there; find the fault first"
			}
			setup := benchlog.Setup{Collective: shape.collective, Nodes: shape.nodes, Ranks: shape.ranks}
			alarms = append(alarms, fmt.Sprintf("%s from %s (%s) in %s: %s", wrongValues, benchlog.Describe(choice), setup.Topology(), path, verdict))
		}
	}
	slices.Sort(alarms)
	return alarms
}

func (d *Dataset) sortedSetups() []benchlog.Setup {
	return slices.SortedFunc(maps.Keys(d.setups), func(a, b benchlog.Setup) int {
		// Rules for one numPipeOps must precede those for any.
		return cmp.Or(int(a.Collective-b.Collective), a.Nodes-b.Nodes, a.Ranks-b.Ranks, b.PipeOps-a.PipeOps, cmp.Compare(a.String(), b.String()))
	})
}

func compareChoices(a, b config.Choice) int {
	return cmp.Or(int(a.Algorithm-b.Algorithm), int(a.Protocol-b.Protocol), int(a.Channels)-int(b.Channels))
}
