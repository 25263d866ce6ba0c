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
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sweep"
)

const leaveTheRest = ";*,0,max,*,*,*,*,*"

func mustAudit(t *testing.T, options *sweep.Options, rules string) *optimize.Audit {
	t.Helper()
	file, err := config.ParseInline("", rules)
	require.NoError(t, err)
	require.Empty(t, file.Problems)
	audit, err := sweep.Audit(t.Context(), options, sweep.Subject{Rules: file.Rules})
	require.NoError(t, err)
	return audit
}

func standings(findings []optimize.Finding) (described []string) {
	for _, f := range findings {
		described = append(described, fmt.Sprintf("%d %s %s..%s",
			f.Line, f.Standing, config.FormatSize(f.From), config.FormatSize(f.To)))
	}
	return described
}

func TestAuditGivesEachRuleAVerdictAndAFigure(t *testing.T) {
	_, options := newSweep(t, 1)
	audit := mustAudit(t, options, "allreduce,0,16K,tree,ll,*,*,*;allreduce,32K,64K,tree,simple,*,*,*;"+
		"allreduce,128K,512K,ring,ll,*,*,*;*,1M,4M,nvls,simple,*,*,*;*,1M,4M,ring,simple,*,*,*;"+
		"allreduce,0,max,tree,ll,*,2..,*;allreduce,1G,max,tree,ll,*,*,*;reduce,0,1M,ring,ll,*,*,*;"+
		"allreduce,8M,8M,tree,ll,*,*,*,*,1;allreduce,8K,8K,ring,ll,*,*,*"+leaveTheRest)
	assert.Equal(t, optimize.Slower, audit.Verdict)
	assert.Equal(t, []string{"1 faster 4K..16K", "2 slower 32K..64K", "3 neutral 128K..512K", "5 faster 1M..4M"},
		standings(audit.Rules))
	assert.InDelta(t, 0.2, audit.Rules[0].Gain, 0.01)
	assert.InDelta(t, -0.4, audit.Rules[1].Gain, 0.02)
	assert.Equal(t, []optimize.Unmeasured{
		{Line: 4, Rule: "*,1M,4M,nvls,simple,*,*,*", Reason: "NCCL does not offer nvls/simple here"},
		{Line: 6, Rule: "allreduce,0,max,tree,ll,*,2..,*", Reason: "it is for other nodes or ranks"},
		{Line: 7, Rule: "allreduce,1G,max,tree,ll,*,*,*",
			Reason: "its sizes lie outside --min-size 4K and --max-size 16M"},
		{Line: 8, Rule: "reduce,0,1M,ring,ll,*,*,*", Reason: "no benchmark of reduce was asked for or found"},
		{Line: 9, Rule: "allreduce,8M,8M,tree,ll,*,*,*,*,1", Reason: "it is for another numPipeOps or regBuff " +
			"than the benchmark's; --test-args '-R 1' registers buffers"},
		{Line: 10, Rule: "allreduce,8K,8K,ring,ll,*,*,*",
			Reason: "earlier rules decide its sizes, or it lies between the measured ones"},
	}, audit.Unmeasured)
}

func TestAuditSeesALossThatAGainWouldHide(t *testing.T) {
	_, options := newSweep(t, 1)
	audit := mustAudit(t, options, "allreduce,0,32K,tree,ll,*,*,*"+leaveTheRest)
	assert.Equal(t, []string{"1 slower 4K..32K"}, standings(audit.Rules))
	assert.Positive(t, audit.Rules[0].Gain)
	assert.EqualValues(t, 32<<10, audit.Rules[0].WorstBytes)
}

func TestAuditMeasuresARuleBetweenTheUsualSizes(t *testing.T) {
	_, options := newSweep(t, 1)
	audit := mustAudit(t, options, "allreduce,1100K,1900K,ring,simple,*,1,2"+leaveTheRest)
	require.Len(t, audit.Rules, 1)
	assert.Equal(t, optimize.Faster, audit.Verdict)
	assert.InDelta(t, 1445<<10, audit.Rules[0].From, 1<<10)
}

func TestAuditReportsTheFallbackBesideTheRules(t *testing.T) {
	c, options := newSweep(t, 1)
	c.factor = func(r row) float64 {
		return map[string]float64{"default": 1, "tree/ll": 0.8, "ring/simple": 1.2}[r.choice]
	}
	audit := mustAudit(t, options, "allreduce,0,16K,tree,ll,*,*,*")
	assert.True(t, audit.Passes())
	assert.Equal(t, []string{"0 slower 32K..16M"}, standings(audit.Fallback))
}

func TestAuditFindsTheRuleThatFails(t *testing.T) {
	const rules = "allreduce,0,16K,tree,ll,*,*,*;allreduce,1M,4M,ring,simple,*,*,*" + leaveTheRest
	want := []string{"1 fails 4K..16K", "2 faster 1M..4M"}

	c, options := newSweep(t, 1)
	c.fail = failIf(launch.ErrTimeout, func(l *simulated) bool { return l.forces("tree/ll") })
	audit := mustAudit(t, options, rules)
	assert.Equal(t, want, standings(audit.Rules))
	assert.Equal(t, optimize.Fails, audit.Verdict)

	c, options = newSweep(t, 1)
	c.wrong = "tree/ll"
	audit = mustAudit(t, options, rules)
	assert.Equal(t, want, standings(audit.Rules))
	assert.Contains(t, audit.Rules[0].Problem, "WRONG VALUES")
}

func TestAuditCutsTheShapesThatTheRulesName(t *testing.T) {
	_, options := fourNodes(t)
	options.Workload = nil
	options.Benchmarks = []sweep.Benchmark{{Collective: config.AllReduce, Min: 4 << 10, Max: 16 << 20, Factor: 2}}
	audit := mustAudit(t, options,
		rulesOfShapes[0]+";"+rulesOfShapes[1]+
			";allreduce,1M,2M,tree,ll,*,4,32;allreduce,1M,2M,tree,ll,*,8,64"+leaveTheRest)
	assert.Equal(t, []string{"1 faster 1M..2M", "2 faster 1M..2M", "3 slower 1M..2M"}, standings(audit.Rules))
	assert.Contains(t, audit.Unmeasured[0].Reason, "cannot be cut from the launcher's 4 nodes, 32 ranks")
}

func TestAuditPassesNothingThatItDidNotMeasure(t *testing.T) {
	_, options := newSweep(t, 1)
	assert.Equal(t, optimize.Unclear, mustAudit(t, options, "allreduce,0,max,tree,ll,*,4,32"+leaveTheRest).Verdict)

	_, options = newSweep(t, 1)
	options.Budget = 4 * time.Minute
	audit := mustAudit(t, options, "allreduce,0,16K,tree,ll,*,*,*"+leaveTheRest)
	assert.True(t, audit.Incomplete)
	assert.False(t, audit.Passes())

	_, options = newSweep(t, 1)
	assert.True(t, mustAudit(t, options, leaveTheRest).Passes(), "a file without rules can do no harm")
}

// auditUnderNoise gives every size a rule whose time is a factor of the default's. A fifth of the launches are slow.
func auditUnderNoise(t *testing.T, factor float64) map[optimize.Standing]int {
	verdicts := map[optimize.Standing]int{}
	for seed := range uint64(*simulations) {
		c, options := newSweep(t, seed)
		c.noise = 0.02
		c.slowdown = slowIf(1.25, func(*simulated) bool { return c.random.Float64() < 0.2 })
		c.factor = func(r row) float64 { return map[bool]float64{true: 1, false: factor}[r.choice == "default"] }
		rules := "allreduce,0,64K,tree,ll,*,*,*;allreduce,0,1M,ring,ll,*,*,*;allreduce,0,max,ring,simple,*,*,*"
		verdicts[mustAudit(t, options, rules).Verdict]++
	}
	t.Logf("at %.2f times the default's time: %v", factor, verdicts)
	return verdicts
}

func TestAuditUnderNoise(t *testing.T) {
	t.Parallel()
	harmless, harmful := auditUnderNoise(t, 1), auditUnderNoise(t, 1.1)
	assert.LessOrEqual(t, harmless[optimize.Slower], *simulations/20)
	assert.GreaterOrEqual(t, harmless[optimize.Neutral], *simulations*8/10)
	assert.GreaterOrEqual(t, harmful[optimize.Slower], *simulations*9/10)
	assert.Zero(t, harmful[optimize.Neutral]+harmful[optimize.Faster])
}

func TestAuditMeasuresTheCollectivesThatTheFileMayChange(t *testing.T) {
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

func TestAuditBlamesNumPipeOpsBelowAndAboveTheBenchmarks(t *testing.T) {
	_, options := newSweep(t, 1)
	audit := mustAudit(t, options, "allreduce,0,16K,tree,ll,*,*,*,0;allreduce,0,16K,tree,ll,*,*,*,2"+leaveTheRest)
	require.Len(t, audit.Unmeasured, 2)
	for _, unmeasured := range audit.Unmeasured {
		assert.Contains(t, unmeasured.Reason, "another numPipeOps", unmeasured.Rule)
	}
}
