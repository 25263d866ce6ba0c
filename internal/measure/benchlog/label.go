package benchlog

import (
	"gotuner/config"
	"gotuner/internal/measure/sample"
)

// A label is what a name, a variable or the user says was forced. The zero value says nothing, which is not the same
// as saying that nothing was forced.
type label struct {
	algorithm  labelPart[config.Algorithm]
	protocol   labelPart[config.Protocol]
	channels   labelPart[uint8]
	isBaseline bool // it says that nothing was forced

	ambiguous     bool // it contradicts itself, or is about switching something on or off
	hasOtherWords bool // its text is also about something else, as ring_4gpu is
}

// A labelPart is a part of a choice that a label may or may not name.
type labelPart[T comparable] struct {
	value T
	named bool
}

// partOf returns a part of a choice, which is named unless it is the wildcard.
func partOf[T comparable](value, wildcard T) labelPart[T] {
	if value == wildcard {
		return labelPart[T]{}
	}
	return labelPart[T]{value: value, named: true}
}

// labelOf returns the label that names a candidate.
func labelOf(candidate sample.Candidate) label {
	choice := candidate.Choice()
	return label{
		algorithm:  partOf(choice.Algorithm, config.AnyAlgorithm),
		protocol:   partOf(choice.Protocol, config.AnyProtocol),
		channels:   partOf(choice.Channels, 0),
		isBaseline: candidate == sample.Baseline,
	}
}

// candidate returns the candidate that forces what the label names, and leaves the rest to NCCL.
// It is the candidate that ran only if the label is clear.
func (l label) candidate() sample.Candidate {
	choice := config.Choice{Cell: config.LeaveToNCCL()}
	if l.algorithm.named {
		choice.Algorithm = l.algorithm.value
	}
	if l.protocol.named {
		choice.Protocol = l.protocol.value
	}
	if l.channels.named {
		choice.Channels = l.channels.value
	}
	return sample.Forcing(choice)
}

// namesCell reports whether the label names an algorithm, a protocol or both.
func (l label) namesCell() bool { return l.algorithm.named || l.protocol.named }

func (l label) isEmpty() bool { return !l.isBaseline && !l.namesCell() && !l.channels.named }

// isClear reports whether the label stands for exactly one candidate.
func (l label) isClear() bool { return !l.isEmpty() && !l.ambiguous }

// addsToCell reports whether the label names an algorithm or a protocol where the other one names none.
func (l label) addsToCell(other label) bool {
	addsAlgorithm := l.algorithm.named && !other.algorithm.named
	addsProtocol := l.protocol.named && !other.protocol.named
	return addsAlgorithm || addsProtocol
}

// merge adds what another label says. The result is ambiguous if the two contradict each other.
func (l *label) merge(other label) {
	partsDiffer := l.algorithm.contradicts(other.algorithm) ||
		l.protocol.contradicts(other.protocol) ||
		l.channels.contradicts(other.channels)
	l.algorithm.merge(other.algorithm)
	l.protocol.merge(other.protocol)
	l.channels.merge(other.channels)
	l.isBaseline = l.isBaseline || other.isBaseline

	baselineAndCell := l.isBaseline && l.namesCell()
	if other.ambiguous || partsDiffer || baselineAndCell {
		l.ambiguous = true
	}
}

func (p labelPart[T]) contradicts(other labelPart[T]) bool {
	return p.named && other.named && p.value != other.value
}

func (p *labelPart[T]) merge(other labelPart[T]) {
	if other.named {
		*p = other
	}
}
