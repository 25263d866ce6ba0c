package tune

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
	"gotuner/internal/rules/origin"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// maxChance is how likely noise may be to explain a confirmed gain. At this chance its margin just reaches zero.
const maxChance = 0.025

// A Result is the end of one run of the command. It has either a verdict, or the next launch.
type Result struct {
	optimize.Judgement
	NextLaunch *NextLaunch `json:"next_launch,omitempty"`

	// Gain and Margin, at 95% confidence, are shares of the baseline's step time. They are nil without a confirmation.
	Gain   *float64 `json:"gain"`
	Margin *float64 `json:"margin"`
	// Rules are those that the gain was measured for, if the verdict is for them. The baseline's are not among them.
	Rules       []Rule  `json:"rules"`
	Fingerprint string  `json:"fingerprint,omitempty"` // of the rule file, under the default fallback
	MinGain     float64 `json:"min_gain"`
	Baseline    string  `json:"baseline"`
	BaseTuner   string  `json:"base_tuner,omitempty"` // its name; it is part of the baseline
	Given       string  `json:"given,omitempty"`
	// BaseTunerSetting is the value that loaded the base tuner.
	BaseTunerSetting string `json:"base_tuner_setting,omitempty"`

	Hosts           string  `json:"hosts,omitempty"` // of the observation, for people
	StepMillis      float64 `json:"step_ms,omitempty"`
	CollectiveShare float64 `json:"collective_share,omitempty"`
	Classes         []Class `json:"classes,omitempty"`
	Steps           int     `json:"steps"`
	ConfirmedSteps  int     `json:"confirmed_steps,omitempty"`
	Launches        int     `json:"launches"`

	Warnings   []string `json:"warnings"`
	Incomplete bool     `json:"incomplete,omitempty"`

	// RuleFile belongs at RulesPath. Both are empty if the run has no result to leave.
	RuleFile  string `json:"-"`
	RulesPath string `json:"-"`
	// Confirmation has the steps behind the gain. Those with an exposure ran under the rules.
	Confirmation []sample.Step `json:"-"`

	mustStartOver bool
}

// A Rule is a line of the rule file.
type Rule struct {
	Text string `json:"rule"`
}

// A Class is calls that were tuned together.
type Class struct {
	Description  string  `json:"description"`
	CallsPerStep float64 `json:"calls_per_step"`
	Share        float64 `json:"share"` // its GPU time, of the step's
	Usual        string  `json:"baseline_choice,omitempty"`
	// Tried is what the search saw. Its best figures are flattered by luck, so they are no part of the result.
	Tried []Trial `json:"-"`
}

// A Trial is how a candidate fared in the search.
type Trial struct {
	Choice       string
	Gain, Margin float64 // Margin is 0 if it was not measured
	IsFinalist   bool
	Failure      string // if it was dropped
}

func (t *tuner) newResult(found *searchFindings) *Result {
	result := &Result{
		MinGain:  t.MinGain,
		Baseline: t.Baseline.Name,
		Launches: len(t.launches),
		// These are lists in the JSON even when they are empty.
		Rules:    []Rule{},
		Warnings: []string{},
	}
	if t.Given != nil {
		result.Given = t.Given.Name
	}
	seen := t.manifest.Observation
	if seen == nil {
		return result
	}
	if seen.BaseTuner != "" {
		result.BaseTuner, result.BaseTunerSetting = seen.BaseTuner, t.BaseTuner
		result.Baseline = optimize.NameBaseTuner(seen.BaseTuner)
		if t.Baseline.Name != noRules {
			result.Baseline = t.Baseline.Name + " over " + result.Baseline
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
	for _, l := range t.launches {
		result.Steps += l.allSteps
	}
	jobSteps := seen.Pattern.JobSteps()
	result.Steps *= jobSteps
	for _, c := range seen.Classes {
		described := Class{Description: c.String(), CallsPerStep: c.CallsPerStep / float64(jobSteps), Share: c.Share}
		if c.Usual != nil {
			described.Usual = choiceOf(*c.Usual).String()
		}
		result.Classes = append(result.Classes, described)
	}
	if found != nil {
		t.addTrials(result, found)
	}
	return result
}

func (t *tuner) addTrials(result *Result, found *searchFindings) {
	finalists := t.finalists(found)
	for _, c := range found.byAdvantage() {
		comparison := found.effects[c].Comparison()
		tried := Trial{
			Choice:     t.choiceOfCandidate(c).String(),
			Gain:       sample.GainOf(comparison.Advantage),
			Margin:     comparison.Margin(),
			IsFinalist: slices.Contains(finalists, c),
		}
		result.Classes[c.class].Tried = append(result.Classes[c.class].Tried, tried)
	}
	for _, d := range found.dropped {
		class := &result.Classes[d.class]
		choice := t.choiceOfCandidate(d.candidate).String()
		failure := cmp.Or(d.launch.Ending.Problem, "the job stopped at its first use")
		class.Tried = append(class.Tried, Trial{Choice: choice, Failure: failure})
		result.Warnings = append(result.Warnings, fmt.Sprintf("dropped %s for %s: %s in launch %d",
			choice, class.Description, failure, d.launch.number))
	}
}

// judge gives the verdict. The proposal and its confirmation are nil if the search found nothing to confirm, and the
// findings are nil if there was no search.
func (t *tuner) judge(p *proposal, c *confirmation, found *searchFindings) *Result {
	result := t.newResult(found)
	result.Incomplete = t.cutShort[searching] || t.cutShort[confirming]
	if c != nil && c.Known() {
		result.Gain = new(sample.GainOf(c.Advantage))
		result.Margin = new(c.Comparison().Margin())
		jobSteps := t.manifest.Observation.Pattern.JobSteps()
		result.Confirmation, result.ConfirmedSteps = slices.Clone(c.steps), len(c.steps)*jobSteps
		for i := range result.Confirmation {
			result.Confirmation[i].Nanos /= float64(jobSteps)
		}
	}
	result.Judgement = t.verdict(p, c, found)
	switch {
	case result.Verdict == optimize.FoundRules:
		t.writeRules(result, p)
	case result.Verdict == optimize.Inconclusive && result.Incomplete:
		result.Reason = "The time budget ran out. " + result.Reason
	default:
		t.writeRules(result, &proposal{rules: t.Baseline})
	}
	return result
}

func (t *tuner) verdict(p *proposal, c *confirmation, found *searchFindings) optimize.Judgement {
	inconclusive := func(format string, args ...any) optimize.Judgement {
		return optimize.Judgement{
			Verdict:  optimize.Inconclusive,
			Reason:   fmt.Sprintf(format, args...),
			NextStep: "Run the same command again to measure more.",
		}
	}
	minAdvantage := sample.AdvantageOf(t.MinGain)
	var confirmed []candidate
	if c != nil {
		if c.Advantage >= minAdvantage && c.ChanceOf(c.Advantage) <= maxChance {
			return optimize.Judgement{Verdict: optimize.FoundRules}
		}
		if !c.Comparison().RulesOut(minAdvantage) {
			return inconclusive("The steps neither prove the minimum gain nor rule it out.")
		}
		confirmed = p.finalists
	}
	if found != nil {
		if open := t.openCandidates(found, confirmed); len(open) > 0 {
			return inconclusive("The steps are too few or too noisy to rule out the minimum gain for %s (%s).",
				t.choiceOfCandidate(open[0]), &t.manifest.Observation.Classes[open[0].class])
		}
	}
	return optimize.Judgement{Verdict: optimize.NoGain}
}

func (t *tuner) writeRules(result *Result, p *proposal) {
	own := p.rules.Lines[:len(p.finalists)]
	var text strings.Builder
	fmt.Fprintln(&text, "# Written by gotuner tune. This holds for that job, on its hardware and NCCL release.")
	for _, o := range t.manifest.Observation.origins() {
		fmt.Fprintln(&text, o.Comment())
	}
	switch result.Verdict {
	case optimize.FoundRules:
		fmt.Fprintf(&text, "# Confirmed: a step is %.1f%% faster (+/- %.1f) than under %s, over %d fresh steps.\n",
			100**result.Gain, 100**result.Margin, safetext.Printable(result.Baseline), result.ConfirmedSteps)
		if p.finalists == nil {
			own = p.rules.Lines
		}
	case optimize.NoGain:
		fmt.Fprintln(&text, "# No gain was found, so this is the baseline.")
	default:
		fmt.Fprintln(&text, "# The result was inconclusive, so this is the baseline.")
	}
	for _, line := range own {
		fmt.Fprintln(&text, line)
		result.Rules = append(result.Rules, Rule{line})
	}
	if rest := p.rules.Lines[len(own):]; len(rest) > 0 {
		fmt.Fprintf(&text, "\n# The baseline: %s.\n%s\n", safetext.Printable(result.Baseline), strings.Join(rest, "\n"))
	}
	result.RuleFile = text.String()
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
