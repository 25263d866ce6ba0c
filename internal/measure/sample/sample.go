// Package sample holds measured times, and compares them. It is the only home of statistics.
//
// A source, such as the log reader, turns what it reads into Launches, and adds them to a Set. The Set keeps the times
// of each Setup apart, in a Table with a Curve for the baseline and for each candidate. Table.Compare says how much
// faster than the baseline a candidate is over a Span of sizes, and how far the noise lets that be trusted.
//
// All arithmetic is on the logarithm of the time, so that a difference is a ratio and every size weighs the same.
// Such a difference is called an advantage. A gain is the same thing as a share of the baseline's time.
package sample

import (
	"cmp"

	"gotuner/config"
)

// A Launch is one start of one benchmark. Its samples share whatever slowed that start down.
type Launch struct {
	Path     string // of the file that it was read from
	Setup    Setup  // without Data, which each sample has
	Channels Channels
	Samples  []Sample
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
