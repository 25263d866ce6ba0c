package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"gotuner/config"
	"gotuner/internal/deploy"
	"gotuner/internal/job/origin"
	"gotuner/internal/rules/lint"
	"gotuner/internal/text/plural"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Find errors and likely mistakes in rule files",
		Long: "Print FILE:LINE: error|warning: cause for each finding, and nothing for a clean file.\n" +
			"An error is a line that the plugin would skip. Exit 1 on errors, or on warnings with --strict.",
		Example: "  gotuner check nccl_tuner.conf\n  gotuner check --strict --json rules/*.conf",
		Args:    cobra.MinimumNArgs(1),
	}
	strict := cmd.Flags().Bool("strict", false, "exit 1 on warnings too")
	readFallback := addFallbackFlag(cmd)
	return withAction(cmd, func(c console, paths []string) error {
		fallback := readFallback()
		findings := []lint.Finding{}
		for _, path := range paths {
			findings = append(findings, checkFile(path, fallback)...)
		}
		fails := func(f lint.Finding) bool { return *strict || f.Severity == lint.Error }
		failed := slices.ContainsFunc(findings, fails)
		return c.report(map[string]any{"findings": findings}, failed, func(w io.Writer) { printLines(w, findings) })
	})
}

func checkFile(path string, fallback config.Fallback) []lint.Finding {
	file, err := config.Read(deploy.RulesPath(path))
	if err != nil {
		// The finding names the path itself, so its message is only the cause.
		cause := cmp.Or(errors.Unwrap(err), err)
		return []lint.Finding{{File: path, Severity: lint.Error, Kind: "unreadable", Message: cause.Error()}}
	}
	return lint.Check(file, fallback)
}

func printLines[T any](w io.Writer, lines []T) {
	for _, line := range lines {
		fmt.Fprintln(w, line)
	}
}

// readRules reads a rule file, and prints the lines that the plugin would skip.
func readRules(c console, path string) (*config.File, error) {
	file, err := config.Read(deploy.RulesPath(path))
	if err == nil {
		printLines(c.err, lint.Errors(file))
	}
	return file, err
}

// readSoundRules is readRules for work whose result would mislead if a line had been skipped.
func readSoundRules(c console, path string) (*config.File, error) {
	file, err := readRules(c, path)
	if err == nil && file.BadLines > 0 {
		return nil, fmt.Errorf("%s has %s; fix the file first", path, plural.Count(file.BadLines, "bad line"))
	}
	return file, err
}

// readComments returns a rule file's text, and the settings that it records.
func readComments(path string) (lines []string, settings origin.Settings, err error) {
	if lines, err = config.ReadLines(deploy.RulesPath(path)); err != nil {
		return nil, nil, err
	}
	if settings, err = origin.FindSettings(lines); err != nil {
		return nil, nil, fmt.Errorf("%s:%w", path, err)
	}
	return lines, settings, nil
}
