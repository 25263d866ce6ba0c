package match

import (
	"cmp"
	"maps"
	"slices"

	"gotuner/config"
)

// Compile builds the table for a communicator, in O(n log n) time and O(n) memory.
//
// It first sorts the rules into parts, which hold each rule once. It then merges parts into complete layers, which
// answer faster. One rule can enter fifty of those, so it merges only while a budget of memory lasts.
func Compile(rules []config.Rule, fallback config.Fallback, comm Comm) *Table {
	c := newCompiler(rules, fallback, comm)
	c.completeRoutes(budgetFor(c.parts))
	return c.table
}

// A scope is a rule's conditions on a call, apart from its size. Each may be a wildcard.
type scope struct {
	pipeOps    int
	collective config.Collective
	regBuff    int8
}

func (s scope) compare(other scope) int {
	return cmp.Or(
		cmp.Compare(s.pipeOps, other.pipeOps),
		cmp.Compare(s.collective, other.collective),
		cmp.Compare(s.regBuff, other.regBuff))
}

// An extent is the sizes that one of Table.Choices claims within a scope.
type extent struct {
	low, high uint64
	choice    int32
}

// A part is the layer of the rules with one scope.
type part struct {
	scope scope
	layer *Layer
}

type compiler struct {
	table  *Table
	spans  *spanBuilder
	parts  []part   // in the order of their scopes
	routes []*Route // each distinct route, the most used first
}

// newCompiler returns a compiler whose table has routes with parts, but no complete layers.
func newCompiler(rules []config.Rule, fallback config.Fallback, comm Comm) *compiler {
	choices := make([]config.Choice, 0, len(rules)+2)
	for i := range rules {
		choices = append(choices, rules[i].Choice)
	}
	choices = append(choices, config.Choice{Cell: fallback.Cell()}, config.Choice{Cell: config.LeaveToNCCL()})

	c := &compiler{table: &Table{Comm: comm, Choices: choices}, spans: newSpanBuilder(choices)}
	c.addParts(extentsOf(rules, comm))
	// Most calls have no registered buffers, and most are allreduce, which NCCL numbers last.
	for regBuff := range int8(2) {
		for collective := config.Collective(config.NumCollectives - 1); collective >= 0; collective-- {
			c.table.Routes[collective][regBuff] = c.routeFor(collective, regBuff)
		}
	}
	return c
}

// extentsOf returns the extents of the rules that apply to a communicator, by scope.
func extentsOf(rules []config.Rule, comm Comm) map[scope][]extent {
	// Each slice gets its room at once, because growing it would allocate several times as much.
	counts := map[scope]int{}
	for i := range rules {
		counts[scopeOf(&rules[i])]++
	}
	byScope := map[scope][]extent{}
	for i := range rules {
		rule := &rules[i]
		low, high, hasSizes := rule.Sizes(comm.Ranks)
		if hasSizes && rule.Nodes.Contains(comm.Nodes) && rule.Ranks.Contains(comm.Ranks) {
			s := scopeOf(rule)
			if byScope[s] == nil {
				byScope[s] = make([]extent, 0, counts[s])
			}
			byScope[s] = append(byScope[s], extent{low, high, int32(i)})
		}
	}
	return byScope
}

func scopeOf(rule *config.Rule) scope {
	s := scope{pipeOps: rule.PipeOps, collective: rule.Collective}
	// As in Test, any other value stands for 0.
	if rule.RegBuff == config.Any || rule.RegBuff == 1 {
		s.regBuff = int8(rule.RegBuff)
	}
	return s
}

func (c *compiler) addParts(byScope map[scope][]extent) {
	for _, s := range slices.SortedFunc(maps.Keys(byScope), scope.compare) {
		// Within a scope, most files already ascend by size, and then this sort takes one pass.
		extents := byScope[s]
		slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.low, b.low) })
		c.parts = append(c.parts, part{s, &Layer{s.pipeOps, c.spans.cut(extents)}})
	}
}

// routeFor returns a new route, or an earlier one with the same parts.
func (c *compiler) routeFor(collective config.Collective, regBuff int8) *Route {
	var layers []*Layer
	for _, p := range c.parts {
		if p.scope.collective.Includes(collective) && (p.scope.regBuff == config.Any || p.scope.regBuff == regBuff) {
			layers = append(layers, p.layer)
		}
	}
	// A call whose numPipeOps no rule names still needs a layer, if only for the fallback.
	if !slices.ContainsFunc(layers, func(layer *Layer) bool { return layer.PipeOps == config.Any }) {
		layers = slices.Insert(layers, 0, c.spans.fallbackOnly)
	}
	for _, route := range c.routes {
		if slices.Equal(route.Parts, layers) {
			return route
		}
	}
	route := &Route{Parts: layers}
	c.routes = append(c.routes, route)
	return route
}

// maxParts is the most parts that one call can need: each of a scope's three conditions is its value or a wildcard.
const maxParts = 2 * 2 * 2

// completeRoutes gives the routes complete layers, the most used first, and spends at most budget bytes on them.
func (c *compiler) completeRoutes(budget int) {
	merged := map[[maxParts]*Layer]*Layer{}
	for _, index := range indexesByUse() {
		pipeOps := index
		if index == 0 {
			pipeOps = config.Any
		}
		for _, route := range c.routes {
			parts := route.partsFor(pipeOps)
			var key [maxParts]*Layer
			copy(key[:], parts)
			if _, tried := merged[key]; !tried {
				merged[key] = c.mergeWithin(&budget, parts)
			}
			route.Complete[index] = merged[key]
		}
	}
}

// indexesByUse lists the indexes of Route.Complete from the numPipeOps that NCCL passes most often to the least.
func indexesByUse() []int {
	var indexes []int
	for pipeOps := 1; pipeOps <= CommonPipeOps; pipeOps++ {
		indexes = append(indexes, pipeOps)
	}
	return append(indexes, 0)
}

// mergeWithin returns nil if the merged layer might not fit the budget, and otherwise charges the budget for it.
func (c *compiler) mergeWithin(budget *int, parts []*Layer) *Layer {
	if len(parts) == 1 {
		return parts[0]
	}
	if mostBytesWhenMerged(parts) > *budget {
		return nil
	}
	layer := c.spans.merge(parts)
	*budget -= sizeOf(layer).bytes()
	return layer
}
