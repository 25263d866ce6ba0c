package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"gotuner/internal/control"
	"gotuner/internal/job/trace"
	"gotuner/internal/launch"
	"gotuner/internal/measure/experiment"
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
	Steps   int           `json:"steps"` // of which the first third is a warm-up
}

// read returns the mean of the job's steps, or 0 if too few have a time.
func (w *Stopwatch) read(leader *steps.Process) time.Duration {
	if leader == nil {
		return 0
	}
	cut := w.Pattern.Cut(leader)
	if len(cut) < w.Steps {
		return 0
	}
	var nanos []float64
	for _, step := range cut[(w.Steps+2)/3 : w.Steps] {
		if step.Nanos > 0 {
			nanos = append(nanos, float64(step.Nanos))
		}
	}
	if nanos == nil {
		return 0
	}
	return time.Duration(stat.Mean(nanos, nil)) / time.Duration(w.Pattern.JobSteps)
}

// A Start is a launch that is only to be timed.
type Start struct {
	Number int
	Dir    string
	// Rules are the whole policy, and Variables are KEY=value.
	Rules, Variables []string
	// Stopwatch is nil for the first launch, which finds the step.
	Stopwatch *Stopwatch
	Budget    time.Duration
}

// A TimedLaunch has a step or a failure.
type TimedLaunch struct {
	Step      time.Duration
	Stopwatch *Stopwatch
	Files     []*trace.File // of all ranks
	Failure   string
	Tail      launch.Tail
}

// TimeLaunch launches the job, and ends it when it has enough steps. Nothing in it is switched.
// The error is an *estimate.Doubt if no launch of this job can be timed.
func (o *Options) TimeLaunch(ctx context.Context, next Start) (*TimedLaunch, error) {
	timed := &TimedLaunch{Stopwatch: next.Stopwatch}
	sought := watchGoal{roughStep: o.StepTime}
	if watch := next.Stopwatch; watch != nil {
		sought.isEnough, sought.onlyThat = func(got observedCalls) bool { return watch.read(got.process) > 0 }, true
	}

	got, err := o.observeLaunch(ctx, next, sought)
	timed.Files, timed.Tail = got.ranks, got.ending.Tail
	obstacle, _ := errors.AsType[*problem](err)
	if trouble, ok := errors.AsType[*control.Trouble](err); ok {
		obstacle = problemOf(trouble)
	}
	switch {
	case obstacle != nil:
	case err != nil:
		return nil, err
	case got.ending.Kind == OutOfTime:
		return nil, experiment.ErrOutOfTime
	case got.ending.isFailure():
		timed.Failure = fmt.Sprintf("the job failed (%s)", got.ending.Problem)
		return timed, nil
	case got.shortfall != nil:
		obstacle = problemOf(got.shortfall)
	case timed.Stopwatch == nil:
		timed.Stopwatch, obstacle = sought.newStopwatch(got)
	}
	if obstacle != nil {
		return nil, obstacle.doubt(o)
	}
	if timed.Step = timed.Stopwatch.read(got.process); timed.Step == 0 {
		timed.Failure = "the job made too few of its usual steps"
	}
	return timed, nil
}

func (sought watchGoal) newStopwatch(got observedCalls) (*Stopwatch, *problem) {
	found, err := sought.findStep(got.process)
	if err != nil {
		return nil, explainObservation(got, err)
	}
	cut := found.Cut(got.process)
	wanted := max(leastLaunchSteps, int(float64(leastLaunchTime)/steps.MedianNanos(cut)))
	return &Stopwatch{Pattern: found.Pattern, Steps: min(wanted, len(cut))}, nil
}

func (o *Options) observeLaunch(ctx context.Context, next Start, sought watchGoal) (got observedCalls, err error) {
	if err := control.CheckEnqueuePath(); err != nil {
		return got, err
	}
	if err := control.MakeFolder(next.Dir); err != nil {
		return got, err
	}
	rules := o.Baseline
	if !slices.Equal(next.Rules, rules.Lines) {
		rules = Rules{Lines: next.Rules}
	}
	w := o.newWatcher(o.newController(next.Dir, rules))
	j := &job{owner: control.NewOwner(next.Number), output: filepath.Join(next.Dir, OutputName)}
	j.Job = o.World.Start(ctx, o.Command, o.variables(rules, next.Dir, j.owner, next.Variables), j.output)
	w.watch(j)

	// Workers that end while the job goes on were a health check, say, or are being restarted.
	for began := o.World.Now(); ; w.releaseWorkers() {
		got, err = w.observe(ctx, sought, next.Budget-o.World.Now().Sub(began))
		if err != nil || w.job == nil || !got.ending.hasLostWorkers() {
			break
		}
	}
	w.endJob()
	return got, cmp.Or(err, w.awaitEarlierJobs(ctx))
}
