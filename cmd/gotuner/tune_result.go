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

	"gotuner/internal/control/desk"
	"gotuner/internal/launch"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/tune"
	"gotuner/internal/text/statusline"
)

// resultName is the file that has what --json would print.
const resultName = "result.json"

// showProgress has a tuning write its lines and keep its report up to date. It returns the writer for all other lines.
func showProgress(options *tune.Options, to io.Writer, invocation []string) io.Writer {
	progress := statusline.New(to)
	options.World, options.Progress = tune.RealWorld{}, progress
	options.OnStatus = func(s desk.Status) {
		// A job is rechecked for weeks, and each recheck has a line of its own.
		if s.Phase == desk.Idle || s.Phase == desk.Ended || s.Phase == desk.Rechecking && s.Stalled == "" {
			progress.Show("")
		} else {
			progress.Show(report.StatusLine(s))
		}
	}
	options.OnReport = func(result *report.Tuning) {
		result.RulesPath = filepath.Join(cmp.Or(result.OwnDir, options.Dir), experiment.RuleFileName)
		result.Deployment = deployment(result)
		page, err := pageOf(result, invocation)
		for _, dir := range []string{options.Dir, result.OwnDir} {
			if err == nil && dir != "" {
				_ = writeAtomically(filepath.Join(dir, experiment.ReportName), page) // the verdict meets the cause
			}
		}
	}
	return progress
}

func deliverTuning(c console, result *report.Tuning, options *tune.Options, invocation []string) error {
	if result.IsObservation {
		printWarnings(c, result.Warnings)
		return c.print(result, func(w io.Writer) {
			report.PrintTuning(w, result)
			fmt.Fprintln(w, report.ForecastText(result))
		})
	}
	result.Deployment, result.WrittenAt = deployment(result), cmp.Or(result.StoredAt, time.Now().Round(time.Second))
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
