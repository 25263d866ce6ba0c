package report

import (
	"fmt"
	"html/template"
	"io"
	"time"

	"gotuner/internal/measure/optimize"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// TuneVerdict sums the tuning of a job up, a sentence to a line.
func TuneVerdict(result *Tuning) (lines []string) {
	subject := "the best candidates"
	if result.Given != "" {
		subject = safetext.Printable(result.Given)
	}
	switch result.Verdict {
	case optimize.FoundRules:
		if result.Given == "" {
			subject = plural.Count(len(result.Rules), "new rule")
		}
	case optimize.NoGain:
		headline := "No gain: nothing that was tried saves " + share(result.MinGain) + " of the step time."
		if result.IsSlower {
			headline = "Failed: " + subject + " slows the job down."
		}
		lines = append(lines, headline)
	default:
		lines = append(lines, "Inconclusive: "+result.Reason)
	}
	if result.Gain != nil {
		lines = append(lines, fmt.Sprintf("With %s, a step is %s than with %s, over %d fresh steps.", subject,
			gainWithMargin(*result.Gain, *result.Margin), safetext.Printable(result.Baseline), result.ConfirmedSteps))
	}
	if result.BaseTuner != "" && result.Verdict != optimize.Inconclusive {
		lines = append(lines, keepBaseTuner(result.BaseTuner, result.BaseTunerSetting))
	}
	if result.Incomplete && result.Verdict == optimize.FoundRules {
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

// AskForLaunch tells the user what to do about a launch.
func AskForLaunch(next *NextLaunch) string {
	length := plural.Count(next.Steps, "step")
	if next.Seconds > 0 {
		length += fmt.Sprintf(", which is about %s after its start", time.Duration(next.Seconds)*time.Second)
	}
	return "Launch your job with these variables on every rank, and then run this command again.\n" +
		"It needs to run for " + length + "."
}

func gainWithMargin(gain, margin float64) string {
	if gain < 0 {
		return fmt.Sprintf("%.1f%% slower (+/- %.1f)", -100*gain, 100*margin)
	}
	return fmt.Sprintf("%.1f%% faster (+/- %.1f)", 100*gain, 100*margin)
}

// PrintTuning writes the job's classes of calls, with tabs between the columns, and the new rules.
func PrintTuning(w io.Writer, result *Tuning) {
	if result.Classes == nil {
		return
	}
	fmt.Fprintf(w, "\n%s\n  CALLS\tPER STEP\tGPU TIME\tBASELINE RUNS\n", stepSummary(result))
	for _, class := range result.Classes {
		fmt.Fprintf(w, "  %s\t%.3g\t%.1f%%\t%s\n", class.Description, class.CallsPerStep, 100*class.Share, class.Usual)
	}
	fmt.Fprintln(w)
	if result.Given == "" {
		for _, rule := range result.Rules {
			fmt.Fprintln(w, rule.Text)
		}
	}
}

func stepSummary(result *Tuning) string {
	return fmt.Sprintf("A step takes %.1f ms, and collectives run during %.0f%% of it. The tuning took %s in %s.",
		result.StepMillis, 100*result.CollectiveShare,
		plural.Count(result.Steps, "step"), plural.Count(result.Launches, "launch"))
}

// TunePage returns the HTML page for the tuning of a job.
func TunePage(result *Tuning, invocation Invocation) ([]byte, error) {
	functions := template.FuncMap{
		"verdict": TuneVerdict, "stepSummary": stepSummary, "gainWithMargin": gainWithMargin, "stepFigure": stepFigure,
		"percent": func(part float64) string { return fmt.Sprintf("%.1f%%", 100*part) },
	}
	return render("tuning.html", functions, struct {
		*Tuning
		Invocation
	}{result, invocation})
}
