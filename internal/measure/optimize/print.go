package optimize

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/text/plural"
)

// Verdict sums the result up in a sentence or two.
func (r *Result) Verdict() string {
	verdict := "The default is already best: no candidate beats it by more than the noise and the minimum gain."
	if len(r.Rules) > 0 {
		verdict = fmt.Sprintf("Found %s; everything else stays NCCL's choice.", plural.Count(len(r.Rules), "rule"))
	}
	if r.Incomplete {
		verdict += " The sweep ran out of time, so there may be more to find."
	}
	if slices.ContainsFunc(r.Warnings, func(warning string) bool { return strings.HasPrefix(warning, wrongValues) }) {
		verdict += " Some runs gave " + wrongValues + "; see the warnings."
	}
	if r.WorkloadGain != nil {
		verdict += fmt.Sprintf(" Weighted by the job's calls, time in the measured collectives falls by %.1f%%.", 100**r.WorkloadGain)
	}
	return verdict
}

// RuleFile returns the text of the rule file.
func (r *Result) RuleFile() string {
	var text strings.Builder
	fmt.Fprintln(&text, "# Measured rules, written by gotuner. They hold for this hardware and NCCL release.")
	for _, c := range r.Comparisons {
		fmt.Fprintf(&text, "\n# %s\n", c.Setup)
		rules := slices.DeleteFunc(slices.Clone(r.Rules), func(rule *Rule) bool { return rule.Setup != c.Setup })
		for _, rule := range rules {
			fmt.Fprintf(&text, "# %s\n%s\n", rule.Justification(), rule.Text)
		}
		if len(rules) == 0 {
			fmt.Fprintln(&text, "# No candidate was proven to beat the default.")
		}
	}
	fmt.Fprintf(&text, "\n# Everything else is NCCL's choice.\n%s\n", config.CatchAll())
	return text.String()
}

// Print writes the table of default against tuned, with tabs between its columns.
func (r *Result) Print(w io.Writer) {
	for _, c := range r.Comparisons {
		fmt.Fprintf(w, "\n%s\n  SIZE\tDEFAULT us\tTUNED us\tGAIN\tCHOICE\n", c.Setup)
		for _, row := range c.Rows {
			fmt.Fprintf(w, "  %s\n", strings.Join(row.Cells(), "\t"))
		}
	}
	fmt.Fprintln(w)
	for _, rule := range r.Rules {
		fmt.Fprintf(w, "%s\n  %s\n", rule.Text, rule.Justification())
	}
	fmt.Fprintln(w, r.Verdict())
}
