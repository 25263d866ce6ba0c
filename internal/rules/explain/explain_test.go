package explain_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/rules/explain"
	"gotuner/match"
	"gotuner/test/harness"
)

func situationWith(t *testing.T, rules string) explain.Situation {
	t.Helper()
	file, err := config.Parse("test", []byte(rules))
	require.NoError(t, err)
	require.Empty(t, file.Problems)
	return explain.Situation{Rules: file.Rules, Comm: match.Comm{Nodes: 2, Ranks: 16}, PipeOps: 1}
}

func TestMapListsTheOptionsOfEachRange(t *testing.T) {
	s := situationWith(t, `allreduce,0,99,nvls,simple,4,*,*
allreduce,10,20,pat,simple,*,*,*
allreduce,50,10/rank,tree,ll,*,*,*`)
	var got []string
	for _, r := range s.Map(config.AllReduce) {
		got = append(got, fmt.Sprint(r.Min, " ", config.FormatSize(r.Max), " ", r.Option, " then ", r.Otherwise[0]))
	}
	// NCCL never offers PAT for allreduce, so line 2 does not split the first range.
	assert.Equal(t, []string{
		"0 49 nvls/simple (4 ch) (line 1) then ring/simple (fallback)",
		"50 99 nvls/simple (4 ch) (line 1) then tree/ll (line 3)",
		"100 160 tree/ll (line 3) then ring/simple (fallback)",
		"161 max ring/simple (fallback) then NCCL's choice (fallback)",
	}, got)

	first := s.Map(config.AllReduce)[0]
	assert.Equal(t, 4, first.Channels)
	assert.False(t, first.Certain)
	assert.Equal(t, -1, first.Otherwise[0].Channels)
	assert.True(t, first.Otherwise[0].Certain)
}

func TestTraceSaysWhyEachEarlierRuleLost(t *testing.T) {
	trace := situationWith(t, `reduce,0,max,ring,ll,*,*,*
allreduce,0,max,ring,ll,*,4..,*
allreduce,0,max,ring,ll,*,*,8
allreduce,0,max,ring,ll,*,*,*,2
allreduce,0,max,ring,ll,*,*,*,*,1
allreduce,1K/rank,1M,ring,ll,*,*,*
*,0,max,pat,simple,*,*,*
allreduce,0,max,tree,ll,*,*,*
allreduce,0,0,ring,ll,*,*,*`).Trace(config.AllReduce, 1024)
	assert.Equal(t, "tree/ll (line 8)", trace.String())
	assert.Equal(t, []explain.Loss{
		{Line: 2, Reason: "it needs nNodes 4.., not 2"},
		{Line: 3, Reason: "it needs nRanks 8, not 16"},
		{Line: 4, Reason: "it needs numPipeOps 2, not 1"},
		{Line: 5, Reason: "it needs regBuff 1"},
		{Line: 6, Reason: "it needs a size from 1K/rank to 1M"},
		{Line: 7, Reason: "NCCL never offers pat/simple for allreduce"},
	}, trace.Lost)
}

// allThatNCCLMayOffer returns the costs of a machine that has every kind of hardware.
func allThatNCCLMayOffer(collective config.Collective) match.Costs {
	costs := harness.OfferAll()
	for index := range config.NumCells {
		if cell := config.CellAt(index); !slices.Contains(collective.Cells(), cell) {
			costs[cell.Algorithm][cell.Protocol] = -1
		}
	}
	return costs
}

func TestMapCoversEverySizeAndAgreesWithDecide(t *testing.T) {
	for seed := range uint64(40) {
		g := harness.NewGenerator(seed, 40)
		s := explain.Situation{
			Rules:    g.Rules(80),
			Fallback: config.Fallback(seed % 2),
			Comm:     g.Comm(),
			PipeOps:  g.IntN(8),
			RegBuff:  g.IntN(2) == 1,
		}
		var all []explain.Range
		for collective := range config.AnyCollective.Each() {
			ranges := s.Map(collective)
			var next uint64
			for _, r := range ranges {
				require.Equal(t, next, r.Min, "seed %d", seed)
				require.Equal(t, winningLine(s, collective, r.Min), r.Line, "seed %d", seed)
				require.Equal(t, winningLine(s, collective, r.Max), r.Line, "seed %d", seed)
				next = r.Max + 1
			}
			require.Equal(t, uint64(math.MaxUint64), ranges[len(ranges)-1].Max)
			all = append(all, ranges...)
		}
		require.Equal(t, all, s.Map(config.AnyCollective))
	}
}

func winningLine(s explain.Situation, collective config.Collective, bytes uint64) int {
	call := match.Call{Collective: collective, Bytes: bytes, PipeOps: s.PipeOps, RegBuff: s.RegBuff}
	_, rule := match.Decide(s.Rules, s.Fallback, s.Comm, call, allThatNCCLMayOffer(collective))
	if rule == nil {
		return 0
	}
	return rule.Line
}
