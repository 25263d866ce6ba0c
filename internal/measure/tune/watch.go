package tune

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"gotuner/internal/job/trace"
	"gotuner/internal/launch"
)

const (
	// The traces are read every leastPause, but for at most a fifth of the time: the job may need this host's CPUs.
	leastPause   = 100 * time.Millisecond
	pausePerRead = 4
	// maxOutputBytes bounds what is kept of a launch's output.
	maxOutputBytes = 64 << 20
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

// An EndingKind says why a launch ended.
type EndingKind string

// The kinds of ending.
const (
	Unknown     EndingKind = ""         // the user launched it
	Enough      EndingKind = "enough"   // we ended it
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
}

func (e Ending) isFailure() bool { return e.Kind == Crashed || e.Kind == Hung }

// Watch runs a job, and ends it when it has enough steps, makes no progress or runs out of time.
func Watch(ctx context.Context, job *Job) Ending {
	log, err := os.Create(job.Output)
	if err != nil {
		return Ending{Kind: NotStarted, Problem: err.Error()}
	}
	defer log.Close()
	var tail launch.Tail
	lines := &launch.Lines{Each: func(line []byte) { tail.Add(string(line)) }}
	output := io.MultiWriter(lines, launch.Capped(log, maxOutputBytes))

	start := time.Now()
	running, stop := context.WithCancel(ctx)
	defer stop()
	exited := make(chan error)
	go func() {
		exited <- launch.Run(running, launch.WithVariables(job.Variables, job.Command), job.Budget, output, output)
	}()
	ending := watch(job, exited, stop)
	lines.Flush()

	ending.Took = time.Since(start)
	if ctx.Err() != nil {
		return Ending{Kind: Interrupted}
	}
	if ending.isFailure() {
		ending.Tail = tail
	}
	return ending
}

// watch returns once the job has exited.
func watch(job *Job, exited <-chan error, stop func()) Ending {
	var progress uint64
	changed, pause := time.Now(), leastPause
	// Time in a queue is no hang. Nothing shows when it is over but the first trace.
	mayBeQueued := launch.QueuesEachTime(job.Command)
	for {
		select {
		case err := <-exited:
			return endingOf(err)
		case <-time.After(pause):
		}
		var ending Ending
		now := time.Now()
		// A folder that cannot be read shows no progress, and so ends as a hang.
		switch latest, mayEnd := job.Poll(); {
		case mayEnd:
			ending.Kind = Enough
		case latest != progress:
			progress, changed = latest, now
		case now.Sub(changed) > job.Timeout && (progress > 0 || !mayBeQueued):
			ending = Ending{Kind: Hung, Problem: fmt.Sprint("no collective ran for ", job.Timeout)}
		}
		if ending.Kind != Unknown {
			stop()
			<-exited
			return ending
		}
		pause = pauseAfter(now)
	}
}

// pauseAfter returns how long to leave the records alone after a reading that began at a time.
func pauseAfter(began time.Time) time.Duration {
	return max(leastPause, pausePerRead*time.Since(began))
}

func endingOf(err error) Ending {
	switch {
	case err == nil:
		return Ending{Kind: Finished}
	case errors.Is(err, launch.ErrTimeout):
		return Ending{Kind: OutOfTime}
	case errors.Is(err, launch.ErrNotStarted):
		return Ending{Kind: NotStarted, Problem: err.Error()}
	}
	return Ending{Kind: Crashed, Problem: err.Error()}
}
