package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"gotuner/internal/job/text/safetext"
	"gotuner/internal/measure/benchlog"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report"
)

func optimizeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "optimize [LABEL=]PATH... -o FILE",
		Short: "Turn benchmark logs into rules that beat NCCL's default",
		Long: "Read files and folders of nccl-tests or rccl-tests output, as text or JSON, or NVIDIA's performance CSV.\n" +
			"Write a rule only where a candidate beats the default by more than the noise and the minimum gain.\n" +
			"What was forced comes from the log, else from LABEL, else from file and folder names.",
		Example: "  gotuner optimize logs/ -o nccl_tuner.conf --report report.html\n" +
			"  gotuner optimize default=monday/ tree-ll128=tuesday/ -o nccl_tuner.conf",
		Args: cobra.MinimumNArgs(1),
	}
	output := cmd.Flags().StringP("output", "o", "", "the rule `file` to write (default: only print the result)")
	reportPath := cmd.Flags().String("report", "", "also write an HTML report to this `file`")
	var options optimize.Options
	addMinGainFlag(cmd, &options.MinGain)

	return withAction(cmd, func(c console, args []string) error {
		var data optimize.Dataset
		reader := benchlog.Reader{Visit: data.Add}
		for _, arg := range args {
			source, err := benchlog.ParseSource(arg)
			if err != nil {
				return misuse{err}
			}
			if isSameFile(source.Path, *output) || isSameFile(source.Path, *reportPath) {
				return misusef("%s is both an input and an output", source.Path)
			}
			if err := reader.Read(source); err != nil {
				return err
			}
		}
		result, err := optimize.Optimize(&data, options)
		if err != nil {
			reader.Print(c.err)
			if result != nil {
				printWarnings(c, result.Warnings)
			}
			return err
		}
		return deliver(c, result, &reader.Inventory, *output, *reportPath)
	})
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func addMinGainFlag(cmd *cobra.Command, gain *float64) {
	addFlag(cmd, gain, func(text string) (float64, error) {
		number, hasSign := strings.CutSuffix(text, "%")
		percent, err := strconv.ParseFloat(number, 64)
		switch {
		case err != nil || !(percent >= 0 && percent < 100):
			return 0, errors.New("write a percentage from 0 to 99, such as 5%")
		case !hasSign && percent > 0 && percent < 1:
			return 0, fmt.Errorf("that is ambiguous; write %.4g%% or %s%%", 100*percent, number)
		}
		return percent / 100, nil
	}, "min-gain", "percent", "5%", "the share of the default's time that a rule must save")
}

func printWarnings(c console, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(c.err, "warning:", safetext.Printable(warning))
	}
}

// deliver writes the files that have a path, and prints the result.
func deliver(c console, result *optimize.Result, inventory *benchlog.Inventory, rulesPath, reportPath string) error {
	var written []string
	if reportPath != "" {
		page, err := report.Render(result, inventory)
		if err == nil {
			err = writeAtomically(reportPath, page)
		}
		if err != nil {
			return err
		}
		written = append(written, reportPath)
	}
	if rulesPath != "" {
		if err := writeAtomically(rulesPath, []byte(result.RuleFile())); err != nil {
			return err
		}
		written = append([]string{rulesPath}, written...)
	}
	defer printWarnings(c, result.Warnings)
	return c.print(struct {
		*optimize.Result
		Input *benchlog.Inventory `json:"input"`
	}{result, inventory}, func(w io.Writer) {
		inventory.Print(w)
		result.Print(w)
		if written != nil {
			fmt.Fprintf(w, "Wrote %s.\n", strings.Join(written, " and "))
		}
	})
}

// writeAtomically never shows a starting job half a file. It writes through a link, and into a device such as /dev/stdout.
func writeAtomically(path string, contents []byte) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, contents, 0o666)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := renameio.WriteFile(path, contents, 0o666); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}
