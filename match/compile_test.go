package match_test

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/match"
	"gotuner/test/harness"
)

var oneNode = match.Comm{Nodes: 1, Ranks: 8}

func routeOf(table *match.Table, call match.Call) *match.Route {
	if call.RegBuff {
		return table.Routes[call.Collective][1]
	}
	return table.Routes[call.Collective][0]
}

func chainAt(spans []match.Span, bytes uint64) []int32 {
	return spans[sort.Search(len(spans), func(i int) bool { return spans[i].Last >= bytes })].Chain
}

// chainsFor returns a call's candidates in each of the ways that a table offers.
func chainsFor(table *match.Table, call match.Call) map[string][]int32 {
	route := routeOf(table, call)
	chains := map[string][]int32{"Spans": chainAt(table.Spans(route, call.PipeOps), call.Bytes)}
	for _, part := range route.Parts {
		if part.PipeOps == config.Any || part.PipeOps == call.PipeOps {
			chains["Parts"] = append(chains["Parts"], chainAt(part.Spans, call.Bytes)...)
		}
	}
	slices.Sort(chains["Parts"])

	isCommon := 1 <= call.PipeOps && call.PipeOps <= match.CommonPipeOps
	if isCommon && route.Complete[call.PipeOps] != nil {
		chains["Complete"] = chainAt(route.Complete[call.PipeOps].Spans, call.Bytes)
	}
	return chains
}

// firstOffered returns the winner of a chain as Decide would, with its index in Table.Choices.
func firstOffered(
	table *match.Table, chain []int32, comm match.Comm, call match.Call, costs match.Costs,
) (config.Choice, int) {
	for _, index := range chain {
		rule := config.CatchAll()
		rule.Choice = table.Choices[index]
		choice, winner := match.Decide([]config.Rule{rule}, config.FallbackNCCL, comm, call, costs)
		if winner != nil {
			return choice, int(index)
		}
	}
	return config.Choice{}, -1
}

func TestTablesAgreeWithDecide(t *testing.T) {
	for seed := range uint64(24) {
		count := []int{0, 3, 30, 300}[seed%4]
		g := harness.NewGenerator(seed, count)
		rules := g.Rules(count)
		fallback := config.Fallback(seed / 4 % 2)
		comm := g.Comm()
		table := match.Compile(rules, fallback, comm)
		for range 300 {
			call := g.Call(comm)
			costs := g.Costs()
			want, winner := match.Decide(rules, fallback, comm, call, costs)
			for way, chain := range chainsFor(table, call) {
				got, index := firstOffered(table, chain, comm, call, costs)
				where := fmt.Sprintf("%s, seed %d, %+v", way, seed, call)
				require.Equal(t, want, got, where)
				if winner != nil {
					require.Equal(t, winner.Line-1, index, where)
				} else {
					require.GreaterOrEqual(t, index, len(rules), where)
				}
			}
		}
	}
}

// A later NCCL will have more algorithms and protocols than the vocabulary has today.
func TestNoCellIsLostHoweverManyThereAre(t *testing.T) {
	var rules []config.Rule
	var want []int32
	for algorithm := range config.Algorithm(20) {
		for protocol := range config.Protocol(5) {
			rule := config.CatchAll()
			rule.Choice.Cell = config.Cell{Algorithm: algorithm, Protocol: protocol}
			want = append(want, int32(len(rules)))
			rules = append(rules, rule, rule) // the first hides the second
		}
	}
	want = append(want, int32(len(rules))) // the fallback
	table := match.Compile(rules, config.FallbackNCCL, oneNode)
	spans := table.Spans(table.Routes[config.AllReduce][0], 1)
	assert.Equal(t, []match.Span{{Last: math.MaxUint64, Chain: want}}, spans)
}

func TestEqualRoutesAreShared(t *testing.T) {
	rules := []config.Rule{config.CatchAll(), config.CatchAll()}
	rules[0].Collective = config.AllReduce
	table := match.Compile(rules, config.FallbackNCCL, oneNode)
	assert.Same(t, table.Routes[config.AllReduce][0], table.Routes[config.AllReduce][1])
	assert.Same(t, table.Routes[config.Reduce][0], table.Routes[config.Broadcast][1])
	assert.NotSame(t, table.Routes[config.Reduce][0], table.Routes[config.AllReduce][0])
}
