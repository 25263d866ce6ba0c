package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"gotuner/config"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
	"gotuner/internal/rules/origin"
)

// RuleFile returns the text of the rule file, with the evidence for each rule, or for having none, in comments.
// The same measurements always give the same text.
func RuleFile(result *optimize.Result) string {
	var text strings.Builder
	comment(&text, "Measured rules, written by gotuner. They hold for this hardware and NCCL release.")
	if result.Verdict == optimize.Inconclusive && inconclusiveSetups(result) == nil {
		comment(&text, inconclusive(result.Judgement)...)
	}
	// The order of the setups is that of their rules, which matters.
	for _, s := range result.Setups {
		fmt.Fprintf(&text, "\n# %s\n%s\n", s.Setup, originOf(s.Setup, result.IsFromSweep).Comment())
		hasOwnRules := false
		for _, rule := range result.Rules {
			if rule.Setup == s.Setup {
				fmt.Fprintf(&text, "# %s\n%s\n", rule.Justification(), rule.Text)
				hasOwnRules = true
			}
		}
		switch {
		case s.Verdict != optimize.FoundRules:
			comment(&text, "No candidate was proven to beat the default.")
			comment(&text, setupVerdict(s, result.MinGain)...)
		case !hasOwnRules:
			comment(&text, "The rules of another setup apply here too.")
		}
	}
	fmt.Fprintf(&text, "\n# Everything else is %s.\n%s\n", defaultChoice(result), config.CatchAll())
	return text.String()
}

func originOf(setup sample.Setup, isFromSweep bool) origin.Origin {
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
	if isFromSweep {
		o.BaseTuner = cmp.Or(o.BaseTuner, origin.NoBaseTuner)
	}
	return o
}

func comment(w io.Writer, lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(w, "#", line)
	}
}
