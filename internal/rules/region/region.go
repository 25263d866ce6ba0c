// Package region describes a set of calls by an interval on each axis along which a rule can tell calls apart.
package region

import (
	"math"

	"gotuner/config"
	"gotuner/match"
)

// The axes, in the order of a rule's columns.
const (
	Size = iota
	Nodes
	Ranks
	PipeOps
	RegBuff
	NumAxes
)

// An Interval holds the values from Low to High, both inclusive.
type Interval struct {
	Low, High uint64
}

func between(low, high int) Interval { return Interval{uint64(low), uint64(high)} }

// IntervalOf returns the values that a rule matches on an axis. It leaves sizes open, as they may depend on the ranks.
func IntervalOf(rule *config.Rule, axis int) Interval {
	switch {
	case axis == Nodes:
		return between(rule.Nodes.Limits())
	case axis == Ranks:
		return between(rule.Ranks.Limits())
	case axis == PipeOps && rule.PipeOps != config.Any:
		return between(rule.PipeOps, rule.PipeOps)
	case axis == RegBuff && rule.RegBuff != config.Any:
		return between(rule.RegBuff, rule.RegBuff)
	}
	return Interval{0, math.MaxUint64}
}

// Contains reports whether the interval holds a value.
func (i Interval) Contains(value uint64) bool { return i.Low <= value && value <= i.High }

// A Region is an interval on each axis.
type Region [NumAxes]Interval

// Everywhere returns the region of all calls. NCCL tunes neither empty collectives nor a lone rank.
func Everywhere() Region {
	return Region{
		Size:    {1, math.MaxUint64},
		Nodes:   {1, config.NoLimit},
		Ranks:   {2, config.NoLimit},
		PipeOps: {1, config.NoLimit},
		RegBuff: {0, 1},
	}
}

// On narrows a region to a shape. A count of 0 leaves its axis as it is.
func (r Region) On(shape match.Comm) Region {
	for axis, count := range map[int]int{Nodes: shape.Nodes, Ranks: shape.Ranks} {
		if count > 0 {
			r[axis] = between(count, count)
		}
	}
	return r
}

// Matching narrows a region to the calls that meet a rule's conditions, apart from its collective and sizes.
func (r Region) Matching(rule *config.Rule) Region {
	for axis, own := range r {
		matched := IntervalOf(rule, axis)
		r[axis] = Interval{max(own.Low, matched.Low), min(own.High, matched.High)}
	}
	return r
}

// Widen makes r the smallest region that contains both itself and other.
func (r *Region) Widen(other *Region) {
	for axis := range r {
		r[axis] = Interval{min(r[axis].Low, other[axis].Low), max(r[axis].High, other[axis].High)}
	}
}

// Tighten drops the calls that cannot occur, and reports whether any remain.
func (r *Region) Tighten() bool {
	r[Size].Low = max(r[Size].Low, 1)
	r[Ranks].Low = uint64(r.FewestRanks())
	r[Nodes].High = min(r[Nodes].High, r[Ranks].High)
	for _, interval := range r {
		if interval.Low > interval.High {
			return false
		}
	}
	return true
}

// Contains reports whether all of other lies within r.
func (r *Region) Contains(other *Region) bool {
	for axis := range r {
		if r[axis].Low > other[axis].Low || r[axis].High < other[axis].High {
			return false
		}
	}
	return true
}

// FewestRanks returns the ranks of the region's smallest communicator. Every node has at least one.
func (r *Region) FewestRanks() int { return int(max(r[Ranks].Low, r[Nodes].Low)) }

// First returns the region's smallest communicator, and its lowest call of a collective, without a size.
func (r Region) First(collective config.Collective) (match.Comm, match.Call) {
	comm := match.Comm{Nodes: int(r[Nodes].Low), Ranks: r.FewestRanks()}
	return comm, match.Call{Collective: collective, PipeOps: int(r[PipeOps].Low), RegBuff: r[RegBuff].Low == 1}
}

// NarrowsCalls reports whether the region is for only some values of numPipeOps or regBuff.
func (r Region) NarrowsCalls() bool {
	all := Everywhere()
	return r[PipeOps] != all[PipeOps] || r[RegBuff] != all[RegBuff]
}

// Conditions returns the nodes, ranks, numPipeOps and regBuff as a rule file would spell them.
func (r Region) Conditions() (texts []string) {
	for axis := Nodes; axis < NumAxes; axis++ {
		text := config.Range{Min: int(r[axis].Low), Max: int(r[axis].High)}.String()
		switch r[axis] {
		case Everywhere()[axis]:
			text = "*"
		case Interval{0, 0}: // as a Range, this would be the wildcard
			text = "0"
		}
		texts = append(texts, text)
	}
	return texts
}
