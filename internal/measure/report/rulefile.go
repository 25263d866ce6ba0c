package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
	"gotuner/internal/text/safetext"
)

// RuleFile returns the text of the rule file, with the evidence for each rule, or for having none, in comments.
// The same measurements always give the same text.
func RuleFile(result *optimize.Result) string {
	var text strings.Builder
	comment(&text, "Measured rules, written by gotuner. They hold for this hardware and NCCL release.")
	if result.Verdict == estimate.Inconclusive && inconclusiveSetups(result) == nil {
		comment(&text, inconclusive(result.Judgement)...)
	}
	// The order of the setups is that of their rules, which matters.
	for _, s := range result.Setups {
		fmt.Fprintf(&text, "\n# %s\n%s\n", s.Setup, originOf(s.Table).Comment())
		hasOwnRules := false
		for _, rule := range result.Rules {
			if rule.Setup == s.Setup {
				fmt.Fprintf(&text, "# %s\n%s\n", rule.Justification(), rule.Text)
				hasOwnRules = true
			}
		}
		switch {
		case s.Verdict != estimate.FoundRules:
			comment(&text, "No candidate was proven to beat the default.")
			comment(&text, setupVerdict(s, result.MinGain)...)
		case !hasOwnRules:
			comment(&text, "The rules of another setup apply here too.")
		}
	}
	fmt.Fprintf(&text, "\n# Everything else is %s.\n%s\n", defaultChoice(result), config.CatchAll())
	return text.String()
}

func originOf(table *sample.Table) origin.Origin {
	setup := table.Setup
	o := origin.Origin{
		Collective: setup.Collective,
		Comm:       setup.Target().Comm(),
		GPU:        setup.GPU,
		BaseTuner:  setup.BaseTuner,
	}
	if setup.NCCL != "" {
		o.Library = setup.Library()
	}
	// Other logs may well come from runs under a vendor's tuner.
	if table.IsControlled {
		o.BaseTuner = cmp.Or(o.BaseTuner, origin.NoBaseTuner)
	}
	return o
}

// TuneRuleFile returns the text of a tuning's rule file. Unless it found rules, that is the baseline.
func TuneRuleFile(result *Tuning) string {
	var text strings.Builder
	comment(&text, "Written by gotuner tune. This holds for that job, on its hardware and NCCL release.")
	for _, o := range result.Origins {
		fmt.Fprintln(&text, o.Comment())
	}
	recorded := origin.Settings{}
	maps.Copy(recorded, result.Inherited)
	maps.Copy(recorded, result.Settings)
	for _, line := range recorded.Comments() {
		fmt.Fprintln(&text, line)
	}
	baseline := safetext.Printable(result.Baseline)
	switch result.Verdict {
	case estimate.FoundRules:
		comment(&text, "Confirmed: "+confirmedGain(result)+".")
	case estimate.NoGain:
		comment(&text, "No gain was found, so this is the baseline.")
	default:
		comment(&text, "The result was inconclusive, so this is the baseline.")
	}
	for _, rule := range result.Rules {
		fmt.Fprintln(&text, rule.Text)
	}
	if len(result.BaselineRules) > 0 {
		fmt.Fprintf(&text, "\n# The baseline: %s.\n%s\n", baseline, strings.Join(result.BaselineRules, "\n"))
	}
	return text.String()
}

func comment(w io.Writer, lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(w, "#", line)
	}
}
