package sweep

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/stats"
	"gotuner/internal/launch"
)

// maxSize is far beyond any GPU's memory, and keeps the arithmetic on sizes from overflowing.
const maxSize = 1 << 50

// usualCollectives are those that training spends its time in.
var usualCollectives = []config.Collective{config.AllReduce, config.AllGather, config.ReduceScatter}

// A Request is what the user asks to have measured, before the defaults are filled in.
type Request struct {
	Launcher  []string
	Tests     string
	TestArgs  []string
	Plugin    string
	BaseTuner string

	Collectives              []config.Collective
	MinSize, MaxSize, Factor uint64
}

// Check returns an error for a request that makes no sense.
func (r Request) Check() error {
	switch {
	case r.Factor < 2:
		return errors.New("--factor must be at least 2")
	case r.MinSize < 1 || r.MinSize > r.MaxSize || r.MaxSize > maxSize:
		return errors.New("the sizes must satisfy 1 <= --min-size <= --max-size <= " + config.FormatSize(maxSize))
	}
	return checkTestArgs(r.TestArgs)
}

// Plan fills in the defaults. A workload, unless it is nil, takes the place of the request's sizes.
func (r Request) Plan(workload *stats.Summary) (plan Plan, err error) {
	plan = Plan{Launcher: r.Launcher, TestArgs: r.TestArgs, BaseTuner: r.BaseTuner, Benchmarks: r.benchmarks(workload)}
	if plan.Benchmarks == nil {
		return Plan{}, errors.New("the workload has no calls to sweep")
	}
	// A launcher may start the ranks in another directory, so paths must be absolute.
	if r.Tests != "" {
		if plan.Tests, err = filepath.Abs(r.Tests); err != nil {
			return Plan{}, err
		}
	}
	plan.Plugin, err = launch.ChooseLibrary(r.Plugin)
	return plan, err
}

func (r Request) benchmarks(workload *stats.Summary) (benchmarks []Benchmark) {
	if workload != nil {
		return benchmarksFor(workload, r.Collectives)
	}
	collectives := r.Collectives
	if collectives == nil {
		collectives = usualCollectives
	}
	for _, collective := range collectives {
		b := Benchmark{Collective: collective, Min: r.MinSize, Max: r.MaxSize, Factor: r.Factor}
		benchmarks = append(benchmarks, b)
	}
	return benchmarks
}

// DropMissingBenchmarks keeps the benchmarks that were built, and notes the paths of the others.
// If this machine has none of them it keeps them all, because the launcher's ranks still may have them.
func (p *Plan) DropMissingBenchmarks() error {
	var missing []string
	var built []Benchmark
	for _, b := range p.Benchmarks {
		path := p.programPath(b)
		if _, err := exec.LookPath(path); err == nil {
			built = append(built, b)
		} else if !slices.Contains(missing, path) {
			missing = append(missing, path)
		}
	}
	switch {
	case built != nil:
		p.Benchmarks, p.Missing = built, missing
	case len(p.Launcher) == 0:
		return fmt.Errorf("cannot find %s; --tests names the folder of the nccl-tests binaries", missing[0])
	}
	return nil
}
