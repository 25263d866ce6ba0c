package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gotuner/internal/control"
	"gotuner/internal/control/desk"
	"gotuner/internal/job/trace"
	"gotuner/internal/measure/steps"
	"gotuner/internal/text/plural"
)

const (
	// observeSteps is what a job that the user launches is asked for. Most show their step sooner.
	observeSteps = 300
	// startPatience is how long a job may show no steady step before we believe that. Its start can look like that
	// while it loads and distributes a model, and so can the first few of its steps.
	startPatience = 5 * time.Minute
	// capturePatience is how long a job that has captured collectives may launch none before we take it to replay them.
	capturePatience = 30 * time.Second
)

// A watchGoal is what one observation is to find.
type watchGoal struct {
	// seats name the process to watch. They are nil for the leader.
	seats []seat
	// roughStep is as for steps.Find. The job is watched for leastTime of its own clock, if its log has room.
	roughStep, leastTime time.Duration
	// isEnough, unless it is nil, ends the observation before the job has shown a step of its own.
	isEnough func(observedCalls) bool
	// onlyThat leaves it to isEnough alone.
	onlyThat bool
	// outlastsStop says that the job may have proven rules, which it gets even after the user's stop.
	outlastsStop bool
	// onWorkers, unless it is nil, is called whenever there are workers to watch.
	onWorkers func() error
}

// observedCalls are those of a process, as far as the ranks are proven to agree, and the records of all those.
type observedCalls struct {
	process *steps.Process // nil if its log has not come
	ranks   []*trace.File
	ending  Ending
	output  string
	// isExact says that no rule may change the order of its sums.
	isExact bool
	// shortfall says why some of the calls do not count, unless it is nil.
	shortfall *control.Trouble
}

// observe watches the job under its baseline, and holds the workers that it has seen.
func (w *watcher) observe(ctx context.Context, sought watchGoal, budget time.Duration) (observedCalls, error) {
	o := &observer{
		watcher:   w,
		watchGoal: sought,
		showsStep: sought.newStepTest(w.World, min(capturePatience, w.Timeout/2)),
	}
	got := observedCalls{output: w.job.output}
	var err error
	got.ending, err = w.await(budget, o.poll)
	isGone := got.ending.hasLostWorkers()
	if err == nil && isGone && !w.KeepsRunning {
		err = w.awaitLastRecords(ctx)
	}
	g := w.control.Workers()
	if err != nil || g == nil {
		return got, err
	}

	if err := sought.noteWorkers(); err != nil {
		return got, err
	}
	got.ranks, got.isExact = g.Ranks, w.isExactFor(g.Ranks)
	evidence := g.Evidence()
	log := w.logOf(sought.pick(g.Ranks))
	if log.steps = nil; isGone {
		if err := w.awaitLastCalls(ctx, log); err != nil {
			return got, err
		}
		got.shortfall = evidence.MissingRanks()
	}
	if got.ending.isByItself() {
		got.shortfall = cmp.Or(got.shortfall, evidence.UnevenEnd())
	}
	if log.process != nil {
		got.process = callsBefore(log.process, max(evidence.Until(), o.provenUntil))
		if isGone && 2*countCalls(got.process) < countCalls(log.process) {
			got.shortfall = cmp.Or(got.shortfall, evidence.Shortfall())
		}
	}
	return got, nil
}

func (sought watchGoal) noteWorkers() error {
	if sought.onWorkers == nil {
		return nil
	}
	return sought.onWorkers()
}

func (sought watchGoal) pick(ranks []*trace.File) *steps.Process {
	if sought.seats == nil {
		return findLeader(ranks)
	}
	return findSeated(ranks, sought.seats)
}

// An observer is the state of one observation.
type observer struct {
	*watcher
	watchGoal
	showsStep   func(*steps.Process) bool
	log         *processLog
	isTimed     bool
	provenUntil trace.HostTime
	// watched is as of the ranks that the controller last read.
	ranks   []*trace.File
	watched *steps.Process
}

func (o *observer) poll() (progress uint64, hasEnough bool, err error) {
	g := o.control.Workers()
	switch {
	case o.isStopped() && !o.outlastsStop && (g != nil || !o.KeepsRunning):
		return 0, false, errStopped
	case g == nil:
		o.report("Waiting for the job to start NCCL")
		return 0, false, nil
	}
	if err := o.noteWorkers(); err != nil {
		return 0, false, err
	}
	if !slices.Equal(o.ranks, g.Ranks) {
		o.ranks, o.watched = g.Ranks, o.pick(g.Ranks)
	}
	if log := o.logOf(o.watched); log != o.log {
		o.log, o.isTimed, log.steps = log, false, nil
	}
	if err := o.startTiming(g); err != nil || !o.isTimed {
		return o.watched.Comms[0].Progress, false, err
	}

	o.log.readOn()
	if progress = o.log.progress(); progress == 0 {
		return 0, false, nil
	}
	got := observedCalls{process: o.log.process, ranks: g.Ranks, isExact: o.isExactFor(g.Ranks)}
	o.report("Watching the job to find its step: " + plural.Count(countCalls(got.process), "record") + " so far")
	isKnown := o.isEnough != nil && o.isEnough(got)
	if !isKnown && !o.log.isFull() && (o.onlyThat || !o.showsStep(got.process)) {
		return progress, false, nil
	}

	o.hold()
	o.provenUntil = o.log.latestCall() + 1
	return progress, true, o.control.Prove(o.job.Running, o.provenUntil)
}

func (o *observer) report(activity string) {
	o.control.Desk.Report(desk.Progress{Phase: desk.Observing, Activity: activity})
}

func (o *observer) hold() { o.control.Hold(o.watched.Comms) }

// startTiming has the watched process log its calls, and brings workers that were switched back to the baseline.
func (o *observer) startTiming(g *control.Generation) (err error) {
	hasRun := slices.ContainsFunc(o.watched.Comms, func(comm *trace.File) bool { return comm.LaunchedGroups > 0 })
	switch {
	case o.isTimed:
	case g.WasSwitched():
		o.hold()
		o.log.observedSwitch, err = o.control.Switch(o.job.Running, control.Request{Timed: []string{o.watched.ID()}})
		o.isTimed = true
	case isTimed(o.watched):
		o.isTimed = true
	// While records are still coming, another process may turn out to lead.
	case hasRun && g.Evidence().MissingRanks() == nil:
		o.isTimed, err = true, o.control.Time(o.watched.ID())
	}
	return err
}

func isTimed(p *steps.Process) bool {
	return slices.ContainsFunc(p.Comms, func(comm *trace.File) bool { return comm.Leads })
}

// review returns the observation, or else a problem.
func (sought watchGoal) review(got observedCalls, minGain float64) (*observation, error) {
	// A job that fails by itself may lack ranks for that reason alone.
	if got.shortfall != nil && !got.ending.isFailure() {
		return nil, problemOf(got.shortfall)
	}
	found, err := sought.findStep(got.process)
	switch {
	case got.ending.Kind == OutOfTime && (err != nil || !found.IsSettled):
		return nil, outOfTime(observing)
	case err == nil && got.shortfall == nil:
		return newObservation(got, found, minGain), nil
	}
	return nil, explainObservation(got, err)
}

func (sought watchGoal) findStep(p *steps.Process) (steps.Finding, error) {
	if p == nil {
		return steps.Finding{}, steps.ErrTooShort
	}
	found, err := steps.Find(p, sought.roughStep)
	switch {
	case err != nil:
		return found, err
	case found.Replayed:
		return found, steps.ErrReplayed
	}
	found.Pattern = found.ForTiming(p)
	if steps.TypicalNanos(found.Cut(p)) == nil {
		return found, steps.ErrTooShort
	}
	return found, nil
}

// newStepTest returns a test of whether a process has shown its step, or that it has none. The test remembers since
// when the job has been running, and when it last launched.
func (sought watchGoal) newStepTest(clock control.Clock, capturePatience time.Duration) func(*steps.Process) bool {
	var since, lastLaunch time.Time
	calls := -1
	return func(p *steps.Process) bool {
		now := clock.Now()
		if count := countCalls(p); count != calls {
			calls, since, lastLaunch = count, cmp.Or(since, now), now
		}

		found, err := sought.findStep(p)
		switch {
		case errors.Is(err, steps.ErrTooShort):
			return errors.Is(err, steps.ErrReplayed) && now.Sub(lastLaunch) > capturePatience
		case errors.Is(err, steps.ErrNoSteadyStep):
			return now.Sub(since) > max(startPatience, 2*steps.Opening*sought.roughStep)
		}
		return err != nil || found.IsSettled && found.Watched >= sought.leastTime
	}
}

const useMetric = "Give --metric a pattern for a figure that the job prints, such as its throughput. " +
	"Whole launches are then compared, which needs no steps."

func explainObservation(got observedCalls, err error) *problem {
	switch {
	case got.ending.isFailure() && (got.ranks != nil || got.ending.Kind == Crashed):
		reason := fmt.Sprintf("The job fails with nothing changed %s",
			entry{Ending: got.ending, Output: got.output}.describeFailure())
		return &problem{
			reason: reason, nextStep: "Fix the job. Tuning needs NCCL 2.28 or later, and a shared folder.",
			mayBeChance: got.ranks != nil,
		}
	case got.ranks == nil:
		reason := "No rank wrote a trace: the variables were not forwarded, NCCL did not find the plugin, " +
			"or the job uses no NCCL communicator of several ranks."
		return &problem{reason: reason, needsForwarding: true}
	case errors.Is(err, steps.ErrReplayed):
		return &problem{reason: sentence(err), nextStep: useMetric}
	case errors.Is(err, steps.ErrTooShort):
		const nextStep = "Let the job run for more steps; a few hundred are best."
		return &problem{reason: sentence(err), nextStep: nextStep, lacksStep: true, mayBeChance: true}
	}
	return &problem{reason: sentence(err), nextStep: useMetric, lacksStep: true}
}

func sentence(err error) string {
	text := err.Error()
	return strings.ToUpper(text[:1]) + text[1:] + "."
}
