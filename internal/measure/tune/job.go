package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"gotuner/internal/control"
	"gotuner/internal/job/trace"
	"gotuner/internal/launch"
	"gotuner/internal/text/safetext"
)

const (
	// OutputName holds what a launch printed, up to MaxOutputBytes.
	OutputName     = "output.log"
	MaxOutputBytes = 64 << 20
)

// A Job is one launch of the user's command. Its launcher may start several generations of workers.
type Job struct {
	// Running ends when the job does. Its cause is then an Ending, unless this command was interrupted.
	Running context.Context
	// Stop ends the job, and returns its last lines. It is nil for a job that is not ours to end.
	Stop func() launch.Tail
}

// An EndingKind says why a launch ended, or the part of it that served one purpose.
type EndingKind string

// The kinds of ending.
const (
	Ended       EndingKind = "ended"    // its ranks left, and nothing tells whether that was for a failure
	Enough      EndingKind = "enough"   // it had enough steps
	Unproven    EndingKind = "unproven" // the ranks could not be shown to agree
	Finished    EndingKind = "finished" // it ended well by itself
	Crashed     EndingKind = "crashed"
	Hung        EndingKind = "hung"
	OutOfTime   EndingKind = "out-of-time"
	Interrupted EndingKind = "interrupted"
	NotStarted  EndingKind = "not-started"
)

// An Ending is how a launch ended.
type Ending struct {
	Kind    EndingKind    `json:"kind,omitempty"`
	Problem string        `json:"problem,omitempty"` // for people
	Took    time.Duration `json:"took_ns,omitempty"`
	Tail    launch.Tail   `json:"tail,omitempty"` // of the output of a failure
}

func (e Ending) Error() string { return cmp.Or(e.Problem, string(e.Kind)) }

func (e Ending) isFailure() bool { return e.Kind == Crashed || e.Kind == Hung }

// hasLostWorkers reports whether the wait ended because the workers did, and not because we had waited enough.
func (e Ending) hasLostWorkers() bool { return e.Kind != Enough && e.Kind != OutOfTime }

func (e Ending) isByItself() bool { return e.Kind == Finished || e.Kind == Ended }

func hung(still time.Duration) Ending {
	return Ending{Kind: Hung, Problem: fmt.Sprint("no collective ran for ", still.Round(time.Second))}
}

// endingOfRanks is all that records tell of workers that are gone.
func endingOfRanks(ranks []*trace.File) Ending {
	if slices.ContainsFunc(ranks, func(rank *trace.File) bool { return !rank.HasEnded() }) {
		return Ending{Kind: Crashed, Problem: "its workers died"}
	}
	return Ending{Kind: Ended}
}

// Start runs a command through its launcher.
func (RealWorld) Start(ctx context.Context, command, variables []string, output string) Job {
	running, exit := context.WithCancelCause(ctx)
	launched, stop := context.WithCancel(ctx)
	var tail launch.Tail
	var exited sync.WaitGroup
	exited.Go(func() {
		log, err := os.Create(output)
		if err != nil {
			exit(Ending{Kind: NotStarted, Problem: err.Error()})
			return
		}
		defer log.Close()

		lines := &launch.Lines{Each: func(line []byte) { tail.Add(string(line)) }}
		defer lines.Flush()
		both := io.MultiWriter(lines, launch.Capped(log, MaxOutputBytes))
		exit(endingOf(launch.Run(launched, launch.Forwarding(variables, command), math.MaxInt64, both, both)))
	})
	return Job{running, func() launch.Tail {
		stop()
		exited.Wait()
		return tail
	}}
}

func endingOf(err error) Ending {
	switch {
	case err == nil:
		return Ending{Kind: Finished}
	case errors.Is(err, launch.ErrNotStarted):
		return Ending{Kind: NotStarted, Problem: err.Error()}
	}
	return Ending{Kind: Crashed, Problem: err.Error()}
}

// launchJob starts the user's command, under the baseline.
func (s *session) launchJob(ctx context.Context) (*job, error) {
	if err := control.CheckEnqueuePath(); err != nil {
		return nil, err
	}
	if err := s.awaitEarlierJobs(ctx); err != nil {
		return nil, err
	}
	number, err := s.countLaunch()
	dir := s.launchDir(number)
	if err := cmp.Or(err, os.MkdirAll(dir, 0o777)); err != nil {
		return nil, err
	}

	if !s.hasLaunched {
		fmt.Fprint(s.Progress, caution)
	}
	s.hasLaunched = true
	j := &job{owner: control.NewOwner(number), launch: number, settings: s.wanted.Settings}
	j.output = filepath.Join(dir, OutputName)
	j.Job = s.World.Start(ctx, s.Command, s.variables(s.Baseline, s.liveDir(), j.owner, j.settings), j.output)
	return j, nil
}

// A leftoverError names a process of an earlier launch that still runs. A job can outlive its launcher, as when a
// script hands it to a scheduler, or when this command is killed.
type leftoverError struct{ rank *trace.File }

func (e *leftoverError) Error() string {
	return fmt.Sprintf("an earlier job is still running, as process %d on %s; end it, and see that the job "+
		"ends when its launcher does", e.rank.PID, safetext.Printable(e.rank.Host))
}

// awaitEarlierJobs returns a leftoverError if the folder's ranks do not all end within the patience.
func (w *watcher) awaitEarlierJobs(ctx context.Context) error {
	for began := w.World.Now(); ; {
		rank, err := w.control.FindRunning(ctx)
		switch {
		case ctx.Err() != nil:
			return errInterrupted
		case rank == nil:
			return err
		case w.World.Now().Sub(began) > w.Patience:
			return &leftoverError{rank}
		}
		_ = w.World.Sleep(ctx, time.Second) // the next turn sees an interruption
	}
}
