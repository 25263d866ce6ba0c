package tune

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"gotuner/internal/job/trace"
)

const (
	// LongestLateness is how late a record can be. NFS may remember for a minute that a file did not exist.
	LongestLateness = 75 * time.Second
	// endSlack is how long before a launch's end its ranks may have written their last state. They write once a
	// second, and the launcher takes a moment to end.
	endSlack = 5 * time.Second
	// quietTime is how long records must have stayed as they are before no more are expected.
	quietTime = 2 * time.Second
)

// A waiting is a wait for late records.
type waiting struct {
	patience time.Duration
	progress io.Writer
	since    time.Time
	isShown  bool
}

func (o *Options) waiting() waiting { return waiting{patience: o.Patience, progress: o.Progress} }

// mention says once that the wait is taking a while.
func (w *waiting) mention() {
	if !w.isShown && time.Since(w.since) > progressPause {
		fmt.Fprintf(w.progress, "  Waiting up to %s for the records of all ranks.\n", w.patience)
		w.isShown = true
	}
}

// An arrival sums up what has come of a launch's records.
type arrival struct {
	files int
	// isWhole says that nothing is known to be missing.
	isWhole bool
	// oldest is the least recent state, and newest the last sign of life.
	oldest, newest trace.HostTime
}

func arrivalOf(files []*trace.File, book *logbook) arrival {
	a := arrival{files: len(files), oldest: trace.Forever}
	for _, file := range files {
		a.oldest, a.newest = min(a.oldest, file.Written), max(a.newest, lastHeard(file))
	}
	lacksRanks := slices.ContainsFunc(trace.Communicators(files), func(comm trace.Communicator) bool {
		return len(comm) < comm[0].Ranks && hasLaunched(comm)
	})
	isBehind := slices.ContainsFunc(files, func(file *trace.File) bool { return file.IsBehind })
	hasLeader := slices.ContainsFunc(book.timedFiles(), func(file *trace.File) bool { return file.Leads })
	lacksLog := book.findLateLog() != nil || hasLaunched(files) && !hasLeader
	a.isWhole = files != nil && !lacksRanks && !isBehind && !lacksLog
	return a
}

// finish reads the rest of a launch's records. It waits for late ones only where they could change the result.
func (b *logbook) finish(ctx context.Context, ending Ending, wait waiting, hasJustEnded bool) (*launchResult, error) {
	switch ending.Kind {
	case Enough, Unproven, OutOfTime, Interrupted, NotStarted:
		wait.patience = 0
	case Crashed, Hung:
		// An observation that failed has no candidate to blame.
		hasJustEnded = hasJustEnded && b.blank.Phase != observing
	}
	files, err := wait.awaitRecords(ctx, b, hasJustEnded)
	if err != nil {
		return nil, err
	}
	return b.conclude(files, ending), nil
}

// awaitRecords reads a launch that is over, or that runs on without us, and returns the files of all its ranks.
//
// It waits until each rank has ended or has written after this call. Ranks that were killed do neither, so it is also
// content with recent records that have stopped changing. It gives up when the patience has passed since the last sign
// of life. That is now, if the job has just ended.
func (w waiting) awaitRecords(ctx context.Context, book *logbook, hasJustEnded bool) ([]*trace.File, error) {
	w.since = time.Now()
	start := trace.HostTimeOf(w.since)
	var earlier arrival
	changed := w.since
	for {
		began := time.Now()
		files, err := book.records.Outlines()
		if err != nil {
			return nil, err
		}
		book.readOn()
		now := arrivalOf(files, book)
		if now != earlier {
			earlier, changed = now, began
		}
		hasSettled := now.oldest >= start-trace.HostTime(endSlack) && began.Sub(changed) >= quietTime
		lastSign := min(now.newest, start)
		if hasJustEnded {
			lastSign = start
		}
		if now.isWhole && (now.oldest >= start || hasSettled) || trace.HostTimeOf(began.Add(-w.patience)) >= lastSign {
			return files, nil
		}
		w.mention()
		select {
		case <-ctx.Done():
			return nil, errInterrupted
		case <-time.After(pauseAfter(began)):
		}
	}
}
