package match_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/match"
)

// A layout makes the ith of count rules.
type layout func(i, count int) config.Rule

func withCell(i int, low, high uint64) config.Rule {
	rule := config.CatchAll()
	rule.Min.Bytes = low
	rule.Max.Bytes = high
	rule.Choice.Cell = config.CellAt(i % config.NumCells)
	return rule
}

func nested(i, count int) config.Rule { return withCell(i, uint64(count-i), uint64(count+i)) }
func tiled(i, _ int) config.Rule      { return withCell(i, uint64(2*i), uint64(2*i+1)) }
func staggered(i, _ int) config.Rule  { return withCell(i, uint64(2*i), uint64(2*i+41)) }

func manyPipeOps(i, count int) config.Rule {
	if i%2 == 1 {
		return nested(i, count)
	}
	rule := withCell(i, 0, math.MaxUint64)
	rule.PipeOps = i
	return rule
}

var layouts = map[string]layout{
	"nested": nested, "tiled": tiled, "staggered": staggered, "many numPipeOps": manyPipeOps,
}

func generate(layout layout, count int) []config.Rule {
	rules := make([]config.Rule, count)
	for i := range rules {
		rules[i] = layout(i, count)
	}
	return rules
}

// specificRules returns a rule for each collective, regBuff value and common numPipeOps.
func specificRules(bounds func() (low, high uint64)) []config.Rule {
	var rules []config.Rule
	for collective := range config.AnyCollective.Each() {
		for regBuff := range 2 {
			for pipeOps := 1; pipeOps <= match.CommonPipeOps; pipeOps++ {
				low, high := bounds()
				rule := withCell(len(rules), low, high)
				rule.Collective = collective
				rule.RegBuff = regBuff
				rule.PipeOps = pipeOps
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// candidates counts the entries of the chains in a table's distinct layers.
func candidates(table *match.Table) int {
	count := 0
	seen := map[*match.Layer]bool{nil: true}
	for _, routes := range table.Routes {
		for _, route := range routes {
			for _, layer := range slices.Concat(route.Complete[:], route.Parts) {
				if seen[layer] {
					continue
				}
				seen[layer] = true
				for _, span := range layer.Spans {
					count += len(span.Chain)
				}
			}
		}
	}
	return count
}

func TestTableGrowsLinearly(t *testing.T) {
	for name, layout := range layouts {
		size := func(count int) int {
			return candidates(match.Compile(generate(layout, count), config.FallbackRingSimple, oneNode))
		}
		assert.InEpsilon(t, 10*size(1000), size(10_000), 0.1, name)
	}
}

// allocatedToCompile leaves out parsing, which would add the same to both sides of a comparison.
func allocatedToCompile(rules []config.Rule) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	match.Compile(rules, config.FallbackRingSimple, oneNode)
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestSpecificRulesDoNotMultiplyTheGeneralOnes(t *testing.T) {
	const count = 15_000
	r := rand.New(rand.NewPCG(1, 2))
	for layoutName, layout := range layouts {
		general := generate(layout, count)
		plain := allocatedToCompile(general)
		for boundsName, bounds := range map[string]func() (low, high uint64){
			"all sizes": func() (low, high uint64) { return 0, math.MaxUint64 },
			"one size":  func() (low, high uint64) { return count, count },
			"random":    func() (low, high uint64) { return r.Uint64N(count), count + r.Uint64N(count) },
		} {
			for _, at := range []int{0, count / 2, count} {
				rules := slices.Concat(general[:at], specificRules(bounds), general[at:])
				assert.Less(t, allocatedToCompile(rules), 3*plain, "%s, %s, at %d", layoutName, boundsName, at)
			}
		}
	}
}

func TestOrdinaryFilesGetEveryCompleteLayer(t *testing.T) {
	perCollective := generate(tiled, 100_000)
	for i := range perCollective {
		perCollective[i].Collective = config.Collective(i / 20_000)
	}
	allSizes := func() (low, high uint64) { return 0, math.MaxUint64 }

	// The overlapping rules of make bench.
	r := rand.New(rand.NewPCG(1, 2))
	overlapping := generate(func(i, _ int) config.Rule {
		a := r.Uint64N(1 << 34)
		b := r.Uint64N(1 << 34)
		rule := withCell(r.IntN(2*config.NumProtocols), min(a, b), max(a, b))
		rule.Collective = config.Collective(i % config.NumCollectives)
		if r.IntN(4) == 0 {
			rule.PipeOps = 1 + r.IntN(match.CommonPipeOps)
		}
		if r.IntN(4) == 0 {
			rule.RegBuff = r.IntN(2)
		}
		return rule
	}, 100_000)

	for name, rules := range map[string][]config.Rule{
		"many rules above a catch-all": append(perCollective, config.CatchAll()),
		"some hundred rules":           append(specificRules(allSizes), generate(tiled, 500)...),
		"overlapping":                  overlapping,
	} {
		for _, routes := range match.Compile(rules, config.FallbackRingSimple, oneNode).Routes {
			for _, route := range routes {
				require.Equal(t, -1, slices.Index(route.Complete[:], nil), name)
			}
		}
	}
}

func TestTheUsualCallIsServedFirst(t *testing.T) {
	oneSize := func() (low, high uint64) { return 1, 1 }
	rules := append(specificRules(oneSize), generate(tiled, 15_000)...)
	table := match.Compile(rules, config.FallbackRingSimple, oneNode)
	assert.True(t, table.Routes[config.AllReduce][0].Complete[1] != nil)
	assert.True(t, table.Routes[config.AllReduce][0].Complete[2] == nil)
}

func BenchmarkCompile(b *testing.B) {
	for name, layout := range layouts {
		rules := generate(layout, 100_000)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				match.Compile(rules, config.FallbackRingSimple, oneNode)
			}
		})
	}
}
