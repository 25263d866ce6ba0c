package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gotuner/internal/launch"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/tune"
)

// resultName is the file in which a real run leaves what --json would print.
const resultName = "result.json"

// accompany leaves stdout to the job, and marks its own lines on stderr.
func accompany(c console, options *tune.Options) error {
	marked := &launch.Lines{Each: func(line []byte) { fmt.Fprintf(c.err, "gotuner: %s\n", line) }}
	options.Progress = marked
	status, err := tune.Accompany(options, func(result *report.Tuning) error {
		err := deliverTuning(console{out: marked, err: marked}, result, options)
		if err != nil && !errors.Is(err, errReported) {
			return err
		}
		var text bytes.Buffer
		if err := (console{out: &text, json: true}).print(result, nil); err != nil {
			return err
		}
		return writeAtomically(filepath.Join(options.Dir, resultName), text.Bytes())
	})
	if err != nil {
		return err
	}
	return jobEnded{status}
}

func deliverTuning(c console, result *report.Tuning, options *tune.Options) error {
	if result.IsObservation {
		printWarnings(c, result.Warnings)
		return c.print(result, func(w io.Writer) {
			report.PrintTuning(w, result)
			fmt.Fprintln(w, report.ForecastText(result))
		})
	}
	reportPath := filepath.Join(options.Dir, experiment.ReportName)
	result.Deployment = deployment(result, options)
	page, err := report.TunePage(result, report.Invocation{Command: launch.Quote(os.Args), Date: time.Now()})
	if err != nil {
		return err
	}
	var written []string
	for _, file := range []struct{ path, text string }{
		{result.RulesPath, result.RuleFile},
		{result.SettingsPath, report.SettingsFile(result)},
		{reportPath, string(page)},
	} {
		if file.path == "" {
			continue
		}
		if err := writeAtomically(file.path, []byte(file.text)); err != nil {
			return err
		}
		written = append(written, file.path)
	}
	printWarnings(c, result.Warnings)
	return c.report(result, result.Verdict == optimize.Inconclusive || result.IsSlower, func(w io.Writer) {
		report.PrintTuning(w, result)
		fmt.Fprintf(w, "Wrote %s.\n\n", strings.Join(written, ", "))
		fmt.Fprintln(w, strings.Join(report.TuneVerdict(result), "\n"))
		if result.Deployment != "" && !options.KeepsRunning {
			fmt.Fprintln(w, "To deploy that:", result.Deployment)
		}
	})
}

// deployment returns nothing unless there are rules worth deploying.
func deployment(result *report.Tuning, options *tune.Options) string {
	dir, err := filepath.Abs(options.Dir)
	if result.Verdict != optimize.FoundRules || err != nil {
		return ""
	}
	if filepath.Base(result.RulesPath) != experiment.RuleFileName {
		return "" // the folder's own file was edited
	}
	return launch.Quote([]string{"gotuner", "run", dir, "--"}) + " YOUR JOB..."
}
