package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gotuner/internal/launch"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/tune"
)

// resultName is the file that has what --json would print.
const resultName = "result.json"

func deliverTuning(c console, result *report.Tuning, options *tune.Options, invocation []string) error {
	if result.IsObservation {
		printWarnings(c, result.Warnings)
		return c.print(result, func(w io.Writer) {
			report.PrintTuning(w, result)
			fmt.Fprintln(w, report.ForecastText(result))
		})
	}
	result.Deployment = deployment(result)
	written, err := writeResult(result, options.Dir, invocation)
	if err != nil {
		return err
	}

	printWarnings(c, result.Warnings)
	return c.report(result, result.Verdict == estimate.Inconclusive || result.IsSlower, func(w io.Writer) {
		report.PrintTuning(w, result)
		fmt.Fprintf(w, "Wrote %s.\n\n", strings.Join(written, ", "))
		fmt.Fprintln(w, strings.Join(report.TuneVerdict(result), "\n"))
		if result.Deployment != "" && !options.KeepsRunning {
			fmt.Fprintln(w, "To deploy that:", result.Deployment)
		}
	})
}

// writeResult returns the paths that a user needs to know of.
func writeResult(result *report.Tuning, dir string, invocation []string) (written []string, err error) {
	page, err := pageOf(result, invocation)
	var asJSON bytes.Buffer
	if err := cmp.Or(err, (console{out: &asJSON, json: true}).print(result, nil)); err != nil {
		return nil, err
	}

	type file struct {
		path     string
		contents []byte
	}
	files := []file{
		{result.RulesPath, []byte(result.RuleFile)},
		{result.SettingsPath, []byte(report.SettingsFile(result))},
		{filepath.Join(dir, experiment.ReportName), page},
	}
	files = slices.DeleteFunc(files, func(f file) bool { return f.path == "" })
	for _, f := range files {
		written = append(written, f.path)
	}
	if own := result.OwnDir; own != "" && result.RuleFile != "" {
		files = append(files,
			file{filepath.Join(own, experiment.RuleFileName), []byte(result.RuleFile)},
			file{filepath.Join(own, experiment.ReportName), page},
			file{filepath.Join(own, resultName), asJSON.Bytes()})
	}

	// Whoever waits for the folder's own result finds the other files there already.
	for _, f := range append(files, file{filepath.Join(dir, resultName), asJSON.Bytes()}) {
		if err := writeAtomically(f.path, f.contents); err != nil {
			return nil, err
		}
	}
	return written, nil
}

// pageOf keeps the report of a stored verdict, which had more to show than was stored.
func pageOf(result *report.Tuning, invocation []string) ([]byte, error) {
	if !result.StoredAt.IsZero() && result.OwnDir != "" {
		if page, err := os.ReadFile(filepath.Join(result.OwnDir, experiment.ReportName)); err == nil {
			return page, nil
		}
	}
	return report.TunePage(result, report.Invocation{Command: launch.Quote(invocation), Date: time.Now()})
}

// deployment returns nothing unless there are rules worth deploying.
func deployment(result *report.Tuning) string {
	dir, err := filepath.Abs(filepath.Dir(result.RulesPath))
	if result.Verdict != estimate.FoundRules || err != nil {
		return ""
	}
	if filepath.Base(result.RulesPath) != experiment.RuleFileName {
		return "" // the folder's own file was edited
	}
	return launch.Quote([]string{"gotuner", "run", dir, "--"}) + " YOUR JOB..."
}
