package benchlog

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/record"
	"gotuner/internal/job/text/safetext"
	"gotuner/match"
)

// A sweep's log starts with these lines, and goes on with the launch's stderr and stdout.
const (
	sweepMagic   = "# gotuner sweep log 1"
	sweepRules   = "# gotuner rules: "
	sweepCommand = "# gotuner command: "
	sweepFailure = "# gotuner failure: "
)

// confirmation matches what the plugin prints under NCCL_GOTUNER_CONFIRM.
var confirmation = regexp.MustCompile(`TUNER/gotuner: confirm (?:loaded, nodes (\d+), ranks (\d+)|line (\d+) (?:passed over|applied, offered ([0-9a-f]+), cheapest (\d+)));`)

// A Launch is what a sweep's log says about itself.
type Launch struct {
	Rules   string
	Command string
	Failure string // empty if the launch ended well

	Loaded       int // how many ranks confirmed the plugin
	Nodes, Ranks int // as the plugin saw them
}

// Header returns the lines that start a sweep's log.
func (l Launch) Header() string {
	header := fmt.Sprintf("%s\n%s%s\n%s%s\n", sweepMagic, sweepRules, l.Rules, sweepCommand, safetext.Printable(l.Command))
	if l.Failure != "" {
		header += sweepFailure + safetext.Printable(l.Failure) + "\n"
	}
	return header
}

// ReadLaunch reads a sweep's log for its header and confirmations.
func ReadLaunch(log io.Reader) (Launch, error) {
	var s *sweepLog
	err := eachLine(log, func(number int, line string) {
		if number == 1 {
			s = newSweepLog(line)
		} else if s != nil {
			s.readLine(line)
		}
	})
	if s == nil {
		return Launch{}, errors.Join(err, errors.New("not a log of gotuner sweep"))
	}
	return s.Launch, err
}

// A sweepLog labels rows by the rules that a launch ran with, as far as the plugin confirmed them.
type sweepLog struct {
	Launch
	rules      []config.Rule
	applied    map[int]Row // by line: what NCCL offered, and would have chosen
	passedOver map[int]bool
}

func newSweepLog(firstLine string) *sweepLog {
	if firstLine != sweepMagic {
		return nil
	}
	return &sweepLog{applied: map[int]Row{}, passedOver: map[int]bool{}}
}

// readLine reports whether the line is one of the header's, or holds a confirmation.
func (s *sweepLog) readLine(line string) bool {
	if rules, ok := strings.CutPrefix(line, sweepRules); ok {
		s.Rules = rules
		if file, err := config.ParseInline("", rules); err == nil {
			s.rules = file.Rules
		}
	} else if command, ok := strings.CutPrefix(line, sweepCommand); ok {
		s.Command = command
	} else if failure, ok := strings.CutPrefix(line, sweepFailure); ok {
		s.Failure = failure
	} else {
		matches := confirmation.FindAllStringSubmatch(line, -1)
		for _, parts := range matches {
			s.confirm(parts)
		}
		records, _ := record.Find(line)
		for _, r := range records {
			switch r.Event {
			case record.Loaded:
				s.confirm([]string{"", strconv.Itoa(r.Nodes), strconv.Itoa(r.Ranks)})
			case record.PassedOver:
				s.passedOver[r.Line] = true
			case record.Applied:
				s.confirm([]string{"", "", "", strconv.Itoa(r.Line), fmt.Sprintf("%x", r.Offered), strconv.Itoa(r.Cheapest)})
			}
		}
		return matches != nil || records != nil
	}
	return true
}

func (s *sweepLog) confirm(parts []string) {
	number := func(i, base int) int {
		n, _ := strconv.ParseInt(parts[i], base, 32) // the pattern admits only digits
		return int(n)
	}
	const numCells = config.NumAlgorithms * config.NumProtocols
	switch {
	case parts[1] != "":
		s.Loaded, s.Nodes, s.Ranks = s.Loaded+1, number(1, 10), number(2, 10)
	case parts[4] == "":
		s.passedOver[number(3, 10)] = true
	default:
		row := Row{Own: config.LeaveToNCCL()}
		for index := range numCells {
			if number(4, 16)>>index&1 != 0 {
				row.Offered = append(row.Offered, config.CellAt(index))
			}
		}
		if cheapest := number(5, 10); cheapest < numCells {
			row.Own = config.CellAt(cheapest)
		}
		s.applied[number(3, 10)] = row
	}
}

func (s *sweepLog) label(row *Row, setup Setup) error {
	comm, call := match.Comm{Nodes: setup.Nodes, Ranks: setup.Ranks}, match.Call{Collective: setup.Collective, Bytes: row.Bytes, PipeOps: 1}
	for i := range s.rules {
		rule := &s.rules[i]
		if match.Test(rule, comm, call) != match.Matches {
			continue
		}
		confirmed, ok := s.applied[rule.Line]
		switch {
		case s.passedOver[rule.Line]:
			return fmt.Errorf("NCCL did not offer %s", rule.Choice.Cell)
		case !ok:
			return errors.New("the plugin did not confirm that it decided these sizes")
		case s.Failure != "" && !row.Wrong:
			return errors.New("the launch failed: " + s.Failure)
		case rule.Max.Bytes/2 < rule.Min.Bytes:
			// A rule is confirmed once, which tells about this size only if the rule is for it alone.
			row.Own, row.Offered = confirmed.Own, confirmed.Offered
		}
		row.Choice = rule.Choice
		return nil
	}
	return errors.New("no rule of the launch covers these sizes")
}
