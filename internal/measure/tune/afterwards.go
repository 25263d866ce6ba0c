package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"gotuner/internal/control"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/report"
)

// keepOn leaves a real run's workers on a result. It returns a new result if a recheck gives one. It returns none if
// they have ended, or if the tuning is to go on.
func (s *session) keepOn(ctx context.Context, result *report.Tuning) (*report.Tuning, error) {
	var plan trial.Plan
	if result.Verdict == estimate.FoundRules {
		plan.Standing = result.RuleFile
	}
	g := s.control.Workers()
	if g == nil && !result.Incomplete || g != nil && g.IsOver {
		s.forgetWorkers()
		return nil, nil
	}
	if g == nil {
		return nil, s.idle(trial.Plan{}, nil)
	}

	hostStep := s.hostStep()
	err := s.leave(plan)
	s.announce(plan, err)
	for t := s.current; err == nil && s.Rechecks && t != nil && s.workers != nil && !result.Incomplete; {
		hostStep = cmp.Or(hostStep, t.Observation.HostStep, time.Duration(t.Observation.StepNanos))
		if err := s.idle(plan, &countdown{t, hostStep}); err != nil || s.workers == nil || result.WantsMore {
			return nil, err
		}
		var withdrawal *report.Tuning
		if withdrawal, err = s.recheck(ctx, plan); withdrawal != nil || s.current == nil || s.workers == nil {
			return withdrawal, err
		}
		hostStep = s.hostStep()
		if err = cmp.Or(err, s.leave(plan)); err != nil && s.job.Running.Err() == nil {
			_ = s.control.Time() // if that fails too, the timing ends once the ranks hear no more
			fmt.Fprintf(s.Progress, "The job is not rechecked until its workers restart. %v\n", err)
		}
	}
	if err != nil {
		plan = trial.Plan{}
	}
	return nil, s.idle(plan, nil)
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
// It gives new communicators the plan.
func (s *session) idle(plan trial.Plan, pause *countdown) error {
	s.control.IsIdle = true
	defer func() { s.control.IsIdle = false }()
	for g := s.control.Workers(); pause == nil || pause.Pause > 0; {
		began := s.World.Now()
		if err := s.World.Sleep(s.job.Running, standByPause/4); err != nil {
			_ = s.save() // the next start then only waits longer
			return err
		}
		err := s.look()
		if trouble, ok := errors.AsType[*control.Trouble](err); ok && trouble.Kind == control.LostFolder {
			return err
		}
		if errors.Is(err, control.ErrOver) || g == nil && s.control.Workers() != nil {
			s.forgetWorkers()
			return nil
		}
		if err == nil && plan.Standing != "" && g.HasNewCommunicators() {
			if _, err := s.control.Switch(s.job.Running, control.Request{Plan: plan}); err != nil {
				plan = trial.Plan{}
			}
		}
		if pause != nil {
			pause.Pause = math.Max(0, pause.Pause-float64(s.World.Now().Sub(began))/float64(pause.hostStep))
		}
	}
	return nil
}

// leave gives the workers a plan without trials, and ends their timing.
func (s *session) leave(plan trial.Plan) (err error) {
	g := s.control.Workers()
	s.control.Hold(busiest(g.Ranks))
	if plan.Standing != "" || g.WasSwitched() {
		_, err = s.control.Switch(s.job.Running, control.Request{Plan: plan, Step: s.hostStep()})
	} else {
		err = s.control.Time()
	}
	for _, log := range s.logs {
		log.steps = nil
	}
	return err
}

// announce says what came of leaving the workers on a plan.
func (s *session) announce(plan trial.Plan, err error) {
	name := "the baseline"
	if plan.Standing != "" {
		name = "the proven rules"
	}
	switch {
	case err == nil && s.Rechecks:
		fmt.Fprintf(s.Progress, "The job runs on under %s, and is timed only now and then.\n", name)
	case err == nil:
		fmt.Fprintf(s.Progress, "The job runs on under %s, and is no longer timed.\n", name)
	case s.job.Running.Err() == nil && !errors.Is(err, control.ErrOver):
		_ = s.control.Time() // if that fails too, the timing ends once the ranks hear no more
		fmt.Fprintf(s.Progress, "The job was not switched to %s. %v A trial ends by itself.\n", name, err)
	}
}
