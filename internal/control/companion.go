package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gotuner/internal/control/desk"
	"gotuner/internal/control/lease"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/launch"
)

// The command becomes a real run, and leaves a controller beside it. Nothing that goes wrong in the controller can then
// end the job, or keep it from starting.
//
// Each node of a job can run a command of its own, and several jobs can name one folder. A controller contends for the
// folder's lease once its own ranks have begun. The holder steers their job, and the others stand by.
const (
	// longestPreparation is how long a folder may take to answer before the job starts without it.
	longestPreparation = 15 * time.Second
	// standByPause is the time between two tries for a lease, or for a folder that has failed.
	standByPause = 2 * time.Second
	// longestJoin is how long the holder of the lease may take to see that some ranks belong to its job.
	longestJoin = 5 * time.Second
)

// A Companion is the controller of one command's real run. It passes to its own process as JSON.
type Companion struct {
	Dir, Owner string
	Job        desk.Job
	// HowToForward is what to do if no rank shows up.
	HowToForward string

	Progress io.Writer `json:"-"`
	// OnStatus is as for desk.Open.
	OnStatus func(desk.Status) `json:"-"`

	said []string
	// waitsSince is when it first found the lease held.
	waitsSince time.Time
}

// NewCompanion prepares a folder before the job starts, unless that fails a check of the caller's or takes too long.
func NewCompanion(dir string, job desk.Job, check func() error) (*Companion, error) {
	c := &Companion{Dir: dir, Owner: NewOwner(0), Job: job}
	c.Job.TakesRules = true
	prepare := func() error {
		if trouble, ok := errors.AsType[*Trouble](CheckEnqueuePath()); ok {
			return fmt.Errorf("%w %s", trouble, trouble.NextStep)
		}
		if err := cmp.Or(launch.CheckSiteProfiler(), check()); err != nil {
			return err
		}
		c.Job.EarlierRequest = desk.StandingRequest(dir).ID
		return PrepareFolder(dir)
	}

	prepared := make(chan error, 1)
	go func() { prepared <- recovering(prepare) }()
	select {
	case err := <-prepared:
		return c, err
	case <-time.After(longestPreparation):
		return nil, fmt.Errorf("%s has not answered for %s", dir, longestPreparation)
	}
}

// recovering turns a panic into an error.
func recovering(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	return work()
}

// Accompany returns when the job has ended. Whenever it holds the lease, it calls steer with a new controller.
func (c *Companion) Accompany(running context.Context, steer func(context.Context, *Controller) error) {
	if !c.awaitOwnRanks(running) {
		return
	}
	for running.Err() == nil {
		if err := recovering(func() error { return c.takeTurn(running, steer) }); err != nil && running.Err() == nil {
			c.sayOnce(fmt.Sprintf("The controller has stopped, and the job goes on: %v. Any trial ends by itself.",
				strings.TrimSuffix(err.Error(), ".")))
		}
		_ = WallClock{}.Sleep(running, standByPause) // the loop sees the job's end
	}
}

func (c *Companion) sayOnce(line string) {
	if !slices.Contains(c.said, line) {
		c.said = append(c.said, line)
		fmt.Fprintln(c.Progress, line)
	}
}

func (c *Companion) awaitOwnRanks(running context.Context) bool {
	const leastPause, pausePerListing = 50 * time.Millisecond, 100 // every node of a large job lists the same folder
	records := filepath.Join(LiveDir(c.Dir), trial.RecordsFolder)
	for {
		began, hasEnded := time.Now(), running.Err() != nil
		if trace.HasOwnFiles(records, c.Owner) {
			return true
		}
		if _, err := os.Stat(records); err != nil {
			c.sayOnce(fmt.Sprintf("The folder is lost, so the job runs untuned, under its baseline: %v.", err))
		}
		if hasEnded {
			c.sayOnce("The job has ended, and none of its ranks left a trace. " + c.HowToForward)
			return false
		}
		pause := max(leastPause, pausePerListing*time.Since(began))
		desk.NoteWaiting(c.Dir, c.Job)
		_ = WallClock{}.Sleep(running, pause) // the loop sees the job's end
	}
}

// takeTurn steers the job for as long as this controller holds the lease.
func (c *Companion) takeTurn(running context.Context, steer func(context.Context, *Controller) error) (err error) {
	if _, err := os.Stat(LiveDir(c.Dir)); err != nil {
		return Lost(err)
	}
	held, note, err := lease.Contend(c.Dir, false)
	if held == nil {
		c.standBy(note, err)
		return err
	}
	defer held.Release()
	ctx, stop := context.WithCancel(running)
	defer stop()
	context.AfterFunc(held.Context(), stop)

	controller := &Controller{
		Folder: OpenFolder(LiveDir(c.Dir)), Clock: WallClock{}, Patience: LongestLateness,
		Owner: c.Owner, Pin: c.Job.Baseline.Fingerprint, Desk: desk.Open(c.Dir, c.Job, c.OnStatus),
		OnOwners: func(owners []string) { held.Publish(strings.Join(owners, " ")) },
	}
	defer func() {
		switch {
		case running.Err() != nil:
			controller.Desk.Close("The job has ended")
		case ctx.Err() != nil:
			controller.Desk.Close("")
		default:
			controller.Desk.Close(fmt.Sprint("The controller has stopped: ", err))
		}
	}()
	return steer(ctx, controller)
}

// standBy says whether the holder of the lease steers this job or another.
func (c *Companion) standBy(note string, err error) {
	c.waitsSince = cmp.Or(c.waitsSince, time.Now())
	switch {
	case err != nil:
	case slices.Contains(strings.Fields(note), c.Owner):
		c.sayOnce("Another gotuner steers this job, and this node joins it.")
	case time.Since(c.waitsSince) >= longestJoin:
		c.sayOnce(fmt.Sprintf("Another job is being steered through %s, so this one keeps its rules until that has "+
			"ended.", c.Dir))
	}
}
