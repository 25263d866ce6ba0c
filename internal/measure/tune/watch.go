package tune

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"gotuner/internal/job/trace"
	"gotuner/internal/launch"
)

const (
	// The traces are read every leastPause, but for at most a fifth of the time: the job may need this host's CPUs.
	leastPause   = 100 * time.Millisecond
	pausePerRead = 4
	longestPause = 10 * time.Second
	// leastHang is how long a real run must have stood still for that to explain its end.
	leastHang = 30 * time.Second
	// MaxOutputBytes bounds what is kept of a launch's output.
	MaxOutputBytes = 64 << 20
)

// A Job is one launch of the user's command.
type Job struct {
	Command, Variables []string
	Records, Output    string // a folder, and a file
	Timeout            time.Duration
	Budget             time.Duration
	// Poll reads the records. It returns a number that is 0 before the job's first collective and changes while the job
	// gets on, and whether the launch may end.
	Poll func() (progress uint64, mayEnd bool)
}

// An EndingKind says why a launch ended, or the part of it that served one purpose.
type EndingKind string

// The kinds of ending.
const (
	Unknown     EndingKind = ""         // the user launched it
	Enough      EndingKind = "enough"   // we ended it, or gave it another plan
	Unproven    EndingKind = "unproven" // we ended it, but some records did not come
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
	// ProvenUntil is how far the ranks were shown to agree when we ended it. Files that come later cannot undo that.
	ProvenUntil trace.HostTime `json:"proven_until_ns,omitempty"`
	// Steps, unless it is 0, is how many of the launch's steps count. The job went on, and later ones must not change
	// what was concluded from these.
	Steps int `json:"steps,omitempty"`
}

func (e Ending) isFailure() bool { return e.Kind == Crashed || e.Kind == Hung }

// Watch runs a job, and ends it when it has enough steps, makes no progress or runs out of time.
func Watch(ctx context.Context, job *Job) Ending {
	p := start(ctx, job)
	return p.end(p.await(ctx, job))
}

// A process is the user's command, from its start.
type process struct {
	exited chan struct{}
	// These are set once it has exited.
	ending Ending
	tail   launch.Tail
	// stop is nil for a real run, which we never end.
	stop func()
}

func start(ctx context.Context, job *Job) *process {
	running, stop := context.WithCancel(ctx)
	p := &process{exited: make(chan struct{}), stop: stop}
	go func() {
		defer close(p.exited)
		log, err := os.Create(job.Output)
		if err != nil {
			p.ending = Ending{Kind: NotStarted, Problem: err.Error()}
			return
		}
		defer log.Close()
		lines := &launch.Lines{Each: func(line []byte) { p.tail.Add(string(line)) }}
		defer lines.Flush()
		output := io.MultiWriter(lines, launch.Capped(log, MaxOutputBytes))
		argv := launch.Forwarding(job.Variables, job.Command)
		p.ending = endingOf(launch.Run(running, argv, math.MaxInt64, output, output))
	}()
	return p
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// end stops a job unless it is a real run, and completes the ending that led to that.
func (p *process) end(ending Ending) Ending {
	if p.stop == nil {
		return ending
	}
	p.stop()
	<-p.exited
	if ending.isFailure() {
		ending.Tail = p.tail
	}
	return ending
}

// await returns once the job has exited, has enough steps, makes no progress or runs out of time.
func (p *process) await(ctx context.Context, job *Job) (ending Ending) {
	var progress uint64
	began := time.Now()
	changed, pause := began, leastPause
	// Time in a queue is no hang. Nothing shows when it is over but the first trace.
	mayBeQueued := launch.QueuesEachTime(job.Command)
	for ending.Kind == Unknown {
		select {
		case <-p.exited:
			return p.explainExit(ctx, time.Since(began), time.Since(changed))
		case <-ctx.Done():
			return Ending{Kind: Interrupted}
		case <-time.After(pause):
		}
		now := time.Now()
		// A folder that cannot be read shows no progress, and so ends as a hang.
		switch latest, mayEnd := job.Poll(); {
		case mayEnd:
			ending.Kind = Enough
		case time.Since(began) > job.Budget:
			ending.Kind = OutOfTime
		case latest != progress:
			progress, changed = latest, now
		case now.Sub(changed) > job.Timeout && (progress > 0 || !mayBeQueued):
			ending = hung(job.Timeout)
		}
		pause = min(pauseAfter(now), longestPause)
	}
	ending.Took = time.Since(began)
	return ending
}

func hung(still time.Duration) Ending {
	return Ending{Kind: Hung, Problem: fmt.Sprint("no collective ran for ", still.Round(time.Second))}
}

// explainExit takes a real run to have hung if it stood still before something else ended it.
func (p *process) explainExit(ctx context.Context, took, still time.Duration) Ending {
	ending := p.ending
	switch {
	case p.stop != nil && ctx.Err() != nil:
		return Ending{Kind: Interrupted}
	case p.stop == nil && ending.Kind != Finished && still > leastHang:
		ending = hung(still)
	}
	ending.Took = took
	return ending
}

// pauseAfter returns how long to leave the records alone after a reading that began at a time.
func pauseAfter(began time.Time) time.Duration {
	return max(leastPause, pausePerRead*time.Since(began))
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
