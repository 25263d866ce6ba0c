package tune

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/steer"
)

// The agreement of all ranks is checked after at least checkPause, and for at most a tenth of the time.
const (
	checkPause    = 2 * time.Second
	pausePerCheck = 9
)

// errCannotJoin says that an order needs a launch of its own.
var errCannotJoin = errors.New("the running job cannot take the order")

// A runningJob is a launch that can be steered.
type runningJob struct {
	*process
	launch   int
	first    trial.Plan // that it began with
	settings []string
	pilot    *steer.Pilot

	// book is the latest that was read, and hostPace the latest that one showed.
	book     *logbook
	hostPace float64
	// triesCandidates says that its present plan is not the baseline.
	triesCandidates bool
	// nextCheck is when the agreement of its ranks is due to be checked.
	nextCheck  time.Time
	switchedAt time.Time
}

// steered lets the ranks listen for switches, and record until they are told to stop.
func (o *Options) steered(plan trial.Plan) trial.Plan {
	if o.Steers {
		plan.IsSteered, plan.Capacity = true, trial.MaxCapacity
	}
	return plan
}

func (o *Options) stopSteering(why error) {
	fmt.Fprintf(o.Progress, "The job cannot be steered while it runs, so it is launched several times: %v.\n", why)
	o.Steers = false
}

// newRunningJob must come before the job starts.
func (o *Options) newRunningJob(launch int, first trial.Plan, settings []string) (*runningJob, error) {
	pilot, err := steer.NewPilot(o.launchDir(launch), first, o.Patience)
	if err != nil {
		return nil, err
	}
	j := &runningJob{launch: launch, first: first, settings: settings, pilot: pilot, hostPace: 1}
	j.triesCandidates = first.Classes != nil
	return j, nil
}

func (s *launcher) endJob() {
	if s.running != nil && !s.KeepsRunning {
		s.running.end(Ending{})
		s.running = nil
	}
}

// whyNotJoin returns nil if the job can take an order.
func (j *runningJob) whyNotJoin(next order) error {
	isFull := func(file *trace.File) bool { return file.IsFull }
	switch {
	case !slices.Equal(next.Settings, j.settings) && next.Settings != nil:
		return fmt.Errorf("it estimates times, and so must be started with %s", connectAtInit)
	case j.book != nil && slices.ContainsFunc(j.book.timedFiles(), isFull):
		return errors.New("a part of its trace was lost")
	case j.first.Timed != nil && next.Task.plan.Timed == nil:
		return errors.New("another of its processes has to be timed")
	}
	return nil
}

// join gives an order to the job that is running.
func (s *launcher) join(ctx context.Context, next order, allowed experiment.Allowance) (*launchResult, error) {
	j, m, plan := s.running, &s.manifest, next.Task.plan
	if !s.Steers || j.hasExited() && !s.KeepsRunning {
		return nil, errCannotJoin
	}
	if why := j.whyNotJoin(next); why != nil {
		return nil, s.giveUpJoining(why)
	}
	if next.Task.revise != nil {
		plan = *next.Task.revise(true)
	}
	m.Launches = append(m.Launches, entry{purpose: next.Task.purpose, Launch: j.launch, Joins: true})
	l, err := s.readEntry(len(m.Launches))
	if err != nil {
		return nil, err
	}
	l.plan = plan
	watching := s.newMonitor(j.nextLogbook(s.newLogbook(l)), next)
	if j.triesCandidates || plan.Classes != nil || plan.Timed != nil {
		err = s.switchPlan(ctx, watching, plan)
	}
	if err == nil {
		s.announce(l.entry)
		return s.follow(ctx, watching, next, allowed)
	}

	m.Launches = m.Launches[:len(m.Launches)-1]
	switch obstacle, isObstacle := errors.AsType[*steer.Obstacle](err); {
	case j.hasExited() && s.KeepsRunning:
		return nil, errJobEnded
	case ctx.Err() != nil:
		return nil, errInterrupted
	case j.hasExited():
		return nil, errCannotJoin
	case isObstacle && !s.KeepsRunning:
		s.stopSteering(obstacle)
		return nil, errCannotJoin
	case isObstacle:
		return nil, s.giveUpJoining(obstacle)
	}
	return nil, err
}

func (s *launcher) giveUpJoining(why error) error {
	if s.KeepsRunning {
		reason := fmt.Sprintf("The job cannot be steered while it runs: %v.", why)
		return &problem{reason: reason, nextStep: "Mend that, or tune without --keep-running.", mayResume: true}
	}
	fmt.Fprintf(s.Progress, "The job is launched again, because %v.\n", why)
	return errCannotJoin
}

// nextLogbook spares a new logbook the reading of the steps that the one before has.
func (j *runningJob) nextLogbook(book *logbook) *logbook {
	last := j.book
	if last != nil && last.seen == book.seen && last.blank.Stage == book.blank.Stage &&
		last.blank.Phase != observing && book.blank.Phase != observing {
		book.records, book.leaders, book.stepLogs = last.records, last.leaders, last.stepLogs
	}
	if last == nil {
		j.book = book
	}
	return book
}

// switchPlan gives the running job another plan of the entry that a monitor follows.
func (s *launcher) switchPlan(ctx context.Context, watching *monitor, plan trial.Plan) error {
	j, l, seen := s.running, &watching.book.blank, s.manifest.Observation
	stored, earlier := &s.manifest.Launches[l.number-1], l.Switches
	var leadSteps int
	var forecastAt time.Time
	wanted := j.newRequest(plan, seen)
	wanted.Place = func(proposed *trial.Plan, forecast steer.Forecast) {
		leadSteps, forecastAt = seen.placeAhead(proposed, forecast), time.Now()
		plan = *proposed
	}
	// If this command dies just after the commit, the next run must know whose steps follow.
	wanted.BeforeCommit = func(number int) error {
		stored.Switches = append(slices.Clip(earlier), number)
		return s.folder.Save()
	}
	if err := j.switchPlan(ctx, wanted); err != nil {
		stored.Switches = earlier
		return err
	}
	l.Switches, l.plan = stored.Switches, plan
	j.triesCandidates, j.switchedAt = plan.Classes != nil, forecastAt
	if l.Phase != observing {
		watching.book.readOn()
		passed := int(time.Since(forecastAt) / max(wanted.Step, 1))
		watching.lastStep = watching.book.glance().allSteps + max(0, leadSteps-passed) + seen.plannedSteps(plan)
	}
	return nil
}

func (j *runningJob) newRequest(plan trial.Plan, seen *observation) steer.Request {
	wanted := steer.Request{Plan: plan, Ranks: j.agreeingRanks}
	if pace := j.book.hostPace(); pace > 0 {
		j.hostPace = pace
	}
	if seen != nil {
		wanted.Step = time.Duration(seen.StepNanos * j.hostPace)
	}
	// Ranks that differ are in more danger the longer they switch candidates.
	if plan.Classes == nil {
		wanted.Ranks = j.livingRanks
	}
	return wanted
}

func (j *runningJob) switchPlan(ctx context.Context, wanted steer.Request) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-j.exited:
			stop()
		case <-ctx.Done():
		}
	}()
	_, err := j.pilot.Switch(ctx, wanted)
	return err
}

// livingRanks leaves out those that were there before the job's launcher last started its ranks again.
func (j *runningJob) livingRanks() ([]*trace.File, error) {
	files, err := j.book.records.Outlines()
	var since trace.HostTime
	if leaders := j.book.leaders; leaders != nil {
		since = trace.HostTimeOf(leaders[len(leaders)-1].Created())
	}
	return slices.DeleteFunc(files, func(file *trace.File) bool { return file.HasEnded() || file.Written < since }), err
}

// agreeingRanks returns a problem if the living ranks differ. A communicator whose ranks have shown nothing in common
// yet is made to seem unused, so that no switch names it.
func (j *runningJob) agreeingRanks() ([]*trace.File, error) {
	files, err := j.livingRanks()
	proof := weighEvidence(files, j.book.blank.pin)
	if proof.conflict != nil {
		return nil, proof.conflict
	}
	for _, r := range proof.reaches {
		if r.until <= trace.HostTimeOf(slices.MinFunc(r.comm, byAge).Created) {
			for _, rank := range r.comm {
				rank.LaunchedGroups = 0
			}
		}
	}
	return files, err
}

func byAge(a, b *trace.File) int { return a.Created.Compare(b.Created) }

// follow reads the running job until an order has enough, and revises its plan meanwhile.
func (s *launcher) follow(
	ctx context.Context, watching *monitor, next order, allowed experiment.Allowance,
) (*launchResult, error) {
	j, book, hasEnough := s.running, watching.book, watching.hasEnough
	j.book = book
	revise := next.Task.revise
	watching.hasEnough = func(l *launchResult) bool {
		if hasEnough(l) || l.Phase != observing && j.hasConflict() {
			return true
		}
		if revise == nil {
			return false
		}
		isRunningOut := l.allSteps > watching.lastStep-s.manifest.Observation.plannedSteps(l.plan)/3
		// After a failure the plan runs out, and the next order meets the cause.
		if plan := revise(isRunningOut); plan != nil && s.switchPlan(ctx, watching, *plan) != nil {
			revise = nil
		}
		return false
	}

	ending := watching.complete(j.await(ctx, s.watchOf(watching, allowed.Left)))
	if j.hasRestarted(book) && ending.Kind == Enough {
		ending = Ending{Kind: Crashed, Problem: "its ranks were started again", Took: ending.Took}
	}
	if !s.KeepsRunning && ending.Kind != Enough && ending.Kind != OutOfTime {
		ending = j.end(ending)
		s.running = nil
	}
	return s.conclude(ctx, book, ending)
}

// watchOf returns how to await the running job. Its ranks are asked for their states whenever those are needed.
func (s *launcher) watchOf(watching *monitor, budget time.Duration) *Job {
	j := s.running
	var called time.Time
	poll := func() (progress uint64, mayEnd bool) {
		if watching.wanted != 0 || time.Since(called) > checkPause {
			_ = j.pilot.CallRoll() // a folder that takes no writes shows no progress either
			called = time.Now()
		}
		progress, mayEnd = watching.poll()
		return progress, mayEnd || j.hasRestarted(watching.book)
	}
	return &Job{Command: s.Command, Timeout: s.Timeout, Budget: budget, Poll: poll}
}

// hasConflict looks only when that is due.
func (j *runningJob) hasConflict() bool {
	began := time.Now()
	if began.Before(j.nextCheck) {
		return false
	}
	_, err := j.agreeingRanks()
	j.nextCheck = time.Now().Add(max(checkPause, pausePerCheck*time.Since(began)))
	_, isConflict := errors.AsType[*problem](err)
	return isConflict
}

// hasRestarted reports whether the job's launcher has started its ranks again since the latest switch, as torchrun can.
// They then know nothing of it.
func (j *runningJob) hasRestarted(book *logbook) bool {
	if len(book.blank.Switches) == 0 || len(book.leaders) < 2 || book.blank.Phase == observing {
		return false
	}
	return book.leaders[len(book.leaders)-1].Created().After(j.switchedAt)
}
