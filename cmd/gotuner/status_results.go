package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/internal/jsonfile"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/tune"
	"gotuner/internal/text/safetext"
	"gotuner/match"
)

// A storedResult sums up one job's verdict in a folder.
type storedResult struct {
	Folder  string              `json:"folder"`
	Job     string              `json:"job"`
	Shapes  []match.Comm        `json:"shapes"`
	GPU     string              `json:"gpu"`
	Library string              `json:"library"`
	Verdict estimate.Conclusion `json:"verdict"`
	Gain    *float64            `json:"gain"`
	Margin  *float64            `json:"margin"`
	Date    time.Time           `json:"date"`
}

// readResults returns those of a folder, oldest first.
func readResults(dir string) (results []storedResult) {
	entries, _ := os.ReadDir(filepath.Join(dir, tune.TuningsName)) // whole launches have no such folder
	for _, entry := range entries {
		if result, ok := readResult(filepath.Join(dir, tune.TuningsName, entry.Name())); ok {
			results = append(results, result)
		}
	}
	// The folder's own is mostly a copy of one of those.
	own, ok := readResult(dir)
	if ok && !slices.ContainsFunc(results, func(r storedResult) bool { return r.Date.Equal(own.Date) }) {
		results = append(results, own)
	}
	slices.SortStableFunc(results, func(a, b storedResult) int { return a.Date.Compare(b.Date) })
	return results
}

// readResult makes do with the rule file where that is all, as in older releases.
func readResult(dir string) (result storedResult, ok bool) {
	rulesPath, resultPath := filepath.Join(dir, experiment.RuleFileName), filepath.Join(dir, resultName)
	for _, path := range []string{rulesPath, resultPath} {
		if info, err := os.Stat(path); err == nil {
			result.Date, ok = info.ModTime().Round(time.Second), true
		}
	}

	lines, _ := config.ReadLines(rulesPath) // a tuning that was cut short has none
	origins := origin.Find(lines)
	facts := origin.Summarize(origins)
	result.GPU, result.Library = origin.List(facts.GPUs), origin.List(facts.Libraries)
	result.Shapes = origin.Shapes(origins)
	_ = jsonfile.Read(resultPath, &result) // what cannot be read stays unknown
	result.Folder = dir
	return result, ok
}

func listResults(c console, dirs []string) error {
	results := []storedResult{} // JSON shows this as [], not as null
	for _, dir := range dirs {
		own := readResults(dir)
		if own == nil {
			printWarnings(c, []string{dir + " has no result"})
		}
		results = append(results, own...)
	}
	return c.print(map[string]any{"results": results}, func(w io.Writer) { printResults(w, results) })
}

func printResults(w io.Writer, results []storedResult) {
	// The end of a command names the script and its settings, which tell jobs apart.
	const mostJobRunes = 50
	fmt.Fprintln(w, "FOLDER\tJOB\tNODES/RANKS\tGPU\tNCCL\tVERDICT\tDATE")
	for _, r := range results {
		var shapes []string
		for _, shape := range r.Shapes {
			shapes = append(shapes, fmt.Sprintf("%d/%d", shape.Nodes, shape.Ranks))
		}
		verdict := string(r.Verdict)
		if r.Verdict == estimate.FoundRules && r.Gain != nil && r.Margin != nil {
			verdict += ", " + report.GainWithMargin(*r.Gain, *r.Margin)
		}
		job := ansi.TruncateLeft(r.Job, ansi.StringWidth(r.Job)-mostJobRunes, "...")
		cells := []string{r.Folder, job, strings.Join(shapes, " "), r.GPU, r.Library, verdict}
		for _, cell := range cells {
			fmt.Fprint(w, safetext.Printable(cmp.Or(cell, "unknown")), "\t")
		}
		fmt.Fprintln(w, r.Date.Local().Format("2006-01-02 15:04"))
	}
}
