package region_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/rules/region"
	"gotuner/match"
	"gotuner/test/harness"
)

// matching takes a rule's nodes, ranks, numPipeOps and regBuff.
func matching(t *testing.T, conditions string) region.Region {
	t.Helper()
	file, err := config.ParseInline("", "allreduce,0,max,ring,ll,*,"+conditions)
	require.NoError(t, err)
	require.Len(t, file.Rules, 1)
	return region.Everywhere().Matching(&file.Rules[0])
}

// regionOf returns the region of one call.
func regionOf(comm match.Comm, call match.Call) region.Region {
	regBuff := map[bool]int{false: 0, true: 1}[call.RegBuff]
	return region.Everywhere().On(comm).Matching(&config.Rule{PipeOps: call.PipeOps, RegBuff: regBuff})
}

func TestARulesRegionHoldsExactlyTheCallsThatMeetItsConditions(t *testing.T) {
	g := harness.NewGenerator(1, 8)
	all := config.CatchAll()
	outcomes := map[bool]int{}
	for _, rule := range g.Rules(200) {
		rule.Collective, rule.Min, rule.Max = all.Collective, all.Min, all.Max
		calls := region.Everywhere().Matching(&rule)
		for range 50 {
			comm, call := g.RealCall()
			matches := match.Test(&rule, comm, call) == match.Matches
			point := regionOf(comm, call)
			require.Equal(t, matches, calls.Contains(&point), "%v: %+v %+v", rule, comm, call)
			outcomes[matches]++
		}
	}
	assert.Greater(t, min(outcomes[true], outcomes[false]), 500)
}

func TestConditionsAreSpelledAsInARuleFile(t *testing.T) {
	assert.Equal(t, []string{"*", "*", "*", "*"}, matching(t, "1..,1..,-1,-1").Conditions())
	assert.Equal(t, []string{"2..4", "8..", "3", "0"}, matching(t, "2..4,8..,3,0").Conditions())
	assert.Equal(t, []string{"*", "16", "*", "*"}, region.Everywhere().On(match.Comm{Ranks: 16}).Conditions())
}

func TestOnlyPipeOpsAndRegBuffNarrowCalls(t *testing.T) {
	assert.False(t, matching(t, "2,16,-1,-1").NarrowsCalls())
	assert.True(t, matching(t, "*,*,1,-1").NarrowsCalls())
	assert.True(t, matching(t, "*,*,-1,0").NarrowsCalls())
}

func TestEveryNodeHasARank(t *testing.T) {
	calls := matching(t, "4..,2..8,3,1")
	comm, call := calls.First(config.AllGather)
	assert.Equal(t, match.Comm{Nodes: 4, Ranks: 4}, comm)
	assert.Equal(t, match.Call{Collective: config.AllGather, PipeOps: 3, RegBuff: true}, call)

	assert.True(t, calls.Tighten())
	assert.Equal(t, matching(t, "4..8,4..8,3,1"), calls)
}

func TestTightenLeavesNothingOfCallsThatCannotOccur(t *testing.T) {
	emptyCollectives := region.Everywhere()
	emptyCollectives[region.Size] = region.Interval{}
	for name, calls := range map[string]region.Region{
		"more nodes than ranks": matching(t, "9,8"),
		"a lone rank":           matching(t, "1,1"),
		"no operations":         matching(t, "*,*,0"),
		"no bytes":              emptyCollectives,
	} {
		assert.False(t, calls.Tighten(), name)
	}
}

func TestWidenMakesTheSmallestRegionAroundBoth(t *testing.T) {
	a, b := matching(t, "1,8,1,0"), matching(t, "4,32,1,1")
	both := a
	both.Widen(&b)
	assert.Equal(t, matching(t, "1..4,8..32,1,-1"), both)
	assert.True(t, both.Contains(&a))
	assert.True(t, both.Contains(&b))
	assert.False(t, a.Contains(&both))
	assert.False(t, b.Contains(&both))
}
