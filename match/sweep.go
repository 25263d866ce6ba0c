package match

import (
	"math"
	"math/bits"
	"slices"

	"gotuner/config"
)

// numKinds counts the cells that a rule can name, wildcards included.
const numKinds = (config.NumAlgorithms + 1) * (config.NumProtocols + 1)

func kindOf(cell config.Cell) int {
	return int(cell.Algorithm+1)*(config.NumProtocols+1) + int(cell.Protocol+1)
}

// includedKinds holds, per kind, a bit for each kind that is not offered unless this one is.
var includedKinds = func() (included [numKinds]uint32) {
	cellOf := func(kind int) config.Cell {
		return config.Cell{
			Algorithm: config.Algorithm(kind/(config.NumProtocols+1) - 1),
			Protocol:  config.Protocol(kind%(config.NumProtocols+1) - 1),
		}
	}
	for outer := range numKinds {
		for inner := range numKinds {
			if cellOf(outer).Includes(cellOf(inner)) {
				included[outer] |= 1 << inner
			}
		}
	}
	return included
}()

// A sweeper cuts overlapping extents into spans, from the smallest size up.
//
// Of the rules that name the same cell only the earliest can win, so a heap per
// kind of cell keeps each chain short however many rules overlap.
type sweeper struct {
	choices []config.Choice
	open    [numKinds]earliestFirst
	inUse   uint32  // a bit per heap that is not empty
	spans   []Span  // scratch
	chains  []int32 // backs the spans' chains
}

// sweep takes extents in order of their lower bound, and the choices that end every chain.
func (s *sweeper) sweep(extents []extent, tail ...int32) []Span {
	spans := s.spans[:0]
	var leaders []int32
	for size := uint64(0); ; size++ {
		for ; len(extents) > 0 && extents[0].low <= size; extents = extents[1:] {
			kind := kindOf(s.choices[extents[0].choice].Cell)
			s.open[kind].push(extents[0])
			s.inUse |= 1 << kind
		}
		var last uint64
		leaders, last = s.leadersAt(size, leaders[:0])
		if len(extents) > 0 {
			last = min(last, extents[0].low-1)
		}
		leaders = append(leaders, tail...)
		spans = s.extend(spans, last, leaders)
		if size = last; size == math.MaxUint64 {
			s.reset()
			s.spans = spans
			return slices.Clone(spans)
		}
	}
}

// merge overlays two layers.
func (s *sweeper) merge(a, b []Span) []Span {
	var spans []Span
	var chain []int32
	for len(a) > 0 {
		last := min(a[0].Last, b[0].Last)
		chain = append(append(chain[:0], a[0].Chain...), b[0].Chain...)
		slices.Sort(chain)
		spans = s.extend(spans, last, chain)
		if a[0].Last == last {
			a = a[1:]
		}
		if b[0].Last == last {
			b = b[1:]
		}
	}
	return spans
}

// extend makes spans reach last, with a new span unless the chain is the same as before.
func (s *sweeper) extend(spans []Span, last uint64, chain []int32) []Span {
	chain = s.dropHidden(chain)
	if n := len(spans); n > 0 && slices.Equal(spans[n-1].Chain, chain) {
		spans[n-1].Last = last
		return spans
	}
	return append(spans, Span{last, s.keep(chain)})
}

// leadersAt appends each kind's earliest rule at a size, in rule order, and returns the last size that they all reach.
func (s *sweeper) leadersAt(size uint64, leaders []int32) ([]int32, uint64) {
	last := uint64(math.MaxUint64)
	for kinds := s.inUse; kinds != 0; kinds &= kinds - 1 {
		kind := bits.TrailingZeros32(kinds)
		open := &s.open[kind]
		for len(*open) > 0 && (*open)[0].high < size {
			open.pop()
		}
		if len(*open) == 0 {
			s.inUse &^= 1 << kind
			continue
		}
		leaders, last = append(leaders, (*open)[0].choice), min(last, (*open)[0].high)
	}
	slices.Sort(leaders)
	return leaders, last
}

// dropHidden removes the choices that are offered only when an earlier one is.
func (s *sweeper) dropHidden(chain []int32) []int32 {
	kept := chain[:0]
	var hidden uint32
	for _, choice := range chain {
		if kind := kindOf(s.choices[choice].Cell); hidden&(1<<kind) == 0 {
			kept = append(kept, choice)
			hidden |= includedKinds[kind]
		}
	}
	return kept
}

// keep copies a chain into shared blocks, which spares an allocation per span.
func (s *sweeper) keep(chain []int32) []int32 {
	if cap(s.chains)-len(s.chains) < len(chain) {
		s.chains = make([]int32, 0, 16*numKinds)
	}
	s.chains = append(s.chains, chain...)
	return slices.Clip(s.chains[len(s.chains)-len(chain):])
}

func (s *sweeper) reset() {
	for ; s.inUse != 0; s.inUse &= s.inUse - 1 {
		open := &s.open[bits.TrailingZeros32(s.inUse)]
		*open = (*open)[:0]
	}
}

// earliestFirst is a binary heap of extents by rule order; container/heap would allocate at every push.
type earliestFirst []extent

func (h *earliestFirst) push(e extent) {
	heap := append(*h, e)
	for i := len(heap) - 1; i > 0 && heap[(i-1)/2].choice > heap[i].choice; i = (i - 1) / 2 {
		heap[i], heap[(i-1)/2] = heap[(i-1)/2], heap[i]
	}
	*h = heap
}

func (h *earliestFirst) pop() {
	heap := *h
	heap[0], heap = heap[len(heap)-1], heap[:len(heap)-1]
	for parent, child := 0, 1; child < len(heap); parent, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].choice < heap[child].choice {
			child++
		}
		if heap[parent].choice < heap[child].choice {
			break
		}
		heap[parent], heap[child] = heap[child], heap[parent]
	}
	*h = heap
}
