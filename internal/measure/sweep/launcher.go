package sweep

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"gotuner/config"
	"gotuner/internal/launch"
	"gotuner/internal/measure/sweeplog"
)

const (
	// maxOutputBytes bounds what is kept of each of a launch's two streams.
	maxOutputBytes = 256 << 20
	// tailBytes is more than the few last lines of a stream take.
	tailBytes = 4096
)

var (
	// errOutOfTime ends a phase, not the sweep.
	errOutOfTime   = errors.New("the time budget is spent")
	errInterrupted = errors.New("interrupted")
)

// A baselineError says that a launch failed with nothing forced, so that no candidate is to blame.
type baselineError struct {
	program string
	launch  *logged
	tail    launch.Tail
}

func (e *baselineError) summary() string {
	if e.launch.hasWrongValues() {
		return "WRONG VALUES with nothing forced, so the cluster is at fault; see " + e.launch.path
	}
	return fmt.Sprintf("%s fails with nothing forced: %s; see %s", e.program, e.launch.Failure, e.launch.path)
}

func (e *baselineError) Error() string {
	return strings.Join(append([]string{e.summary()}, e.tail...), "\n  | ")
}

// An order is a launch that is to be made.
type order struct {
	phase     phase
	benchmark int
	name      string // for the progress line
	rules     []config.Rule
	split     string
}

// newOrder returns a launch of a benchmark on its own shape.
func (s *sweep) newOrder(p phase, benchmark int, name string, rules []config.Rule) order {
	return order{p, benchmark, name, rules, s.cuts.splits[s.Benchmarks[benchmark].shape()]}
}

// measure launches an order. If that fails twice, it launches the baseline to see whether the cluster still works,
// since blaming every candidate in turn would pass for a result.
func (s *sweep) measure(ctx context.Context, o, baseline order) error {
	l, err := s.launchWithRetry(ctx, o)
	if err != nil || !l.failed() {
		return err
	}
	if !slices.Equal(o.rules, baseline.rules) {
		if l.hasWrongValues() {
			return nil
		}
		return s.measure(ctx, baseline, baseline)
	}
	return &baselineError{s.Benchmarks[o.benchmark].program(), l, s.tail}
}

// launchWithRetry launches once more after a failure. Wrong values need no second opinion.
func (s *sweep) launchWithRetry(ctx context.Context, o order) (*logged, error) {
	l, err := s.launch(ctx, o)
	if err != nil || !l.failed() || l.hasWrongValues() {
		return l, err
	}
	if l.Failure.Kind == sweeplog.NotLoaded {
		s.pluginByName = true
	}
	o.name += " again"
	return s.launch(ctx, o)
}

// launch runs an order, and adds it to the history.
func (s *sweep) launch(ctx context.Context, o order) (*logged, error) {
	if !s.budget.hasTime() {
		return nil, errOutOfTime
	}
	style := launchStyle{pluginByName: s.pluginByName, survey: o.phase == surveying, split: o.split}
	argv := s.command(s.Benchmarks[o.benchmark], o.rules, style)
	header := sweeplog.Header{Rules: inline(o.rules), Command: launch.Quote(argv), Split: o.split}
	header.Started = s.Now().Round(time.Second)
	output, err := s.execute(ctx, argv, &header)
	if err != nil {
		return nil, err
	}

	name := logName{s.history.nextNumber, o.phase, o.benchmark}
	s.history.nextNumber++
	contents := io.MultiReader(strings.NewReader(header.String()), bytes.NewReader(output))
	if err := s.folder.storeLog(name, contents); err != nil {
		return nil, err
	}
	l, err := s.history.add(s.folder, name)
	if err != nil {
		return nil, err
	}
	s.budget.learnFrom(l)
	s.showProgress(o, l)
	if err := s.checkSameCluster(l); err != nil {
		// Whoever reads the folder later must not take this launch for one of the sweep's.
		return nil, errors.Join(err, os.Remove(l.path))
	}
	return l, nil
}

// execute runs a command, and notes in the header how it went. An error means that there is nothing to store.
func (s *sweep) execute(ctx context.Context, argv []string, header *sweeplog.Header) (output []byte, err error) {
	// A timeout does not count time in a queue, but the budget does.
	limited, cancel := context.WithTimeout(ctx, s.budget.left())
	defer cancel()
	var stdout, stderr boundedBuffer
	start := s.Now()
	runErr := s.Run(limited, argv, s.budget.patience(s.Timeout), &stdout, &stderr)
	switch {
	case ctx.Err() != nil:
		return nil, errInterrupted
	case runErr != nil && s.budget.left() <= 0:
		return nil, errOutOfTime
	case errors.Is(runErr, launch.ErrNotStarted):
		return nil, runErr
	}
	s.tail = tailOf(stdout.data, stderr.data)
	// Kept apart, stderr cannot cut into the rows.
	output = slices.Concat(stderr.data, []byte("\n"), stdout.data)
	header.Seconds = s.Now().Sub(start).Round(time.Millisecond).Seconds()
	header.Failure = s.diagnose(runErr, output)
	return output, nil
}

func tailOf(streams ...[]byte) (tail launch.Tail) {
	lines := launch.Lines{Each: func(line []byte) { tail.Add(string(line)) }}
	for _, stream := range streams {
		fmt.Fprintf(&lines, "%s\n", stream[max(0, len(stream)-tailBytes):])
	}
	return tail
}

type boundedBuffer struct {
	data []byte
}

func (b *boundedBuffer) Write(data []byte) (int, error) {
	b.data = append(b.data, data[:min(len(data), maxOutputBytes-len(b.data))]...)
	return len(data), nil
}
