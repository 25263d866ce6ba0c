package match

import (
	"cmp"
	"maps"
	"slices"

	"gotuner/config"
)

// A Table holds every decision for one communicator, short of knowing which cells NCCL offers.
type Table struct {
	// Choices has one entry per rule, then the fallback's, then one that leaves the call to NCCL.
	Choices []config.Choice
	// Routes is indexed by collective and regBuff. Equal routes share one pointer.
	Routes [config.NumCollectives][2]*Route
}

// CommonPipeOps is the largest numPipeOps that gets a complete layer. NCCL nearly always passes 1.
const CommonPipeOps = 4

// A Route holds the rules for one collective and regBuff value.
type Route struct {
	// Complete[n] decides calls with numPipeOps n. Complete[0] holds the rules for any
	// numPipeOps, and is shared by the values that no rule names.
	Complete [CommonPipeOps + 1]*Layer
	// Rare holds, ascending, only the rules that name another value; a lookup merges them with
	// Complete[0]. Copying that layer into each of them would take quadratic memory.
	Rare []*Layer
}

// A Layer divides all sizes into spans.
type Layer struct {
	PipeOps int
	Spans   []Span // ascending; the last ends at the largest size
}

// A Span is a run of sizes with the same candidates.
type Span struct {
	Last uint64
	// Chain indexes Table.Choices, in the order to try. It leaves out rules that
	// cannot win there, and ends with a choice that needs no cell.
	Chain []int32
}

// An extent is the sizes that one of Table.Choices claims.
type extent struct {
	low, high  uint64
	choice     int32
	collective config.Collective
	regBuff    int8
}

// Compile builds the table for a communicator in O(n log n) time and O(n) memory.
func Compile(rules []config.Rule, fallback config.Fallback, comm Comm) *Table {
	table := &Table{Choices: make([]config.Choice, 0, len(rules)+2)}
	extents := make([]extent, 0, len(rules))
	for i := range rules {
		rule := &rules[i]
		table.Choices = append(table.Choices, rule.Choice)
		if low, high, ok := rule.Sizes(comm.Ranks); ok && rule.Nodes.Contains(comm.Nodes) && rule.Ranks.Contains(comm.Ranks) {
			extents = append(extents, extent{low, high, int32(i), rule.Collective, int8(rule.RegBuff)})
		}
	}
	table.Choices = append(table.Choices, config.Choice{Cell: fallback.Cell()}, config.Choice{Cell: config.LeaveToNCCL()})
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.low, b.low) })

	s := sweeper{choices: table.Choices}
	var built []*Route
	var builtFrom [][]extent
	selected := make([]extent, 0, len(extents))
	for collective := range config.AnyCollective.Each() {
		for regBuff := range 2 {
			selected = selectExtents(selected[:0], extents, collective, regBuff)
			at := slices.IndexFunc(builtFrom, func(other []extent) bool { return slices.Equal(other, selected) })
			if at < 0 {
				at = len(built)
				built, builtFrom = append(built, s.compileRoute(selected, rules)), append(builtFrom, slices.Clone(selected))
			}
			table.Routes[collective][regBuff] = built[at]
		}
	}
	return table
}

func selectExtents(selected, extents []extent, collective config.Collective, regBuff int) []extent {
	for _, e := range extents {
		if e.collective.Includes(collective) && (e.regBuff == config.Any || int(e.regBuff) == regBuff) {
			selected = append(selected, e)
		}
	}
	return selected
}

func (s *sweeper) compileRoute(extents []extent, rules []config.Rule) *Route {
	byPipeOps := map[int][]extent{config.Any: make([]extent, 0, len(extents))}
	for _, e := range extents {
		pipeOps := rules[e.choice].PipeOps
		byPipeOps[pipeOps] = append(byPipeOps[pipeOps], e)
	}
	fallback, leave := int32(len(rules)), int32(len(rules)+1)
	general := &Layer{config.Any, s.sweep(byPipeOps[config.Any], fallback, leave)}
	delete(byPipeOps, config.Any)
	route := &Route{}
	for i := range route.Complete {
		route.Complete[i] = general
	}
	for _, pipeOps := range slices.Sorted(maps.Keys(byPipeOps)) {
		spans := s.sweep(byPipeOps[pipeOps], leave)
		if 1 <= pipeOps && pipeOps <= CommonPipeOps {
			route.Complete[pipeOps] = &Layer{pipeOps, s.merge(general.Spans, spans)}
		} else {
			route.Rare = append(route.Rare, &Layer{pipeOps, spans})
		}
	}
	return route
}

// Spans returns the complete spans for a numPipeOps, whether common or rare.
func (t *Table) Spans(route *Route, pipeOps int) []Span {
	if 1 <= pipeOps && pipeOps <= CommonPipeOps {
		return route.Complete[pipeOps].Spans
	}
	if at := slices.IndexFunc(route.Rare, func(l *Layer) bool { return l.PipeOps == pipeOps }); at >= 0 {
		s := sweeper{choices: t.Choices}
		return s.merge(route.Complete[0].Spans, route.Rare[at].Spans)
	}
	return route.Complete[0].Spans
}
