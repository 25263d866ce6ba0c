package sweep

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/sample"
	"gotuner/match"
)

// judge returns a finding for each run of sizes that one line decides.
func (v *verification) judge(decisions map[timedCall]decision) (findings []report.Finding) {
	for _, setup := range v.fresh.Setups() {
		table := v.fresh.Table(setup)
		if table == nil {
			continue
		}
		decisionAt := func(i int) decision { return decisions[timedCall{setup.Target(), table.Sizes[i]}] }
		for span := sample.At(0); span.First < len(table.Sizes); span = sample.At(span.Last + 1) {
			d := decisionAt(span.First)
			for span.Last+1 < len(table.Sizes) && decisionAt(span.Last+1) == d {
				span.Last++
			}
			if d.candidate != sample.Baseline {
				findings = append(findings, v.findingOf(d, table, span, len(decisions)))
			}
		}
	}
	return findings
}

func (v *verification) findingOf(d decision, table *sample.Table, span sample.Span, allSizes int) report.Finding {
	f := report.Finding{Choice: d.candidate, Setup: table.Setup}
	if d.rule != nil {
		f.Line, f.Rule = d.rule.Line, d.rule.String()
	}
	f.Score = optimize.ScoreOf(table, d.candidate, span, v.MinGain, allSizes)
	if f.Problem = v.failureOf(table.Setup.Target(), d.candidate); f.Problem != "" {
		f.Verdict, f.IsOpen = estimate.Fails, false
	}
	return f
}

// failureOf says how a candidate is known to fail on a target, or is "".
func (v *verification) failureOf(target sample.Target, candidate sample.Candidate) string {
	for _, wrong := range v.fresh.WrongValues() {
		if wrong.Target == target && (wrong.Candidate == candidate || wrong.Candidate == sample.Baseline) {
			return fmt.Sprintf("WRONG VALUES from %s; see %s", wrong.Candidate, wrong.Path)
		}
	}
	for _, l := range v.launches {
		ranAlone := slices.Equal(assignmentOf(l).forced(), []sample.Candidate{candidate})
		if ranAlone && v.Benchmarks[l.benchmark].measures(target) && v.history.isToBlame(l) {
			return fmt.Sprintf("%s; see %s", l.Failure, l.path)
		}
	}
	return ""
}

// conclude takes the benchmarks as they were before they were fitted to the rules.
func (v *verification) conclude(requested []Benchmark, isIncomplete bool) *report.Verification {
	result := &report.Verification{
		MinGain:    v.MinGain,
		BaseTuner:  v.history.surveys()[0].BaseTuner,
		Incomplete: isIncomplete,
		// These are lists in the JSON even when they are empty.
		Rules:      []report.Finding{},
		Fallback:   []report.Finding{},
		Unmeasured: []report.Unmeasured{},
		Warnings:   []string{},
	}
	if isIncomplete {
		result.Warnings = append(result.Warnings, "the time budget cut the measurements short")
	}
	result.Warnings = append(result.Warnings, hostWarnings(v.history)...)
	isMeasured := map[int]bool{}
	for _, f := range v.findings {
		isMeasured[f.Line] = true
		if f.Line == 0 {
			result.Fallback = append(result.Fallback, f)
		} else {
			result.Rules = append(result.Rules, f)
		}
	}
	slices.SortStableFunc(result.Rules, func(a, b report.Finding) int { return cmp.Compare(a.Line, b.Line) })
	for i := range v.Rules {
		if rule := &v.Rules[i]; !isMeasured[rule.Line] && !rule.Choice.AsksNothing() {
			unmeasured := report.Unmeasured{Line: rule.Line, Rule: rule.String()}
			unmeasured.Reason = v.whyUnmeasured(rule, requested)
			result.Unmeasured = append(result.Unmeasured, unmeasured)
		}
	}
	result.Verdict = worstVerdict(result)
	return result
}

func worstVerdict(result *report.Verification) estimate.Verdict {
	has := func(verdict estimate.Verdict) bool {
		return slices.ContainsFunc(result.Rules, func(f report.Finding) bool { return f.Verdict == verdict })
	}
	switch {
	case has(estimate.Fails):
		return estimate.Fails
	case has(estimate.Slower):
		return estimate.Slower
	case has(estimate.Unclear), result.Incomplete, len(result.Rules) == 0 && len(result.Unmeasured) > 0:
		return estimate.Unclear
	case has(estimate.Faster):
		return estimate.Faster
	}
	return estimate.Neutral
}

func (v *verification) whyUnmeasured(rule *config.Rule, requested []Benchmark) string {
	if v.passedOver[rule.Line] {
		return fmt.Sprintf("NCCL does not offer %s here", rule.Choice.Cell)
	}
	isOther := func(shape match.Comm) bool { return !match.IsFor(rule, shape) }
	if shapes := slices.DeleteFunc(slices.Collect(maps.Keys(v.splits)), isOther); len(shapes) > 0 {
		return v.whyUnreached(rule, shapes, requested)
	}
	if shape, isExact := match.ExactShape(rule); isExact && v.obstacles[shape] != "" {
		return fmt.Sprintf("it is for %s, and %s", shape.Describe(), v.obstacles[shape])
	}
	return "it is for other nodes or ranks"
}

// whyUnreached takes the measured shapes that a rule is for.
func (v *verification) whyUnreached(rule *config.Rule, shapes []match.Comm, requested []Benchmark) string {
	var own []Benchmark
	for _, shape := range shapes {
		for _, b := range requested {
			if b.hasShape(shape) && rule.Collective.Includes(b.Collective) {
				own = append(own, b.on(shape))
			}
		}
	}
	if own == nil {
		return fmt.Sprintf("no benchmark of %s was asked for or found", rule.Collective)
	}
	first := own[0]
	mismatch := match.Test(rule, first.shape(), v.callOf(first.Collective, first.Min))
	hasItsSizes := slices.ContainsFunc(own, func(b Benchmark) bool {
		low, high, _ := rule.Sizes(b.Ranks)
		return low <= b.Max && high >= b.Min
	})
	switch {
	case !hasItsSizes && v.Workload != nil:
		return "the job made no calls of its sizes"
	case !hasItsSizes:
		return fmt.Sprintf("its sizes lie outside --min-size %s and --max-size %s",
			config.FormatSize(first.Min), config.FormatSize(first.Max))
	case mismatch == match.OtherPipeOps, mismatch == match.OtherRegBuff:
		return "it is for another numPipeOps or regBuff than the benchmark's; --test-args '-R 1' registers buffers"
	}
	return "earlier rules decide its sizes, or it lies between the measured ones"
}
