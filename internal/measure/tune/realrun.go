package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gotuner/internal/control"
	"gotuner/internal/control/lease"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
)

// The command becomes a real run, and leaves a controller beside it. Nothing that goes wrong with the tuning can then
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

// errJobEnded ends the tuning of a real run.
var errJobEnded = errors.New("the job has ended")

// PrepareRealRun returns the variables that a real run starts with, and the tag for its controller. If the job cannot
// be tuned, it says why and returns no tag. The job then runs the same baseline as the ranks of any other command.
func (o *Options) PrepareRealRun() (variables []string, owner string) {
	checked := make(chan error, 1)
	go func() { checked <- recovering(o.checkRealRun) }()
	var err error
	select {
	case err = <-checked:
	case <-time.After(longestPreparation):
		err = fmt.Errorf("%s has not answered for %s", o.Dir, longestPreparation)
	}
	if err != nil {
		fmt.Fprintf(o.Progress, "The job runs untuned, under its baseline: %v\n", err)
		return o.ruleVariables(o.Baseline), ""
	}

	fmt.Fprint(o.Progress, cautionForRealRun)
	owner = newOwner(0)
	return o.variables(o.Baseline, o.liveDir(), owner, nil), owner
}

func (o *Options) checkRealRun() error {
	if stop := findNewEnqueuePath(); stop != nil {
		return fmt.Errorf("%s %s", stop.reason, stop.nextStep)
	}
	var m manifest
	if err := experiment.ReadManifest(o.Dir, format, &m); err != nil {
		return err
	}
	if err := m.validate(); err != nil {
		return o.damaged(format.ManifestName, err)
	}
	return o.prepareFolder()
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

// Accompany tunes a real run, and keeps each generation of its workers on the result. It hands a result to deliver as
// soon as there is one, and returns when the job has ended. The cause of that context is an Ending.
func Accompany(running context.Context, options *Options, owner string, deliver func(*report.Tuning) error) {
	c := &companion{Options: options, owner: owner, deliver: deliver}
	if !c.awaitOwnRanks(running) {
		return
	}
	for running.Err() == nil {
		if err := recovering(func() error { return c.takeTurn(running) }); err != nil && running.Err() == nil {
			c.sayOnce(fmt.Sprintf("The tuning has stopped, and the job goes on: %v A trial ends by itself, in the "+
				"baseline.", strings.TrimSuffix(err.Error(), ".")+"."))
		}
		_ = c.World.Sleep(running, standByPause) // the loop sees the job's end
	}
}

// A companion is the controller of one command's real run.
type companion struct {
	*Options
	owner   string
	deliver func(*report.Tuning) error
	said    []string
	// waitsSince is when it first found the lease held.
	waitsSince time.Time
}

func (c *companion) sayOnce(line string) {
	if !slices.Contains(c.said, line) {
		c.said = append(c.said, line)
		fmt.Fprintln(c.Progress, line)
	}
}

func (c *companion) awaitOwnRanks(running context.Context) bool {
	const pausePerListing = 100 // every node of a large job lists the same folder
	records := filepath.Join(c.liveDir(), trial.RecordsFolder)
	for {
		began, hasEnded := c.World.Now(), running.Err() != nil
		if trace.HasOwnFiles(records, c.owner) {
			return true
		}
		if _, err := os.Stat(records); err != nil {
			c.sayOnce(fmt.Sprintf("The folder is lost, so the job runs untuned, under its baseline: %v.", err))
		}
		if hasEnded {
			c.sayOnce("The job has ended, and none of its ranks left a trace. " + c.HowToForward(c.VariableKeys()))
			return false
		}
		_ = c.World.Sleep(running, max(leastPause/2, pausePerListing*c.World.Now().Sub(began))) // the loop sees the end
	}
}

// takeTurn steers the job for as long as this controller holds the lease.
func (c *companion) takeTurn(running context.Context) error {
	if _, err := os.Stat(c.liveDir()); err != nil {
		return control.Lost(err)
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

	s, err := openSession(c.Options)
	if err != nil {
		return err
	}
	defer s.close()
	s.control.OnOwners = func(owners []string) { held.Publish(strings.Join(owners, " ")) }
	s.nextJob = func(context.Context) (*job, error) {
		return &job{Job: Job{Running: ctx}, owner: c.owner}, ctx.Err()
	}
	for {
		result, err := s.tune(ctx)
		if err != nil && running.Err() != nil {
			fmt.Fprintln(c.Progress, "The job has ended before a verdict. The same command goes on from here.")
		}
		for result != nil && err == nil {
			failure := c.deliver(result)
			result, err = s.keepOn(ctx, result)
			err = cmp.Or(failure, err)
		}
		if err != nil {
			return err
		}
	}
}

// standBy says whether the holder of the lease steers this job or another.
func (c *companion) standBy(note string, err error) {
	c.waitsSince = cmp.Or(c.waitsSince, c.World.Now())
	switch {
	case err != nil:
	case slices.Contains(strings.Fields(note), c.owner):
		c.sayOnce("Another gotuner steers this job, and this node joins it.")
	case c.World.Now().Sub(c.waitsSince) >= longestJoin:
		c.sayOnce(
			fmt.Sprintf("Another job is being tuned in %s, so this one runs untuned until that has ended.", c.Dir),
		)
	}
}
