package relaunch

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"gotuner/internal/text/safetext"
)

// A Metric finds a job's own figure in its output.
type Metric struct {
	Pattern  *regexp.Regexp
	Maximize bool
}

// ParsePattern reads a regular expression that has a group for the figure.
func ParsePattern(text string) (*regexp.Regexp, error) {
	pattern, err := regexp.Compile(text)
	if err == nil && pattern.NumSubexp() == 0 {
		return nil, errors.New("put the figure in parentheses, as in 'throughput: ([0-9.]+)'")
	}
	return pattern, err
}

var (
	terminalCode = regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)`)
	// number has groups for the whole digits, the decimals and the exponent. Commas stand only between thousands.
	number = regexp.MustCompile(`^\+?(\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.(\d*))?(?:[eE]([-+]?\d+))?$`)
	// These show that a group holds only a part of a number.
	numberGoesOn   = regexp.MustCompile(`^(?:[.,]?\d|[eE][-+]?\d)`)
	numberBeganYet = regexp.MustCompile(`(?:\d[.,]?|\d[eE][-+]?|(?:^|[\s:=])-)$`)
)

// A lastMatch is the latest place in some output where a pattern matched.
type lastMatch struct {
	pattern *regexp.Regexp
	// before and after are the rest of the group's line.
	before, group, after string
	isFound              bool
}

// readLine takes a line as a terminal got it. A progress bar draws many in one.
func (m *lastMatch) readLine(line []byte) {
	for drawn := range bytes.SplitSeq(terminalCode.ReplaceAll(line, nil), []byte("\r")) {
		for _, at := range m.pattern.FindAllSubmatchIndex(drawn, -1) {
			if from, to := at[2], at[3]; from >= 0 {
				m.before, m.group, m.after = string(drawn[:from]), string(drawn[from:to]), string(drawn[to:])
				m.isFound = true
			}
		}
	}
}

// figure also returns the step of the last digit, as a share of the figure.
func (m *lastMatch) figure() (value, resolution float64, err error) {
	if !m.isFound {
		return 0, 0, errors.New("no line of the output matches --metric")
	}
	// A group such as [0-9.,]+ also takes the mark that ends a clause.
	text := strings.TrimRight(strings.TrimSpace(m.group), ".,")
	parts := number.FindStringSubmatch(text)
	value, err = strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64)
	if parts == nil || err != nil || value <= 0 {
		return 0, 0, fmt.Errorf("--metric last matched %s, which is no positive number", safetext.Quote(m.group))
	}
	at := strings.Index(m.group, text)
	if numberBeganYet.MatchString(m.before+m.group[:at]) || numberGoesOn.MatchString(m.group[at+len(text):]+m.after) {
		return 0, 0, fmt.Errorf("--metric last matched %s, which is only a part of a number; "+
			"a group such as ([0-9.,e+-]+) takes it whole", safetext.Quote(m.group))
	}
	exponent, _ := strconv.Atoi(parts[3]) // 0 if there is none
	return value, math.Pow10(exponent-len(parts[2])) / value, nil
}
