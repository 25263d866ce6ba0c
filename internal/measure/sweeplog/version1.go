package sweeplog

import (
	"regexp"
	"strconv"
	"strings"

	"gotuner/internal/job/record"
)

// Logs of format version 1 hold sentences where later ones hold records. This file migrates them as they are read.
// Its patterns describe files that users have stored, so they never change.

const (
	version1Rules   = "# gotuner rules: "
	version1Command = "# gotuner command: "
	version1Failure = "# gotuner failure: "
	version1Record  = "TUNER/gotuner: confirm "
)

var (
	version1Loaded     = regexp.MustCompile(`^loaded, nodes (\d+), ranks (\d+);`)
	version1PassedOver = regexp.MustCompile(`^line (\d+) passed over;`)
	version1Applied    = regexp.MustCompile(`^line (\d+) applied, offered ([0-9a-f]+), cheapest (\d+);`)
	version1Untuned    = regexp.MustCompile(`^(only \d+ of|the benchmark ran on one rank)`)
)

// readVersion1Header reports whether the line is one of a version 1 header.
func (l *Log) readVersion1Header(line string) bool {
	if l.Version != 1 {
		return false
	}
	if rules, ok := strings.CutPrefix(line, version1Rules); ok {
		l.setHeader(Header{Rules: rules})
		return true
	}
	if command, ok := strings.CutPrefix(line, version1Command); ok {
		l.Command = command
		return true
	}
	if message, ok := strings.CutPrefix(line, version1Failure); ok {
		l.Failure = &Failure{Kind: version1FailureKind(message), Message: message}
		return true
	}
	return false
}

func version1FailureKind(message string) FailureKind {
	switch {
	case strings.HasPrefix(message, "timed out"):
		return TimedOut
	case strings.HasPrefix(message, "NCCL did not load"):
		return NotLoaded
	case version1Untuned.MatchString(message):
		return Untuned
	}
	return Crashed
}

// findVersion1Records also serves a new sweep whose ranks load a library of that release.
func findVersion1Records(line string) (records []record.Record) {
	for _, text := range strings.Split(line, version1Record)[1:] {
		if parts := version1Loaded.FindStringSubmatch(text); parts != nil {
			nodes, ranks := number(parts[1], 10), number(parts[2], 10)
			records = append(records, record.Record{Event: record.Loaded, Nodes: nodes, Ranks: ranks})
		}
		if parts := version1PassedOver.FindStringSubmatch(text); parts != nil {
			records = append(records, record.Record{Event: record.PassedOver, Line: number(parts[1], 10)})
		}
		if parts := version1Applied.FindStringSubmatch(text); parts != nil {
			records = append(records, record.Record{
				Event:    record.Applied,
				Line:     number(parts[1], 10),
				Offered:  uint64(number(parts[2], 16)),
				Cheapest: number(parts[3], 10),
			})
		}
	}
	return records
}

func number(digits string, base int) int {
	value, _ := strconv.ParseInt(digits, base, 32) // the patterns admit only digits
	return int(value)
}
