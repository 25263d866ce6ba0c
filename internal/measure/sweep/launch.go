package sweep

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"gotuner/config"
	"gotuner/internal/measure/benchlog"
	"gotuner/internal/measure/launch"
)

// maxOutputBytes bounds what is kept of each of a launch's two streams.
const maxOutputBytes = 256 << 20

// errOutOfTime ends a phase, not the sweep.
var errOutOfTime = errors.New("the time budget is spent")

// An outcome is what became of one launch.
type outcome struct {
	benchlog.Launch
	path string
	tail launch.Tail
	runs []*benchlog.Run
}

func (o *outcome) hasWrongValues() bool {
	for _, run := range o.runs {
		for _, row := range run.Rows {
			if row.Wrong {
				return true
			}
		}
	}
	return false
}

// explain describes a failed launch, with the end of its output.
func (o *outcome) explain(what string) error {
	return fmt.Errorf("%s; see %s%s", what, o.path, strings.Join(append([]string{""}, o.tail...), "\n  | "))
}

// defaultFails describes the failure that ends a sweep, since no candidate is to blame for it.
func (o *outcome) defaultFails(t Track) error {
	return o.explain(fmt.Sprintf("%s fails with nothing forced: %s", Binary(t.Collective), o.Failure))
}

// measure launches a benchmark, and once more after a crash. A hang costs too much to repeat, and wrong values speak for themselves.
func (s *sweeper) measure(ctx context.Context, p phase, track int, name string, rules []config.Rule) (*outcome, error) {
	o, err := s.launchOnce(ctx, p, track, name, rules)
	if err == nil && o.Failure != "" && !strings.HasPrefix(o.Failure, launch.ErrTimeout.Error()) && !o.hasWrongValues() {
		return s.launchOnce(ctx, p, track, name+" again", rules)
	}
	return o, err
}

func (s *sweeper) launchOnce(ctx context.Context, p phase, track int, name string, rules []config.Rule) (*outcome, error) {
	key := launchKey{p, track, inline(rules)}
	o := &outcome{path: s.folder.take(key)}
	note := "from its log"
	if o.path == "" {
		if !s.clock.hasTime(s.reserved) {
			return nil, errOutOfTime
		}
		start := time.Now()
		if err := s.execute(ctx, key, s.command(s.Tracks[track], rules), o); err != nil {
			return nil, err
		}
		note = time.Since(start).Round(100 * time.Millisecond).String()
	}
	var err error
	if o.Launch, err = readLaunch(o.path); err != nil {
		return nil, err
	}
	s.reader.Visit = func(run *benchlog.Run) { o.runs = append(o.runs, run) }
	if err := s.reader.Read(benchlog.Source{Path: o.path}); err != nil {
		return nil, err
	}
	if o.Failure != "" {
		note += ", FAILED: " + o.Failure
	}
	s.showProgress(fmt.Sprintf("%s %s: %s (%s)", p, s.Tracks[track], name, note))
	return o, nil
}

// execute runs a command and stores its log. An interrupted launch leaves none.
func (s *sweeper) execute(ctx context.Context, key launchKey, argv []string, o *outcome) error {
	var stdout, stderr boundedBuffer
	start := time.Now()
	err := s.Run(ctx, argv, s.Timeout, &stdout, &stderr)
	if ctx.Err() != nil {
		return errors.New("interrupted; the same command resumes the sweep")
	}
	if errors.Is(err, launch.ErrNotStarted) {
		return err
	}
	header := benchlog.Launch{Rules: key.rules, Command: launch.Quote(argv)}
	tail := launch.Lines{Each: func(line []byte) { o.tail.Add(string(line)) }}
	for _, stream := range []*boundedBuffer{&stdout, &stderr} {
		fmt.Fprintf(&tail, "%s\n", stream.data[max(0, len(stream.data)-4096):])
	}
	// Kept apart, stderr cannot cut into the rows.
	output := func() io.Reader {
		return io.MultiReader(bytes.NewReader(stderr.data), strings.NewReader("\n"), bytes.NewReader(stdout.data))
	}
	if err == nil {
		s.clock.add(time.Since(start))
		err = checkLoaded(header, output())
	}
	if err != nil {
		header.Failure = err.Error()
	}
	o.path, err = s.folder.store(key, header, output())
	return err
}

// checkLoaded fails a launch that went well but measured something else.
func checkLoaded(header benchlog.Launch, output io.Reader) error {
	confirmed, err := benchlog.ReadLaunch(io.MultiReader(strings.NewReader(header.Header()), output))
	switch {
	case err != nil:
		return err
	case confirmed.Loaded == 0:
		return errors.New("NCCL did not load the plugin; --plugin must name it as the ranks see it")
	case confirmed.Loaded < confirmed.Ranks:
		return fmt.Errorf("only %d of %d ranks confirmed that they loaded the plugin", confirmed.Loaded, confirmed.Ranks)
	case confirmed.Ranks == 1:
		return errors.New("the benchmark ran on one rank, which NCCL never tunes; build nccl-tests with MPI=1, or pass -g in --test-args")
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
