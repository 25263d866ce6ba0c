package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// TuneVerdict sums the tuning of a job up, a sentence to a line.
func TuneVerdict(result *Tuning) (lines []string) {
	if result.Parts != nil {
		return verdictOfParts(result)
	}
	if result.InProgress != "" {
		return []string{"No verdict yet. " + result.InProgress}
	}
	subject := "the best candidates"
	if result.IsWithdrawn {
		subject = "those rules"
	}
	if result.Given != "" {
		subject = safetext.Printable(result.Given)
	}
	switch result.Verdict {
	case estimate.FoundRules:
		if result.Given == "" && result.Whole != nil {
			subject = nameChanges(result)
		} else if result.Given == "" {
			subject = plural.Count(len(result.Rules), "new rule")
		}
	case estimate.NoGain:
		headline := fmt.Sprintf("No gain: nothing that was tried saves %s of the %s time.",
			share(result.MinGain), result.Unit())
		if result.IsSlower {
			headline = "Failed: " + subject + " slows the job down."
		}
		lines = append(lines, headline)
	default:
		lines = append(lines, "Inconclusive: "+result.Reason)
	}
	if result.Gain != nil {
		lines = append(lines, fmt.Sprintf("With %s, %s.", subject, confirmedGain(result)))
	}
	if result.LongestBlock > 0 {
		lines = append(lines, fmt.Sprintf(
			"The longest block had %s (%s), so an effect that builds up more slowly would not show.",
			plural.Count(result.LongestBlock, result.Unit()), duration(result.StretchSeconds)))
	}
	if result.LatestRecheck != "" {
		lines = append(lines, result.LatestRecheck)
	}
	if result.IsExact {
		lines = append(lines, "Reductions were left alone, so that the job's sums stay the same bit for bit.")
	}
	if result.SlowRank != nil {
		lines = append(lines, result.SlowRank.String())
	}
	if aside := result.SetAside; aside != nil {
		const format = "Rare stalls, such as checkpoints, were set aside, and count equally for both: " +
			"%s of the time with the baseline, and %s with the rules. Left where they fell, they make it %s."
		lines = append(lines, fmt.Sprintf(format, percent(aside.Baseline), percent(aside.Rules),
			GainWithMargin(aside.Gain, aside.Margin)))
	}
	if result.Whole != nil {
		lines = append(lines, result.Whole.caveats()...)
	}
	if result.LostSeconds != nil {
		lines = append(lines, costOfTrials(result))
	}
	if result.BaseTuner != "" && result.Verdict != estimate.Inconclusive {
		lines = append(lines, keepBaseTuner(result.BaseTuner, result.BaseTunerSetting))
	}
	if result.Incomplete && result.Verdict == estimate.FoundRules {
		lines = append(lines, "The time budget ran out, so there may be more to find.")
	}
	if !result.StoredAt.IsZero() {
		lines = append(lines, fmt.Sprintf("This is the stored verdict of %s, and nothing was measured now. "+
			"To measure again, choose another --out.", result.StoredAt.Local().Format(dateLayout)))
	}
	if result.NextStep != "" {
		lines = append(lines, "Next step: "+result.NextStep)
	}
	return lines
}

// RecheckText says what the latest rechecks show of rules that stay.
func RecheckText(gain, margin float64, longestBlock int) string {
	return fmt.Sprintf("Recheck: the rules are %s, in blocks of up to %s. They stay.",
		GainWithMargin(gain, margin), plural.Count(longestBlock, "step"))
}

// AskForLaunch tells the user what to do about a launch.
func AskForLaunch(next *NextLaunch) string {
	length := plural.Count(next.Steps, "step")
	if next.Seconds > 0 {
		length += fmt.Sprintf(", which is about %s after its start", duration(next.Seconds))
	}
	return "Launch your job with these variables on every rank, and then run this command again.\n" +
		"It needs to run for " + length + "."
}

func confirmedGain(result *Tuning) string {
	if result.Whole != nil {
		return gainOfLaunches(result)
	}
	return fmt.Sprintf("a %s is %s than with %s, over %d fresh %[1]ss", result.Unit(),
		GainWithMargin(*result.Gain, *result.Margin), safetext.Printable(result.Baseline), result.ConfirmedSteps)
}

func percent(part float64) string { return fmt.Sprintf("%.1f%%", 100*part) }

// ShareText returns the share for people.
func (left LeftOut) ShareText() string {
	if left.Share == nil {
		return "unknown"
	}
	return percent(*left.Share)
}

// perStep keeps thousands of calls from getting an exponent.
func perStep(calls float64) string {
	return strconv.FormatFloat(math.Round(100*calls)/100, 'f', -1, 64)
}

// GainWithMargin takes shares of the baseline's time.
func GainWithMargin(gain, margin float64) string {
	if gain < 0 {
		return fmt.Sprintf("%.1f%% slower (+/- %.1f)", -100*gain, 100*margin)
	}
	return fmt.Sprintf("%.1f%% faster (+/- %.1f)", 100*gain, 100*margin)
}

// PrintTuning writes what was tried, with tabs between the columns, and the new rules and settings.
func PrintTuning(w io.Writer, result *Tuning) {
	hasChanges := result.Whole != nil && result.Whole.Changes != nil
	if !hasChanges && result.Classes == nil {
		return
	}
	if hasChanges {
		printChanges(w, result)
	}
	if result.Classes != nil {
		printClasses(w, result)
	}
	fmt.Fprintln(w)
	if result.Given == "" {
		for _, rule := range result.Rules {
			fmt.Fprintln(w, rule.Text)
		}
	}
	for _, setting := range result.SettingList() {
		fmt.Fprintln(w, safetext.Printable(setting))
	}
}

func printClasses(w io.Writer, result *Tuning) {
	fmt.Fprintf(w, "\n%s %s\n  CALLS\tPER %s\tGPU TIME\tBASELINE RUNS\n",
		StepSummary(result), effort(result), strings.ToUpper(result.Unit()))
	for _, class := range result.TunedClasses() {
		fmt.Fprintf(w, "  %s\t%s\t%s\t%s\n",
			class.Description, perStep(class.CallsPerStep), percent(class.Share), class.Usual)
	}
	if result.NotableLeftOut() != nil {
		fmt.Fprint(w, "\n  LEFT OUT\tGPU TIME\tBECAUSE\n")
	}
	for _, left := range result.NotableLeftOut() {
		fmt.Fprintf(w, "  %s\t%s\t%s\n", left.Calls, left.ShareText(), left.Reason)
	}
	if line := result.NegligibleCalls(); line != "" {
		fmt.Fprintln(w, "  "+line)
	}
}

// TunedClasses returns those that were not left out.
func (t *Tuning) TunedClasses() []Class {
	return slices.DeleteFunc(slices.Clone(t.Classes), func(class Class) bool {
		isOwn := func(left LeftOut) bool { return left.Calls == class.Description }
		return class.Tried == nil && slices.ContainsFunc(t.LeftOut, isOwn)
	})
}

func (t *Tuning) isNegligible(left LeftOut) bool {
	return left.Share != nil && *left.Share < t.MinGain/4
}

// NotableLeftOut returns the calls that were left out, and that deserve a line each.
func (t *Tuning) NotableLeftOut() (notable []LeftOut) {
	for _, left := range t.LeftOut {
		if !t.isNegligible(left) {
			notable = append(notable, left)
		}
	}
	return notable
}

// NegligibleCalls sums the others up in a sentence, or is "".
func (t *Tuning) NegligibleCalls() string {
	count, total := 0, 0.0
	for _, left := range t.LeftOut {
		if t.isNegligible(left) {
			count, total = count+1, total+*left.Share
		}
	}
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("Nothing was tried for %s of call, with %s of the time in all.",
		plural.Count(count, "negligible kind"), percent(total))
}

// StepSummary says what the observation took for the step.
func StepSummary(result *Tuning) string {
	subject := "A step"
	if result.IsBlock {
		subject = "The calls do not show where a step ends, so a cycle from one pause to the next is timed. It"
	}
	return fmt.Sprintf("%s takes %s, and collectives run during %.0f%% of it.",
		subject, duration(result.StepMillis/1e3), 100*result.CollectiveShare)
}

func effort(result *Tuning) string {
	return fmt.Sprintf("The tuning took %s in %s.",
		plural.Count(result.Steps, result.Unit()), plural.Count(result.Launches, "launch"))
}
