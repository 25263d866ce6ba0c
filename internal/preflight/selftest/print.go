package selftest

import (
	"fmt"
	"io"

	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// A Summary is the whole report.
type Summary struct {
	Ranks   int      `json:"ranks"`
	Passed  int      `json:"passed"`
	Skipped int      `json:"skipped"`
	Failed  int      `json:"failed"`
	Checks  []Result `json:"checks"`

	Warnings []string `json:"warnings"` // they fail nothing
}

// Summarize counts the results.
func Summarize(job *Job, results []Result) Summary {
	counts := map[Status]int{}
	for _, result := range results {
		counts[result.Status]++
	}
	return Summary{
		Ranks:    job.numRanks(),
		Passed:   counts[Passed],
		Skipped:  counts[Skipped],
		Failed:   counts[Failed],
		Checks:   results,
		Warnings: warningsOf(job),
	}
}

// Print writes the report in the style of googletest.
func (s Summary) Print(w io.Writer) {
	tags := map[Status]string{Passed: "[       OK ]", Skipped: "[  SKIPPED ]", Failed: "[  FAILED  ]"}
	numChecks := plural.Count(len(s.Checks), "check")
	fmt.Fprintf(w, "[==========] Running %s on %s.\n", numChecks, plural.Count(s.Ranks, "rank"))
	for _, result := range s.Checks {
		fmt.Fprintln(w, "[ RUN      ]", result.Name)
		for _, message := range result.Messages {
			fmt.Fprintln(w, "  "+safetext.Printable(message))
		}
		fmt.Fprintln(w, tags[result.Status], result.Name)
	}
	fmt.Fprintf(w, "[==========] %s ran.\n", numChecks)
	fmt.Fprintf(w, "[  PASSED  ] %s.\n", plural.Count(s.Passed, "check"))
	if s.Skipped > 0 {
		fmt.Fprintf(w, "%s %s.\n", tags[Skipped], plural.Count(s.Skipped, "check"))
	}
	if s.Failed > 0 {
		fmt.Fprintf(w, "%s %s.\n", tags[Failed], plural.Count(s.Failed, "check"))
	}
	for _, result := range s.Checks {
		for _, row := range result.Perf {
			fmt.Fprintf(w, "[   PERF   ] %-20s %8.1f %s\n", row.Label, row.Value, row.Unit)
		}
	}
	for _, warning := range s.Warnings {
		fmt.Fprintln(w, "[ WARNING  ]", safetext.Printable(warning))
	}
}
