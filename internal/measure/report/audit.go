package report

import (
	"fmt"
	"io"
	"slices"

	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report/bytesize"
	"gotuner/internal/measure/sample"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// PrintAudit writes a table for each setup, with tabs between its columns, and then the rules that were not measured.
func PrintAudit(w io.Writer, audit *optimize.Audit) {
	findings := slices.Concat(audit.Rules, audit.Fallback)
	var setups []sample.Setup
	for _, f := range findings {
		if !slices.Contains(setups, f.Setup) {
			setups = append(setups, f.Setup)
		}
	}
	for _, setup := range setups {
		fmt.Fprintf(w, "%s\n  LINE\tCHOICE\tSIZES\tVERDICT\tAGAINST THE DEFAULT\n", setup)
		for _, f := range findings {
			if f.Setup == setup {
				fmt.Fprintf(w, "  %s\t%s\t%s\t%s\t%s\n",
					lineOf(f), f.Choice, bytesize.Where(f.From, f.To), f.Standing, figureOf(f))
			}
		}
		fmt.Fprintln(w)
	}
	for _, u := range audit.Unmeasured[:min(len(audit.Unmeasured), maxListed)] {
		fmt.Fprintf(w, "Line %d was not measured: %s.\n", u.Line, u.Reason)
	}
	if rest := len(audit.Unmeasured) - maxListed; rest > 0 {
		fmt.Fprintf(w, "--json lists %s that were not measured.\n", plural.Count(rest, "more line"))
	}
}

func lineOf(f optimize.Finding) string {
	if f.Line == 0 {
		return "fallback"
	}
	return fmt.Sprint(f.Line)
}

func figureOf(f optimize.Finding) string {
	switch {
	case f.Standing == optimize.Fails:
		return safetext.Printable(f.Problem)
	case f.Margin == 0:
		return "too few good launches"
	}
	text := gainWithMargin(f.Gain, f.Margin)
	if f.Sizes > 1 && f.LeastGain < 0 {
		text += fmt.Sprintf("; at worst %.1f%% slower, at %s", -100*f.LeastGain, bytesize.Format(f.WorstBytes))
	}
	return text
}

// AuditVerdict sums an audit up, a sentence to a line.
func AuditVerdict(audit *optimize.Audit) (lines []string) {
	switch {
	case audit.Verdict == optimize.Fails:
		lines = append(lines, "Failed: launches go wrong under "+linesThat(audit, optimize.Fails)+".")
	case audit.Verdict == optimize.Slower:
		lines = append(lines, "Failed: the default is faster than "+linesThat(audit, optimize.Slower)+".")
	case len(audit.Rules) == 0 && audit.Verdict == optimize.Unclear:
		lines = append(lines, "Inconclusive: none of the rules was measured.")
	case len(audit.Rules) == 0:
		lines = append(lines, "Passed: the file has no rule that changes a call.")
	case audit.Incomplete:
		lines = append(lines, "Inconclusive: the time budget ran out.")
	case audit.Verdict == optimize.Unclear:
		lines = append(lines,
			fmt.Sprintf("Inconclusive: a loss of %s is not ruled out for %s.",
				share(audit.MinGain), linesThat(audit, optimize.Unclear)),
			"Next step: Run it again at a quieter time, or with more --repeats or a larger --min-gain.")
	default:
		lines = append(lines, fmt.Sprintf("Passed: no rule that was measured is %s slower than the default.",
			share(audit.MinGain)))
	}
	if audit.Passes() && len(audit.Unmeasured) > 0 {
		lines = append(lines, "That leaves out "+plural.Count(len(audit.Unmeasured), "unmeasured rule")+".")
	}
	if slices.ContainsFunc(audit.Fallback, func(f optimize.Finding) bool {
		return f.Standing == optimize.Slower || f.Standing == optimize.Fails
	}) {
		lines = append(lines, "The fallback does harm; end the file with *,0,max,*,*,*,*,* to leave its calls alone.")
	}
	if audit.BaseTuner != "" {
		lines = append(lines, defaultIsBaseTuners(audit.BaseTuner))
	}
	return lines
}

// linesThat names the lines that have some standing.
func linesThat(audit *optimize.Audit, standing optimize.Standing) string {
	var numbers []string
	for _, f := range audit.Rules {
		if f.Standing == standing {
			numbers = append(numbers, lineOf(f))
		}
	}
	numbers = slices.Compact(numbers)
	if len(numbers) == 1 {
		return "line " + numbers[0]
	}
	return "lines " + firstFew(numbers, maxListed, ", ")
}
