// Package costtable lays a decision table out in C memory, where search.h reads it without entering Go.
package costtable

// #cgo CFLAGS: -I${SRCDIR}/../nccl_headers
// #include <stdlib.h>
// #include "costtable.h"
import "C"

import (
	"errors"
	"unsafe"

	"gotuner/config"
	"gotuner/match"
)

// The C side sizes its arrays by these counts; this fails to compile if Go disagrees.
var _ = [1]struct{}{}[(C.abiNumCollectives^config.NumCollectives)|(C.abiNumAlgorithms^config.NumAlgorithms)|(C.abiNumProtocols^config.NumProtocols)|(C.costtableCommonPipeOps^match.CommonPipeOps)]

// New copies a table into one block of C memory that starts with a C costtable. C's free releases it.
func New(table *match.Table) (unsafe.Pointer, error) {
	counts := measure(table)
	// Unlike cgo's malloc, calloc reports failure instead of ending the process.
	start := C.calloc(1, C.size_t(counts.bytes()))
	if start == nil {
		return nil, errors.New("out of memory for the decision table")
	}
	// Arrays follow the header in order of falling alignment.
	b := builder{choices: table.Choices, indexes: map[*match.Layer]*C.costtableIndex{}, block: start, used: C.sizeof_costtable}
	b.spans = take[C.costtableSpan](&b, counts.spans)[:0]
	b.steps = take[C.costtableStep](&b, counts.steps)[:0]
	// An even count keeps the indexes aligned.
	b.rare = take[C.costtableRareLayer](&b, counts.rareLayers+counts.rareLayers%2)[:0]

	header := (*C.costtable)(start)
	header.spans, header.steps = unsafe.SliceData(b.spans), unsafe.SliceData(b.steps)
	built := map[*match.Route]C.costtableRoute{}
	for collective, routes := range table.Routes {
		for regBuff, route := range routes {
			if _, done := built[route]; !done {
				built[route] = b.addRoute(route)
			}
			header.routes[collective][regBuff] = built[route]
		}
	}
	return start, nil
}

// counts says how many of each element a table needs.
type counts struct {
	spans, steps, rareLayers, indexes, buckets int
}

func measure(table *match.Table) counts {
	var c counts
	seen := map[*match.Layer]bool{}
	for _, routes := range table.Routes {
		for _, route := range routes {
			for i, layer := range append(route.Complete[:], route.Rare...) {
				if seen[layer] {
					continue
				}
				seen[layer] = true
				c.spans += len(layer.Spans)
				for _, span := range layer.Spans {
					c.steps += len(span.Chain)
				}
				if i < len(route.Complete) {
					c.indexes, c.buckets = c.indexes+1, c.buckets+planIndex(layer.Spans).numBuckets()
				} else {
					c.rareLayers++
				}
			}
		}
	}
	return c
}

func (c counts) bytes() int {
	return C.sizeof_costtable + c.spans*C.sizeof_costtableSpan + c.steps*C.sizeof_costtableStep +
		(c.rareLayers+1)*C.sizeof_costtableRareLayer + c.indexes*C.sizeof_costtableIndex + c.buckets*C.sizeof_costtableBucket
}

// A builder fills the block. Its slices lie there, with exactly the capacity that they need.
type builder struct {
	choices []config.Choice
	indexes map[*match.Layer]*C.costtableIndex
	spans   []C.costtableSpan
	steps   []C.costtableStep
	rare    []C.costtableRareLayer
	block   unsafe.Pointer
	used    int
}

// take returns the next count elements of the block.
func take[T any](b *builder, count int) []T {
	taken := unsafe.Slice((*T)(unsafe.Add(b.block, b.used)), count)
	b.used += count * int(unsafe.Sizeof(taken[0]))
	return taken
}

func (b *builder) addRoute(route *match.Route) C.costtableRoute {
	var built C.costtableRoute
	for i, layer := range route.Complete {
		if b.indexes[layer] == nil {
			b.indexes[layer] = b.addIndex(layer.Spans, b.addSpans(layer.Spans))
		}
		built.complete[i] = b.indexes[layer]
	}
	for _, layer := range route.Rare {
		b.rare = append(b.rare, C.costtableRareLayer{
			pipeOps: C.int32_t(layer.PipeOps), firstSpan: C.uint32_t(b.addSpans(layer.Spans)), numSpans: C.uint32_t(len(layer.Spans)),
		})
	}
	if n := len(route.Rare); n > 0 {
		built.rare, built.numRare = &b.rare[len(b.rare)-n], C.size_t(n)
	}
	return built
}

// addSpans returns the position of the first.
func (b *builder) addSpans(spans []match.Span) int {
	for _, span := range spans {
		b.spans = append(b.spans, C.costtableSpan{last: C.uint64_t(span.Last), firstStep: C.uint32_t(len(b.steps)), firstChoice: C.uint32_t(span.Chain[0])})
		for _, index := range span.Chain {
			choice := b.choices[index]
			b.steps = append(b.steps, C.costtableStep{
				choice:    C.uint32_t(index),
				algorithm: C.int8_t(choice.Algorithm),
				protocol:  C.int8_t(choice.Protocol),
				channels:  C.uint8_t(choice.Channels),
			})
		}
	}
	return len(b.spans) - len(spans)
}
