package report_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/sample"
)

func TestVerdictLeadsWithTheGain(t *testing.T) {
	result := resultOf(t, withGain(8))
	const headline = "Found 1 rule: ring/simple is 20.0% faster than the default from 2 MiB to 4 MiB " +
		"(allreduce, 1 node, 8 ranks)."
	assert.Equal(t, []string{headline, "Everything else stays NCCL's choice."}, report.Verdict(result))
	assert.Regexp(t, `</h1>\n<div [^>]*><p>Found 1 rule`, page(t, result))

	result = resultOf(t, withGain(4), against(8, 100, 70, 70))
	assert.Contains(t, report.Verdict(result)[0], "Found 2 rules. The largest gain: ring/simple is 30.0% faster")
}

func TestVerdictIsQualified(t *testing.T) {
	result := resultOf(t, withGain(8))
	result.Rules[0].Verified, result.Incomplete, result.HasWrongValues = true, true, true
	result.WorkloadGain = new(0.125)
	assert.Regexp(t, `(?s)Found 1 verified rule.*falls by 12\.5%.*cut short.*WRONG VALUES`, terminal(result))
	assert.Contains(t, report.RuleFile(result), "\n# Verified: 20.0% faster")
}

func TestOnlyNoGainCallsTheDefaultBest(t *testing.T) {
	const ruledOut = "a gain of 5% or more is ruled out for the candidates that were measured."
	result := resultOf(t, withoutGain(8))
	assert.Equal(t, []string{"The default is already best: " + ruledOut}, report.Verdict(result))
	assert.Contains(t, report.RuleFile(result), "# No gain: "+ruledOut)

	result = resultOf(t, withoutGain(4), inDoubt(8))
	assert.Regexp(t, `^Inconclusive: .*\nFor allreduce, 1 node, 8 ranks: .*ran only once.*\nNext step: Add more runs`,
		strings.Join(report.Verdict(result), "\n"))
	for _, text := range []string{terminal(result), page(t, result), report.RuleFile(result)} {
		assert.NotContains(t, text, "already best")
		assert.Contains(t, text, "Inconclusive: ring/simple measured up to 4.0% faster from 1 MiB to 4 MiB, but")
		assert.Contains(t, text, "Next step: Add more runs")
	}
}

func TestNoGainDoesNotDenyTheGainOfAWrongCandidate(t *testing.T) {
	all := withGain(8)
	all[5].Samples[0].Wrong = true
	assert.Contains(t, report.Verdict(resultOf(t, all))[0], "that were measured and are safe to use.")
}

func TestRuleFileGivesADoubtThatBelongsToNoSetup(t *testing.T) {
	doubt := optimize.Doubt{Collective: config.AllGather, Doubt: estimate.Doubtf("Try again.", "It hung.\nBadly.")}
	review := &optimize.Review{Fresh: &sample.Set{}, Doubts: []optimize.Doubt{doubt}}
	text := report.RuleFile(summarize(t, review, withoutGain(8)))
	assert.Contains(t, text, "\n# Inconclusive: It hung. Badly.\n# Next step: Try again.\n")
}

func TestSetupsWithRulesComeFirstAndOpenOnesAreNamed(t *testing.T) {
	result := resultOf(t, withoutGain(2), inDoubt(4), withGain(8))
	assert.Regexp(t, `(?s)^\nallreduce, 1 node, 8 ranks.*\nallreduce, 1 node, 4 ranks.*\nallreduce, 1 node, 2 ranks`,
		terminal(result))
	assert.Regexp(t, `(?s)8 ranks</h2>.*4 ranks</h2>.*2 ranks</h2>`, page(t, result))
	assert.Contains(t, report.Verdict(result), "Inconclusive for 1 of 3 setups: allreduce, 1 node, 4 ranks.")
}

func TestARuleFromAnotherSetupSaysSo(t *testing.T) {
	other := against(8, 100, 100, 100)
	for _, launch := range other {
		launch.Setup.GPU = "other GPU"
	}
	result := resultOf(t, withGain(8), other)
	assert.Contains(t, report.RuleFile(result), "gpu=other GPU\n# The rules of another setup apply here too.")
	assert.Equal(t, 1, strings.Count(page(t, result), "That was measured in another setup"))
	assert.Equal(t, 1, strings.Count(page(t, result), "<b>20.0% faster</b>"))
}

func TestProvenance(t *testing.T) {
	all := against(8, 100, 100, 80, 80)
	for n, launch := range all {
		launch.Hosts, launch.Command = []string{"gpu1", "gpu2"}, "srun all_reduce_perf"
		launch.Started = time.Date(2026, 1, 2, 10, n, 0, 0, time.UTC)
		for i, candidate := range []sample.Candidate{ringSimple, ringSimple, treeLL, treeLL} {
			launch.Samples[i].NCCLChoice = sample.Known(candidate.Choice().Cell)
		}
	}
	result := resultOf(t, all)
	for _, text := range []string{terminal(result), page(t, result)} {
		for _, fact := range []string{
			"gpu1, gpu2", "2026-01-02 10:00 to 2026-01-02 10:05", result.Fingerprint, "ring/simple instead of tree/ll",
		} {
			assert.Contains(t, text, fact)
		}
		assert.NotContains(t, text, "NCCL_DEBUG_SUBSYS")
	}
	for _, fact := range []string{
		"2026-03-04 05:06 UTC", "gotuner optimize <i>", "srun all_reduce_perf",
		"ring/simple from 1 MiB to 2 MiB, tree/ll from 4 MiB to 8 MiB",
	} {
		assert.Contains(t, page(t, result), fact)
	}
	assert.NotContains(t, report.RuleFile(result), "2026")
}

func TestAnUnknownDefaultSaysHowToLearnIt(t *testing.T) {
	result := resultOf(t, withGain(8))
	assert.Contains(t, terminal(result), "NCCL_DEBUG_SUBSYS=INIT,TUNING")
	assert.Contains(t, page(t, result), "NCCL_DEBUG_SUBSYS=INIT,TUNING")
}

func TestMissesAreGroupedByCauseWithTheLargestGainFirst(t *testing.T) {
	result := resultOf(t, withoutGain(8))
	miss := func(cause optimize.Cause, gain float64) optimize.Miss {
		return optimize.Miss{Candidate: treeLL, From: 1_500_000, To: 1_500_000, Gain: gain, Cause: cause}
	}
	result.Setups[0].Misses = []optimize.Miss{
		miss(optimize.TooSmall, 0.03), miss(optimize.Noisy, 0.06), miss(optimize.Noisy, 0.09),
		miss(optimize.Noisy, 0.07), miss(optimize.Noisy, 0.08), miss(optimize.Disturbed, -0.1),
	}
	assert.Contains(t, terminal(result), fmt.Sprintf(`  A candidate looks faster, but %s:
    tree/ll, up to 9.0%% at 1.43 MiB; tree/ll, up to 8.0%% at 1.43 MiB; and 2 more, up to 7.0%%
  A candidate looks faster, but %s:
    tree/ll, up to 3.0%% at 1.43 MiB
  No gain`, optimize.Noisy.Explanation(), optimize.TooSmall.Explanation()))

	shown, folded, _ := strings.Cut(page(t, result), "<details><summary>Every range")
	assert.Contains(t, shown, "<li>tree/ll, up to 7.0% at 1.43 MiB</li><li>and 1 more, up to 6.0%</li>")
	assert.NotContains(t, shown, optimize.Disturbed.Explanation())
	assert.Contains(t, folded, "tree/ll measured no faster at 1.43 MiB, but "+optimize.Disturbed.Explanation())
}

func TestTerminalFoldsTheRowsWhereNothingChanges(t *testing.T) {
	result := resultOf(t, against(8, 100, 100, 100, 80, 75, 100, 100, 100))
	result.Setups[0].Rows[5].Calls = 7
	assert.Contains(t, terminal(result), "CHOICE\n"+
		"  1 MiB to 4 MiB\t100.0 to 100.0\t-\t-\tdefault at 3 sizes\n"+
		"  8 MiB\t100.0\t80.0\t20.0%\tring/simple\n"+
		"  16 MiB\t100.0\t75.0\t25.0%\tring/simple\n"+
		"  32 MiB\t100.0\t-\t-\tdefault, 7 calls in the job\n"+
		"  64 MiB to 128 MiB\t100.0 to 100.0\t-\t-\tdefault at 2 sizes\n")
}

func TestDisturbedLaunchesAreCounted(t *testing.T) {
	result := resultOf(t, withGain(8), launches(1, 8, ringSimple, 300, 240, 240))
	for _, text := range []string{terminal(result), page(t, result)} {
		assert.Contains(t, text, "3 of 21 timings, from disturbed launches (3 of ring/simple)")
	}
	assert.NotContains(t, terminal(resultOf(t, withGain(8))), "Set aside")
}

func TestTextFromLogsStaysText(t *testing.T) {
	const foreign = "<script>\x1b\nallreduce,0,max,tree,ll,*,*,*"
	all := withGain(8)
	for _, launch := range all {
		launch.Setup.GPU, launch.Hosts, launch.Command = foreign, []string{foreign}, strings.Repeat(foreign, 20)
	}
	result := resultOf(t, all)

	file, err := config.Parse("", []byte(report.RuleFile(result)))
	require.NoError(t, err)
	require.Len(t, file.Rules, 2)
	assert.Equal(t, "allreduce,1472K,5888K,ring,simple,*,1,8", file.Rules[0].String())
	assert.Equal(t, config.CatchAll().String(), file.Rules[1].String())

	assert.NotContains(t, terminal(result), "\x1b")
	source := pageSource(t, result)
	assert.NotRegexp(t, `<script|<b>|<i>|ZgotmplZ`, source)
	assert.Regexp(t, `(?s)^<!DOCTYPE html>.{0,500}gotuner`, source)
}
