package sweep

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"gotuner/config"
	"gotuner/internal/launch"
	"gotuner/internal/measure/benchlog"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/sweeplog"
)

const (
	// maxOutputBytes bounds what is kept of each of a launch's two streams.
	maxOutputBytes = 256 << 20
	// tailBytes is more than the few last lines of a stream take.
	tailBytes = 4096
)

// A task is the benchmark that an order launches.
type task struct {
	phase     phase
	benchmark int    // its index in the plan
	split     string // the value of splitKey among the order's settings

	// These are for the progress line. launchesLeft is an estimate, with this launch.
	name         string
	launchesLeft int
}

type (
	order        = experiment.Order[task]
	benchmarking = experiment.Experiment[task, *launchLog]
)

// newOrder returns a launch of a benchmark on its own shape.
func (s scope) newOrder(p phase, benchmark int, name string, rules []config.Rule) order {
	split := s.splits[s.Benchmarks[benchmark].shape()]
	t := task{phase: p, benchmark: benchmark, split: split, name: name}
	return order{Treatment: treatmentOf(rules, split), Task: t}
}

// controlled completes an order for the loop.
func controlled(o, control order, launchesLeft int) *order {
	o.Task.launchesLeft, control.Task.launchesLeft = launchesLeft, launchesLeft
	o.Control = &control
	return &o
}

// A launcher starts benchmarks, and keeps their logs.
type launcher struct {
	*Options
	folder     *experiment.Folder
	manifest   manifest
	reader     benchlog.Reader
	nextNumber int

	pluginByName bool // NCCL did not load the plugin by its path
}

func (s *launcher) Launch(
	ctx context.Context, o order, allowed experiment.Allowance, earlier []*launchLog,
) (*launchLog, error) {
	b := s.Benchmarks[o.Task.benchmark]
	if o.Task.phase == surveying {
		b = b.largestSize()
	}
	argv := s.command(b, o.Treatment, s.pluginByName)
	header := sweeplog.Header{Rules: inline(o.Rules), Command: launch.Quote(argv), Split: o.Task.split}
	header.Started = s.Now().Round(time.Second)
	output, tail, err := s.execute(ctx, argv, allowed, &header)
	if err != nil {
		return nil, err
	}
	l, err := s.storeLog(o.Task, slices.Concat([]byte(header.String()), output))
	if err != nil {
		return nil, err
	}
	l.isNew, l.program, l.tail = true, b.program(), tail
	s.pluginByName = s.pluginByName || l.failed() && l.Failure.Kind == sweeplog.NotLoaded
	if err := checkSameCluster(l, earlier, s.Dir); err != nil {
		// Whoever reads the folder later must not take this launch for one of the sweep's.
		return nil, errors.Join(err, os.Remove(l.path))
	}
	return l, nil
}

// execute runs a command, and notes in the header how it went. An error means that there is nothing to store.
func (o *Options) execute(
	ctx context.Context, argv []string, allowed experiment.Allowance, header *sweeplog.Header,
) (output []byte, tail launch.Tail, err error) {
	// A timeout does not count time in a queue, but the budget does.
	limited, cancel := context.WithTimeout(ctx, allowed.Left)
	defer cancel()
	var stdout, stderr bytes.Buffer
	start := o.Now()
	runErr := o.Run(limited, argv, min(o.Timeout, allowed.Patience),
		launch.Capped(&stdout, maxOutputBytes), launch.Capped(&stderr, maxOutputBytes))
	took := o.Now().Sub(start)
	switch {
	case ctx.Err() != nil:
		return nil, nil, experiment.ErrInterrupted
	case runErr != nil && (took >= allowed.Left || limited.Err() != nil):
		return nil, nil, experiment.ErrOutOfTime
	case errors.Is(runErr, launch.ErrNotStarted):
		return nil, nil, runErr
	}
	header.Seconds = took.Round(time.Millisecond).Seconds()
	// Kept apart, stderr cannot cut into the rows.
	output = slices.Concat(stderr.Bytes(), []byte("\n"), stdout.Bytes())
	header.Failure = o.diagnose(runErr, output)
	return output, tailOf(stdout.Bytes(), stderr.Bytes()), nil
}

func tailOf(streams ...[]byte) (tail launch.Tail) {
	lines := launch.Lines{Each: func(line []byte) { tail.Add(string(line)) }}
	for _, stream := range streams {
		fmt.Fprintf(&lines, "%s\n", stream[max(0, len(stream)-tailBytes):])
	}
	return tail
}
