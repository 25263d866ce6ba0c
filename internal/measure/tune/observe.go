package tune

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/steps"
)

const (
	// observeCapacity holds the ops and asks of a dozen steps with 20,000 collectives in each.
	observeCapacity = 1 << 19
	// observeSteps is what a job that the user launches is asked for. Most show their step sooner.
	observeSteps = 300
	// startPatience is how long a job may show no steady step before we believe that. Its start can look like that
	// while it loads and distributes a model, and so can the first few of its steps.
	startPatience = 5 * time.Minute
	// capturePatience is how long a job that has captured collectives may launch none before we take it to replay them.
	capturePatience = 30 * time.Second
	// manyGroups is how far a communicator gets before the process that should be timed is taken for missing.
	manyGroups = 1000
	// maxObservations is how often the observation is tried.
	maxObservations = 2
)

// A lookout is what one observation is to find.
type lookout struct {
	stage int
	seats []trial.Seat
	// roughStep is as for steps.Find. The job is watched for leastTime of its own clock, if its trace has room.
	roughStep, leastTime time.Duration
}

// observe is the design that changes nothing.
func observe(ctx context.Context, e *tuning, options *Options, sought lookout) (seen *observation, err error) {
	own := purpose{Phase: observing, Stage: sought.stage}
	err = e.Run(ctx, func(h []*launchResult) (_ *order, err error) {
		if seen, err = sought.review(history(h).with(own), options.MinGain); seen != nil || err != nil {
			return nil, err
		}
		t := task{purpose: own, plan: options.baselinePlan(), steps: observeSteps}
		t.plan.Capacity, t.plan.Timed = observeCapacity, sought.seats
		t.seconds = max(sought.leastTime, (steps.Opening+1)*sought.roughStep).Seconds()
		t.hasEnough = sought.hasEnough(min(capturePatience, options.Timeout/2))
		return &order{Task: t, MayBeCutShort: true}, nil
	})
	if errors.Is(err, experiment.ErrOutOfTime) {
		return nil, outOfTime(observing)
	}
	return seen, err
}

// review returns neither an observation nor an error if the job should be launched once more.
func (sought lookout) review(h history, minGain float64) (*observation, error) {
	if len(h) == 0 {
		return nil, nil
	}
	l := h[len(h)-1]
	// A job that fails by itself may lack ranks for that reason alone.
	if l.conflict != nil || l.shortfall != nil && !l.Ending.isFailure() {
		return nil, l.disagreement()
	}
	found, err := sought.findStep(l)
	isTooShort := errors.Is(err, steps.ErrTooShort) && !errors.Is(err, steps.ErrReplayed)
	switch {
	case l.Ending.Kind == OutOfTime && (err != nil || !found.IsSettled):
		return nil, nil
	case err == nil && l.shortfall == nil:
		seen := newObservation(l, found, minGain)
		l.leader, l.files = nil, nil // they take much memory
		return seen, nil
	case l.Ending.Kind == Unknown && !l.hasTraces:
		return nil, nil
	case len(h) >= maxObservations:
	// The last steps before a launch ends can cast doubt on a pattern that seemed sure.
	case l.Ending.isFailure() && l.hasTraces, (l.Ending.Kind == Enough || l.Ending.Kind == Unknown) && isTooShort:
		return nil, nil
	}
	return nil, explainObservation(l, err)
}

func (sought lookout) findStep(l *launchResult) (steps.Finding, error) {
	if l.leader == nil {
		return steps.Finding{}, steps.ErrTooShort
	}
	found, err := steps.Find(l.leader, sought.roughStep)
	switch {
	case err != nil:
		return found, err
	case found.Replayed:
		return found, steps.ErrReplayed
	}
	found.Pattern = found.ForTiming(l.leader)
	if steps.TypicalNanos(wholeSteps(found.Pattern, l.leader)) == nil {
		return found, steps.ErrTooShort
	}
	return found, nil
}

// hasEnough returns a test that remembers since when the job has been running, and when it last launched.
func (sought lookout) hasEnough(capturePatience time.Duration) func(*launchResult) bool {
	var since, lastLaunch time.Time
	calls := -1
	return func(l *launchResult) bool {
		if since.IsZero() {
			since = time.Now()
		}
		if now := countCalls(l.leader); now != calls {
			calls, lastLaunch = now, time.Now()
		}
		isFarOn := slices.ContainsFunc(l.files, func(file *trace.File) bool { return file.LaunchedGroups > manyGroups })
		hasLeader := slices.ContainsFunc(l.files, func(file *trace.File) bool { return file.Leads })
		if l.isFull || isFarOn && !hasLeader {
			return true
		}
		found, err := sought.findStep(l)
		switch {
		case errors.Is(err, steps.ErrTooShort):
			return errors.Is(err, steps.ErrReplayed) && time.Since(lastLaunch) > capturePatience
		case errors.Is(err, steps.ErrNoSteadyStep):
			return time.Since(since) > max(startPatience, 2*steps.Opening*sought.roughStep)
		}
		return err != nil || found.IsSettled && found.Watched >= sought.leastTime
	}
}

const useMetric = "Give --metric a pattern for a figure that the job prints, such as its throughput. " +
	"Whole launches are then compared, which needs no steps."

func explainObservation(l *launchResult, err error) *problem {
	switch {
	case l.Ending.isFailure() && (l.hasTraces || l.Ending.Kind == Crashed):
		reason := fmt.Sprintf("The job fails with nothing changed %s", l.describeFailure())
		return &problem{reason: reason, nextStep: "Mend the job. Tuning needs NCCL 2.28 or later, and a shared folder."}
	case !l.hasTraces:
		reason := "No rank wrote a trace: the variables were not forwarded, NCCL did not find the plugin, " +
			"or the job uses no NCCL communicator of several ranks."
		return &problem{reason: reason, needsForwarding: true}
	case errors.Is(err, steps.ErrReplayed):
		return &problem{reason: sentence(err), nextStep: useMetric}
	case errors.Is(err, steps.ErrTooShort):
		const nextStep = "Let the job run for more steps; a few hundred are best."
		return &problem{reason: sentence(err), nextStep: nextStep, lacksStep: true}
	}
	return &problem{reason: sentence(err), nextStep: useMetric, lacksStep: true}
}

func sentence(err error) string {
	text := err.Error()
	return strings.ToUpper(text[:1]) + text[1:] + "."
}
