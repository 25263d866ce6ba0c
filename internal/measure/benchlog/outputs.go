package benchlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"gotuner/config"
)

// ErrInputIsOutput says that writing a result would destroy a file that was given to be read.
var ErrInputIsOutput = errors.New("both an input and an output")

// isOutput reports whether the caller will write to the file, under any name or link.
func (r *Reader) isOutput(path string) bool {
	return slices.ContainsFunc(r.Outputs, func(output string) bool { return isSameFile(path, output) })
}

func inputIsOutput(path string) error { return fmt.Errorf("%s is %w", path, ErrInputIsOutput) }

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// isEarlierResult reports whether a file is a rule file or a report, or has nothing to lose.
func isEarlierResult(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return true
	}
	if isReport(path) {
		return true
	}
	rules, err := config.Read(path)
	return err == nil && len(rules.Rules) > 0 && rules.BadLines == 0
}

func isReport(path string) bool {
	contents, err := os.Open(path)
	if err != nil {
		return false
	}
	defer contents.Close()
	start, err := io.ReadAll(io.LimitReader(contents, sniffBytes))
	return err == nil && bytes.HasPrefix(start, []byte("<!DOCTYPE html>")) && bytes.Contains(start, []byte("gotuner"))
}
