package lint

import (
	"math"

	"gotuner/internal/rules/region"
)

// A box is a set of calls, each paired with the same answers.
type box struct {
	calls   region.Region
	answers answerSet
}

// everyCall ends where NCCL's int does, so that a rule for up to that many nodes or ranks covers an open range.
func everyCall() region.Region {
	all := region.Everywhere()
	all[region.Nodes].High = math.MaxInt32
	all[region.Ranks].High = math.MaxInt32
	return all
}

// widen makes b the smallest box that contains both itself and other. A box without answers is empty.
func (b *box) widen(other *box) {
	if b.answers.isEmpty() {
		*b = *other
	}
	b.answers = b.answers.union(other.answers)
	b.calls.Widen(&other.calls)
}

// tighten drops the calls that cannot occur, and reports whether any remain.
func (b *box) tighten() bool { return b.calls.Tighten() && !b.answers.isEmpty() }

func (b *box) contains(other *box) bool {
	return b.calls.Contains(&other.calls) && b.answers.contains(&other.answers)
}

// corner returns the box's first call, with its first answer.
func (b box) corner() box {
	for axis := range b.calls {
		b.calls[axis].High = b.calls[axis].Low
	}
	return box{b.calls, b.answers.first()}
}

// appendRemainder appends what is left of b without cover. Since cover holds b's corner, what is left can only be
// other answers, or lie above cover on some axis.
func (b box) appendRemainder(pieces []box, cover *box) []box {
	if uncovered := b.answers.without(cover.answers); !uncovered.isEmpty() {
		pieces = append(pieces, box{b.calls, uncovered})
		b.answers = b.answers.without(uncovered)
	}
	for axis := region.NumAxes - 1; axis >= 0; axis-- {
		if cover.calls[axis].High >= b.calls[axis].High {
			continue
		}
		above := b
		above.calls[axis].Low = cover.calls[axis].High + 1
		if above.tighten() {
			pieces = append(pieces, above)
		}
		b.calls[axis].High = cover.calls[axis].High
	}
	return pieces
}
