package lint

import "math"

// The dimensions of a box.
const (
	sizeAxis = iota
	nodesAxis
	ranksAxis
	pipeOpsAxis
	regBuffAxis
	numAxes
)

// A box is a set of calls, each paired with the same answers. The calls are an inclusive interval on each axis.
type box struct {
	low, high [numAxes]uint64
	answers   answerSet
}

// everyCall holds each call that NCCL makes, without answers. NCCL tunes neither empty collectives nor a lone rank.
func everyCall() box {
	var b box
	b.set(sizeAxis, 1, math.MaxUint64)
	b.set(nodesAxis, 1, math.MaxInt32)
	b.set(ranksAxis, 2, math.MaxInt32)
	b.set(pipeOpsAxis, 1, math.MaxUint32) // beyond what a rule can name, so only a wildcard covers it
	b.set(regBuffAxis, 0, 1)
	return b
}

func (b *box) set(axis int, low, high uint64) {
	b.low[axis] = low
	b.high[axis] = high
}

// narrow keeps only the calls from low to high on an axis.
func (b *box) narrow(axis int, low, high uint64) {
	b.set(axis, max(b.low[axis], low), min(b.high[axis], high))
}

// widen makes b the smallest box that contains both itself and other. A box without answers is empty.
func (b *box) widen(other *box) {
	if b.answers.isEmpty() {
		*b = *other
	}
	b.answers = b.answers.union(other.answers)
	for axis := range numAxes {
		b.set(axis, min(b.low[axis], other.low[axis]), max(b.high[axis], other.high[axis]))
	}
}

// tighten drops the calls that cannot occur, and reports whether any remain.
func (b *box) tighten() bool {
	b.low[sizeAxis] = max(b.low[sizeAxis], 1)
	// Every node has at least one rank.
	b.low[ranksAxis] = max(b.low[ranksAxis], b.low[nodesAxis])
	b.high[nodesAxis] = min(b.high[nodesAxis], b.high[ranksAxis])
	for axis := range numAxes {
		if b.low[axis] > b.high[axis] {
			return false
		}
	}
	return !b.answers.isEmpty()
}

func (b *box) contains(other *box) bool {
	for axis := range numAxes {
		if b.low[axis] > other.low[axis] || b.high[axis] < other.high[axis] {
			return false
		}
	}
	return b.answers.contains(&other.answers)
}

// corner returns the box's first call, with its first answer.
func (b *box) corner() box { return box{b.low, b.low, b.answers.first()} }

// appendRemainder appends what is left of b without cover. Since cover holds b's corner, what is left can only be
// other answers, or lie above cover on some axis.
func (b box) appendRemainder(pieces []box, cover *box) []box {
	if uncovered := b.answers.without(cover.answers); !uncovered.isEmpty() {
		pieces = append(pieces, box{b.low, b.high, uncovered})
		b.answers = b.answers.without(uncovered)
	}
	for axis := numAxes - 1; axis >= 0; axis-- {
		if cover.high[axis] >= b.high[axis] {
			continue
		}
		above := b
		above.low[axis] = cover.high[axis] + 1
		if above.tighten() {
			pieces = append(pieces, above)
		}
		b.high[axis] = cover.high[axis]
	}
	return pieces
}
