package relaunch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"gotuner/config"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/stats"
	"gotuner/internal/launch"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/steps"
	"gotuner/internal/measure/tune"
	"gotuner/match"
)

const (
	// A launch counts as hung once it has taken hangFactor times as long as the slowest good one, and leastHang.
	hangFactor = 5
	leastHang  = time.Minute
	statsName  = "stats"
	// lateStatsPause is how often the folder is looked at while counts are missing.
	lateStatsPause = 500 * time.Millisecond
)

// readFigure is the source that runs the job to its end, and reads the figure that it prints.
func (o *Options) readFigure(ctx context.Context, next start) (got reading, err error) {
	variables, err := o.variablesFor(next)
	if err != nil {
		return got, err
	}
	printed := newOutput(o.Metric)
	got.tail, err = o.runToEnd(ctx, next, variables, printed)
	got.health = printed.health
	if errors.Is(err, launch.ErrNotStarted) || errors.Is(err, experiment.ErrOutOfTime) || ctx.Err() != nil {
		return got, err
	}
	if err == nil {
		got.time, got.resolution, err = printed.figure.figure()
		got.time = o.figureOf(got.time)
	}
	if err == nil {
		got.guards, err = printed.guardFigures()
	}
	patience := o.Patience
	if err != nil {
		got.failure, patience = err.Error(), 0
	}
	dir := filepath.Join(next.dir, statsName)
	counts, err := awaitCounts(ctx, dir, patience)
	if err != nil {
		return got, err
	}
	if lacking := findLackingShape(counts); lacking != nil && got.failure == "" {
		got.failure = fmt.Sprintf("on a communicator of %s, only some ranks left their counts", lacking.Describe())
		// After the survey the variables are known to arrive, so a worker died, and the launch is made again.
		if next.seen == nil {
			return got, o.notForwarded("In the first launch, " + got.failure +
				", so the variables did not reach the others or the folder is not shared.")
		}
	}
	got.addCounts(counts)
	if next.seen != nil {
		err = os.RemoveAll(dir) // there is a file for each rank and communicator, and only the survey's are of use
	}
	return got, err
}

// variablesFor writes a launch's rule file, and returns all that the ranks need.
func (o *Options) variablesFor(next start) ([]string, error) {
	text := []byte(strings.Join(next.rules, "\n") + "\n")
	file, err := config.Parse("", text)
	if err != nil {
		return nil, err
	}
	pin := config.Pin(file.Rules, config.FallbackNCCL, o.BaseTuner != "")
	rulesPath, statsDir := filepath.Join(next.dir, experiment.RuleFileName), filepath.Join(next.dir, statsName)
	variables := launch.PluginVariables(o.Plugin, next.byName)
	if o.BaseTuner != "" {
		variables = append(variables, settings.BaseTuner.Key+"="+o.BaseTuner)
	}
	variables = append(variables,
		settings.Rules.Key+"=",
		settings.ConfigFile.Key+"="+rulesPath,
		settings.Fallback.Key+"="+config.FallbackNCCL.String(),
		settings.Fingerprint.Key+"="+pin,
		settings.StatsDir.Key+"="+statsDir,
	)
	return append(variables, next.variables...), cmp.Or(os.Mkdir(statsDir, 0o777), os.WriteFile(rulesPath, text, 0o666))
}

func (o *Options) runToEnd(
	ctx context.Context, next start, variables []string, printed *output,
) (tail launch.Tail, err error) {
	log, err := os.Create(filepath.Join(next.dir, tune.OutputName))
	if err != nil {
		return nil, fmt.Errorf("%w the job: %w", launch.ErrNotStarted, err)
	}
	defer log.Close()
	stdout, stderr, flush := launch.LinesOfBoth(launch.Capped(log, tune.MaxOutputBytes), func(line []byte) {
		printed.readLine(line)
		tail.Add(ansi.Strip(string(line[bytes.LastIndexByte(line, '\r')+1:])))
	})

	timeout := o.Timeout
	if next.slowest > 0 {
		timeout = min(timeout, max(hangFactor*next.slowest, leastHang))
	}
	// A timeout does not count time in a queue, but the budget does.
	limited, cancel := context.WithTimeout(ctx, next.allowed.Left)
	defer cancel()
	err = launch.RunScript(limited, launch.Forwarding(variables, o.Command), timeout, stdout, stderr)
	flush()
	switch {
	case err == nil:
		return tail, nil
	case limited.Err() != nil:
		return tail, experiment.ErrOutOfTime
	case errors.Is(err, launch.ErrTimeout) && timeout == o.Timeout:
		return tail, fmt.Errorf("the job %w, which is the --timeout", err)
	case errors.Is(err, launch.ErrTimeout):
		return tail, fmt.Errorf("the job %w", err)
	}
	return tail, fmt.Errorf("the job failed (%w)", err)
}

// awaitCounts waits for ranks whose files a network file system does not show yet. It shows a folder that it has
// never listed as it is, so a launch that has none is not waited for.
func awaitCounts(ctx context.Context, dir string, patience time.Duration) (*stats.Summary, error) {
	for deadline := time.Now().Add(patience); ; {
		counts, err := stats.Merge(dir)
		if err != nil || findLackingShape(counts) == nil || time.Now().After(deadline) {
			return counts, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lateStatsPause):
		}
	}
}

// findLackingShape goes by the number of files, because NCCL names no communicator before 2.28. It leaves out those
// without calls, which are all that a worker leaves if its peer dies during init.
func findLackingShape(counts *stats.Summary) *match.Comm {
	files := map[match.Comm]int{}
	for _, file := range counts.Files {
		if file.Calls > 0 {
			files[match.Comm{Nodes: file.Nodes, Ranks: file.Ranks}]++
		}
	}
	for _, shape := range counts.Shapes {
		if files[shape.Comm()]%shape.Ranks != 0 {
			return new(shape.Comm())
		}
	}
	return nil
}

func (r *reading) addCounts(counts *stats.Summary) {
	t := &r.traffic
	t.shapes, t.MayTransfer = counts.Shapes, true
	for _, file := range counts.Files {
		r.ranks = append(r.ranks, rank{file.Host, file.Variables})
		t.Nodes, t.Ranks = max(t.Nodes, file.Nodes), max(t.Ranks, file.Ranks)
		t.GPUs = max(t.Ranks, counts.Processes)
		t.Library, t.BaseTuner, t.IsExact = file.Library, file.BaseTuner, t.IsExact || file.IsDeterministic
	}
	for _, b := range counts.Sizes {
		t.Most, t.HasNVLS = max(t.Most, b.Largest), t.HasNVLS || hasNVLS(uint64(b.Cells.Offered))
		if steps.Reduces(b.Collective) && b.Largest >= tinyBytes {
			t.Reductions += b.Calls
		}
	}
	t.Reductions /= uint64(max(t.GPUs, 1))
}

func hasNVLS(offered uint64) bool {
	for index := range config.NumCells {
		if offered>>index&1 != 0 && config.CellAt(index).Algorithm == config.NVLS {
			return true
		}
	}
	return false
}
