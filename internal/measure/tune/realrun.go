package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"gotuner/internal/job/trial"
	"gotuner/internal/launch"
	"gotuner/internal/measure/lease"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/steer"
)

// A real run is started at once, and tuned from the side. Nothing that goes wrong with the tuning ends it.
//
// Each of its nodes can run a command of its own. The one that holds the folder's lease steers, and tells the others
// which launch to join. A node that is started again could then meet ranks that still have an earlier launch's plan. So
// once a folder has served several commands, all its launches begin under one plan, and only switches change that.

// sharedName is the file that marks such a folder.
const sharedName = "shared"

// errJobEnded ends the tuning of a real run.
var errJobEnded = errors.New("the job has ended")

// Accompany runs the user's real job to its end, tunes it meanwhile, and returns how it ended. It hands a result to
// deliver as soon as there is one. It returns an error only if it has not started the job.
func Accompany(options *Options, deliver func(*report.Tuning) error) (launch.Status, error) {
	s := &launcher{Options: new(*options)}
	s.Steers, s.KeepsRunning = true, true
	if err := s.checkSetup(); errors.Is(err, steer.ErrNoLinks) {
		fmt.Fprintf(s.Progress, "The job runs untuned: in %s, %v. Choose another --out.\n", s.Dir, err)
		return runToEnd(s.Command)
	} else if err != nil {
		return 0, err
	}
	held, note, err := lease.Contend(s.Dir)
	if err != nil {
		return 0, err
	}
	if held == nil {
		return s.joinSteerer(note)
	}
	defer held.Release()
	if err := s.openFolder(); err != nil {
		return 0, err
	}
	defer s.folder.Close()
	job, err := s.startRealRun()
	if err != nil {
		return 0, err
	}
	held.Publish(strconv.Itoa(s.running.launch))
	s.tuneRealRun(held.Context(), deliver)
	return job.Wait(), nil
}

func runToEnd(argv []string) (launch.Status, error) {
	job, err := launch.StartOwn(argv)
	if err != nil {
		return 0, err
	}
	return job.Wait(), nil
}

// joinSteerer runs this node's part of the launch that a note names.
func (o *Options) joinSteerer(note string) (launch.Status, error) {
	number, err := strconv.Atoi(note)
	if err != nil {
		return 0, fmt.Errorf("another gotuner is running in %s", o.Dir)
	}
	l, err := o.readPlans(entry{Launch: number})
	if err := cmp.Or(err, os.WriteFile(filepath.Join(o.Dir, sharedName), nil, 0o666)); err != nil {
		return 0, err
	}
	variables, err := o.variables(o.launchDir(number), l.pin, nil)
	if err != nil {
		return 0, err
	}
	fmt.Fprintf(o.Progress, "Another gotuner steers launch %d, and this node joins it.\n", number)
	return runToEnd(launch.Forwarding(variables, o.Command))
}

func (s *launcher) startRealRun() (*launch.Own, error) {
	m := &s.manifest
	if _, err := os.Stat(filepath.Join(s.Dir, sharedName)); errors.Is(err, os.ErrNotExist) {
		m.StartsUnder = m.Proven
	}
	plan := s.baselinePlan()
	if m.StartsUnder != nil {
		plan.Classes, plan.Alternative = m.StartsUnder.Classes, m.StartsUnder.Alternative
	}
	plan = s.steered(plan)
	err := s.prepareLaunch(plan)
	if err != nil {
		return nil, err
	}
	if s.running, err = s.newRunningJob(m.Starts, plan, nil); err != nil {
		return nil, err
	}
	variables, err := s.variables(s.launchDir(m.Starts), trial.Pin(plan.Encode()), nil)
	if err != nil {
		return nil, err
	}
	if m.StartsUnder != nil {
		fmt.Fprintln(s.Progress, "The job starts under the rules that were proven for it.")
	} else {
		fmt.Fprint(s.Progress, cautionForRealRun)
	}
	job, err := launch.StartOwn(launch.Forwarding(variables, s.Command))
	if err != nil {
		return nil, err
	}
	p := &process{exited: make(chan struct{})}
	s.running.process = p
	go func() {
		defer close(p.exited)
		p.ending = endingOfRealRun(job)
	}()
	return job, nil
}

// endingOfRealRun does not take a job that was told to end, as by a requeue, for one that failed.
func endingOfRealRun(job *launch.Own) Ending {
	switch status := job.Wait(); {
	case status == 0:
		return Ending{Kind: Finished}
	case job.WasToldToEnd():
		return Ending{Kind: Interrupted}
	default:
		return Ending{Kind: Crashed, Problem: status.String()}
	}
}

// tuneRealRun leaves the job on known rules, as far as it can be reached.
func (s *launcher) tuneRealRun(ctx context.Context, deliver func(*report.Tuning) error) {
	defer func() {
		if cause := recover(); cause != nil {
			fmt.Fprintf(s.Progress, "The tuning has failed, and the job goes on: internal error: %v\n", cause)
		}
	}()
	result, err := s.resumeRealRun(ctx)
	if err == nil {
		err = deliver(result)
	}
	switch {
	case errors.Is(err, errJobEnded):
		fmt.Fprintln(s.Progress, "The job has ended before a verdict. The same command goes on from here.")
		return
	case err != nil:
		fmt.Fprintf(s.Progress, "The tuning has failed, and the job goes on: %v\n", err)
	}
	s.letGo(ctx, err == nil)
}

func (s *launcher) resumeRealRun(ctx context.Context) (*report.Tuning, error) {
	if s.manifest.Observation != nil {
		if err := s.recognizeJob(ctx); err != nil {
			return nil, err
		}
	}
	e, err := s.resume(ctx)
	if err != nil {
		return nil, err
	}
	return s.tune(ctx, e)
}

// letGo makes the last switch, after which the ranks neither record nor listen.
func (s *launcher) letGo(ctx context.Context, hasResult bool) {
	j, plan, rules := s.running, s.baselinePlan(), "the baseline"
	// A job that was never switched is on known rules, and its ranks may not agree.
	if j.hasExited() || j.book == nil || !hasResult && j.switchedAt.IsZero() {
		return
	}
	if hasResult && s.manifest.Proven != nil {
		plan, rules = *s.manifest.Proven, "the proven rules"
	}
	wanted := j.newRequest(plan, s.manifest.Observation)
	wanted.IsLast = true
	switch err := j.switchPlan(ctx, wanted); {
	case err == nil:
		fmt.Fprintf(s.Progress, "The job runs on under %s, and is no longer timed.\n", rules)
	case !j.hasExited():
		fmt.Fprintf(s.Progress, "The job could not be switched to %s: %v. A trial ends by itself, in the baseline.\n",
			rules, err)
	}
}
