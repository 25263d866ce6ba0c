package harness

import (
	"slices"

	"gotuner/config"
	"gotuner/match"
)

// RealCall returns a communicator and a call that NCCL can really ask about.
func (g *Generator) RealCall() (match.Comm, match.Call) {
	comm := g.Comm()
	comm.Ranks = max(comm.Ranks, comm.Nodes, 2) * pick(g, 1, 1, 1, 1000)
	call := g.Call(comm)
	call.Bytes, call.PipeOps = max(call.Bytes, 1), max(call.PipeOps, 1)
	return comm, call
}

// TellingCosts returns cost tables that NCCL can give for a collective: every pair of its cells alone, with either as
// the cheaper one, and every cell alone. Rules that decide a call alike under all of these always do.
func TellingCosts(collective config.Collective) (tables []match.Costs) {
	for _, cheaper := range collective.Cells() {
		for _, dearer := range collective.Cells() {
			costs := make(match.Costs, config.NumAlgorithms)
			for algorithm := range costs {
				costs[algorithm] = slices.Repeat([]float32{-1}, config.NumProtocols)
			}
			costs[dearer.Algorithm][dearer.Protocol] = 2
			costs[cheaper.Algorithm][cheaper.Protocol] = 1
			tables = append(tables, costs)
		}
	}
	return tables
}

// DecideDifferently reports whether match.Decide gives two lists of rules different answers under some cost table.
func DecideDifferently(rules [2][]config.Rule, fallback config.Fallback, comm match.Comm, call match.Call) bool {
	return slices.ContainsFunc(TellingCosts(call.Collective), func(costs match.Costs) bool {
		a, _ := match.Decide(rules[0], fallback, comm, call, costs)
		b, _ := match.Decide(rules[1], fallback, comm, call, costs)
		return a != b
	})
}
