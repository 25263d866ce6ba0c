package costtable_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/costtable"
	"gotuner/costtable/internal/lookup"
	"gotuner/match"
	"gotuner/test/harness"
)

var oneNode = match.Comm{Nodes: 1, Ranks: 8}

func inC(t *testing.T, table *match.Table) lookup.Table {
	t.Helper()
	copied, err := lookup.New(table)
	require.NoError(t, err)
	t.Cleanup(copied.Free)
	return copied
}

// dropLayers takes some complete layers away, as a file beyond the budget would.
func dropLayers(table *match.Table, drop func() bool) *match.Table {
	for _, byRegBuff := range table.Routes {
		for _, route := range byRegBuff {
			for i := range route.Complete {
				if drop() {
					route.Complete[i] = nil
				}
			}
		}
	}
	return table
}

// wantPassedOver lists the choices that get their turn before the winner, as docs/rules.md defines them.
func wantPassedOver(rules []config.Rule, comm match.Comm, call match.Call, winner *config.Rule) []int {
	var passedOver []int
	for i := range rules {
		rule := &rules[i]
		if rule == winner {
			break
		}
		hidden := slices.ContainsFunc(passedOver, func(earlier int) bool {
			return rules[earlier].Choice.Includes(rule.Choice.Cell)
		})
		if !hidden && match.Test(rule, comm, call) == match.Matches {
			passedOver = append(passedOver, i)
		}
	}
	return passedOver
}

func TestLookupAgreesWithDecide(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			count := []int{0, 3, 30, 300, 1000}[seed%5]
			g := harness.NewGenerator(seed, count)
			rules := g.Rules(count)
			fallback := config.Fallback(seed % 2)
			comm := g.Comm()
			compile := func() *match.Table { return match.Compile(rules, fallback, comm) }
			tables := map[string]lookup.Table{
				"as compiled": inC(t, compile()),
				"some layers": inC(t, dropLayers(compile(), func() bool { return g.IntN(4) == 0 })),
				"only parts":  inC(t, dropLayers(compile(), func() bool { return true })),
			}
			for range 500 {
				call := g.Call(comm)
				costs := g.Costs()
				want, winner := match.Decide(rules, fallback, comm, call, costs)
				wantPassed := wantPassedOver(rules, comm, call, winner)
				for name, table := range tables {
					got, passed := table.Ask(call, costs)
					require.Equal(t, want, got, "%s: %+v", name, call)
					passedRules := slices.DeleteFunc(passed, func(choice int) bool { return choice >= len(rules) })
					require.True(t, slices.Equal(wantPassed, passedRules),
						"%s: %+v passes over %v, not %v", name, call, passedRules, wantPassed)
				}
			}
		})
	}
}

// Small sizes have octaves of one or two sizes, where a bucket's bounds are easiest to get wrong.
func TestEverySmallSizeFindsItsRule(t *testing.T) {
	const sizes = 600
	for _, width := range []uint64{1, 2, 3, 7, 64} {
		var rules []config.Rule
		for low := uint64(0); low < sizes; low += width {
			rule := config.CatchAll()
			rule.Min.Bytes = low
			rule.Max.Bytes = low + width - 1
			rule.Choice.Cell = config.CellAt(len(rules) % config.NumCells)
			rule.Choice.Channels = uint8(len(rules) % config.MaxChannels)
			rules = append(rules, rule)
		}
		table := inC(t, match.Compile(rules, config.FallbackNCCL, oneNode))
		for bytes := range uint64(sizes) {
			got, _ := table.Ask(match.Call{Collective: config.AllReduce, Bytes: bytes, PipeOps: 1}, harness.OfferAll())
			require.Equal(t, rules[bytes/width].Choice, got, "%d bytes in rules %d wide", bytes, width)
		}
	}
}

func TestCallThatNeedsEveryKindOfPart(t *testing.T) {
	const pipeOps = 9
	costs := harness.OfferAll()
	var rules []config.Rule
	for _, collective := range []config.Collective{config.AnyCollective, config.Reduce} {
		for _, regBuff := range []int{1, config.Any} {
			for _, rulePipeOps := range []int{config.Any, pipeOps} {
				rule := config.CatchAll()
				rule.Collective = collective
				rule.RegBuff = regBuff
				rule.PipeOps = rulePipeOps
				rule.Choice.Cell = config.CellAt(len(rules))
				costs[rule.Choice.Algorithm][rule.Choice.Protocol] = -1
				rules = append(rules, rule)
			}
		}
	}
	table := inC(t, match.Compile(rules, config.FallbackNCCL, oneNode))
	_, passedOver := table.Ask(match.Call{Collective: config.Reduce, PipeOps: pipeOps, RegBuff: true}, costs)
	assert.Equal(t, []int{0, 1, 2, 3, 4, 5, 6, 7}, passedOver)

	// A numPipeOps of -1 is a value like any other, though the table writes its wildcard so.
	_, passedOver = table.Ask(match.Call{Collective: config.Reduce, PipeOps: -1, RegBuff: true}, costs)
	assert.Equal(t, []int{0, 2, 4, 6}, passedOver)
}

func TestCellsOutsideTheCostTableAreRefused(t *testing.T) {
	for _, cell := range []config.Cell{
		{Algorithm: config.NumAlgorithms}, {Protocol: config.NumProtocols}, {Algorithm: -2}, {Protocol: -2},
	} {
		rule := config.CatchAll()
		rule.Choice.Cell = cell
		_, err := costtable.New(match.Compile([]config.Rule{rule}, config.FallbackNCCL, oneNode))
		assert.ErrorContains(t, err, "has no cell "+cell.String())
	}
}
