package report

import (
	"cmp"
	"fmt"
	"html/template"
	"math"

	"gotuner/internal/measure/estimate"
)

// TunePage returns the HTML page for the tuning of a job.
func TunePage(result *Tuning, invocation Invocation) ([]byte, error) {
	functions := template.FuncMap{
		"verdict":           headlineFirst,
		"stepSummary":       StepSummary,
		"effort":            effort,
		"gainWithMargin":    GainWithMargin,
		"timelineChart":     timelineChart,
		"confirmationChart": confirmationChart,
		"launchChart":       launchChart,
		"launchRows":        launchRows,
		"hoursSaved":        hoursSaved,
		"duration":          duration,
		"percent":           percent,
		"perStep":           perStep,
		"next":              func(index int) int { return index + 1 },
	}
	return render("tuning.html", functions, struct {
		*Tuning
		Invocation
	}{result, invocation})
}

// headlineFirst returns a verdict whose first sentence can stand alone.
func headlineFirst(result *Tuning) []string {
	lines := TuneVerdict(result)
	switch {
	case result.Parts == nil:
		return lines
	case result.Verdict == estimate.FoundRules:
		gain := GainWithMargin(*result.Gain, *result.Margin)
		return append([]string{fmt.Sprintf("With %s, the job is %s.", nameChanges(result), gain)}, lines...)
	}
	return append([]string{"Neither settings nor rules were proven to gain."}, lines...)
}

// hoursSaved is for the work that the baseline does in a day. It is "" unless there is a proven gain.
func hoursSaved(result *Tuning) string {
	if result.Verdict != estimate.FoundRules || result.Gain == nil || result.GPUs == 0 {
		return ""
	}
	hours := 24 * float64(result.GPUs)
	return fmt.Sprintf("%s GPU-hours a day (+/- %s), of the %s that the job takes under the baseline",
		rounded(hours**result.Gain, 2), rounded(hours**result.Margin, 1), rounded(hours, 2))
}

// A launchRow has the launches that ran one change, or the baseline.
type launchRow struct {
	Change
	Dots []launchDot
}

type launchDot struct {
	Run
	// Percent is its place between the lowest figure of all launches and the highest.
	Percent float64
}

func launchRows(whole *WholeLaunches) []launchRow {
	rows := []launchRow{{Change: Change{Name: "the baseline"}}}
	for _, change := range whole.Changes {
		rows = append(rows, launchRow{Change: change})
	}
	lowest, highest := math.Inf(1), math.Inf(-1)
	for _, run := range whole.Runs {
		lowest, highest = min(lowest, run.Figures[0]), max(highest, run.Figures[0])
	}
	for _, run := range whole.Runs {
		const margin = 3
		dot := launchDot{run, math.Round(margin + (100-2*margin)*(run.Figures[0]-lowest)/cmp.Or(highest-lowest, 1))}
		if run.Side == UnderBaseline {
			rows[0].Dots = append(rows[0].Dots, dot)
		}
		for _, change := range run.Changes {
			rows[1+change].Dots = append(rows[1+change].Dots, dot)
		}
	}
	return rows
}
