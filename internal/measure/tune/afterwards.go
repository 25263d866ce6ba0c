package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"gotuner/config"
	"gotuner/internal/control"
	"gotuner/internal/control/desk"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/report"
)

// keepOn leaves a real run's workers on a result. It returns a new result if a recheck gives one. It returns none if
// they have ended, or if the tuning is to go on.
func (s *session) keepOn(ctx context.Context, result *report.Tuning) (*report.Tuning, error) {
	g := s.control.Workers()
	if g == nil && !result.Incomplete || g != nil && g.IsOver {
		s.forgetWorkers()
		return nil, nil
	}
	if g == nil {
		return nil, s.idle(result, nil, nil)
	}

	hostStep := s.hostStep()
	err := s.leave(provenRules(result))
	s.announce(provenRules(result), err)
	for t := s.current; err == nil && s.Rechecks && t != nil && s.workers != nil && !result.Incomplete; {
		hostStep = cmp.Or(hostStep, t.Observation.HostStep, time.Duration(t.Observation.StepNanos))
		if err := s.idle(result, &countdown{t, hostStep}, nil); err != nil || s.workers == nil || result.WantsMore {
			return nil, err
		}
		var withdrawal *report.Tuning
		if withdrawal, err = s.recheck(ctx, result); withdrawal != nil || s.current == nil || s.workers == nil {
			return withdrawal, err
		}
		hostStep = s.hostStep()
		if err = cmp.Or(err, s.leave(provenRules(result))); err != nil && s.job.Running.Err() == nil {
			fmt.Fprintf(s.Progress, "The job is not rechecked until its workers restart. %v\n", err)
		}
	}
	return nil, s.idle(result, nil, err)
}

// provenRules has no lines unless the result has rules.
func provenRules(result *report.Tuning) desk.Rules {
	if result.Verdict != estimate.FoundRules {
		return desk.Rules{}
	}
	lines := config.Lines(Rules{Lines: []string{result.RuleFile}}.parse())
	return desk.Rules{Name: "the proven rules", Fingerprint: result.Fingerprint, Lines: lines}
}

func (s *session) forgetWorkers() {
	s.current, s.workers = nil, nil
	s.releaseWorkers()
}

// A countdown uses a tuning's pause up, by the time that a step takes.
type countdown struct {
	*tuning
	hostStep time.Duration
}

// idle waits until the workers have ended or been replaced, or else until a countdown is over, unless that is nil.
// It gives new communicators the result's rules. The failure, unless it is nil, is why the workers do not have those.
func (s *session) idle(result *report.Tuning, pause *countdown, failure error) error {
	s.control.IsIdle = true
	defer func() { s.control.IsIdle = false }()
	rules := provenRules(result)
	for g := s.control.Workers(); pause == nil || pause.Pause > 0 || s.isStopped(); {
		if s.isStopped() && !s.hasAnswered && g != nil {
			s.hasAnswered = true
			s.control.Desk.Answer(s.request, cmp.Or(failure, s.control.AwaitBarriers(s.job.Running)))
		}
		s.reportIdle(result)

		began := s.World.Now()
		err := cmp.Or(s.World.Sleep(s.job.Running, control.IdlePause), s.look())
		trouble, _ := errors.AsType[*control.Trouble](err)
		switch {
		case s.job.Running.Err() != nil,
			errors.Is(err, errApplied),
			trouble != nil && trouble.Kind == control.LostFolder:
			_ = s.save() // the next start then only waits longer
			return err
		case errors.Is(err, control.ErrOver), g == nil && s.control.Workers() != nil:
			s.forgetWorkers()
			return nil
		case err == nil && failure == nil && rules.Lines != nil && g.HasNewCommunicators():
			failure = s.control.Leave(s.job.Running, rules, 0)
		}

		took := s.World.Now().Sub(began)
		if pause != nil {
			pause.Pause = math.Max(0, pause.Pause-float64(took)/float64(pause.hostStep))
		}
		if t := s.current; t != nil && failure == nil && rules.Lines != nil {
			t.SavedSeconds += took.Seconds() * *result.Gain / (1 - *result.Gain)
		}
	}
	return nil
}

// leave gives the workers some rules without trials, and ends their timing.
func (s *session) leave(rules desk.Rules) error {
	err := s.control.Leave(s.job.Running, rules, s.hostStep())
	for _, log := range s.logs {
		log.steps = nil
	}
	return err
}

// announce says what came of leaving the workers on some rules.
func (s *session) announce(rules desk.Rules, err error) {
	switch name := cmp.Or(rules.Name, "the baseline"); {
	case err == nil && s.Rechecks && !s.isStopped():
		fmt.Fprintf(s.Progress, "The job runs on under %s, and is timed only now and then.\n", name)
	case err == nil:
		fmt.Fprintf(s.Progress, "The job runs on under %s, and is no longer timed.\n", name)
	case s.job.Running.Err() == nil && !errors.Is(err, control.ErrOver):
		fmt.Fprintf(s.Progress, "The job was not switched to %s. %v A trial ends by itself.\n", name, err)
	}
}
