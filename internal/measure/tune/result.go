package tune

import (
	"cmp"
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report"
	"gotuner/internal/rules/origin"
	"gotuner/internal/text/plural"
)

// describe returns a result without a verdict. The observation is nil if there is none yet.
func describe(options *Options, seen *observation, h history) *report.Tuning {
	result := &report.Tuning{
		MinGain:  options.MinGain,
		Baseline: options.Baseline.Name,
		Launches: len(h),
		// These are lists in the JSON even when they are empty.
		Rules:    []report.TunedRule{},
		Warnings: []string{},
	}
	if options.Given != nil {
		result.Given = options.Given.Name
	}
	if seen == nil {
		return result
	}
	if seen.BaseTuner != "" {
		result.BaseTuner, result.BaseTunerSetting = seen.BaseTuner, options.BaseTuner
		result.Baseline = optimize.NameBaseTuner(seen.BaseTuner)
		if options.Baseline.Name != noRules {
			result.Baseline = options.Baseline.Name + " over " + result.Baseline
		}
	}
	if seen.CapturedCalls > 0 {
		captured := plural.Count(seen.CapturedCalls, "collective")
		result.Warnings = append(result.Warnings, "nothing was tried for the "+captured+" in CUDA graphs")
	}
	result.Hosts = optimize.NameHosts(seen.Hosts)
	result.StepMillis = seen.stepMillis()
	result.CollectiveShare = seen.CollectiveShare
	result.Steps = seen.Steps
	for _, l := range h {
		result.Steps += l.allSteps
	}
	jobSteps := seen.Pattern.JobSteps()
	result.Steps *= jobSteps
	for _, c := range seen.Classes {
		callsPerStep := c.CallsPerStep / float64(jobSteps)
		described := report.Class{Description: c.String(), CallsPerStep: callsPerStep, Share: c.Share}
		if c.Usual != nil {
			described.Usual = choiceOf(*c.Usual).String()
		}
		result.Classes = append(result.Classes, described)
	}
	result.Origins = seen.origins()
	return result
}

// addEvidence completes a result that has its verdict. The findings and the confirmation may be nil, as for judge.
func addEvidence(result *report.Tuning, found *searchFindings, c *confirmation, baseline Rules) {
	if found != nil {
		addTrials(result, found)
	}
	if c != nil && c.Known() {
		addConfirmation(result, c)
	}
	switch {
	case result.Verdict == optimize.FoundRules && c.finalists == nil:
		addRules(result, c.rules.Lines, len(c.rules.Lines))
	case result.Verdict == optimize.FoundRules:
		addRules(result, c.rules.Lines, len(c.finalists))
	case result.Verdict == optimize.Inconclusive && result.Incomplete:
		result.Reason = "The time budget ran out. " + result.Reason
	default:
		addRules(result, baseline.Lines, 0)
	}
}

func addTrials(result *report.Tuning, found *searchFindings) {
	finalists := found.finalists()
	for _, c := range found.byAdvantage() {
		tried := report.Trial{
			Choice:     found.seen.choiceOf(c).String(),
			Gain:       found.effects[c].Gain(),
			Margin:     found.effects[c].Margin(),
			IsFinalist: slices.Contains(finalists, c),
		}
		result.Classes[c.class].Tried = append(result.Classes[c.class].Tried, tried)
	}
	for _, d := range found.dropped {
		class := &result.Classes[d.class]
		choice := found.seen.choiceOf(d.candidate).String()
		failure := cmp.Or(d.launch.Ending.Problem, "the job stopped at its first use")
		class.Tried = append(class.Tried, report.Trial{Choice: choice, Failure: failure})
		result.Warnings = append(result.Warnings, fmt.Sprintf("dropped %s for %s: %s in launch %d",
			choice, class.Description, failure, d.launch.number))
	}
}

func addConfirmation(result *report.Tuning, c *confirmation) {
	result.Gain, result.Margin = new(c.Gain()), new(c.Margin())
	// A loss of any size counts, because the minimum gain says only what is worth a change.
	anySize := c.policy
	anySize.Needed = 0
	result.IsSlower = c.finalists == nil && anySize.ProvesLoss(c.Effect)
	jobSteps := c.seen.Pattern.JobSteps()
	result.Confirmation, result.ConfirmedSteps = slices.Clone(c.steps), len(c.steps)*jobSteps
	for i := range result.Confirmation {
		result.Confirmation[i].Nanos /= float64(jobSteps)
	}
}

// judge takes the search's findings, which are nil for rules that the user gave, and the confirmation, which is nil if
// the search found nothing to confirm.
func judge(policy estimate.Policy, found *searchFindings, c *confirmation) optimize.Judgement {
	inconclusive := func(format string, args ...any) optimize.Judgement {
		return optimize.Judgement{
			Verdict:  optimize.Inconclusive,
			Reason:   fmt.Sprintf(format, args...),
			NextStep: "Run the same command again to measure more.",
		}
	}
	var confirmed []candidate
	if c != nil {
		if policy.Judge(c.Effect) == estimate.Faster {
			return optimize.Judgement{Verdict: optimize.FoundRules}
		}
		if !policy.RulesOutGain(c.Effect) {
			return inconclusive("The steps neither prove the minimum gain nor rule it out.")
		}
		confirmed = c.finalists
	}
	if found != nil {
		if open := found.openCandidates(confirmed); len(open) > 0 {
			return inconclusive("The steps are too few or too noisy to rule out the minimum gain for %s (%s).",
				found.seen.choiceOf(open[0]), &found.seen.Classes[open[0].class])
		}
	}
	return optimize.Judgement{Verdict: optimize.NoGain}
}

// addRules takes all lines of the rule file, of which the first few are not the baseline's.
func addRules(result *report.Tuning, lines []string, own int) {
	for _, line := range lines[:own] {
		result.Rules = append(result.Rules, report.TunedRule{Text: line})
	}
	result.BaselineRules = lines[own:]
	result.RuleFile = report.TuneRuleFile(result)
	// The lines were written from rules, so they parse.
	if file, err := config.Parse("", []byte(result.RuleFile)); err == nil {
		result.Fingerprint = optimize.FingerprintOf(file.Rules, result.BaseTuner)
	}
}

// origins returns one for each collective and shape that the job used.
func (o *observation) origins() (origins []origin.Origin) {
	for _, c := range o.Classes {
		found := origin.Origin{
			Collective: c.Collective,
			Comm:       c.Comm(),
			GPU:        o.GPU,
			Library:    o.Library,
			BaseTuner:  cmp.Or(o.BaseTuner, origin.NoBaseTuner),
		}
		if !slices.Contains(origins, found) {
			origins = append(origins, found)
		}
	}
	return origins
}
