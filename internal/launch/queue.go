package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"
)

// Slurm says on stderr when a job or a step has to wait, and when that is over.
var (
	slurmSpeaks  = regexp.MustCompile(`^(srun|salloc): `)
	slurmWaits   = regexp.MustCompile(`queued and waiting|step creation \w+ disabled|Waiting for resource`)
	slurmIsReady = regexp.MustCompile(`has been allocated resources|Step created|are ready for job`)
)

// RunAfterQueue is like Run, but its timeout does not count the time that the command waits in Slurm's queue.
func RunAfterQueue(ctx context.Context, argv []string, timeout time.Duration, stdout, stderr io.Writer) error {
	return command{argv: argv, stdout: stdout, stderr: stderr}.runAfterQueue(ctx, timeout)
}

// RunScript is like RunAfterQueue, but also ends the daemons that the command has started, such as a server.
func RunScript(ctx context.Context, argv []string, timeout time.Duration, stdout, stderr io.Writer) error {
	return command{argv: argv, stdout: stdout, stderr: stderr, endsDaemons: true}.runAfterQueue(ctx, timeout)
}

func (c command) runAfterQueue(ctx context.Context, timeout time.Duration) error {
	limited, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	clock := &queueClock{timeout: timeout}
	clock.timer = time.AfterFunc(timeout, func() { cancel(fmt.Errorf("%w after %s", ErrTimeout, timeout)) })
	defer clock.timer.Stop()
	if mayQueueSilently(c.argv) {
		clock.pause()
	}

	c.stdout = io.MultiWriter(c.stdout, &Lines{Each: clock.readLine})
	c.stderr = io.MultiWriter(c.stderr, &Lines{Each: clock.readLine})
	err := c.run(limited, math.MaxInt64)
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		return context.Cause(limited)
	}
	return err
}

// QueuesEachTime reports whether every start of a launcher asks Slurm for an allocation of its own.
func QueuesEachTime(launcher []string) bool {
	recognized := Recognize(launcher)
	isInAllocation := os.Getenv("SLURM_JOB_ID") != ""
	return recognized.Kind == Srun && !isInAllocation || slices.Contains(recognized.Wrappers, "salloc")
}

func mayQueueSilently(argv []string) bool {
	return QueuesEachTime(argv) && (slices.Contains(argv, "-Q") || slices.Contains(argv, "--quiet"))
}

// A queueClock holds a timer back while a command waits, and starts it afresh when the wait is over.
type queueClock struct {
	timeout time.Duration
	timer   *time.Timer

	mutex  sync.Mutex // the two streams are read at the same time
	paused bool
}

func (c *queueClock) readLine(line []byte) {
	switch {
	case !slurmSpeaks.Match(line), slurmIsReady.Match(line):
		c.resume()
	case slurmWaits.Match(line):
		c.pause()
	}
}

func (c *queueClock) pause() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.timer.Stop()
	c.paused = true
}

func (c *queueClock) resume() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.paused {
		c.timer.Reset(c.timeout)
		c.paused = false
	}
}
