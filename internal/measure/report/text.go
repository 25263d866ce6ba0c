package report

import (
	"fmt"
	"io"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/text/plural"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
)

// Verdict sums a result up in a sentence or two.
func Verdict(result *optimize.Result) string {
	verdict := "The default is already best: no candidate beats it by more than the noise and the minimum gain."
	if len(result.Rules) > 0 {
		verdict = fmt.Sprintf("Found %s; everything else stays NCCL's choice.", plural.Count(len(result.Rules), "rule"))
	}
	if result.Incomplete {
		verdict += " The sweep ran out of time, so there may be more to find."
	}
	if result.HasWrongValues {
		verdict += " Some runs gave WRONG VALUES; see the warnings."
	}
	if result.WorkloadGain != nil {
		verdict += fmt.Sprintf(" Weighted by the job's calls, time in the measured collectives falls by %.1f%%.",
			100**result.WorkloadGain)
	}
	return verdict
}

// Print writes the table of the baseline against the rules, with tabs between its columns, and then the verdict.
func Print(w io.Writer, result *optimize.Result) {
	for _, setup := range result.Setups {
		fmt.Fprintf(w, "\n%s\n  SIZE\tDEFAULT us\tTUNED us\tGAIN\tCHOICE\n", setup.Setup)
		for _, row := range setup.Rows {
			fmt.Fprintf(w, "  %s\n", strings.Join(cells(row), "\t"))
		}
	}
	fmt.Fprintln(w)
	for _, rule := range result.Rules {
		fmt.Fprintf(w, "%s\n  %s\n", rule.Text, rule.Justification())
	}
	fmt.Fprintln(w, Verdict(result))
}

// cells returns a row as text: size, baseline, tuned, gain and choice.
func cells(row optimize.Row) []string {
	tuned, gain := "-", "-"
	if row.TunedMicros > 0 && row.Candidate != sample.Baseline {
		tuned = fmt.Sprintf("%.1f", row.TunedMicros)
		gain = fmt.Sprintf("%.1f%%", 100*(1-row.TunedMicros/row.BaselineMicros))
	}
	choice := row.Candidate.String()
	if row.Calls > 0 {
		choice += fmt.Sprintf(" (%s in the job)", plural.Count(row.Calls, "call"))
	}
	return []string{config.FormatSize(row.Bytes), fmt.Sprintf("%.1f", row.BaselineMicros), tuned, gain, choice}
}
