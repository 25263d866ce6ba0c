package tune

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/text/safetext"
)

// A job can outlive its launcher, as when a script hands it to a scheduler, or when this command is killed. Its ranks
// then go on writing their states, once a second.

// A leftoverError names a process of an earlier launch that still runs.
type leftoverError struct {
	launch int
	rank   *trace.File
}

func (e *leftoverError) Error() string {
	return fmt.Sprintf("the job of launch %d is still running, as process %d on %s; end it, and see that the job "+
		"ends when its launcher does", e.launch, e.rank.PID, safetext.Printable(e.rank.Host))
}

// awaitLastJob returns a leftoverError if the job of the folder's last launch does not end within the patience.
func (s *launcher) awaitLastJob(ctx context.Context) error {
	number := s.manifest.Starts
	if number == 0 || s.Command == nil {
		return nil
	}
	return s.awaitJob(ctx, number, s.launchDir(number))
}

func (o *Options) awaitJob(ctx context.Context, number int, launchDir string) error {
	records := o.OpenRecords(filepath.Join(launchDir, trial.RecordsFolder), nil)
	start := time.Now()
	for earlier := trace.HostTimeOf(start.Add(-LongestLateness)); ; {
		files, _ := records.Outlines() // a folder that cannot be read shows no job
		rank := latestAlive(files)
		if rank == nil || rank.Written <= earlier {
			return nil
		}
		if time.Since(start) > max(o.Patience, quietTime) {
			return &leftoverError{number, rank}
		}
		earlier = rank.Written
		select {
		case <-ctx.Done():
			return errInterrupted
		case <-time.After(quietTime):
		}
	}
}

// latestAlive returns the most recent state of a process that is not known to have ended, or nil.
func latestAlive(files []*trace.File) (latest *trace.File) {
	here, _ := os.Hostname() // without it, no process is known to be ours
	for _, file := range files {
		isGone := file.HasEnded() || file.Host == here && errors.Is(syscall.Kill(file.PID, 0), syscall.ESRCH)
		if !isGone && (latest == nil || file.Written > latest.Written) {
			latest = file
		}
	}
	return latest
}
