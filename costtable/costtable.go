// Package costtable lays a decision table out in C memory, where the lookup applies it without entering Go.
package costtable

// #cgo CFLAGS: -I${SRCDIR}/../nccl_headers
// #include <stdlib.h>
// #include "costtable.h"
import "C"

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"gotuner/config"
	"gotuner/match"
)

// C has its own copy of these numbers. Each line fails to compile if Go's is another.
var (
	_ [C.abiNumCollectives]bool      = [config.NumCollectives]bool{}
	_ [C.abiNumAlgorithms]bool       = [config.NumAlgorithms]bool{}
	_ [C.abiNumProtocols]bool        = [config.NumProtocols]bool{}
	_ [C.costtableCommonPipeOps]bool = [match.CommonPipeOps]bool{}
	_ [C.costtableRingPenalty]bool   = [match.RingPenalty]bool{}
)

// New copies a table into one block of C memory that starts with a C costtable. C's free releases it.
func New(table *match.Table) (unsafe.Pointer, error) {
	if err := checkCells(table.Choices); err != nil {
		return nil, err
	}
	needs := survey(table)
	// Unlike cgo's malloc, calloc reports failure instead of ending the process.
	block := C.calloc(1, C.size_t(needs.bytes()))
	if block == nil {
		return nil, errors.New("out of memory for the decision table")
	}
	b := builder{
		choices:    table.Choices,
		block:      block,
		firstSpans: map[*match.Layer]int{},
		indexes:    map[indexKey]*C.costtableIndex{},
		routes:     map[*match.Route]C.costtableRoute{},
	}
	b.fill(table, needs)
	return block, nil
}

// checkCells refuses cells that lie outside NCCL's cost table, because the lookup uses them as indexes.
func checkCells(choices []config.Choice) error {
	for _, choice := range choices {
		hasAlgorithm := config.AnyAlgorithm <= choice.Algorithm && choice.Algorithm < config.NumAlgorithms
		hasProtocol := config.AnyProtocol <= choice.Protocol && choice.Protocol < config.NumProtocols
		if !hasAlgorithm || !hasProtocol {
			return fmt.Errorf("the cost table has no cell %s", choice.Cell)
		}
	}
	return nil
}

// partsToCopy returns a route's parts, or none if its complete layers decide every call.
func partsToCopy(route *match.Route) []*match.Layer {
	namesUncommonPipeOps := slices.ContainsFunc(route.Parts, func(part *match.Layer) bool {
		return part.PipeOps == 0 || part.PipeOps > match.CommonPipeOps
	})
	if namesUncommonPipeOps || slices.Contains(route.Complete[:], nil) {
		return route.Parts
	}
	return nil
}

// counts says how many of each element a table needs.
type counts struct {
	spans, steps, parts, indexes, buckets int
}

// survey counts what a builder will add: each distinct route, layer and index once.
func survey(table *match.Table) counts {
	routes := map[*match.Route]bool{}
	layers := map[*match.Layer]bool{}
	indexed := map[indexKey]bool{}
	for collective, byRegBuff := range table.Routes {
		for _, route := range byRegBuff {
			routes[route] = true
			for _, layer := range route.Complete {
				indexed[indexKey{layer, match.MayPenalizeRing(table.Comm, config.Collective(collective))}] = true
				if layer != nil {
					layers[layer] = true
				}
			}
		}
	}
	var c counts
	for route := range routes {
		for _, part := range partsToCopy(route) {
			layers[part] = true
			c.parts++
		}
	}
	for layer := range layers {
		c.spans += len(layer.Spans)
		for _, span := range layer.Spans {
			c.steps += len(span.Chain)
		}
	}
	for key := range indexed {
		c.indexes++
		c.buckets += planIndex(key.layer).numBuckets()
	}
	// A part takes 12 bytes, so an even count keeps the indexes after them aligned to 8.
	c.parts += c.parts % 2
	return c
}

func (c counts) bytes() int {
	return C.sizeof_costtable +
		c.spans*C.sizeof_costtableSpan +
		c.steps*C.sizeof_costtableStep +
		c.parts*C.sizeof_costtablePart +
		c.indexes*C.sizeof_costtableIndex +
		c.buckets*C.sizeof_costtableBucket
}

// A builder fills the block.
type builder struct {
	choices []config.Choice
	block   unsafe.Pointer
	used    int // bytes of the block

	// These lie in the block, with exactly the capacity that they need, so append never moves them.
	spans []C.costtableSpan
	steps []C.costtableStep
	parts []C.costtablePart

	// What is in the block already.
	firstSpans map[*match.Layer]int
	indexes    map[indexKey]*C.costtableIndex
	routes     map[*match.Route]C.costtableRoute
}

// take returns the next count elements of the block.
func take[T any](b *builder, count int) []T {
	taken := unsafe.Slice((*T)(unsafe.Add(b.block, b.used)), count)
	b.used += count * int(unsafe.Sizeof(taken[0]))
	return taken
}

func (b *builder) fill(table *match.Table, needs counts) {
	header := &take[C.costtable](b, 1)[0]
	b.spans = take[C.costtableSpan](b, needs.spans)[:0]
	b.steps = take[C.costtableStep](b, needs.steps)[:0]
	b.parts = take[C.costtablePart](b, needs.parts)[:0]
	header.spans = unsafe.SliceData(b.spans)
	header.steps = unsafe.SliceData(b.steps)
	for collective, byRegBuff := range table.Routes {
		isGuarded := match.MayPenalizeRing(table.Comm, config.Collective(collective))
		header.mayPenalizeRing[collective] = C.bool(isGuarded)
		for regBuff, route := range byRegBuff {
			built := b.addParts(route)
			for i, layer := range route.Complete {
				built.complete[i] = b.addIndex(indexKey{layer, isGuarded})
				built.isComplete[i] = layer != nil
			}
			header.routes[collective][regBuff] = built
		}
	}
}

// addParts returns a route that has its parts, but no indexes yet.
func (b *builder) addParts(route *match.Route) C.costtableRoute {
	built, known := b.routes[route]
	if known {
		return built
	}
	firstPart := len(b.parts)
	for _, part := range partsToCopy(route) {
		b.parts = append(b.parts, C.costtablePart{
			pipeOps:   C.int32_t(part.PipeOps),
			firstSpan: C.uint32_t(b.addSpans(part)),
			numSpans:  C.uint32_t(len(part.Spans)),
		})
		built.parts = &b.parts[firstPart]
		built.numParts++
	}
	b.routes[route] = built
	return built
}

// addSpans returns the position of a layer's first span.
func (b *builder) addSpans(layer *match.Layer) int {
	if first, known := b.firstSpans[layer]; known {
		return first
	}
	first := len(b.spans)
	b.firstSpans[layer] = first
	for _, span := range layer.Spans {
		b.spans = append(b.spans, C.costtableSpan{
			last:        C.uint64_t(span.Last),
			firstStep:   C.uint32_t(len(b.steps)),
			firstChoice: C.uint32_t(span.Chain[0]),
		})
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
	return first
}
