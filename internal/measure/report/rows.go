package report

import (
	"fmt"

	"gotuner/internal/lists"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report/bytesize"
	"gotuner/internal/measure/sample"
	"gotuner/internal/text/plural"
)

func isTuned(row optimize.Row) bool { return row.Candidate != sample.Baseline }

// cells returns a row as text: size, baseline, tuned, gain and choice.
func cells(row optimize.Row) []string {
	tuned, gain := "-", "-"
	if row.TunedMicros > 0 && isTuned(row) {
		tuned = fmt.Sprintf("%.1f", row.TunedMicros)
		gain = fmt.Sprintf("%.1f%%", 100*(1-row.TunedMicros/row.BaselineMicros))
	}
	return []string{bytesize.Format(row.Bytes), fmt.Sprintf("%.1f", row.BaselineMicros), tuned, gain, choiceOf(row)}
}

func choiceOf(row optimize.Row) string {
	choice := row.Candidate.String()
	switch {
	case row.BaselineCell == "":
	case isTuned(row):
		choice += " instead of " + row.BaselineCell
	default:
		choice += fmt.Sprintf(" (%s)", row.BaselineCell)
	}
	if row.Calls > 0 {
		choice += fmt.Sprintf(", %s in the job", plural.Count(row.Calls, "call"))
	}
	return choice
}

// foldedCells is cells for all rows, with one line for each run of sizes at which nothing changes.
func foldedCells(rows []optimize.Row) (lines [][]string) {
	isPlain := func(row optimize.Row) bool { return !isTuned(row) && row.Calls == 0 }
	areAlike := func(a, b optimize.Row) bool { return isPlain(a) && isPlain(b) && a.BaselineCell == b.BaselineCell }
	for _, run := range lists.Runs(rows, areAlike) {
		first, last := run[0], run[len(run)-1]
		if len(run) == 1 {
			lines = append(lines, cells(first))
			continue
		}
		sizes := bytesize.Format(first.Bytes) + " to " + bytesize.Format(last.Bytes)
		times := fmt.Sprintf("%.1f to %.1f", first.BaselineMicros, last.BaselineMicros)
		choice := fmt.Sprintf("%s at %d sizes", choiceOf(first), len(run))
		lines = append(lines, []string{sizes, times, "-", "-", choice})
	}
	return lines
}
