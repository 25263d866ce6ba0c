package sweep

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
	"gotuner/match"
)

// judge returns a finding for each run of sizes that one line decides.
func (a *audit) judge(decisions map[timedCall]decision) (findings []optimize.Finding) {
	for _, setup := range a.fresh.Setups() {
		table := a.fresh.Table(setup)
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
				findings = append(findings, a.findingOf(d, table, span, len(decisions)))
			}
		}
	}
	return findings
}

func (a *audit) findingOf(d decision, table *sample.Table, span sample.Span, allSizes int) optimize.Finding {
	f := optimize.Finding{Choice: d.candidate, Setup: table.Setup}
	if d.rule != nil {
		f.Line, f.Rule = d.rule.Line, d.rule.String()
	}
	f.Score = optimize.ScoreOf(table, d.candidate, span, a.MinGain, allSizes)
	if f.Problem = a.failureOf(table.Setup.Target(), d.candidate); f.Problem != "" {
		f.Standing, f.IsOpen = optimize.Fails, false
	}
	return f
}

// failureOf says how a candidate is known to fail on a target, or is "".
func (a *audit) failureOf(target sample.Target, candidate sample.Candidate) string {
	for _, wrong := range a.fresh.WrongValues() {
		if wrong.Target == target && (wrong.Candidate == candidate || wrong.Candidate == sample.Baseline) {
			return fmt.Sprintf("WRONG VALUES from %s; see %s", wrong.Candidate, wrong.Path)
		}
	}
	for _, l := range a.launches {
		ranAlone := slices.Equal(lineupOf(l).forced(), []sample.Candidate{candidate})
		if ranAlone && a.Benchmarks[l.benchmark].measures(target) && a.history.isToBlame(l) {
			return fmt.Sprintf("%s; see %s", l.Failure, l.path)
		}
	}
	return ""
}

func (a *audit) conclude() *optimize.Audit {
	result := &optimize.Audit{
		MinGain:    a.MinGain,
		BaseTuner:  a.surveys()[0].BaseTuner,
		Incomplete: a.incomplete,
		// These are lists in the JSON even when they are empty.
		Rules:      []optimize.Finding{},
		Fallback:   []optimize.Finding{},
		Unmeasured: []optimize.Unmeasured{},
		Warnings:   append([]string{}, a.warnings...),
	}
	isMeasured := map[int]bool{}
	for _, f := range a.findings {
		isMeasured[f.Line] = true
		if f.Line == 0 {
			result.Fallback = append(result.Fallback, f)
		} else {
			result.Rules = append(result.Rules, f)
		}
	}
	slices.SortStableFunc(result.Rules, func(a, b optimize.Finding) int { return cmp.Compare(a.Line, b.Line) })
	for i := range a.Rules {
		if rule := &a.Rules[i]; !isMeasured[rule.Line] && !rule.Choice.AsksNothing() {
			unmeasured := optimize.Unmeasured{Line: rule.Line, Rule: rule.String(), Reason: a.whyUnmeasured(rule)}
			result.Unmeasured = append(result.Unmeasured, unmeasured)
		}
	}
	result.Judge()
	return result
}

func (a *audit) whyUnmeasured(rule *config.Rule) string {
	if a.passedOver[rule.Line] {
		return fmt.Sprintf("NCCL does not offer %s here", rule.Choice.Cell)
	}
	isOther := func(shape match.Comm) bool { return !match.IsFor(rule, shape) }
	if shapes := slices.DeleteFunc(slices.Collect(maps.Keys(a.cuts.splits)), isOther); len(shapes) > 0 {
		return a.whyUnreached(rule, shapes)
	}
	if shape, isExact := match.ExactShape(rule); isExact && a.cuts.obstacles[shape] != "" {
		return fmt.Sprintf("it is for %s, and %s", shape.Describe(), a.cuts.obstacles[shape])
	}
	return "it is for other nodes or ranks"
}

// whyUnreached takes the measured shapes that a rule is for.
func (a *audit) whyUnreached(rule *config.Rule, shapes []match.Comm) string {
	var own []Benchmark
	for _, shape := range shapes {
		for _, b := range a.requested {
			if b.hasShape(shape) && rule.Collective.Includes(b.Collective) {
				own = append(own, b.on(shape))
			}
		}
	}
	if own == nil {
		return fmt.Sprintf("no benchmark of %s was asked for or found", rule.Collective)
	}
	first := own[0]
	mismatch := match.Test(rule, first.shape(), a.callOf(first.Collective, first.Min))
	hasItsSizes := slices.ContainsFunc(own, func(b Benchmark) bool {
		low, high, _ := rule.Sizes(b.Ranks)
		return low <= b.Max && high >= b.Min
	})
	switch {
	case !hasItsSizes && a.Workload != nil:
		return "the job made no calls of its sizes"
	case !hasItsSizes:
		return fmt.Sprintf("its sizes lie outside --min-size %s and --max-size %s",
			config.FormatSize(first.Min), config.FormatSize(first.Max))
	case mismatch == match.OtherPipeOps, mismatch == match.OtherRegBuff:
		return "it is for another numPipeOps or regBuff than the benchmark's; --test-args '-R 1' registers buffers"
	}
	return "earlier rules decide its sizes, or it lies between the measured ones"
}
