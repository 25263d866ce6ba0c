package report_test

import (
	"html"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/report"
)

const tunedRule = "allreduce,27M,38M,tree,simple,*,2,16"

// tunedJob returns a tuning that confirmed one rule.
func tunedJob() *report.Tuning {
	return &report.Tuning{
		Judgement: estimate.Judgement{Verdict: estimate.FoundRules},
		Gain:      new(0.031), Margin: new(0.004), ConfirmedSteps: 150,
		Rules: []report.TunedRule{{Text: tunedRule}}, RuleFile: tunedRule + "\n",
		MinGain: 0.01, Baseline: "NCCL's choice",
		StepMillis: 50, CollectiveShare: 0.2, Steps: 900, Launches: 3,
		Classes: []report.Class{{
			Description: "large allreduces", CallsPerStep: 2, Share: 0.15, Usual: "ring/simple",
			Tried: []report.Trial{
				{Choice: "tree/simple", Gain: 0.045, Margin: 0.01, IsFinalist: true},
				{Choice: "tree/ll", Gain: -0.3, Margin: 0.02},
				{Choice: "tree/ll128", Failure: "it hung"},
				{Choice: "ring/ll"},
			},
		}},
	}
}

func tunePageSource(t *testing.T, result *report.Tuning) string {
	source, err := report.TunePage(result, report.Invocation{Command: "gotuner tune -- <job>"})
	require.NoError(t, err)
	return string(source)
}

func TestTuningReportsOnlyTheConfirmedGain(t *testing.T) {
	result := tunedJob()
	const headline = "With 1 new rule, a step is 3.1% faster (+/- 0.4) than with NCCL's choice, over 150 fresh steps."
	assert.Equal(t, []string{headline}, report.TuneVerdict(result))

	var text strings.Builder
	report.PrintTuning(&text, result)
	assert.Contains(t, text.String(), "  large allreduces\t2\t15.0%\tring/simple\n\n"+tunedRule+"\n")
	assert.NotContains(t, text.String(), "4.5%")

	open, folded, _ := strings.Cut(html.UnescapeString(tunePageSource(t, result)), "<details>")
	assert.Contains(t, open, headline)
	assert.NotContains(t, open, "4.5% faster")
	for _, row := range []string{
		"tree/simple</td><td>4.5% faster (+/- 1.0)",
		"tree/ll</td><td>30.0% slower (+/- 2.0)",
		"tree/ll128</td><td>dropped: it hung",
		"ring/ll</td><td>not measured",
	} {
		assert.Contains(t, folded, row)
	}
}

func TestTuningSaysThatAGivenFileIsSlower(t *testing.T) {
	result := tunedJob()
	result.Verdict, result.Given, result.Gain = estimate.NoGain, "mine.conf", new(-0.02)
	assert.Equal(t, []string{
		"No gain: nothing that was tried saves 1% of the step time.",
		"With mine.conf, a step is 2.0% slower (+/- 0.4) than with NCCL's choice, over 150 fresh steps.",
	}, report.TuneVerdict(result))
}

func TestTuningThatWasCutShortSaysSo(t *testing.T) {
	result := tunedJob()
	result.Incomplete = true
	assert.Contains(t, report.TuneVerdict(result), "The time budget ran out, so there may be more to find.")
}

func TestTuningThatObservedNothingShowsNoFigure(t *testing.T) {
	judgement := estimate.Judgement{Verdict: estimate.Inconclusive, Reason: "No step.", NextStep: "Use sweep."}
	result := &report.Tuning{Judgement: judgement}
	assert.Equal(t, []string{"Inconclusive: No step.", "Next step: Use sweep."}, report.TuneVerdict(result))

	var text strings.Builder
	report.PrintTuning(&text, result)
	assert.Empty(t, text.String())
	assert.NotContains(t, tunePageSource(t, result), "<svg")
}

func TestTunePageKeepsUsersTextAsText(t *testing.T) {
	result := tunedJob()
	result.Baseline, result.Given, result.Hosts = "<baseline>", "<given>", "<host>"
	result.Warnings, result.RuleFile = []string{"<warning>"}, "# <comment>\n"
	source := tunePageSource(t, result)
	for _, text := range []string{"<baseline>", "<given>", "<host>", "<warning>", "<comment>", "<job>"} {
		assert.NotContains(t, source, text)
		assert.Contains(t, html.UnescapeString(source), text)
	}
}

func TestThePlotShowsBothSidesOfEachPair(t *testing.T) {
	result := tunedJob()
	result.Confirmation = [][2]float64{{52e6, 50e6}, {52.1e6, 50.2e6}}
	assert.Contains(t, tunePageSource(t, result), ">51</text>", "the axis spans the steps of 50 to 52 ms")
}

func TestTuningSaysWhatItTimedSetAsideAndLeftOut(t *testing.T) {
	result := tunedJob()
	result.IsBlock, result.SetAside = true, &report.SetAside{Baseline: 0.101, Rules: 0.119}
	result.LeftOut = []report.LeftOut{{Calls: "gathers", Share: new(0.042), Reason: "why"}, {Calls: "graphs"}}
	result.Classes[0].CallsPerStep = 3840

	var text strings.Builder
	report.PrintTuning(&text, result)
	said := text.String() + strings.Join(report.TuneVerdict(result), " ")
	for _, source := range []string{said, html.UnescapeString(tunePageSource(t, result))} {
		for _, want := range []string{
			"a cycle is 3.1% faster", "150 fresh cycles",
			"10.1% of the time with the baseline, and 11.9% with the rules",
			`gathers\W+(td\W+)*4.2%\W+(td\W+)*why`, `graphs\W+(td\W+)*unknown`, "3840",
		} {
			assert.Regexp(t, want, source)
		}
		assert.NotContains(t, source, "a step is")
	}
}

func TestNegligibleCallsTakeOneLine(t *testing.T) {
	result := tunedJob()
	result.LeftOut = []report.LeftOut{{Calls: "gathers", Share: new(0.001)}, {Calls: "scatters", Share: new(0.002)}}

	var text strings.Builder
	report.PrintTuning(&text, result)
	for _, source := range []string{text.String(), tunePageSource(t, result)} {
		assert.Regexp(t, `2 negligible kinds.*0\.3%`, source)
		assert.NotRegexp(t, "gathers|scatters", source)
	}
}

func TestTuningSaysWhatItCostsInFittingUnits(t *testing.T) {
	result := tunedJob()
	result.StepMillis, result.LostSeconds, result.RepaidAfterSeconds = 10000.7, new(95.0), new(95/0.031)
	result.Forecast = &report.Forecast{
		AffectedShare: 0.23, StepsWithoutGain: 120,
		Steps: [2]int{230, 2700}, Seconds: [2]float64{2300, 27000}, GPUHours: [2]float64{327.1, 3840},
	}
	assert.Equal(t, "Rules could affect 23% of a step. Expect 230 to 2700 more steps: 38.3 min to 7.5 h, "+
		"or 327 to 3840 GPU-hours. If nothing gains, it may stop after about 120 steps.", report.ForecastText(result))
	assert.Contains(t, report.StepSummary(result), "A step takes 10 s")
	assert.Contains(t, report.TuneVerdict(result),
		"The trials lost about 95 s against the baseline, which the gain repays in 51.1 min.")
}

func TestTunePageShowsThePhasesOnOneAxisAndEndsWithTheDeployment(t *testing.T) {
	result := tunedJob()
	result.Deployment = "export NCCL_TUNER_PLUGIN=libgotuner.so\n"
	for _, name := range []string{"observation", "search", "confirmation"} {
		result.Timeline = append(result.Timeline,
			report.Phase{Name: name, Steps: []report.Step{{Nanos: 50e6}, {Nanos: 51e6}}, JobSteps: 1})
	}
	assert.Regexp(t, `(?s)step \(ms\)</text>.*>observation<.*>search<.*>confirmation<.*</details>.*export NCCL_TUNER`,
		tunePageSource(t, result))
}
