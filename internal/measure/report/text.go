package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"gotuner/internal/measure/optimize"
)

// examplesPerLine is how many misses fit on a line.
const examplesPerLine = 2

// Print writes each setup's measurements, with tabs between the columns of its table, and then the rules.
// It leaves the [Verdict] to the caller, who may have more to say before it.
func Print(w io.Writer, result *optimize.Result) {
	for _, s := range rulesFirst(result) {
		printSetup(w, s, result.MinGain)
	}
	fmt.Fprintln(w)
	if slices.ContainsFunc(result.Setups, lacksBaselineChoice) {
		fmt.Fprintln(w, "Where a table does not say what the default chose, the logs do not tell;")
		fmt.Fprintf(w, "%s.\n\n", howToLearnChoice)
	}
	for _, rule := range result.Rules {
		fmt.Fprintf(w, "%s\n  %s\n", rule.Text, rule.Justification())
	}
	conditions := "the default fallback"
	if result.BaseTuner != "" {
		conditions += " and a base tuner"
	}
	fmt.Fprintf(w, "The rule file's fingerprint is %s, with %s.\n", result.Fingerprint, conditions)
}

func printSetup(w io.Writer, s *optimize.SetupResult, minGain float64) {
	fmt.Fprintf(w, "\n%s\n", s.Setup)
	printFact(w, "Hosts", hosts(s.Provenance, maxListed))
	printFact(w, "Launched", launchDates(s.Provenance))
	printFact(w, "Set aside", setAside(s.Table))
	fmt.Fprintln(w, "  SIZE\tDEFAULT us\tTUNED us\tGAIN\tCHOICE")
	for _, line := range foldedCells(s.Rows) {
		fmt.Fprintf(w, "  %s\n", strings.Join(line, "\t"))
	}
	for _, group := range missGroups(s) {
		fmt.Fprintf(w, "  %s\n    %s\n", group.Heading(), strings.Join(group.Examples(examplesPerLine), "; "))
	}
	for _, line := range setupVerdict(s, minGain) {
		fmt.Fprintf(w, "  %s\n", line)
	}
}

func printFact(w io.Writer, name, value string) {
	if value != "" {
		fmt.Fprintf(w, "  %s: %s\n", name, value)
	}
}
