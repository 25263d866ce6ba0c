package relaunch

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"gotuner/internal/text/safetext"
)

// A Metric finds a job's own figure in its output.
type Metric struct {
	Pattern  *regexp.Regexp
	Maximize bool
	// Guards find further figures, which must not rise.
	Guards []*regexp.Regexp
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
	// number has groups for the whole digits, the decimals and the exponent. Commas stand only between thousands.
	number = regexp.MustCompile(`^\+?(\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.(\d*))?(?:[eE]([-+]?\d+))?$`)
	// These show that a group holds only a part of a number.
	numberGoesOn   = regexp.MustCompile(`^(?:[.,]?\d|[eE][-+]?\d)`)
	numberBeganYet = regexp.MustCompile(`(?:\d[.,]?|\d[eE][-+]?|(?:^|[\s:=])-)$`)
)

// An output is what a launch printed, as far as it matters.
type output struct {
	figure lastMatch
	guards []lastMatch
	health health
}

// newOutput takes nil for a job that is timed by its step.
func newOutput(metric *Metric) *output {
	o := &output{}
	if metric != nil {
		o.figure = lastMatch{flag: "--metric", pattern: metric.Pattern}
		for _, pattern := range metric.Guards {
			flag := fmt.Sprintf("--guard '%s'", pattern)
			o.guards = append(o.guards, lastMatch{flag: flag, pattern: pattern, mayBeZero: true})
		}
	}
	return o
}

// readLine takes a line as a terminal got it. A progress bar draws many in one.
func (o *output) readLine(line []byte) {
	for drawn := range strings.SplitSeq(ansi.Strip(string(line)), "\r") {
		o.health.readLine(drawn)
		if o.figure.pattern != nil {
			o.figure.readLine(drawn)
		}
		for i := range o.guards {
			o.guards[i].readLine(drawn)
		}
	}
}

func (o *output) guardFigures() (figures []float64, err error) {
	for _, guard := range o.guards {
		figure, _, err := guard.figure()
		if err != nil {
			return nil, err
		}
		figures = append(figures, figure)
	}
	return figures, nil
}

// A lastMatch is the latest place in some output where a pattern matched.
type lastMatch struct {
	flag      string // that gave the pattern, for messages
	pattern   *regexp.Regexp
	mayBeZero bool
	// before and after are the rest of the group's line.
	before, group, after string
	isFound              bool
}

func (m *lastMatch) readLine(line string) {
	for _, at := range m.pattern.FindAllStringSubmatchIndex(line, -1) {
		if from, to := at[2], at[3]; from >= 0 {
			m.before, m.group, m.after, m.isFound = line[:from], line[from:to], line[to:], true
		}
	}
}

// figure also returns the step of the last digit, as a share of the figure.
func (m *lastMatch) figure() (value, resolution float64, err error) {
	if !m.isFound {
		return 0, 0, errors.New("no line of the output matches " + m.flag)
	}
	// A group such as [0-9.,]+ also takes the mark that ends a clause.
	text := strings.TrimRight(strings.TrimSpace(m.group), ".,")
	parts := number.FindStringSubmatch(text)
	value, err = strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64)
	if parts == nil || err != nil || value == 0 && !m.mayBeZero {
		return 0, 0, fmt.Errorf("%s last matched %s, which is no positive number", m.flag, safetext.Quote(m.group))
	}
	at := strings.Index(m.group, text)
	if numberBeganYet.MatchString(m.before+m.group[:at]) || numberGoesOn.MatchString(m.group[at+len(text):]+m.after) {
		return 0, 0, fmt.Errorf("%s last matched %s, which is only a part of a number; "+
			"a group such as ([0-9.,e+-]+) takes it whole", m.flag, safetext.Quote(m.group))
	}
	exponent, _ := strconv.Atoi(parts[3]) // 0 if there is none
	return value, math.Pow10(exponent-len(parts[2])) / value, nil
}
