package sweep

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"gotuner/config"
	"gotuner/internal/measure/benchlog"
	"gotuner/internal/measure/launch"
	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/sweeplog"
)

const (
	// maxOutputBytes bounds what is kept of each of a launch's two streams.
	maxOutputBytes = 256 << 20
	// tailBytes is more than the few last lines of a stream take.
	tailBytes = 4096
)

// errOutOfTime ends a phase, not the sweep.
var errOutOfTime = errors.New("the time budget is spent")

var errNotLoaded = errors.New("NCCL did not load the plugin; --plugin must name it as the ranks see it")

// A launched is what became of one launch.
type launched struct {
	path    string
	failure *sweeplog.Failure // nil if it ended well
	tail    launch.Tail
	runs    []*sample.Launch
}

func (l *launched) hasWrongValues() bool {
	return slices.ContainsFunc(l.runs, func(run *sample.Launch) bool {
		return slices.ContainsFunc(run.Samples, func(s sample.Sample) bool { return s.Wrong })
	})
}

// explain describes a failed launch, with the end of its output.
func (l *launched) explain(what string) error {
	return fmt.Errorf("%s; see %s%s", what, l.path, strings.Join(append([]string{""}, l.tail...), "\n  | "))
}

// baselineFails describes the failure that ends a sweep, since no candidate is to blame for it.
func (l *launched) baselineFails(b Benchmark) error {
	return l.explain(fmt.Sprintf("%s fails with nothing forced: %s", b.program(), l.failure))
}

// measure launches a benchmark, and once more after a crash.
// A hang costs too much to repeat, and wrong values speak for themselves.
func (s *sweep) measure(
	ctx context.Context,
	p phase,
	benchmark int,
	name string,
	rules []config.Rule,
) (*launched, error) {
	l, err := s.launchOnce(ctx, p, benchmark, name, rules)
	if err != nil || l.failure == nil || l.failure.Kind == sweeplog.TimedOut || l.hasWrongValues() {
		return l, err
	}
	if l.failure.Kind == sweeplog.NotLoaded {
		s.pluginByName = true
	}
	return s.launchOnce(ctx, p, benchmark, name+" again", rules)
}

func (s *sweep) launchOnce(
	ctx context.Context,
	p phase,
	benchmark int,
	name string,
	rules []config.Rule,
) (*launched, error) {
	key := launchKey{p, benchmark, inline(rules)}
	l := &launched{}
	if p != surveying {
		l.path = s.folder.take(key)
	}
	note := "from its log"
	if l.path == "" {
		if !s.budget.hasTime(s.reserved) {
			return nil, errOutOfTime
		}
		start := s.Now()
		style := launchStyle{pluginByName: s.pluginByName, survey: p == surveying}
		if err := s.execute(ctx, key, s.command(s.Benchmarks[benchmark], rules, style), l); err != nil {
			return nil, err
		}
		note = s.Now().Sub(start).Round(100 * time.Millisecond).String()
	}
	log, err := readLog(l.path)
	if err != nil {
		return nil, err
	}
	l.failure = log.Failure
	s.reader.Visit = func(run *sample.Launch) { l.runs = append(l.runs, run) }
	if err := s.reader.Read(benchlog.Source{Path: l.path}); err != nil {
		return nil, err
	}
	if l.failure != nil {
		note += ", FAILED: " + l.failure.Message
	}
	s.showProgress(fmt.Sprintf("%s %s: %s (%s)", p, s.Benchmarks[benchmark], name, note))
	return l, nil
}

// execute runs a command and stores its log. An interrupted launch leaves none.
func (s *sweep) execute(ctx context.Context, key launchKey, argv []string, l *launched) error {
	var stdout, stderr boundedBuffer
	start := s.Now()
	err := s.Run(ctx, argv, s.Timeout, &stdout, &stderr)
	if ctx.Err() != nil {
		return errors.New("interrupted; the same command resumes the sweep")
	}
	if errors.Is(err, launch.ErrNotStarted) {
		return err
	}
	tail := launch.Lines{Each: func(line []byte) { l.tail.Add(string(line)) }}
	for _, stream := range [][]byte{stdout.data, stderr.data} {
		fmt.Fprintf(&tail, "%s\n", stream[max(0, len(stream)-tailBytes):])
	}
	// Kept apart, stderr cannot cut into the rows.
	output := slices.Concat(stderr.data, []byte("\n"), stdout.data)
	header := sweeplog.Header{Rules: key.rules, Command: launch.Quote(argv), Failure: failureOf(err, output)}
	if err == nil {
		s.budget.addLaunch(s.Now().Sub(start))
	}
	l.path, err = s.folder.store(key, io.MultiReader(strings.NewReader(header.String()), bytes.NewReader(output)))
	return err
}

// failureOf also fails a launch that ended well but measured something else.
func failureOf(runErr error, output []byte) *sweeplog.Failure {
	switch {
	case errors.Is(runErr, launch.ErrTimeout):
		return &sweeplog.Failure{Kind: sweeplog.TimedOut, Message: runErr.Error()}
	case runErr != nil:
		return &sweeplog.Failure{Kind: sweeplog.Crashed, Message: runErr.Error()}
	}
	err := checkLoaded(output)
	if errors.Is(err, errNotLoaded) {
		return &sweeplog.Failure{Kind: sweeplog.NotLoaded, Message: err.Error()}
	}
	if err != nil {
		return &sweeplog.Failure{Kind: sweeplog.Untuned, Message: err.Error()}
	}
	return nil
}

func checkLoaded(output []byte) error {
	log := sweeplog.New(sweeplog.Header{})
	for line := range bytes.Lines(output) {
		log.ReadLine(string(line))
	}
	switch {
	case log.Err() != nil:
		return log.Err()
	case log.LoadedRanks == 0:
		return errNotLoaded
	case log.LoadedRanks < log.Ranks:
		return fmt.Errorf("only %d of %d ranks confirmed that they loaded the plugin", log.LoadedRanks, log.Ranks)
	case log.Ranks == 1:
		return errors.New("the benchmark ran on one rank, which NCCL never tunes; " +
			"build nccl-tests with MPI=1, or pass -g in --test-args")
	}
	return nil
}

type boundedBuffer struct {
	data []byte
}

func (b *boundedBuffer) Write(data []byte) (int, error) {
	b.data = append(b.data, data[:min(len(data), maxOutputBytes-len(b.data))]...)
	return len(data), nil
}
