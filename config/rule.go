// Package config turns the text of a rule file into rules and problems, and rules back into text.
//
// It also defines NCCL's vocabulary. docs/rules.md defines the format.
package config

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// Any, as a rule's PipeOps or RegBuff, matches every value.
const Any = -1

// MaxChannels is the most that NCCL's signed 8-bit field holds; more can divide by zero there.
const MaxChannels = 127

// A Rule is one line of a rule file.
//
// To build one, start from [CatchAll] and narrow it. Most zero values are no wildcards: a literal that leaves out
// PipeOps matches no collective, because a collective's numPipeOps is at least 1, and one that leaves out RegBuff
// matches only unregistered buffers.
type Rule struct {
	Line         int // in its file, from 1
	Collective   Collective
	Min, Max     Bound // both inclusive
	Choice       Choice
	Nodes, Ranks Range
	PipeOps      int // or Any
	RegBuff      int // 0, 1 or Any
}

// A Choice is what a rule asks of NCCL.
type Choice struct {
	Cell
	Channels uint8 // 0 leaves NCCL's count
}

// A Bound is a message size.
type Bound struct {
	Bytes   uint64
	PerRank bool // Bytes is multiplied by the communicator's ranks
}

// A Range holds the node or rank counts from Min to Max. The zero Range holds every count.
type Range struct {
	Min, Max int
}

// NoLimit is the Max of a Range with an open end.
const NoLimit = math.MaxInt

// CatchAll returns the rule that matches every call and leaves it to NCCL.
func CatchAll() Rule {
	return Rule{
		Collective: AnyCollective,
		Max:        Bound{Bytes: math.MaxUint64},
		Choice:     Choice{Cell: LeaveToNCCL()},
		PipeOps:    Any,
		RegBuff:    Any,
	}
}

// IsCatchAll reports whether the rule matches every call, whatever it chooses.
func (r *Rule) IsCatchAll() bool {
	conditions := r.WithoutLine()
	conditions.Choice = CatchAll().Choice
	return conditions == CatchAll()
}

// WithoutLine returns the rule as it is wherever it stands, for comparing.
func (r Rule) WithoutLine() Rule {
	r.Line = 0
	return r
}

// SameRules reports whether two lists differ in nothing but their lines.
func SameRules(a, b []Rule) bool {
	return slices.EqualFunc(a, b, func(x, y Rule) bool { return x.WithoutLine() == y.WithoutLine() })
}

// Sizes returns the rule's inclusive bounds for a number of ranks, and whether any size lies between them.
func (r *Rule) Sizes(ranks int) (low, high uint64, ok bool) {
	low, fits := r.Min.at(ranks)
	high, _ = r.Max.at(ranks)
	return low, high, fits && low <= high
}

// at returns the bound in bytes for a number of ranks, or the largest size if that does not fit 64 bits.
func (b Bound) at(ranks int) (size uint64, fits bool) {
	if !b.PerRank {
		return b.Bytes, true
	}
	overflow, size := bits.Mul64(b.Bytes, uint64(ranks))
	if overflow != 0 {
		return math.MaxUint64, false
	}
	return size, true
}

// Limits returns the smallest and largest count in the range.
func (r Range) Limits() (low, high int) {
	if r == (Range{}) {
		return 1, NoLimit
	}
	return r.Min, r.Max
}

// Contains reports whether the range holds count.
func (r Range) Contains(count int) bool {
	return r == Range{} || r.Min <= count && count <= r.Max
}

// AsksNothing reports whether the choice leaves both the cell and the channels to NCCL.
func (c Choice) AsksNothing() bool { return c == Choice{Cell: LeaveToNCCL()} }

// String describes the choice for people.
func (c Choice) String() string {
	text := c.Cell.String()
	if c.Cell == LeaveToNCCL() {
		text = "NCCL's choice"
	}
	if c.Channels != 0 {
		text += fmt.Sprintf(" (%d ch)", c.Channels)
	}
	return text
}

// String returns the bound as a rule file spells it.
func (b Bound) String() string {
	if b.PerRank {
		return FormatSize(b.Bytes) + "/rank"
	}
	return FormatSize(b.Bytes)
}

// String returns the range as a rule file spells it.
func (r Range) String() string {
	switch {
	case r == Range{}:
		return wildcard
	case r.Min == r.Max:
		return strconv.Itoa(r.Min)
	case r.Max == NoLimit:
		return strconv.Itoa(r.Min) + ".."
	}
	return strconv.Itoa(r.Min) + ".." + strconv.Itoa(r.Max)
}

// Lines writes each rule as a line of a rule file.
func Lines(rules []Rule) (lines []string) {
	for i := range rules {
		lines = append(lines, rules[i].String())
	}
	return lines
}
