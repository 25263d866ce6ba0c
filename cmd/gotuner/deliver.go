package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"gotuner/internal/launch"
	"gotuner/internal/measure/benchlog"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report"
)

// deliver writes the files that have a path, and prints the result.
func deliver(c console, result *optimize.Result, inventory *benchlog.Inventory, rulesPath, reportPath string) error {
	c = c.apartFrom(rulesPath, reportPath)
	var input strings.Builder
	inventory.Print(&input)
	var written []string
	if reportPath != "" {
		invocation := report.Invocation{Command: launch.Quote(os.Args), Date: time.Now(), Input: input.String()}
		page, err := report.Page(result, invocation)
		if err != nil {
			return err
		}
		if err := writeAtomically(reportPath, page); err != nil {
			return err
		}
		written = append(written, reportPath)
	}
	if rulesPath != "" {
		if err := writeAtomically(rulesPath, []byte(report.RuleFile(result))); err != nil {
			return err
		}
		written = append([]string{rulesPath}, written...)
	}

	asJSON := struct {
		*optimize.Result
		Input *benchlog.Inventory `json:"input"`
	}{result, inventory}
	err := c.print(asJSON, func(w io.Writer) {
		fmt.Fprint(w, &input)
		report.Print(w, result)
		if written != nil {
			fmt.Fprintf(w, "Wrote %s.\n", strings.Join(written, " and "))
		}
	})
	printWarnings(c, result.Warnings)
	if err != nil || c.json {
		return err
	}
	// The verdict comes after the warnings, so that it is the last thing in the terminal.
	_, err = fmt.Fprintf(c.out, "\n%s\n", strings.Join(report.Verdict(result), "\n"))
	return err
}

// apartFrom returns a console that leaves stdout to any of some files that is written there.
func (c console) apartFrom(paths ...string) console {
	if slices.ContainsFunc(paths, isStdout) {
		c.out = c.err
	}
	return c
}

func isStdout(path string) bool {
	file, fileErr := os.Stat(path)
	stdout, stdoutErr := os.Stdout.Stat()
	return path != os.DevNull && fileErr == nil && stdoutErr == nil && os.SameFile(file, stdout)
}

// writeAtomically never shows a starting job half a file.
// It writes through a link, and into a device such as /dev/stdout.
func writeAtomically(path string, contents []byte) error {
	if isStdout(path) {
		_, err := os.Stdout.Write(contents)
		return err
	}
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
