package match_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/config"
	"gotuner/match"
)

// The table's answers are held to Decide in test/library. These tests bound its size.

func chainEntries(table *match.Table) (entries int) {
	route := table.Routes[config.AllReduce][0]
	for _, layer := range append(route.Complete[:], route.Rare...) {
		for _, span := range layer.Spans {
			entries += len(span.Chain)
		}
	}
	return entries
}

func nested(i, count int) config.Rule {
	rule := config.CatchAll()
	rule.Min.Bytes, rule.Max.Bytes = uint64(count-i), uint64(count+i)
	rule.Choice.Cell = config.Cell{Algorithm: config.Algorithm(i % config.NumAlgorithms), Protocol: config.Protocol(i % config.NumProtocols)}
	return rule
}

func manyPipeOps(i, count int) config.Rule {
	rule := nested(i, count)
	if i%2 == 0 {
		rule.PipeOps, rule.Min.Bytes, rule.Max.Bytes = i, 0, math.MaxUint64
	}
	return rule
}

var layouts = map[string]func(i, count int) config.Rule{"nested": nested, "many numPipeOps": manyPipeOps}

func generate(layout func(i, count int) config.Rule, count int) []config.Rule {
	rules := make([]config.Rule, count)
	for i := range rules {
		rules[i] = layout(i, count)
	}
	return rules
}

func TestTableGrowsLinearly(t *testing.T) {
	for name, layout := range layouts {
		size := func(count int) int {
			return chainEntries(match.Compile(generate(layout, count), config.FallbackRingSimple, match.Comm{Nodes: 1, Ranks: 8}))
		}
		assert.InEpsilon(t, 10*size(1000), size(10_000), 0.1, name)
	}
}

func BenchmarkCompile(b *testing.B) {
	for name, layout := range layouts {
		rules := generate(layout, 100_000)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				match.Compile(rules, config.FallbackRingSimple, match.Comm{Nodes: 1, Ranks: 8})
			}
		})
	}
}
