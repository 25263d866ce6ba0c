// Package sample holds the times of benchmarks, and compares them.
//
// A source, such as the log reader, turns what it reads into Launches, and adds them to a Set. The Set keeps the times
// of each Setup apart, in a Table with a Curve for the baseline and for each candidate. The method has three steps:
//
//  1. Measure how far apart two undisturbed launches usually are (stddev.go).
//  2. Set aside the times that are far slower than the others, because something disturbed them (outliers.go).
//     A sweep also leaves out whole launches that were disturbed (undisturbed.go).
//  3. Compare a candidate's remaining times with the baseline's over a Span of sizes (compare.go), and work out from
//     the differences between launches how far that can be trusted (noise.go).
//
// The result is an effect, as package estimate defines and judges it. Its logarithms make every size weigh the same.
package sample

import (
	"cmp"
	"slices"
	"time"

	"gotuner/config"
)

// A Launch is one start of one benchmark. Its samples share whatever slowed that start down.
type Launch struct {
	Path     string // of the file that it was read from
	Setup    Setup  // without Data, which each sample has
	Channels Channels
	Offers   Offers
	Samples  []Sample

	// These are empty where the source does not say.
	Hosts   []string // sorted, each once
	Command string
	Started time.Time
}

// SetupOf returns the whole setup of one of the launch's samples.
func (l *Launch) SetupOf(sample Sample) Setup {
	setup := l.Setup
	setup.Data = sample.Data
	return setup
}

// HasWrongValues reports whether any of the launch's collectives returned wrong values.
func (l *Launch) HasWrongValues() bool {
	return slices.ContainsFunc(l.Samples, func(s Sample) bool { return s.Wrong })
}

// A Sample is the time of one size in one launch.
type Sample struct {
	Bytes     uint64
	Data      string // the data type and reduction
	Candidate Candidate
	Micros    float64
	Wrong     bool // the collective returned wrong values

	NCCLChoice MaybeCell     // what NCCL picks when nothing is forced
	Offered    []config.Cell // nil if the source does not say
	OptIn      []config.Cell // those of them that NCCL runs only on request
}

// A MaybeCell is a cell that a source may or may not have told. The zero value is unknown.
type MaybeCell struct {
	Cell  config.Cell
	Known bool
}

// Known returns a cell that a source told.
func Known(cell config.Cell) MaybeCell { return MaybeCell{Cell: cell, Known: true} }

// A Candidate is what ran: a forced choice, or the baseline that the others are compared with.
type Candidate struct {
	choice config.Choice
	forced bool
}

// Baseline is what runs when nothing is forced. The commands call it the default.
var Baseline = Candidate{}

// Forcing returns the candidate that runs under a choice. A choice that asks nothing of NCCL gives the baseline.
func Forcing(choice config.Choice) Candidate {
	if choice == Baseline.Choice() {
		return Baseline
	}
	return Candidate{choice: choice, forced: true}
}

// Choice returns what a rule must ask for to make the candidate run.
func (c Candidate) Choice() config.Choice {
	if !c.forced {
		return config.Choice{Cell: config.LeaveToNCCL()}
	}
	return c.choice
}

// Is reports whether the candidate forces just this cell, with NCCL's own channel count.
func (c Candidate) Is(cell MaybeCell) bool {
	return cell.Known && c.Choice() == config.Choice{Cell: cell.Cell}
}

func (c Candidate) String() string {
	if !c.forced {
		return "default"
	}
	return c.choice.String()
}

// MarshalText makes a candidate appear by name in JSON.
func (c Candidate) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

func compareCandidates(a, b Candidate) int {
	return cmp.Or(
		cmp.Compare(a.choice.Algorithm, b.choice.Algorithm),
		cmp.Compare(a.choice.Protocol, b.choice.Protocol),
		cmp.Compare(a.choice.Channels, b.choice.Channels),
	)
}
