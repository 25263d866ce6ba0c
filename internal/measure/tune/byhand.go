package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"gotuner/internal/control"
	"gotuner/internal/control/desk"
	"gotuner/internal/control/lease"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/steps"
)

// A user can launch the job, with variables that the command prints. The command then leaves a controller behind, which
// waits for that launch and steers it. The next run of the command takes the folder back, and reports what it finds.

// LongestWaitForLaunch is when such a controller gives up, unless the user says otherwise.
const LongestWaitForLaunch = 24 * time.Hour

// errNeedsLaunch ends a run that has no job to launch.
var errNeedsLaunch = errors.New("the user is to launch the job")

// An awaitedLaunch is one that the user was asked to make.
type awaitedLaunch struct {
	Number   int      `json:"number"`
	Owner    string   `json:"owner"`
	Settings []string `json:"settings,omitempty"`
	// WasSeen says that its workers have been identified.
	WasSeen bool `json:"was_seen,omitempty"`
	// Stopped, unless it is nil, is the result of a controller that could not go on.
	Stopped *report.Tuning `json:"stopped,omitempty"`
}

func (a *awaitedLaunch) newJob(running context.Context) *job {
	return &job{Job: Job{Running: running}, owner: a.Owner, launch: a.Number, settings: a.Settings, isUsed: a.WasSeen}
}

// goOnByHand returns the verdict, or else the launch that is needed.
func (s *session) goOnByHand(ctx context.Context) (*report.Tuning, error) {
	m := &s.manifest
	s.budget = experiment.NewBudget(0, s.World.Now) // the user's own launches take none of it
	if m.Awaited != nil && m.Awaited.Stopped != nil {
		stopped := m.Awaited.Stopped
		m.Awaited = nil
		return stopped, s.save()
	}

	s.nextJob = s.takeEndedLaunch
	result, err := s.tune(ctx)
	if errors.Is(err, errNeedsLaunch) {
		return s.handOver()
	}
	if err != nil {
		return nil, err
	}
	m.Awaited = nil
	return result, s.save()
}

// takeEndedLaunch returns the awaited launch if that has run without a controller. It can still be observed.
func (s *session) takeEndedLaunch(ctx context.Context) (*job, error) {
	awaited := s.manifest.Awaited
	if err := control.CheckEnqueuePath(); err != nil {
		return nil, err
	}
	if awaited == nil {
		return nil, errNeedsLaunch
	}
	s.control.Owner = awaited.Owner
	running, err := s.control.FindRunning(ctx)
	switch {
	case err != nil:
		return nil, err
	case running != nil:
		fmt.Fprintln(s.Progress, "The last launch is still running.")
		return nil, errNeedsLaunch
	case s.control.Workers() == nil:
		if reason := s.control.Folder.Refusal(awaited.Owner); reason != "" {
			return nil, control.Refused(reason)
		}
		fmt.Fprintln(s.Progress, "The last launch has written no trace yet. If it has run:", forwardAndShare)
		return nil, errNeedsLaunch
	}

	if s.manifest.Awaited = nil; awaited.WasSeen {
		return nil, errNeedsLaunch
	}
	ended, end := context.WithCancelCause(ctx)
	end(Ending{Kind: Ended})
	return awaited.newJob(ended), nil
}

// handOver asks for a launch. It is the same one again for as long as that has not run.
func (s *session) handOver() (*report.Tuning, error) {
	m := &s.manifest
	if m.Awaited == nil {
		m.Starts++
		m.Awaited = &awaitedLaunch{Number: m.Starts, Owner: control.NewOwner(m.Starts), Settings: s.wanted.Settings}
	}
	next := &report.NextLaunch{Phase: string(observing), Steps: observeSteps}
	next.Variables = s.variables(s.Baseline, s.liveDir(), m.Awaited.Owner, m.Awaited.Settings)
	next.Seconds = math.Ceil(max(m.timeToWatch(), (steps.Opening+1)*s.StepTime).Seconds())
	if t := s.current; t != nil {
		// The steps that it takes to recognize the job and to switch it come on top.
		seen := t.Observation
		wanted := s.wanted.Task.steps + observeSteps/10 + int(byHandDelay/cmp.Or(seen.HostStep, seen.step()))
		next.Phase = string(cmp.Or(s.wanted.Task.Phase, observing))
		next.Steps, next.Seconds = wanted*seen.Pattern.JobSteps, math.Ceil(float64(wanted)*seen.StepNanos/1e9)
	}

	fmt.Fprint(s.Progress, cautionByHand)
	result := describe(s.Options, s.current)
	result.NextLaunch = next
	return result, s.save()
}

// byHandDelay is about how long a controller takes from a job's start to its first switch.
const byHandDelay = 5 * time.Second

// AwaitLaunch steers the launch that the folder awaits, until there is a verdict or another command wants the folder.
// It gives up when the job has not begun, or has stood still, for some time. It calls onReady once it has the folder.
func AwaitLaunch(ctx context.Context, options *Options, patience time.Duration, onReady func()) error {
	held, _, err := lease.Contend(options.Dir, true)
	if held == nil {
		return err
	}
	defer held.Release()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(held.Context(), stop)

	c := options.newController(options.liveDir(), options.Baseline)
	c.Desk = options.OpenDesk()
	defer c.Desk.Close("The controller has ended")
	s, err := openSession(options, c)
	if err != nil {
		return err
	}
	defer s.close()
	awaited := s.manifest.Awaited
	if err := s.resumeOwnTuning(); err != nil || awaited == nil {
		return err
	}
	onReady()
	s.budget, s.leavesVerdict, s.longestStill = experiment.NewBudget(0, s.World.Now), true, patience
	s.nextJob = func(context.Context) (*job, error) { return awaited.newJob(ctx), interruption(ctx) }

	result, err := s.tune(ctx)
	if err == nil && result.Incomplete {
		awaited.Stopped = result
		err = s.save()
	}
	if ctx.Err() == nil && s.control.Workers() != nil {
		s.announce(desk.Rules{}, s.leave(desk.Rules{}))
	}
	return err
}
