// Package relaunch tunes a job by comparing whole launches of it. That reaches what no running job can switch:
// the calls in CUDA graphs, and settings that are fixed when a communicator starts.
//
// It is an experiment (package experiment) whose launcher (launcher.go) gets one figure from each launch: the one that
// the job prints (printed.go, metric.go), or else its step time (timed.go). There are three designs, which run in turn:
//
//  1. The survey changes nothing. It shows what could be changed (survey.go, classes.go, settings.go).
//  2. The search gives each launch several changes at once, and favours those that may be the best (search.go).
//  3. The confirmation alternates the best with the baseline, on fresh launches (confirm.go). Only it is reported.
//
// A change under which the job keeps failing is dropped (blame.go), also if only its output shows that (health.go).
// So is a winner that raises a guard (guards.go). Each next launch follows from the folder alone (folder.go), so a run
// can resume.
package relaunch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"gotuner/internal/control/desk"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/tune"
)

// Options add to those of a tuning. They must stay the same when a run resumes.
type Options struct {
	*tune.Options
	// Metric is nil for a job with a steady step. Launches then compare settings, and package tune finds the rules.
	Metric *Metric
	Tries  []Try
	// TriesDefaults adds settings that fit the job.
	TriesDefaults bool

	// standsIn says that launches compare rules by their step time, because the job cannot be steered.
	standsIn bool
}

// Run goes on from what the folder holds.
func Run(ctx context.Context, options *Options) (*report.Tuning, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	if options.Metric != nil {
		return compare(ctx, options, options.readFigure)
	}
	start := time.Now()
	bySettings, err := compare(ctx, options, options.timeSteps)
	if err != nil || bySettings.Incomplete || bySettings.IsObservation {
		return bySettings, err
	}
	under := withBudgetSince(options.Options, start)
	under.Settings = bySettings.Settings
	fmt.Fprintln(options.Progress, "The settings are compared, and the search for rules follows.")
	byRules, err := TuneRules(ctx, under)
	if err != nil {
		return nil, err
	}
	return join(bySettings, byRules), nil
}

// TuneRules finds rules by the job's step time. It does so within a launch if it can, and else compares whole launches.
func TuneRules(ctx context.Context, options *tune.Options) (*report.Tuning, error) {
	byLaunches := &Options{Options: options, standsIn: true}
	_, err := os.Stat(filepath.Join(options.Dir, byLaunches.format().ManifestName))
	if hasBegun := err == nil; !hasBegun || options.Command == nil {
		start := time.Now()
		result, err := tune.Run(ctx, options)
		if errors.Is(err, experiment.ErrForeignRules) {
			return nil, cmp.Or(askForStoredFlags(options.Dir), err)
		}
		obstacle, isUnsteerable := errors.AsType[*tune.UnsteerableError](err)
		if !isUnsteerable || options.Command == nil {
			return result, err
		}
		fmt.Fprintln(options.Progress, obstacle.Reason, "So whole launches are compared by their step time.")
		byLaunches.Options = withBudgetSince(options, start)
	}
	return compare(ctx, byLaunches, byLaunches.timeSteps)
}

// withBudgetSince returns a copy of some options, whose budget is what is left of theirs.
func withBudgetSince(options *tune.Options, start time.Time) *tune.Options {
	left := *options
	if left.Budget > 0 {
		left.Budget = max(time.Nanosecond, left.Budget-time.Since(start))
	}
	return &left
}

// triesRules says whether the launches compare rules, and not only settings.
func (o *Options) triesRules() bool { return o.Metric != nil || o.standsIn }

func compare(ctx context.Context, options *Options, from source) (*report.Tuning, error) {
	s := &launcher{Options: options, source: from}
	if err := s.openFolder(); err != nil {
		return nil, err
	}
	defer s.folder.Close()
	s.desk = options.OpenDesk()
	defer s.desk.Close("The tuning has ended")
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(s.desk.Stopped(), cancel)
	e, err := experiment.Resume(ctx, s, experiment.NewBudget(options.Budget, time.Now))
	if err != nil {
		return nil, err
	}
	result, err := s.runPhases(ctx, e)
	if broken, ok := errors.AsType[*experiment.BaselineError](err); ok {
		err = failsUnchanged(broken.Failure)
	}
	if errors.Is(err, experiment.ErrOutOfTime) {
		err = estimate.Doubtf(experiment.GoOn, "The time budget ran out before a verdict.")
	}
	if cause, ok := errors.AsType[*estimate.Doubt](err); ok {
		result, err = s.describe(), nil
		result.Judgement, result.Incomplete = estimate.Conclude(false, cause), true
	}
	if err != nil {
		return nil, err
	}
	s.desk.Report(desk.Progress{Phase: desk.Idle, Gain: result.Gain, Margin: result.Margin})
	return result, s.save(result)
}

func failsUnchanged(failure *experiment.Failure) *estimate.Doubt {
	return estimate.Doubtf("Fix that, and run this again.",
		"With nothing changed, %s; see %s.%s", failure.Message, failure.Output, failure.Quote())
}

func (s *launcher) runPhases(ctx context.Context, e *comparison) (*report.Tuning, error) {
	m := &s.manifest
	if err := e.Run(ctx, s.survey); err != nil {
		return nil, err
	}
	if len(m.Survey.Changes) == 0 && s.Metric != nil {
		if m.Survey.IsExact {
			return nil, estimate.Doubtf("Give --exact=false, or name settings with --try.",
				"There is nothing to try that keeps the job's sums the same bit for bit.")
		}
		return nil, estimate.Doubtf(useNCCL, "There is nothing to try. %s", m.Survey.hardlyAsked())
	}
	if m.Proposal == nil || s.ObserveOnly {
		fmt.Fprintf(s.Progress, "  %s\n", report.ForecastText(s.describe()))
		if st := s.study(e.History); st.isCoarse() {
			fmt.Fprintf(s.Progress, "  %s Only a larger gain can be found.\n", st.tooCoarse())
		}
	}
	if s.ObserveOnly {
		result := s.describe()
		result.IsObservation = true
		return result, nil
	}
	if m.Proposal == nil {
		if err := s.search(ctx, e); err != nil {
			return nil, err
		}
	}
	err := e.Run(ctx, func(h []*launchResult) (*order, error) { return s.study(h).confirm(m.Proposal).next, nil })
	if err != nil {
		return nil, err
	}
	return s.conclude(s.study(e.History)), nil
}

// search leaves a proposal in the manifest. It leaves time for the confirmation too, if there is a budget.
func (s *launcher) search(ctx context.Context, e *comparison) error {
	err := e.Run(ctx, func(h []*launchResult) (*order, error) {
		next := s.study(h).search()
		if next != nil {
			next.Reserve = e.Budget.Estimate(usualConfirmation)
		}
		return next, nil
	})
	isHasty := errors.Is(err, experiment.ErrOutOfTime)
	found := s.study(e.History).propose()
	if err != nil && (!isHasty || found.Rungs == nil) {
		return err
	}
	found.After, found.IsHasty = len(e.History), isHasty
	s.manifest.Proposal = found
	return s.folder.Save()
}
