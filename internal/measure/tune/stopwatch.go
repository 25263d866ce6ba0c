package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"gonum.org/v1/gonum/stat"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/launch"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/steps"
)

// A whole launch is timed for this long and so many steps, unless the first was observed for less.
const (
	leastLaunchTime  = 9 * time.Second
	leastLaunchSteps = 18
)

// A Stopwatch times every launch of a job over the same steps, so that each has the same checkpoints in it.
type Stopwatch struct {
	Pattern steps.Pattern `json:"pattern"`
	Steps   int           `json:"steps"` // of which the first are a wash-out
}

// read returns the mean of the job's steps, or 0 if too few have a time.
func (w *Stopwatch) read(leader *steps.Process) time.Duration {
	if leader == nil {
		return 0
	}
	cut := wholeSteps(w.Pattern, leader)
	if len(cut) < w.Steps {
		return 0
	}
	var nanos []float64
	for _, step := range cut[estimate.WashOut(w.Steps):w.Steps] {
		if step.Nanos > 0 {
			nanos = append(nanos, float64(step.Nanos))
		}
	}
	if nanos == nil {
		return 0
	}
	return time.Duration(stat.Mean(nanos, nil)) / time.Duration(w.Pattern.JobSteps)
}

// A Start is a launch under the baseline that is only to be timed.
type Start struct {
	Number    int
	Dir       string
	Variables []string
	// Stopwatch is nil for the first launch, which finds the step.
	Stopwatch *Stopwatch
	Budget    time.Duration
}

// A TimedLaunch has a step, a failure or an obstacle.
type TimedLaunch struct {
	Step      time.Duration
	Stopwatch *Stopwatch
	Files     []*trace.File // of all ranks
	Failure   string
	Tail      launch.Tail
	// Obstacle is why no launch of this job can be timed.
	Obstacle *optimize.Judgement
}

// TimeLaunch launches the job, and ends it when it has enough steps.
func (o *Options) TimeLaunch(ctx context.Context, next Start) (*TimedLaunch, error) {
	sought := lookout{roughStep: o.StepTime}
	hasEnough := sought.hasEnough(min(capturePatience, o.Timeout/2))
	if watch := next.Stopwatch; watch != nil {
		hasEnough = func(l *launchResult) bool { return l.isFull || watch.read(l.leader) > 0 }
	}
	l, files, err := o.observeOnce(ctx, next, hasEnough)
	if err != nil {
		return nil, err
	}
	timed := &TimedLaunch{Stopwatch: next.Stopwatch, Files: files, Tail: l.Ending.Tail}
	obstacle := l.conflict
	switch {
	case obstacle != nil:
	case l.Ending.isFailure():
		timed.Failure = fmt.Sprintf("the job failed (%s)", l.Ending.Problem)
		return timed, nil
	case l.shortfall != nil:
		obstacle = l.shortfall
	case timed.Stopwatch == nil:
		timed.Stopwatch, obstacle = sought.newStopwatch(l)
	}
	if obstacle != nil {
		timed.Obstacle = new(obstacle.judgement(o))
	} else if timed.Step = timed.Stopwatch.read(l.leader); timed.Step == 0 {
		timed.Failure = "the job made too few of its usual steps"
	}
	return timed, nil
}

func (sought lookout) newStopwatch(l *launchResult) (*Stopwatch, *problem) {
	found, err := sought.findStep(l)
	if err != nil {
		return nil, explainObservation(l, err)
	}
	cut := wholeSteps(found.Pattern, l.leader)
	wanted := max(leastLaunchSteps, int(float64(leastLaunchTime)/steps.MedianNanos(cut)))
	return &Stopwatch{Pattern: found.Pattern, Steps: min(wanted, len(cut))}, nil
}

func (o *Options) observeOnce(
	ctx context.Context, next Start, hasEnough func(*launchResult) bool,
) (*launchResult, []*trace.File, error) {
	blank := launchResult{plan: o.baselinePlan(), outputPath: filepath.Join(next.Dir, OutputName)}
	blank.Phase, blank.plan.Capacity = observing, observeCapacity
	blank.pin = trial.Pin(blank.plan.Encode())
	variables, err := o.variables(next.Dir, blank.pin, next.Variables)
	if err := cmp.Or(err, writePlan(next.Dir, blank.plan)); err != nil {
		return nil, nil, err
	}
	records := filepath.Join(next.Dir, trial.RecordsFolder)
	book := &logbook{blank: blank, records: o.OpenRecords(records, nil)}
	watching := &monitor{book: book, hasEnough: hasEnough, waiting: o.waiting()}
	ending := watching.complete(o.Launch(ctx, &Job{
		Command: o.Command, Variables: variables, Records: records, Output: blank.outputPath,
		Timeout: o.Timeout, Budget: next.Budget, Poll: watching.poll,
	}))
	switch ending.Kind {
	case Interrupted:
		return nil, nil, errInterrupted
	case OutOfTime:
		return nil, nil, experiment.ErrOutOfTime
	case NotStarted:
		return nil, nil, errors.New(ending.Problem)
	}
	l, err := book.finish(ctx, ending, o.waiting(), true)
	if err != nil {
		return nil, nil, err
	}
	files, err := book.records.Outlines()
	return l, files, cmp.Or(err, o.awaitJob(ctx, next.Number, next.Dir))
}
