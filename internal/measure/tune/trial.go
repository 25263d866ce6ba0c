package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gotuner/internal/control"
	"gotuner/internal/control/desk"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/experiment"
)

const (
	// A plan is given up on so many steps after its schedules, or if so many have not shown how to set the clocks.
	overrunSteps = 50
	// mixedSteps in a row that ran both sides show that the clocks have drifted apart.
	mixedSteps = 3
	// leastStepsPerSwitch keeps clocks that will not agree from being set again and again.
	leastStepsPerSwitch = 8
	// The ranks get only so much of a schedule at a time, in case the controller dies.
	leastSentSteps, leastSentTime = 256, 30 * time.Second
)

// A task is the plan that an order gives the job.
type task struct {
	purpose
	plan     trial.Plan
	standing desk.Rules // as in control.Request
	rival    string     // as in entry
	// steps is about how many the job must make.
	steps int
	// hasEnough says whether the segment may end.
	hasEnough func(l *segment) bool
	// progress describes the segment, by what hasEnough saw last.
	progress func(l *segment) desk.Progress
	// revise, unless it is nil, returns the next plan, by what hasEnough saw last. It takes the steps of the present
	// one, and how many are left. It returns nil while that will do.
	revise func(planned, left int) *trial.Plan
}

type (
	order = experiment.Order[task]
	loop  = experiment.Experiment[task, *segment]
)

// errNeedsWorkers ends a design until another generation of workers has been identified.
var errNeedsWorkers = errors.New("the order needs other workers")

// Stored returns the present tuning's segments.
func (s *session) Stored(context.Context) ([]*segment, error) {
	return slices.Clone(s.current.history), nil
}

// Launch gives an order to the present workers, and follows them until it has enough steps.
func (s *session) Launch(
	ctx context.Context,
	next order,
	allowed experiment.Allowance,
	_ []*segment,
) (*segment, error) {
	s.wanted = next
	if s.isStopped() {
		return nil, errStopped
	}
	if s.workers != nil && s.job != nil && next.Settings != nil && !slices.Equal(next.Settings, s.job.settings) {
		if err := s.giveUpJob(); err != nil {
			return nil, err
		}
	}
	if s.workers == nil {
		return nil, errNeedsWorkers
	}

	l := s.current.addSegment(entry{purpose: next.Task.purpose, Rival: next.Task.rival}, s.workers)
	if s.workers.ending.Kind != "" {
		// They ended before anything could be tried, which counts as a fruitless launch.
		l.Ending = s.workers.ending
		s.loseWorkers()
		return l, s.store(l)
	}
	before := s.current.history[l.number-2]
	isSameTask := before.purpose == l.purpose && before.Rival == l.Rival && before.number > s.current.Judged
	if l.Phase != rechecking && (!isSameTask || before.Launch != l.Launch) {
		fmt.Fprintf(s.Progress, "Launch %d: %s.\n", l.Launch, l.describe())
	}
	run, err := s.newTrialRun(l, next.Task)
	if err != nil {
		return nil, err
	}
	l.Ending, err = s.await(allowed.Left, run.poll)
	return l, cmp.Or(run.conclude(ctx, err), err)
}

// giveUpJob is for one that lacks a setting which the trials need.
func (s *session) giveUpJob() error {
	why := "it estimates times, and so must be started with " + connectAtInit
	if s.KeepsRunning {
		return &problem{reason: "The job cannot be tuned, because " + why + ".", nextStep: "Set that for the job."}
	}
	fmt.Fprintf(s.Progress, "The job must be launched again, because %s.\n", why)
	if s.job.Stop == nil {
		return errNeedsLaunch
	}
	s.endJob()
	s.loseWorkers()
	return nil
}

// A trialRun is a segment while it runs.
type trialRun struct {
	*session
	*segment
	task  task
	log   *processLog
	timed string // the process's ID

	// The log is of use once it has so many gaps, which a process that was not timed begins with.
	leastGaps int
	// placed is the plan that the job has, whose schedules begin at the log's step firstStep. It is nil before the
	// first.
	placed          *trial.Plan
	firstStep, gaps int
	sentSteps       int
	provenUntil     trace.HostTime
}

func (s *session) newTrialRun(l *segment, t task) (*trialRun, error) {
	seen := s.current.Observation
	process := s.workers.leader
	if l.Stage > 0 {
		process = findSeated(s.control.Workers().Ranks, seen.stages()[l.Stage].Seats)
	}
	r := &trialRun{session: s, segment: l, task: t, log: s.logOf(process), timed: process.ID()}
	l.Trace = s.relative(r.log.path)
	if r.log.steps == nil || r.log.steps.seen != seen {
		r.log.steps = newStepLog(seen, l.Stage)
	}
	r.log.readOn()
	r.firstStep = len(r.log.steps.steps)

	s.control.LookNow()
	if isTimed(processOf(process.Comms[0], s.control.Workers().Ranks)) {
		return r, nil
	}
	r.leastGaps = r.log.gaps() + 1
	return r, s.control.Time(r.timed)
}

func (r *trialRun) poll() (progress uint64, hasEnough bool, err error) {
	r.log.readOn()
	log := r.log.steps
	isStuck := log.isLost || len(log.steps) > r.firstStep+overrunSteps
	switch {
	case r.log.gaps() < r.leastGaps, r.log.process == nil:
	case r.placed != nil:
		r.read(log, trace.Forever)
		hasRunOut := len(log.steps) > r.firstStep+r.placed.Steps()+overrunSteps
		hasEnough = r.task.hasEnough(r.segment) || r.captures != nil || hasRunOut || log.isLost || log.gaps != r.gaps
		if !hasEnough && !r.isStopped() {
			err = r.keepUp()
		}
	case len(log.typicalHeld()) >= leastCalibratingSteps:
		err = r.place(&r.task.plan)
	default:
		r.read(log, trace.Forever)
		hasEnough = isStuck || r.captures != nil
	}

	r.reportTrial()
	if hasEnough = hasEnough || r.isStopped(); hasEnough && err == nil {
		r.provenUntil = r.log.latestCall() + 1
		err = r.control.Prove(r.job.Running, r.provenUntil)
	}
	return r.log.progress(), hasEnough, err
}

// keepUp revises the plan, or sets its clocks afresh, if either is due.
func (r *trialRun) keepUp() error {
	cut := r.log.steps.steps
	passed := len(cut) - r.firstStep
	if len(r.log.steps.typicalHeld()) < leastCalibratingSteps {
		return nil
	}
	if r.task.revise != nil {
		if next := r.task.revise(r.placed.Steps(), r.placed.Steps()-passed); next != nil {
			return r.place(next)
		}
	}

	hasDrifted := r.placed.Rival != nil && passed >= mixedSteps &&
		!slices.ContainsFunc(cut[len(cut)-mixedSteps:], func(step cutStep) bool { return len(step.Exposure) < 2 })
	runsOut := r.sentSteps < r.placed.Steps() && 2*passed > r.sentSteps
	isDue := hasDrifted || runsOut || passed >= r.firstStep || r.control.Workers().HasNewCommunicators()
	if isDue && passed >= leastStepsPerSwitch && passed < r.placed.Steps() {
		return r.place(nil)
	}
	return nil
}

// place switches the job to a plan, which takes over from the present one once all barriers are passed. With nil, the
// present one goes on.
func (r *trialRun) place(next *trial.Plan) error {
	log := r.log.steps
	var plan trial.Plan
	var firstStep int
	sentSteps := min(max(leastSentSteps, int(leastSentTime/max(log.hostStep(), 1))), trial.MaxSteps)
	wanted := control.Request{Standing: r.task.standing, Timed: []string{r.timed}, Step: log.hostStep()}
	wanted.Place = func(targets []control.Target) (trial.Plan, error) {
		r.log.readOn()
		for began := r.World.Now(); !log.hasReached(targets) && r.World.Now().Sub(began) < r.Patience; r.log.readOn() {
			if err := r.World.Sleep(r.job.Running, recordLag/3); err != nil {
				return plan, err
			}
		}
		if len(log.typicalHeld()) == 0 {
			return plan, errNoClocks
		}
		firstStep = len(log.steps)
		plan = splice(r.placed, firstStep-r.firstStep, next, log.setClocks(targets))
		return withSchedules(plan, func(_ int, whole trial.Schedule) trial.Schedule {
			return whole[:min(len(whole), sentSteps)]
		}), nil
	}
	// If the controller dies just after the commit, the next one must know whose steps follow.
	wanted.BeforeCommit = func(number int) error {
		r.Switches, r.Boundary, r.FirstSteps = append(r.Switches, number), log.boundary(), firstSteps(plan)
		return r.save()
	}

	_, err := r.control.Switch(r.job.Running, wanted)
	if err == nil {
		r.placed, r.firstStep, r.sentSteps, r.gaps = &plan, firstStep, sentSteps, log.gaps
	}
	if errors.Is(err, errNoClocks) {
		return nil
	}
	return err
}

// errNoClocks says that the log has just lost its steps. The next poll knows what to do.
var errNoClocks = errors.New("no step is held to set the clocks by")

// splice returns what is left of an earlier plan after some steps. If there is a next plan, that follows after a lead.
// The earlier plan may be nil.
func splice(earlier *trial.Plan, passed int, next *trial.Plan, lead int) trial.Plan {
	return withSchedules(*cmp.Or(next, earlier), func(i int, schedule trial.Schedule) (rest trial.Schedule) {
		if earlier != nil {
			old := *earlier.Schedules()[i]
			rest = old[min(max(passed, 0), len(old)):]
		}
		if next == nil {
			return rest
		}
		leadIn := make(trial.Schedule, lead)
		copy(leadIn, rest)
		return slices.Concat(leadIn, schedule)
	})
}

// withSchedules returns a copy of a plan in which each schedule is replaced.
func withSchedules(plan trial.Plan, replace func(i int, old trial.Schedule) trial.Schedule) trial.Plan {
	if plan.Classes = slices.Clone(plan.Classes); plan.Rival != nil {
		plan.Rival = new(*plan.Rival)
	}
	for i, schedule := range plan.Schedules() {
		*schedule = replace(i, *schedule)
	}
	return plan
}

func firstSteps(plan trial.Plan) map[candidate]int {
	first := map[candidate]int{}
	for class, planned := range plan.Classes {
		for step, number := range slices.Backward(planned.Schedule) {
			if number != trial.StandingCandidate {
				first[candidate{class, int(number &^ trial.Pilot)}] = step
			}
		}
	}
	return first
}

// conclude stores how the segment ended, and its findings unless those must be left to the next run.
func (r *trialRun) conclude(ctx context.Context, cause error) error {
	l := r.segment
	hasEnded := cause == nil && l.Ending.hasLostWorkers()
	// A controller beside a job ends with it, and cannot wait for its last records.
	if r.job != nil && r.job.Running.Err() != nil && r.job.Stop == nil {
		if errors.Is(cause, errInterrupted) {
			l.Ending = Ending{} // the job goes on, or may just have failed
		}
		return cmp.Or(r.save(), cause, errJobEnded)
	}

	var err error
	if hasEnded {
		r.showEnding(l.entry)
		err = cmp.Or(r.save(), r.awaitLastRecords(ctx), r.awaitLastCalls(ctx, r.log))
	}
	if l.Ending.Kind != Enough {
		r.provenUntil = r.control.Workers().Evidence().Until()
	}
	l.read(r.log.steps, r.provenUntil)
	if hasEnded {
		r.loseWorkers()
	}
	return cmp.Or(err, r.store(l))
}
