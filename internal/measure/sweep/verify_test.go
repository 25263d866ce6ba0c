package sweep_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/launch"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/sweep"
)

const leaveTheRest = ";*,0,max,*,*,*,*,*"

func mustVerify(t *testing.T, options *sweep.Options, rules string) *report.Verification {
	t.Helper()
	file, err := config.ParseInline("", rules)
	require.NoError(t, err)
	require.Empty(t, file.Problems)
	result, err := sweep.Verify(t.Context(), options, sweep.Subject{Rules: file.Rules})
	require.NoError(t, err)
	return result
}

func verdicts(findings []report.Finding) (described []string) {
	for _, f := range findings {
		described = append(described, fmt.Sprintf("%d %s %s..%s",
			f.Line, f.Verdict, config.FormatSize(f.From), config.FormatSize(f.To)))
	}
	return described
}

func TestVerifyGivesEachRuleAVerdictAndAFigure(t *testing.T) {
	_, options := newSweep(t, 1)
	result := mustVerify(t, options, "allreduce,0,16K,tree,ll,*,*,*;allreduce,32K,64K,tree,simple,*,*,*;"+
		"allreduce,128K,512K,ring,ll,*,*,*;*,1M,4M,nvls,simple,*,*,*;*,1M,4M,ring,simple,*,*,*;"+
		"allreduce,0,max,tree,ll,*,2..,*;allreduce,1G,max,tree,ll,*,*,*;reduce,0,1M,ring,ll,*,*,*;"+
		"allreduce,8M,8M,tree,ll,*,*,*,*,1;allreduce,8K,8K,ring,ll,*,*,*"+leaveTheRest)
	assert.Equal(t, estimate.Slower, result.Verdict)
	assert.Equal(t, []string{"1 faster 4K..16K", "2 slower 32K..64K", "3 neutral 128K..512K", "5 faster 1M..4M"},
		verdicts(result.Rules))
	assert.InDelta(t, 0.2, result.Rules[0].Gain, 0.01)
	assert.InDelta(t, -0.4, result.Rules[1].Gain, 0.02)
	assert.Equal(t, []report.Unmeasured{
		{Line: 4, Rule: "*,1M,4M,nvls,simple,*,*,*", Reason: "NCCL does not offer nvls/simple here"},
		{Line: 6, Rule: "allreduce,0,max,tree,ll,*,2..,*", Reason: "it is for other nodes or ranks"},
		{Line: 7, Rule: "allreduce,1G,max,tree,ll,*,*,*",
			Reason: "its sizes lie outside --min-size 4K and --max-size 16M"},
		{Line: 8, Rule: "reduce,0,1M,ring,ll,*,*,*", Reason: "no benchmark of reduce was asked for or found"},
		{Line: 9, Rule: "allreduce,8M,8M,tree,ll,*,*,*,*,1", Reason: "it is for another numPipeOps or regBuff " +
			"than the benchmark's; --test-args '-R 1' registers buffers"},
		{Line: 10, Rule: "allreduce,8K,8K,ring,ll,*,*,*",
			Reason: "earlier rules decide its sizes, or it lies between the measured ones"},
	}, result.Unmeasured)
}

func TestVerifySeesALossThatAGainWouldHide(t *testing.T) {
	_, options := newSweep(t, 1)
	result := mustVerify(t, options, "allreduce,0,32K,tree,ll,*,*,*"+leaveTheRest)
	assert.Equal(t, []string{"1 slower 4K..32K"}, verdicts(result.Rules))
	assert.Positive(t, result.Rules[0].Gain)
	assert.EqualValues(t, 32<<10, result.Rules[0].WorstBytes)
}

func TestVerifyMeasuresARuleBetweenTheUsualSizes(t *testing.T) {
	_, options := newSweep(t, 1)
	result := mustVerify(t, options, "allreduce,1100K,1900K,ring,simple,*,1,2"+leaveTheRest)
	require.Len(t, result.Rules, 1)
	assert.Equal(t, estimate.Faster, result.Verdict)
	assert.InDelta(t, 1445<<10, result.Rules[0].From, 1<<10)
}

func TestVerifyReportsTheFallbackBesideTheRules(t *testing.T) {
	c, options := newSweep(t, 1)
	c.factor = func(r row) float64 {
		return map[string]float64{"default": 1, "tree/ll": 0.8, "ring/simple": 1.2}[r.choice]
	}
	result := mustVerify(t, options, "allreduce,0,16K,tree,ll,*,*,*")
	assert.True(t, result.Passes())
	assert.Equal(t, []string{"0 slower 32K..16M"}, verdicts(result.Fallback))
}

func TestVerifyFindsTheRuleThatFails(t *testing.T) {
	const rules = "allreduce,0,16K,tree,ll,*,*,*;allreduce,1M,4M,ring,simple,*,*,*" + leaveTheRest
	want := []string{"1 fails 4K..16K", "2 faster 1M..4M"}

	c, options := newSweep(t, 1)
	c.fail = failIf(launch.ErrTimeout, func(l *simulated) bool { return l.forces("tree/ll") })
	result := mustVerify(t, options, rules)
	assert.Equal(t, want, verdicts(result.Rules))
	assert.Equal(t, estimate.Fails, result.Verdict)

	c, options = newSweep(t, 1)
	c.wrong = "tree/ll"
	result = mustVerify(t, options, rules)
	assert.Equal(t, want, verdicts(result.Rules))
	assert.Contains(t, result.Rules[0].Problem, "WRONG VALUES")
}

func TestVerifyCutsTheShapesThatTheRulesName(t *testing.T) {
	_, options := fourNodes(t)
	options.Workload = nil
	options.Benchmarks = []sweep.Benchmark{{Collective: config.AllReduce, Min: 4 << 10, Max: 16 << 20, Factor: 2}}
	result := mustVerify(t, options,
		rulesOfShapes[0]+";"+rulesOfShapes[1]+
			";allreduce,1M,2M,tree,ll,*,4,32;allreduce,1M,2M,tree,ll,*,8,64"+leaveTheRest)
	assert.Equal(t, []string{"1 faster 1M..2M", "2 faster 1M..2M", "3 slower 1M..2M"}, verdicts(result.Rules))
	assert.Contains(t, result.Unmeasured[0].Reason, "cannot be cut from the launcher's 4 nodes, 32 ranks")
}

func TestVerifyPassesNothingThatItDidNotMeasure(t *testing.T) {
	_, options := newSweep(t, 1)
	assert.Equal(t, estimate.Unclear, mustVerify(t, options, "allreduce,0,max,tree,ll,*,4,32"+leaveTheRest).Verdict)

	_, options = newSweep(t, 1)
	options.Budget = 4 * time.Minute
	result := mustVerify(t, options, "allreduce,0,16K,tree,ll,*,*,*"+leaveTheRest)
	assert.True(t, result.Incomplete)
	assert.False(t, result.Passes())

	_, options = newSweep(t, 1)
	assert.True(t, mustVerify(t, options, leaveTheRest).Passes(), "a file without rules can do no harm")
}

// verifyUnderNoise gives every size a rule whose time is a factor of the default's. A fifth of the launches are slow.
func verifyUnderNoise(t *testing.T, factor float64) map[estimate.Verdict]int {
	verdicts := map[estimate.Verdict]int{}
	for seed := range uint64(*simulations) {
		c, options := newSweep(t, seed)
		c.noise = 0.02
		c.slowdown = slowIf(1.25, func(*simulated) bool { return c.random.Float64() < 0.2 })
		c.factor = func(r row) float64 { return map[bool]float64{true: 1, false: factor}[r.choice == "default"] }
		rules := "allreduce,0,64K,tree,ll,*,*,*;allreduce,0,1M,ring,ll,*,*,*;allreduce,0,max,ring,simple,*,*,*"
		verdicts[mustVerify(t, options, rules).Verdict]++
	}
	t.Logf("at %.2f times the default's time: %v", factor, verdicts)
	return verdicts
}

func TestVerifyUnderNoise(t *testing.T) {
	if testing.Short() {
		t.Skip("a long simulation, which make test-long runs")
	}
	t.Parallel()
	harmless, harmful := verifyUnderNoise(t, 1), verifyUnderNoise(t, 1.1)
	assert.LessOrEqual(t, harmless[estimate.Slower], *simulations/20)
	assert.GreaterOrEqual(t, harmless[estimate.Neutral], *simulations*8/10)
	assert.GreaterOrEqual(t, harmful[estimate.Slower], *simulations*9/10)
	assert.Zero(t, harmful[estimate.Neutral]+harmful[estimate.Faster])
}

func TestVerifyMeasuresTheCollectivesThatTheFileMayChange(t *testing.T) {
	usual := []config.Collective{config.AllGather, config.ReduceScatter, config.AllReduce}
	for rules, want := range map[string][]config.Collective{
		"broadcast,0,1M,ring,ll,*,*,*" + leaveTheRest: {config.Broadcast},
		"broadcast,0,1M,ring,ll,*,*,*":                slices.Concat([]config.Collective{config.Broadcast}, usual),
		"*,0,1M,ring,ll,*,*,*" + leaveTheRest:         usual,
	} {
		file, err := config.ParseInline("", rules)
		require.NoError(t, err)
		assert.Equal(t, want, sweep.Subject{Rules: file.Rules}.Collectives(), rules)
	}
}

func TestVerifyBlamesNumPipeOpsBelowAndAboveTheBenchmarks(t *testing.T) {
	_, options := newSweep(t, 1)
	result := mustVerify(t, options, "allreduce,0,16K,tree,ll,*,*,*,0;allreduce,0,16K,tree,ll,*,*,*,2"+leaveTheRest)
	require.Len(t, result.Unmeasured, 2)
	for _, unmeasured := range result.Unmeasured {
		assert.Contains(t, unmeasured.Reason, "another numPipeOps", unmeasured.Rule)
	}
}
