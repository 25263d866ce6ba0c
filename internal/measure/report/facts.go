package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gotuner/internal/lists"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report/bytesize"
	"gotuner/internal/measure/sample"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// This file says where and how a setup was measured. A fact that no source told is "".

const howToLearnChoice = "gotuner sweep records it under NCCL without a base tuner, and so does a log of the " +
	"default that was made with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,TUNING"

const dateLayout = "2006-01-02 15:04"

// maxDisturbedNamed is how many candidates with disturbed launches are named.
const maxDisturbedNamed = 3

// launchDates names no time zone, because most logs tell only what their host's clock showed.
func launchDates(p sample.Provenance) string {
	if p.First.IsZero() {
		return ""
	}
	return strings.Join(slices.Compact([]string{p.First.Format(dateLayout), p.Last.Format(dateLayout)}), " to ")
}

func hosts(p sample.Provenance, shown int) string {
	text := safetext.Printable(plural.FirstFew(p.Hosts, shown, ", "))
	if p.HostsDiffer {
		text += " (not the same in every launch)"
	}
	return text
}

// baselineChoices says what NCCL chose for each run of sizes.
func baselineChoices(s *optimize.SetupResult) string {
	if !slices.ContainsFunc(s.Rows, func(row optimize.Row) bool { return row.BaselineCell != "" }) {
		return ""
	}
	var parts []string
	for _, run := range lists.Runs(s.Rows, func(a, b optimize.Row) bool { return a.BaselineCell == b.BaselineCell }) {
		first, last := run[0], run[len(run)-1]
		parts = append(parts, cmp.Or(first.BaselineCell, "unknown")+" "+bytesize.Where(first.Bytes, last.Bytes))
	}
	return strings.Join(parts, ", ")
}

func lacksBaselineChoice(s *optimize.SetupResult) bool {
	return slices.ContainsFunc(s.Rows, func(row optimize.Row) bool { return row.BaselineCell == "" })
}

// setAside counts the times of disturbed launches, and names the candidates that had the most.
func setAside(table *sample.Table) string {
	counts := map[sample.Candidate]int{}
	var disturbed []sample.Candidate
	allTimes, allSetAside := 0, 0
	for _, curve := range table.Curves() {
		for _, point := range curve.Points {
			counts[curve.Candidate] += point.SetAside
			allSetAside += point.SetAside
			allTimes += point.SetAside + point.Launches
		}
		if counts[curve.Candidate] > 0 {
			disturbed = append(disturbed, curve.Candidate)
		}
	}
	if allSetAside == 0 {
		return ""
	}
	slices.SortStableFunc(disturbed, func(a, b sample.Candidate) int { return cmp.Compare(counts[b], counts[a]) })
	var parts []string
	unnamed := allSetAside
	for _, candidate := range disturbed[:min(maxDisturbedNamed, len(disturbed))] {
		parts = append(parts, fmt.Sprintf("%d of %s", counts[candidate], candidate))
		unnamed -= counts[candidate]
	}
	if unnamed > 0 {
		parts = append(parts, fmt.Sprintf("%d of others", unnamed))
	}
	return fmt.Sprintf("%d of %d timings, from disturbed launches (%s)",
		allSetAside, allTimes, strings.Join(parts, ", "))
}
