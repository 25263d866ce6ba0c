package harness

import (
	"math"
	"math/rand/v2"
	"slices"

	"gotuner/config"
	"gotuner/match"
)

// A Generator makes random rules and calls that collide often, for seeded property tests.
type Generator struct {
	*rand.Rand
	sizes []uint64
}

// NewGenerator returns a generator whose rules share about the given number of bounds.
func NewGenerator(seed uint64, bounds int) *Generator {
	g := &Generator{Rand: rand.New(rand.NewPCG(seed, 0)), sizes: []uint64{0, 1, 2, math.MaxUint64}}
	for len(g.sizes) < bounds {
		size := g.Uint64() >> g.IntN(64)
		g.sizes = append(g.sizes, size, 1<<g.IntN(64), size+g.Uint64N(5), 1<<20+g.Uint64N(4096))
	}
	return g
}

func pick[T any](g *Generator, options ...T) T { return options[g.IntN(len(options))] }

// size returns a bound, or one of its neighbours: adding the largest number subtracts 1.
func (g *Generator) size() uint64 {
	return pick(g, g.sizes...) + pick[uint64](g, 0, 0, 1, math.MaxUint64)
}

func (g *Generator) countRange() config.Range {
	low := 1 + g.IntN(4)
	return pick(g, config.Range{}, config.Range{}, config.Range{}, config.Range{Min: low, Max: low},
		config.Range{Min: low, Max: low + 2}, config.Range{Min: low + 1, Max: config.NoLimit})
}

// Rules returns valid rules, numbered from line 1.
func (g *Generator) Rules(count int) []config.Rule {
	slices.Sort(g.sizes)
	rules := make([]config.Rule, count)
	for i := range rules {
		at := g.IntN(len(g.sizes))
		next := min(at+1, len(g.sizes)-1)
		a := g.sizes[at]
		b := pick(g, g.sizes[next], a, g.size())
		perRank := g.IntN(8) == 0
		rules[i] = config.Rule{
			Line:       i + 1,
			Collective: pick(g, config.AllReduce, config.Collective(g.IntN(config.NumCollectives+1)-1)),
			Min:        config.Bound{Bytes: min(a, b), PerRank: perRank && min(a, b) != 0},
			Max:        config.Bound{Bytes: max(a, b), PerRank: perRank && max(a, b) != 0},
			Choice: config.Choice{
				Cell: config.Cell{
					Algorithm: config.Algorithm(g.IntN(config.NumAlgorithms+1) - 1),
					Protocol:  config.Protocol(g.IntN(config.NumProtocols+1) - 1),
				},
				Channels: uint8(pick(g, 0, 1+g.IntN(config.MaxChannels))),
			},
			Nodes:   g.countRange(),
			Ranks:   g.countRange(),
			PipeOps: pick(g, config.Any, config.Any, g.IntN(8)),
			RegBuff: pick(g, config.Any, config.Any, 0, 1),
		}
	}
	return rules
}

// Comm returns a small communicator. Half of them have enough ranks for NCCL to keep fp8 off Ring.
func (g *Generator) Comm() match.Comm {
	return match.Comm{Nodes: 1 + g.IntN(6), Ranks: pick(g, 1+g.IntN(8), 9+g.IntN(2))}
}

// Call returns a call at or beside a bound.
func (g *Generator) Call(comm match.Comm) match.Call {
	return match.Call{
		Collective: pick(g, config.AllReduce, config.Collective(g.IntN(config.NumCollectives))),
		Bytes:      pick(g, g.size(), g.size(), pick(g, g.sizes...)*uint64(comm.Ranks)+g.Uint64N(3)-1),
		PipeOps:    pick(g, 1, g.IntN(9)),
		RegBuff:    pick(g, true, false),
	}
}

// Costs returns a table that is usually of NCCL's size, with ties and with cells that are not offered.
// In half of them Ring has NCCL's penalty for fp8, or a factor that brings it near the threshold.
func (g *Generator) Costs() match.Costs {
	costs := make(match.Costs, pick(g, 7, 7, 7, 7, 6, 9))
	protocols := pick(g, 3, 3, 3, 3, 2, 4)
	missing := pick(g, 0, 0.3, 0.9)
	ringFactor := pick[float32](g, 1, 1, 1, 64, match.RingPenalty, 1024)
	for algorithm := range costs {
		for range protocols {
			cost := float32(1 + g.IntN(9))
			if config.Algorithm(algorithm) == config.Ring {
				cost *= ringFactor
			}
			if g.Float64() < missing {
				cost = pick[float32](g, -1, -1024)
			}
			costs[algorithm] = append(costs[algorithm], cost)
		}
	}
	return costs
}
