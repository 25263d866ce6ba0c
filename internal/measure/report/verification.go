package report

import (
	"fmt"
	"io"
	"slices"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report/bytesize"
	"gotuner/internal/measure/sample"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// A Verification is how the rules of a file fare on a cluster.
type Verification struct {
	// Verdict is the worst verdict among the rules, or Unclear if the file asks for something and none was measured.
	Verdict    estimate.Verdict `json:"verdict"`
	Rules      []Finding        `json:"rules"`
	Fallback   []Finding        `json:"fallback"` // it is no rule, and has no say in the verdict
	Unmeasured []Unmeasured     `json:"unmeasured"`
	MinGain    float64          `json:"min_gain"`
	BaseTuner  string           `json:"base_tuner,omitempty"`
	Incomplete bool             `json:"incomplete,omitempty"`
	Warnings   []string         `json:"warnings"`
}

// A Finding is about a run of sizes that one line decides in one setup.
type Finding struct {
	Line   int              `json:"line"` // 0 for the fallback
	Rule   string           `json:"rule,omitempty"`
	Choice sample.Candidate `json:"choice"`
	Setup  sample.Setup     `json:"setup"`
	optimize.Score
	Problem string `json:"problem,omitempty"` // if it fails
}

// Unmeasured names a rule that decided none of the measured calls.
type Unmeasured struct {
	Line   int    `json:"line"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// Passes reports whether no measured rule does harm.
func (v *Verification) Passes() bool {
	return v.Verdict == estimate.Faster || v.Verdict == estimate.Neutral
}

// PrintVerification writes a table for each setup, with tabs between its columns, and then the unmeasured rules.
func PrintVerification(w io.Writer, result *Verification) {
	findings := slices.Concat(result.Rules, result.Fallback)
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
					lineOf(f), f.Choice, bytesize.Where(f.From, f.To), f.Verdict, figureOf(f))
			}
		}
		fmt.Fprintln(w)
	}
	for _, u := range result.Unmeasured[:min(len(result.Unmeasured), maxListed)] {
		fmt.Fprintf(w, "Line %d was not measured: %s.\n", u.Line, u.Reason)
	}
	if rest := len(result.Unmeasured) - maxListed; rest > 0 {
		fmt.Fprintf(w, "--json lists %s that were not measured.\n", plural.Count(rest, "more line"))
	}
}

func lineOf(f Finding) string {
	if f.Line == 0 {
		return "fallback"
	}
	return fmt.Sprint(f.Line)
}

func figureOf(f Finding) string {
	switch {
	case f.Verdict == estimate.Fails:
		return safetext.Printable(f.Problem)
	case f.Margin == 0:
		return "too few good launches"
	}
	text := GainWithMargin(f.Gain, f.Margin)
	if f.Sizes > 1 && f.LeastGain < 0 {
		text += fmt.Sprintf("; at worst %.1f%% slower, at %s", -100*f.LeastGain, bytesize.Format(f.WorstBytes))
	}
	return text
}

// VerifyVerdict sums a verification up, a sentence to a line.
func VerifyVerdict(result *Verification) (lines []string) {
	switch {
	case result.Verdict == estimate.Fails:
		lines = append(lines, "Failed: launches go wrong under "+linesThat(result, estimate.Fails)+".")
	case result.Verdict == estimate.Slower:
		lines = append(lines, "Failed: the default is faster than "+linesThat(result, estimate.Slower)+".")
	case len(result.Rules) == 0 && result.Verdict == estimate.Unclear:
		lines = append(lines, "Inconclusive: none of the rules was measured.")
	case len(result.Rules) == 0:
		lines = append(lines, "Passed: the file has no rule that changes a call.")
	case result.Incomplete:
		lines = append(lines, "Inconclusive: the time budget ran out.")
	case result.Verdict == estimate.Unclear:
		lines = append(lines,
			fmt.Sprintf("Inconclusive: a loss of %s is not ruled out for %s.",
				share(result.MinGain), linesThat(result, estimate.Unclear)),
			"Next step: Run it again at a quieter time, or with more --repeats or a larger --min-gain.")
	default:
		lines = append(lines, fmt.Sprintf("Passed: no rule that was measured is %s slower than the default.",
			share(result.MinGain)))
	}
	if result.Passes() && len(result.Unmeasured) > 0 {
		lines = append(lines, "That leaves out "+plural.Count(len(result.Unmeasured), "unmeasured rule")+".")
	}
	if slices.ContainsFunc(result.Fallback, func(f Finding) bool {
		return f.Verdict == estimate.Slower || f.Verdict == estimate.Fails
	}) {
		lines = append(lines, "The fallback does harm; end the file with *,0,max,*,*,*,*,* to leave its calls alone.")
	}
	if result.BaseTuner != "" {
		lines = append(lines, defaultIsBaseTuners(result.BaseTuner))
	}
	return lines
}

// linesThat names the lines that have some verdict.
func linesThat(result *Verification, verdict estimate.Verdict) string {
	var numbers []string
	for _, f := range result.Rules {
		if f.Verdict == verdict {
			numbers = append(numbers, lineOf(f))
		}
	}
	numbers = slices.Compact(numbers)
	if len(numbers) == 1 {
		return "line " + numbers[0]
	}
	return "lines " + plural.FirstFew(numbers, maxListed, ", ")
}
