package lint

import (
	"math"

	"gotuner/config"
)

// The dimensions of a box.
const (
	sizeAxis = iota
	nodesAxis
	ranksAxis
	pipeOpsAxis
	regBuffAxis
	numAxes
)

// A box is a set of calls, each paired with some outcomes: an inclusive interval per axis, and a bit per outcome.
type box struct {
	low, high [numAxes]uint64
	outcomes  uint64
}

// An outcome is a cell that NCCL may offer for a collective, or leaving that collective to NCCL.
type outcome struct {
	collective config.Collective
	cell       config.Cell
}

var outcomes = func() (all []outcome) {
	for collective := range config.AnyCollective.Each() {
		for _, cell := range append(collective.Cells(), config.LeaveToNCCL()) {
			all = append(all, outcome{collective, cell})
		}
	}
	return all
}()

// An effect says which outcomes a rule can bring about, and which it denies to later rules.
type effect struct {
	reaches, denies uint64
}

func effectOf(collective config.Collective, cell config.Cell) (e effect) {
	for i, o := range outcomes {
		if !collective.Includes(o.collective) {
			continue
		}
		if o.cell == cell || cell != config.LeaveToNCCL() && cell.Includes(o.cell) {
			e.reaches |= 1 << i
		}
		if cell.Includes(o.cell) || cell.Availability(o.collective) == config.Always {
			e.denies |= 1 << i
		}
	}
	return e
}

// A sizeScale is a way to put bounds on the size axis.
//
// A per-rank bound is no straight edge among absolute sizes, nor the reverse. So rules are
// compared on each scale in turn, with the bounds of the other kind rounded to the safe side.
type sizeScale bool

const (
	absolute sizeScale = false
	perRank  sizeScale = true
)

// suits leaves out of the per-rank scale the rules that the absolute one has dealt with exactly.
func (s sizeScale) suits(rule *config.Rule) bool {
	return s == absolute || isPerRank(*rule) || rule.Min.Bytes == 0 && rule.Max.Bytes == math.MaxUint64
}

// place returns the position of a bound for a number of ranks, rounded down and up to a position that is a size.
// The per-rank scale is doubled, so that the sizes between two multiples of the ranks have a place: an odd one.
func (s sizeScale) place(b config.Bound, ranks uint64) (down, at, up uint64) {
	switch {
	case b.Bytes == math.MaxUint64 || s == absolute && !b.PerRank:
		at = b.Bytes
	case s == absolute:
		at = product(b.Bytes, ranks)
	case b.PerRank:
		at = product(b.Bytes, 2)
	default:
		down, between := 2*(b.Bytes/ranks), min(b.Bytes%ranks, 1)
		return down, down + between, down + 2*between
	}
	return at, at, at
}

func product(a, b uint64) uint64 {
	if a > math.MaxUint64/b {
		return math.MaxUint64
	}
	return a * b
}

// boxes returns a box within the rule's calls and a box around them, both without outcomes.
func (s sizeScale) boxes(rule *config.Rule) (inner, outer box) {
	outer = everything()
	for axis, counts := range [...]config.Range{nodesAxis: rule.Nodes, ranksAxis: rule.Ranks} {
		if low, high := counts.Limits(); axis != sizeAxis {
			outer.low[axis], outer.high[axis] = max(outer.low[axis], uint64(low)), min(outer.high[axis], uint64(high))
		}
	}
	if rule.PipeOps != config.Any {
		outer.low[pipeOpsAxis], outer.high[pipeOpsAxis] = uint64(max(rule.PipeOps, 1)), uint64(rule.PipeOps)
	}
	if rule.RegBuff != config.Any {
		outer.low[regBuffAxis], outer.high[regBuffAxis] = uint64(rule.RegBuff), uint64(rule.RegBuff)
	}
	inner = outer
	if fewest, most := max(outer.low[ranksAxis], outer.low[nodesAxis]), outer.high[ranksAxis]; fewest <= most {
		_, minAtFewest, minUpAtFewest := s.place(rule.Min, fewest)
		_, minAtMost, minUpAtMost := s.place(rule.Min, most)
		maxDownAtFewest, maxAtFewest, _ := s.place(rule.Max, fewest)
		maxDownAtMost, maxAtMost, _ := s.place(rule.Max, most)
		outer.low[sizeAxis], outer.high[sizeAxis] = min(minAtFewest, minAtMost), max(maxAtFewest, maxAtMost)
		inner.low[sizeAxis], inner.high[sizeAxis] = max(minUpAtFewest, minUpAtMost), min(maxDownAtFewest, maxDownAtMost)
	}
	return inner, outer
}

// everything holds each call that NCCL makes: it tunes neither empty collectives nor a lone rank.
func everything() box {
	return box{
		low:  [numAxes]uint64{1, 1, 2, 1, 0},
		high: [numAxes]uint64{math.MaxUint64, math.MaxInt32, math.MaxInt32, math.MaxUint32, 1},
	}
}

// tighten drops the calls that cannot occur, and reports whether any remain.
func (b *box) tighten() bool {
	b.low[sizeAxis] = max(b.low[sizeAxis], 1)
	b.low[ranksAxis] = max(b.low[ranksAxis], b.low[nodesAxis])
	b.high[nodesAxis] = min(b.high[nodesAxis], b.high[ranksAxis])
	for axis := range numAxes {
		if b.low[axis] > b.high[axis] {
			return false
		}
	}
	return b.outcomes != 0
}

func (b *box) contains(other *box) bool {
	for axis := range numAxes {
		if b.low[axis] > other.low[axis] || b.high[axis] < other.high[axis] {
			return false
		}
	}
	return other.outcomes&^b.outcomes == 0
}

// corner returns the box's first call, with its first outcome.
func (b *box) corner() box { return box{b.low, b.low, b.outcomes & -b.outcomes} }

// appendRemainder appends what is left of b without cover, which holds b's corner.
func (b box) appendRemainder(pieces []box, cover *box) []box {
	if rest := (box{b.low, b.high, b.outcomes &^ cover.outcomes}); rest.outcomes != 0 {
		pieces = append(pieces, rest)
		b.outcomes &= cover.outcomes
	}
	for axis := numAxes - 1; axis >= 0; axis-- {
		if cover.high[axis] < b.high[axis] {
			rest := b
			rest.low[axis], b.high[axis] = cover.high[axis]+1, cover.high[axis]
			if rest.tighten() {
				pieces = append(pieces, rest)
			}
		}
	}
	return pieces
}
