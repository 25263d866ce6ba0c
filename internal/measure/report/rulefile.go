package report

import (
	"fmt"
	"strings"

	"gotuner/config"
	"gotuner/internal/measure/optimize"
)

// RuleFile returns the text of the rule file, with each rule's evidence in a comment.
func RuleFile(result *optimize.Result) string {
	var text strings.Builder
	fmt.Fprintln(&text, "# Measured rules, written by gotuner. They hold for this hardware and NCCL release.")
	for _, setup := range result.Setups {
		fmt.Fprintf(&text, "\n# %s\n", setup.Setup)
		hasRules := false
		for _, rule := range result.Rules {
			if rule.Setup == setup.Setup {
				fmt.Fprintf(&text, "# %s\n%s\n", rule.Justification(), rule.Text)
				hasRules = true
			}
		}
		if !hasRules {
			fmt.Fprintln(&text, "# No candidate was proven to beat the default.")
		}
	}
	fmt.Fprintf(&text, "\n# Everything else is NCCL's choice.\n%s\n", config.CatchAll())
	return text.String()
}
