package match

import (
	"math"
	"slices"

	"gotuner/config"
)

// chainBlockLength is how many chain entries are allocated at once, which spares an allocation per span.
const chainBlockLength = 1024

// A spanBuilder cuts overlapping extents into spans, and merges layers.
//
// Of the rules that name the same cell only the earliest can win, so a chain holds
// each cell once at most, however many rules overlap.
type spanBuilder struct {
	// The distinct cells of the choices are numbered, so nothing here depends on how many NCCL has.
	cells  []cellState
	cellOf []int32 // per choice: its index in cells

	ending       []int32 // the choices that end every chain: the fallback, and leaving the call to NCCL
	fallbackOnly *Layer  // the layer without rules

	spans       []Span  // of the layer that is being built
	chainBlock  []int32 // backs the spans' chains
	chainNumber int     // counts the calls of dropHidden
}

type cellState struct {
	includes []int32       // the cells within this one, itself included
	open     earliestFirst // the rules for this cell that begin at or below the current size
	hiddenIn int           // the number of the latest chain in which an earlier choice includes this cell
}

// newSpanBuilder takes Table.Choices.
func newSpanBuilder(choices []config.Choice) *spanBuilder {
	b := &spanBuilder{cellOf: make([]int32, len(choices))}
	numbers := map[config.Cell]int32{}
	for i, choice := range choices {
		number, known := numbers[choice.Cell]
		if !known {
			number = int32(len(numbers))
			numbers[choice.Cell] = number
		}
		b.cellOf[i] = number
	}
	b.cells = make([]cellState, len(numbers))
	for outer, outerNumber := range numbers {
		state := &b.cells[outerNumber]
		for inner, innerNumber := range numbers {
			if outer.Includes(inner) {
				state.includes = append(state.includes, innerNumber)
			}
		}
	}
	b.ending = []int32{int32(len(choices) - 2), int32(len(choices) - 1)}
	b.fallbackOnly = &Layer{config.Any, b.cut(nil)}
	return b
}

// cut takes extents in the order of their lower bounds, and walks the sizes from the smallest up.
func (b *spanBuilder) cut(extents []extent) []Span {
	for i := range b.cells {
		b.cells[i].open = b.cells[i].open[:0]
	}
	var chain []int32
	for size := uint64(0); ; {
		for len(extents) > 0 && extents[0].low <= size {
			e := extents[0]
			b.cells[b.cellOf[e.choice]].open.push(openRule{e.high, e.choice})
			extents = extents[1:]
		}
		var last uint64
		chain, last = b.appendEarliest(chain[:0], size)
		if len(extents) > 0 {
			last = min(last, extents[0].low-1)
		}
		chain = append(chain, b.ending...)
		b.extend(last, chain)
		if last == math.MaxUint64 {
			return b.takeSpans()
		}
		size = last + 1
	}
}

// appendEarliest appends each cell's earliest rule at a size, and returns the last size that all of those reach.
func (b *spanBuilder) appendEarliest(chain []int32, size uint64) ([]int32, uint64) {
	last := uint64(math.MaxUint64)
	for i := range b.cells {
		open := b.cells[i].open
		for len(open) > 0 && open[0].high < size {
			open.pop()
		}
		b.cells[i].open = open
		if len(open) > 0 {
			chain = append(chain, open[0].choice)
			last = min(last, open[0].high)
		}
	}
	return chain, last
}

// merge returns the layer that has the rules of all the given ones.
func (b *spanBuilder) merge(layers []*Layer) *Layer {
	pipeOps := config.Any
	remaining := make([][]Span, len(layers))
	for i, layer := range layers {
		remaining[i] = layer.Spans
		if layer.PipeOps != config.Any {
			pipeOps = layer.PipeOps
		}
	}
	var chain []int32
	// Every layer ends at the largest size, so all run out together.
	for len(remaining[0]) > 0 {
		last := uint64(math.MaxUint64)
		chain = chain[:0]
		for _, spans := range remaining {
			last = min(last, spans[0].Last)
			chain = append(chain, spans[0].Chain...)
		}
		b.extend(last, chain)
		for i, spans := range remaining {
			if spans[0].Last == last {
				remaining[i] = spans[1:]
			}
		}
	}
	return &Layer{pipeOps, b.takeSpans()}
}

// extend makes the spans reach last, with a new span unless the chain is the same as the one before.
// It takes the candidates in any order, and overwrites them.
func (b *spanBuilder) extend(last uint64, candidates []int32) {
	slices.Sort(candidates)
	chain := b.dropHidden(candidates)
	if n := len(b.spans); n > 0 && slices.Equal(b.spans[n-1].Chain, chain) {
		b.spans[n-1].Last = last
		return
	}
	b.spans = append(b.spans, Span{last, b.keep(chain)})
}

// dropHidden removes each choice whose cell lies within an earlier one's: if it is offered, the earlier one wins.
func (b *spanBuilder) dropHidden(chain []int32) []int32 {
	b.chainNumber++
	kept := chain[:0]
	for _, choice := range chain {
		cell := &b.cells[b.cellOf[choice]]
		if cell.hiddenIn == b.chainNumber {
			continue
		}
		kept = append(kept, choice)
		for _, included := range cell.includes {
			b.cells[included].hiddenIn = b.chainNumber
		}
	}
	return kept
}

// keep returns a lasting copy of a chain.
func (b *spanBuilder) keep(chain []int32) []int32 {
	if cap(b.chainBlock)-len(b.chainBlock) < len(chain) {
		b.chainBlock = make([]int32, 0, chainBlockLength)
	}
	start := len(b.chainBlock)
	b.chainBlock = append(b.chainBlock, chain...)
	return slices.Clip(b.chainBlock[start:])
}

// takeSpans returns a copy of the finished layer's spans, and keeps their room for the next layer.
func (b *spanBuilder) takeSpans() []Span {
	spans := slices.Clone(b.spans)
	b.spans = b.spans[:0]
	return spans
}
