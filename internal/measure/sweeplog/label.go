package sweeplog

import (
	"errors"
	"fmt"

	"gotuner/config"
	"gotuner/internal/job/record"
	"gotuner/internal/measure/sample"
	"gotuner/match"
)

// Label says which candidate a sample timed, from the launch's rules as far as the plugin confirmed them.
// An error means that the sample must not be used.
func (l *Log) Label(s *sample.Sample, setup sample.Setup) error {
	rule := l.ruleFor(s.Bytes, setup)
	if rule == nil {
		return errors.New("no rule of the launch covers these sizes")
	}
	applied, confirmed := l.applied[rule.Line]
	switch {
	case l.err != nil:
		return l.err
	case l.passedOver[rule.Line]:
		return fmt.Errorf("NCCL did not offer %s", rule.Choice.Cell)
	case !confirmed:
		return errors.New("the plugin did not confirm that it decided these sizes")
	case l.Failure != nil && !s.Wrong:
		return fmt.Errorf("the launch failed: %w", l.Failure)
	}
	s.Candidate = sample.Forcing(rule.Choice)
	// The plugin reports only a rule's first call. That tells about this size only if the rule is for it alone.
	if rule.Max.Bytes/2 < rule.Min.Bytes {
		describeCosts(s, applied)
	}
	// Without a cost of 0, RCCL goes by tables of its own, so the cheapest cell need not be what runs.
	if l.Library == record.RCCL || setup.IsRCCL() {
		s.NCCLChoice = sample.MaybeCell{}
	}
	return nil
}

func (l *Log) ruleFor(bytes uint64, setup sample.Setup) *config.Rule {
	comm := match.Comm{Nodes: setup.Nodes, Ranks: setup.Ranks}
	call := match.Call{Collective: setup.Collective, Bytes: bytes, PipeOps: 1}
	for i := range l.rules {
		if match.Test(&l.rules[i], comm, call) == match.Matches {
			return &l.rules[i]
		}
	}
	return nil
}

func describeCosts(s *sample.Sample, applied record.Record) {
	for index := range config.NumCells {
		if applied.Offered>>index&1 != 0 {
			s.Offered = append(s.Offered, config.CellAt(index))
		}
		if applied.OptIn>>index&1 != 0 {
			s.OptIn = append(s.OptIn, config.CellAt(index))
		}
	}
	if 0 <= applied.Cheapest && applied.Cheapest < config.NumCells {
		s.NCCLChoice = sample.Known(config.CellAt(applied.Cheapest))
	}
}
