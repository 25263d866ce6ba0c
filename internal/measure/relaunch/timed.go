package relaunch

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/stats"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/launch"
	"gotuner/internal/measure/tune"
)

// timeSteps is the source that times the job's step, and ends the launch when it has enough of them.
func (o *Options) timeSteps(ctx context.Context, next start) (got reading, err error) {
	var watch *tune.Stopwatch
	if next.seen != nil {
		watch = next.seen.Stopwatch
	}
	// Only the tuner's own counts tell which cells each call is offered.
	variables, statsDir := next.variables, filepath.Join(next.dir, statsName)
	countsCalls := next.seen == nil && o.standsIn
	if countsCalls {
		variables = append(slices.Clip(variables), settings.StatsDir.Key+"="+statsDir)
	}
	timed, err := o.TimeLaunch(ctx, tune.Start{
		Number: next.number, Dir: next.dir, Rules: next.rules, Variables: variables,
		Stopwatch: watch, Budget: next.allowed.Left,
	})
	if err != nil {
		return got, err
	}
	got = reading{time: timed.Step.Seconds(), failure: timed.Failure, tail: timed.Tail}
	got.traffic.Stopwatch = timed.Stopwatch
	got.addTraces(timed.Files)
	if countsCalls && got.failure == "" {
		counts, err := stats.Merge(statsDir)
		if err != nil {
			return got, err
		}
		got.traffic.shapes = counts.Shapes
	}
	if got.health, err = readHealth(filepath.Join(next.dir, tune.OutputName)); err != nil {
		return got, err
	}
	if watch != nil {
		err = os.RemoveAll(filepath.Join(next.dir, trial.RecordsFolder)) // only the survey's are of further use
	}
	return got, err
}

// readHealth counts no requests, because the launch was ended before its time.
func readHealth(outputPath string) (health, error) {
	file, err := os.Open(outputPath)
	if err != nil {
		return health{}, err
	}
	defer file.Close()
	printed := newOutput(nil)
	lines := &launch.Lines{Each: printed.readLine}
	_, err = io.Copy(lines, file)
	lines.Flush()
	return health{NonFinite: printed.health.NonFinite}, err
}

func (r *reading) addTraces(files []*trace.File) {
	t := &r.traffic
	processes := map[string]bool{}
	for _, file := range files {
		r.ranks = append(r.ranks, rank{file.Host, file.Variables})
		processes[file.Process] = true
		t.Nodes, t.Ranks = max(t.Nodes, file.Nodes), max(t.Ranks, file.Ranks)
		t.GPUs = max(t.Ranks, len(processes))
		t.Library, t.BaseTuner, t.IsExact = file.Library, file.BaseTuner, t.IsExact || file.IsDeterministic
		t.MayTransfer = t.MayTransfer || len(file.TransferTotals) > 0
		for _, total := range slices.Concat(file.Totals, file.TransferTotals) {
			t.Most = max(t.Most, total.Largest)
			t.HasNVLS = t.HasNVLS || total.KnownCell && total.Cell.Algorithm == config.NVLS
		}
	}
}
