package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"gotuner/internal/control"
	"gotuner/internal/control/desk"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
)

var (
	// errJobEnded ends the tuning of a real run.
	errJobEnded = errors.New("the job has ended")
	// errApplied suspends it while rules hold that the user has applied.
	errApplied = errors.New("the user has applied rules")
)

// PrepareRealRun returns the variables that a real run starts with, and its companion. If the job cannot be tuned, it
// says why and returns none. The job then runs the same baseline as the ranks of any other command.
func (o *Options) PrepareRealRun() (variables []string, companion *control.Companion) {
	companion, err := control.NewCompanion(o.Dir, o.DescribeJob(), o.checkManifest)
	if err != nil {
		fmt.Fprintf(o.Progress, "The job runs untuned, under its baseline: %v\n", err)
		return o.ruleVariables(o.Baseline), nil
	}
	fmt.Fprint(o.Progress, cautionForRealRun)
	companion.HowToForward = o.HowToForward(o.VariableKeys())
	return o.variables(o.Baseline, o.liveDir(), companion.Owner, nil), companion
}

func (o *Options) checkManifest() error {
	var m manifest
	if err := experiment.ReadManifest(o.Dir, format, &m); err != nil {
		return err
	}
	if err := m.validate(); err != nil {
		return o.damaged(format.ManifestName, err)
	}
	return nil
}

// SteerRealRun tunes a real run, and keeps each generation of its workers on the result. It hands a result to deliver
// as soon as there is one. If the job ends, the cause of the context is an Ending.
func (o *Options) SteerRealRun(ctx context.Context, c *control.Controller, deliver func(*report.Tuning) error) error {
	s, err := openSession(o, c)
	if err != nil {
		return err
	}
	defer s.close()
	s.nextJob = func(context.Context) (*job, error) { return &job{Job: Job{Running: ctx}, owner: c.Owner}, ctx.Err() }

	for {
		err := c.KeepApplied(ctx, o.Progress, func(r desk.Request) bool { return r.Rules == nil })
		if err == nil {
			err = s.tuneAndKeep(ctx, deliver)
		}
		switch {
		case errors.Is(err, errApplied):
			s.current, s.workers = nil, nil
			clear(s.logs)
		case err != nil:
			return err
		}
	}
}

func (s *session) tuneAndKeep(ctx context.Context, deliver func(*report.Tuning) error) error {
	result, err := s.tune(ctx)
	if _, hasEnded := errors.AsType[Ending](context.Cause(ctx)); err != nil && hasEnded {
		fmt.Fprintln(s.Progress, "The job has ended before a verdict. The same command goes on from here.")
	}
	for result != nil && err == nil {
		failure := deliver(result)
		result, err = s.keepOn(ctx, result)
		err = cmp.Or(failure, err)
	}
	return err
}
