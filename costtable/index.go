package costtable

// #include "costtable.h"
import "C"

import (
	"iter"
	"math/bits"

	"gotuner/config"
	"gotuner/match"
)

// An octave is the sizes that have the same highest bit. An indexPlan says, for each octave, how many of the bits
// below the highest select a bucket.
type indexPlan [numOctaves]int

// A size has 64 bits, any of which can be its highest.
const numOctaves = 64

// planIndex gives an octave about two buckets per change of first candidate: few then hold two changes,
// and a large index still fits the cache. A nil layer gets one bucket per octave.
func planIndex(layer *match.Layer) indexPlan {
	var plan indexPlan
	if layer == nil {
		return plan
	}
	var changes [numOctaves]uint
	for i, span := range layer.Spans[:len(layer.Spans)-1] {
		if span.Chain[0] != layer.Spans[i+1].Chain[0] {
			changes[bits.Len64(span.Last|1)-1]++
		}
	}
	for topBit, count := range changes {
		// One bucket can hold one change. For more, take the next power of two above 1.5 times their count.
		if count > 1 {
			plan[topBit] = min(topBit, bits.Len(count+count/2))
		}
	}
	return plan
}

func (p indexPlan) numBuckets() int {
	count := 2 // the first and last only bound the spans
	for _, bucketBits := range p {
		count += 1 << bucketBits
	}
	return count
}

// octaves returns what leads the lookup from a size to its bucket.
func (p indexPlan) octaves() [numOctaves]C.costtableOctave {
	var octaves [numOctaves]C.costtableOctave
	firstBucket := 1
	for topBit, bucketBits := range p {
		// A shifted size still has its highest bit, so it counts from the octave's number of buckets and not from 0.
		count := 1 << bucketBits
		octaves[topBit] = C.costtableOctave{
			base:  C.int32_t(firstBucket - count),
			shift: C.uint32_t(topBit - bucketBits),
		}
		firstBucket += count
	}
	return octaves
}

// bucketSizes yields the smallest and largest size of each bucket that has sizes, in order.
func (p indexPlan) bucketSizes() iter.Seq2[uint64, uint64] {
	return func(yield func(smallest, largest uint64) bool) {
		for topBit, bucketBits := range p {
			width := uint64(1) << (topBit - bucketBits)
			for i := range uint64(1) << bucketBits {
				start := 1<<topBit + i*width
				// The lookup sets a size's lowest bit, so an even size shares the bucket of the next odd one.
				if !yield(start&^1, start+width-1) {
					return
				}
			}
		}
	}
}

// An indexKey names an index. Calls whose Ring NCCL may penalize get their own, which spares the others that check.
type indexKey struct {
	layer     *match.Layer
	isGuarded bool
}

// addIndex returns a layer's index. That of a nil layer leaves every call to the search.
func (b *builder) addIndex(key indexKey) *C.costtableIndex {
	if index, known := b.indexes[key]; known {
		return index
	}
	layer := key.layer
	plan := planIndex(layer)
	index := &take[C.costtableIndex](b, 1)[0]
	index.octaves = plan.octaves()
	b.indexes[key] = index

	buckets := take[C.costtableBucket](b, plan.numBuckets())
	for i := range buckets {
		buckets[i].answers[0].cell = C.costtableUnsettled
		buckets[i].answers[1].cell = C.costtableUnsettled
	}
	if layer != nil {
		b.fillBuckets(buckets, plan, layer)
	}
	if key.isGuarded {
		guardRing(buckets)
	}
	return index
}

func guardRing(buckets []C.costtableBucket) {
	for i := range buckets {
		for j := range buckets[i].answers {
			if cell := &buckets[i].answers[j].cell; config.CellAt(int(*cell)).Algorithm == config.Ring {
				*cell += C.costtableGuarded
			}
		}
	}
}

func (b *builder) fillBuckets(buckets []C.costtableBucket, plan indexPlan, layer *match.Layer) {
	spans := layer.Spans
	position := b.addSpans(layer) // of spans[0], among all of the table's spans
	buckets[0].span = C.uint32_t(position)
	buckets[len(buckets)-1].span = C.uint32_t(position + len(spans) - 1)
	next := 1
	for smallest, largest := range plan.bucketSizes() {
		for spans[0].Last < smallest {
			spans = spans[1:]
			position++
		}
		b.fillBucket(&buckets[next], spans, position, largest)
		next++
	}
}

// fillBucket takes the spans from the bucket's smallest size on, and the position of the first.
func (b *builder) fillBucket(bucket *C.costtableBucket, spans []match.Span, position int, largest uint64) {
	// endOfRun returns the bucket's last span with the same first candidate as the given one.
	endOfRun := func(i int) int {
		for spans[i].Last < largest && spans[i+1].Chain[0] == spans[i].Chain[0] {
			i++
		}
		return i
	}
	end := endOfRun(0)
	bucket.last = C.uint64_t(spans[end].Last)
	bucket.span = C.uint32_t(position + end)
	bucket.answers[0].cell, bucket.answers[0].channels = b.answer(spans[end])

	changesOnce := spans[end].Last < largest && spans[endOfRun(end+1)].Last >= largest
	if changesOnce {
		bucket.answers[1].cell, bucket.answers[1].channels = b.answer(spans[end+1])
	}
}

// answer returns a span's first candidate in a bucket's form.
func (b *builder) answer(span match.Span) (cell, channels C.uint8_t) {
	choice := b.choices[span.Chain[0]]
	switch {
	case choice.Cell == config.LeaveToNCCL():
		return C.costtableNoCell, C.uint8_t(choice.Channels)
	case choice.Algorithm == config.AnyAlgorithm || choice.Protocol == config.AnyProtocol:
		// The cheapest cell depends on the call's costs.
		return C.costtableUnsettled, 0
	}
	index := int(choice.Algorithm)*config.NumProtocols + int(choice.Protocol)
	return C.uint8_t(index), C.uint8_t(choice.Channels)
}
