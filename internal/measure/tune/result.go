package tune

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/internal/launch"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report"
)

// NewResult returns one that has only what the options tell.
func (o *Options) NewResult() *report.Tuning {
	result := &report.Tuning{
		Job:       launch.Quote(o.Command),
		MinGain:   o.MinGain,
		Baseline:  o.Baseline.Name,
		Inherited: o.Inherited,
		// These are in the JSON even when they are empty.
		Rules:    []report.TunedRule{},
		Settings: map[string]string{},
		Warnings: []string{},
	}
	maps.Copy(result.Settings, o.Settings)
	if o.Given != nil {
		result.Given = o.Given.Name
	}
	return result
}

// NameBaseTuner makes the base tuner that the ranks had, unless that is "", a part of a result's baseline.
func (o *Options) NameBaseTuner(result *report.Tuning, name string) {
	if name == "" {
		return
	}
	result.BaseTuner, result.BaseTunerSetting = name, o.BaseTuner
	result.Baseline = optimize.NameBaseTuner(name)
	if o.Baseline.Name != noRules {
		result.Baseline = o.Baseline.Name + " over " + result.Baseline
	}
}

// describe returns a result without a verdict. The tuning is nil if no job has been observed.
func describe(options *Options, t *tuning) *report.Tuning {
	result := options.NewResult()
	if t == nil {
		return result
	}

	seen, h := t.Observation, t.history
	result.Launches = t.countLaunches()
	options.NameBaseTuner(result, seen.BaseTuner)
	if seen.IsTentative {
		const warning = "the observation was too short to be sure of the step; --step-time can say how long one is"
		result.Warnings = append(result.Warnings, warning)
	}
	result.LeftOut = seen.describeOmissions(seen.omissions(h, options.Given != nil))
	result.GPU, result.GPUs, result.Library, result.SlowRank = seen.GPU, seen.GPUs, seen.Library, t.SlowRank
	result.IsExact = seen.IsExact
	result.Hosts = optimize.NameHosts(seen.Hosts)
	result.StepMillis, result.IsBlock = 1000*seen.step().Seconds(), seen.Pattern.IsBlock
	result.CollectiveShare = seen.CollectiveShare
	result.Steps = seen.jobStepsIn(h)
	for _, c := range seen.Classes {
		callsPerStep := c.CallsPerStep / float64(seen.Pattern.JobSteps)
		described := report.Class{Description: c.String(), CallsPerStep: callsPerStep, Share: c.Share}
		if c.Usual != nil {
			described.Usual = choiceOf(*c.Usual).String()
		}
		result.Classes = append(result.Classes, described)
	}
	result.Origins = seen.origins()
	return result
}

func (t *tuning) countLaunches() int {
	return len(slices.CompactFunc(slices.Clone(t.Segments), func(a, b entry) bool { return a.Launch == b.Launch }))
}

func (o *observation) jobStepsIn(h history) int {
	// A process that is timed only from some step on has not counted those before, but its entry has its own.
	counted, summed := map[int]int{}, map[int]int{}
	for _, l := range h {
		counted[l.Launch] = max(counted[l.Launch], l.AllSteps)
		summed[l.Launch] += l.OwnSteps
	}
	steps := 0
	for launch := range counted {
		steps += max(counted[launch], summed[launch])
	}
	return steps * o.Pattern.JobSteps
}

// addEvidence completes a result that has its verdict.
func (o outcome) addEvidence(result *report.Tuning, baseline Rules) {
	if o.found != nil {
		addTrials(result, o.found)
		if len(o.found.launches) > 0 {
			o.found.seen.addLongestBlock(result, o.found.searchBlockSteps())
		}
	}
	c := o.confirmed
	if c != nil && c.Known() && !o.isPartial() {
		addConfirmation(result, c)
	}
	switch {
	case result.Verdict == estimate.FoundRules && c.finalists == nil:
		AddRules(result, c.rules.Lines, len(c.rules.Lines))
	case result.Verdict == estimate.FoundRules:
		AddRules(result, c.rules.Lines, len(c.finalists))
	case result.Verdict == estimate.Inconclusive && result.Incomplete:
		result.Reason = "The time budget ran out. " + result.Reason
	default:
		AddRules(result, baseline.Lines, 0)
	}
}

func addTrials(result *report.Tuning, found *searchFindings) {
	finalists := found.finalists()
	for i := range result.Classes {
		result.Classes[i].Tried = nil
	}
	for _, c := range found.byAdvantage() {
		tried := report.Trial{
			Choice:     found.seen.choiceOf(c).String(),
			Gain:       found.effects[c].Gain(),
			Margin:     found.effects[c].Margin(),
			IsFinalist: slices.Contains(finalists, c),
		}
		switch {
		case found.outrun[c]:
			tried.WhyUnmeasured = "another candidate's own calls were faster"
		case !found.blame.HasWorked(c):
			tried.WhyUnmeasured = "the search ended before it had run"
		default:
			tried.WhyUnmeasured = "it ran for too few whole steps"
		}
		if found.disasters[c] {
			tried.Failure = "its calls alone take far longer than a step"
		}
		result.Classes[c.class].Tried = append(result.Classes[c.class].Tried, tried)
	}
	for _, d := range found.blame.Drops {
		class := &result.Classes[d.Candidate.class]
		choice := found.seen.choiceOf(d.Candidate).String()
		failure := cmp.Or(d.Launch.Ending.Problem, "the job stopped at its first use")
		class.Tried = append(class.Tried, report.Trial{Choice: choice, Failure: failure})
		warning := fmt.Sprintf("dropped %s for %s: %s in launch %d", choice, class.Description, failure,
			d.Launch.Launch)
		if !slices.Contains(result.Warnings, warning) {
			result.Warnings = append(result.Warnings, warning)
		}
	}
}

func addConfirmation(result *report.Tuning, c *confirmation) {
	addComparison(result, c.Comparison, c.seen)
	result.Margin = new(max(*result.Margin, c.Doubt()))
	result.IsSlower = c.finalists == nil && c.IsSlower()
	for _, l := range c.failures {
		const format = "the job failed in launch %d while the rules were running, which was not held against them (%s)"
		result.Warnings = append(result.Warnings, fmt.Sprintf(format, l.Launch, l.Ending.Problem))
	}
}

func addComparison(result *report.Tuning, c estimate.Comparison, seen *observation) {
	result.Gain, result.Margin = new(c.Gain()), new(max(c.Margin(), estimate.LeastMarginShare*math.Abs(c.Gain())))
	jobSteps := seen.Pattern.JobSteps
	result.ConfirmedSteps, result.SetAside, result.Confirmation = c.Steps*jobSteps, nil, nil
	seen.addLongestBlock(result, c.LongestBlock)
	if c.SetAside != [2]float64{} {
		result.SetAside = &report.SetAside{
			Baseline: c.SetAside[estimate.Baseline], Rules: c.SetAside[estimate.Treated],
			Gain: c.Unadjusted.Gain(), Margin: c.Unadjusted.Margin(),
		}
	}
	for _, means := range c.Pairs {
		floats.Scale(1/float64(jobSteps), means[:])
		result.Confirmation = append(result.Confirmation, means)
	}
}

func (o *observation) addLongestBlock(result *report.Tuning, steps int) {
	result.LongestBlock, result.StretchSeconds = steps*o.Pattern.JobSteps, float64(steps)*o.StepNanos/1e9
}

// AddRules takes all lines of the rule file, of which the first few are not the baseline's.
func AddRules(result *report.Tuning, lines []string, own int) {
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
