package tune

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gotuner/internal/control"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
)

// A session is one command's charge of a folder.
type session struct {
	*watcher
	folder   *experiment.Folder
	manifest manifest
	budget   *experiment.Budget

	// nextJob returns a job that runs, or why there is none.
	nextJob     func(context.Context) (*job, error)
	hasLaunched bool
	// leavesVerdict says that another command is to store and report it.
	leavesVerdict bool

	// current is the tuning that goes on, or nil. workers, unless it is nil, run its job.
	current          *tuning
	workers          *workers
	isObservationNew bool
	// outgrown, unless it is nil, is the tuning whose calls the present workers no longer make.
	outgrown *tuning
	// wanted is the latest order.
	wanted     order
	reportedAt time.Time
}

// errObserved ends a run that is only to observe.
var errObserved = errors.New("the job has been observed")

// tune goes on to a result, and stores that.
func (s *session) tune(ctx context.Context) (*report.Tuning, error) {
	result, err := s.pursue(ctx)
	if trouble, ok := errors.AsType[*control.Trouble](err); ok {
		switch {
		case trouble.Kind == control.Unsteerable && s.hasLaunched:
			return nil, &UnsteerableError{trouble.Reason}
		case trouble.Kind == control.LostFolder:
			return nil, err
		}
		err = problemOf(trouble)
	}

	stop, isStopped := errors.AsType[*problem](err)
	switch {
	case errors.Is(err, errObserved):
		result = s.describeObservation()
		result.IsObservation = true
		return result, s.save()
	case isStopped:
		return s.stop(stop)
	case err != nil:
		return nil, err
	}
	s.reportIdle(result)
	return result, s.placeResult(result)
}

// pursue takes one generation of workers after another, until there is a verdict.
func (s *session) pursue(ctx context.Context) (*report.Tuning, error) {
	for {
		result, err := s.advance(ctx)
		if surprise, ok := errors.AsType[*reopening](err); ok {
			fmt.Fprintf(s.Progress, "  %s The job is observed again.\n", sentence(surprise))
			s.reopen(surprise)
		} else if !errors.Is(err, errNeedsWorkers) {
			return result, err
		}
		s.workers = nil
		if err := s.identify(ctx); err != nil {
			return nil, err
		}
	}
}

// advance takes the present tuning as far as the present workers allow.
func (s *session) advance(ctx context.Context) (*report.Tuning, error) {
	t := s.current
	switch {
	case t == nil:
		return nil, errNeedsWorkers
	case t.hasVerdictFor(s.Options) && !s.ObserveOnly:
		return t.storedResult(), nil
	}

	if err := s.observeOtherStages(ctx, t.Observation); err != nil {
		return nil, err
	}
	if s.isObservationNew {
		s.isObservationNew = false
		s.showObservation()
	}
	if s.ObserveOnly {
		return nil, errObserved
	}
	e, err := experiment.Resume(ctx, s, s.budget)
	if err != nil {
		return nil, err
	}
	st := newStudy(s.Options, t)
	st.withdrawals = s.manifest.Withdrawals
	result, err := st.runPhases(ctx, e, s.Options, t)
	if err == nil && !s.leavesVerdict {
		t.judge(result, s.World.Now())
	}
	return result, err
}

// stop returns the result of a tuning that cannot go on.
func (s *session) stop(cause *problem) (*report.Tuning, error) {
	t := s.current
	result := describe(s.Options, t)
	result.Judgement, result.Incomplete = estimate.Conclude(false, cause.doubt(s.Options)), true
	if len(s.Settings) > 0 {
		AddRules(result, s.Baseline.Lines, 0) // the settings need a rule file to be deployed with
	}
	if t == nil {
		result.Launches = s.manifest.Misses
	} else if t.Judged = len(t.Segments); cause.voidsTuning && t.Verdict == nil {
		s.dropTuning()
	}
	s.current, s.manifest.Misses = nil, 0
	s.reportIdle(result)
	return result, s.placeResult(result)
}

func (s *session) loseWorkers() {
	s.workers = nil
	s.releaseWorkers()
	if s.job != nil && s.job.Running.Err() != nil {
		s.job = nil
	}
}

func (s *session) close() {
	s.endJob()
	s.folder.Close()
}
