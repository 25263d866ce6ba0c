package costtable

// #include "costtable.h"
import "C"

import (
	"math/bits"

	"gotuner/config"
	"gotuner/match"
)

// An indexPlan holds, for each bit length of a size, the logarithm of its number of buckets.
type indexPlan [64]int

// planIndex gives an octave about two buckets per change of first candidate: few then hold two changes,
// and a large index still fits the cache.
func planIndex(spans []match.Span) (plan indexPlan) {
	var boundaries [len(plan)]uint
	for i, span := range spans[:len(spans)-1] {
		if span.Chain[0] != spans[i+1].Chain[0] {
			boundaries[bits.Len64(span.Last|1)-1]++
		}
	}
	for topBit, count := range boundaries {
		if count > 1 {
			plan[topBit] = min(topBit, bits.Len(count+count/2))
		}
	}
	return plan
}

func (p indexPlan) numBuckets() int {
	count := 2
	for _, bucketBits := range p {
		count += 1 << bucketBits
	}
	return count
}

func (b *builder) addIndex(spans []match.Span, firstSpan int) *C.costtableIndex {
	plan := planIndex(spans)
	index := &take[C.costtableIndex](b, 1)[0]
	buckets := take[C.costtableBucket](b, plan.numBuckets())
	buckets[0].span = C.uint32_t(firstSpan)
	next, span := 1, 0
	for topBit, bucketBits := range plan {
		shift := topBit - bucketBits
		index.octaves[topBit] = C.costtableOctave{base: C.int32_t(next - 1<<bucketBits), shift: C.uint32_t(shift)}
		for prefix := uint64(1) << bucketBits; prefix>>bucketBits == 1; prefix++ {
			// The lookup sets a size's lowest bit, so an even size shares the bucket of the next odd one.
			smallest, largest := prefix<<shift&^1, prefix<<shift|(1<<shift-1)
			for spans[span].Last < smallest {
				span++
			}
			b.fillBucket(&buckets[next], spans[span:], firstSpan+span, largest)
			next++
		}
	}
	buckets[next].span = C.uint32_t(firstSpan + len(spans) - 1)
	return index
}

// fillBucket takes the spans from the bucket's smallest size on.
func (b *builder) fillBucket(bucket *C.costtableBucket, spans []match.Span, firstSpan int, largest uint64) {
	// endOfRun returns the bucket's last span with the same first candidate as the given one.
	endOfRun := func(i int) int {
		for spans[i].Last < largest && spans[i+1].Chain[0] == spans[i].Chain[0] {
			i++
		}
		return i
	}
	end := endOfRun(0)
	bucket.last, bucket.span = C.uint64_t(spans[end].Last), C.uint32_t(firstSpan+end)
	bucket.answers[0].cell, bucket.answers[0].channels = b.answer(spans[end])
	bucket.answers[1].cell = C.costtableUnsettled
	if spans[end].Last < largest && spans[endOfRun(end+1)].Last >= largest {
		bucket.answers[1].cell, bucket.answers[1].channels = b.answer(spans[end+1])
	}
}

func (b *builder) answer(span match.Span) (cell, channels C.uint8_t) {
	switch choice := b.choices[span.Chain[0]]; {
	case choice.Cell == config.LeaveToNCCL():
		return C.costtableNoCell, C.uint8_t(choice.Channels)
	case choice.Algorithm == config.AnyAlgorithm || choice.Protocol == config.AnyProtocol:
		return C.costtableUnsettled, 0
	default:
		return C.uint8_t(int(choice.Algorithm)*config.NumProtocols + int(choice.Protocol)), C.uint8_t(choice.Channels)
	}
}
