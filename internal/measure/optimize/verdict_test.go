package optimize_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
)

func undisturbed(gains map[int]float64) world {
	return world{candidates: 2, runs: 3, noise: 0.005, loss: 0.1, gains: gains}
}

func TestEachMissHasItsCause(t *testing.T) {
	onOwnHosts := undisturbed(map[int]float64{8: 0.2, 9: 0.2})
	onOwnHosts.hosts = func(curve, _ int) []string { return []string{fmt.Sprint("node", curve)} }
	once := undisturbed(map[int]float64{8: 0.08, 9: 0.08})
	once.runs = 1
	allFaster := world{candidates: 3, runs: 3, noise: 0.005, loss: -0.2}

	for _, c := range []struct {
		world   world
		cause   optimize.Cause
		verdict estimate.Conclusion
	}{
		{undisturbed(map[int]float64{8: 0.03, 9: 0.03}), optimize.TooSmall, estimate.NoGain},
		{undisturbed(map[int]float64{8: 0.1}), optimize.Isolated, estimate.Inconclusive},
		{onOwnHosts, optimize.OtherHosts, estimate.Inconclusive},
		{once, optimize.SingleLaunch, estimate.Inconclusive},
		{allFaster, optimize.SharedByAll, estimate.Inconclusive},
	} {
		result := mustOptimize(t, c.world.dataset(1))
		assert.Equal(t, c.verdict, result.Verdict, c.cause)
		assert.Equal(t, c.verdict, result.Setups[0].Verdict, c.cause)
		require.NotEmpty(t, result.Setups[0].Misses, c.cause)
		assert.Equal(t, c.cause, result.Setups[0].Misses[0].Cause)
		if c.verdict == estimate.Inconclusive {
			assert.Contains(t, result.Reason, c.cause.Explanation())
			assert.NotEmpty(t, result.NextStep)
		}
	}
}

func TestHostsThatChangeFromRunToRunAreOnlyNamed(t *testing.T) {
	w := undisturbed(map[int]float64{8: 0.2, 9: 0.2})
	w.hosts = func(curve, run int) []string { return []string{fmt.Sprint("node", curve, run)} }
	result := mustOptimize(t, w.dataset(1))
	assert.Len(t, result.Rules, 1)
	assert.Contains(t, result.Warnings[0], "the hosts differ from run to run")
}

func TestSetupsThatContradictEachOtherAreInconclusive(t *testing.T) {
	gains, loses := undisturbed(map[int]float64{8: 0.2, 9: 0.2}), undisturbed(nil)
	gains.gpu, loses.gpu = "A100", "H100"
	result := mustOptimize(t, loses.addTo(gains.dataset(1), 2))
	assert.Equal(t, estimate.Inconclusive, result.Verdict)
	assert.Regexp(t, "slower in another setup.*H100", result.Reason)
	for _, s := range result.Setups {
		assert.Equal(t, estimate.Inconclusive, s.Verdict, s.Setup)
	}
}

func TestRunsThatWereNotComparedLeaveTheVerdictOpen(t *testing.T) {
	set := undisturbed(nil).dataset(1)
	require.Equal(t, estimate.NoGain, mustOptimize(t, set).Verdict)
	other := setup
	other.NCCL = "2.27.3"
	set.Add(&sample.Launch{Setup: other, Samples: []sample.Sample{{Bytes: size(0), Candidate: winner, Micros: 1}}})
	result := mustOptimize(t, set)
	assert.Equal(t, estimate.Inconclusive, result.Verdict)
	assert.Contains(t, result.Reason, "release (NCCL unknown there, NCCL 2.27.3 here)")
}

func TestConfirmReportsFreshFigures(t *testing.T) {
	findings, err := optimize.Search(undisturbed(gainAtFourSizes(0.2)).dataset(1), options)
	require.NoError(t, err)
	rule := findings.Rules()[0]
	confirm := func(w world) optimize.Check { return optimize.Confirm(rule, w.dataset(2), options.MinGain) }

	held := confirm(undisturbed(gainAtFourSizes(0.1)))
	require.True(t, held.Holds)
	assert.InDelta(t, 0.1, held.Rule.Gain, 0.01)
	assert.Equal(t, rule.Text, held.Rule.Text)

	narrowed := confirm(undisturbed(map[int]float64{8: 0.1, 9: 0.1, 10: 0.1}))
	require.True(t, narrowed.Holds)
	assert.Equal(t, "allreduce,736K,5888K,ring,simple,*,2,16", narrowed.Rule.Text)

	refuted := confirm(undisturbed(gainAtFourSizes(0)))
	assert.False(t, refuted.Holds || refuted.IsOpen)
	harmsOneSize := undisturbed(map[int]float64{7: 0.2, 9: 0.2, 10: 0.2})
	assert.True(t, confirm(harmsOneSize).IsOpen)
	noisy := undisturbed(gainAtFourSizes(0.05))
	noisy.launchNoise = 0.2
	assert.True(t, confirm(noisy).IsOpen)

	fresh := undisturbed(gainAtFourSizes(0.1)).dataset(2)
	result := optimize.Summarize(findings, &optimize.Review{Rules: []optimize.Rule{held.Rule}, Fresh: fresh})
	row := result.Setups[0].Rows[8]
	assert.InDelta(t, 0.9, row.TunedMicros/row.BaselineMicros, 0.015)
}
