package sweep

import (
	"context"
	"math"
	"slices"

	"gotuner/config"
	"gotuner/internal/rules/explain"
	"gotuner/match"
)

const (
	// maxExtraSizes bounds the launches for rules that lie between the usual sizes. Each such size needs its own.
	maxExtraSizes = 16
	// bytesPerRankUnit is what nccl-tests rounds a rank's share of a message down to.
	bytesPerRankUnit = 16
)

// Collectives returns those that an audit should measure unless it is told: the ones that the rules name, and the usual
// ones if a wildcard or the fallback may change their calls.
func (s Subject) Collectives() (collectives []config.Collective) {
	named := map[config.Collective]bool{}
	mayFallBack := s.Fallback != config.FallbackNCCL
	for _, rule := range s.Rules {
		named[rule.Collective] = named[rule.Collective] || !rule.Choice.AsksNothing()
		mayFallBack = mayFallBack && !rule.IsCatchAll()
	}
	for collective := range config.AnyCollective.Each() {
		isUsual := slices.Contains(usualCollectives, collective)
		if named[collective] || isUsual && (named[config.AnyCollective] || mayFallBack) {
			collectives = append(collectives, collective)
		}
	}
	return collectives
}

// FirstCommand returns the only launch of an audit that can be known beforehand.
func FirstCommand(options *Options) []string {
	return options.command(options.Benchmarks[0], []config.Rule{config.CatchAll()}, launchStyle{survey: true})
}

// plan looks at the cluster, and replaces the benchmarks with those that can be measured there.
func (a *audit) plan(ctx context.Context) error {
	if err := a.findAllocation(ctx); err != nil {
		return err
	}
	shapes := a.shapes()
	if shapes == nil {
		shapes = a.shapesOfRules()
	}
	if err := a.cutShapes(ctx, shapes); err != nil {
		return err
	}
	var benchmarks []Benchmark
	extraSizes := 0
	for _, shape := range shapes {
		for _, b := range a.Benchmarks {
			if !b.hasShape(shape) || !a.cuts.canMeasure(b.on(shape)) {
				continue
			}
			changed := a.changedRanges(b.on(shape))
			benchmarks = append(benchmarks, b.on(shape).trimmedTo(changed)...)
			if a.Workload == nil {
				extras := b.on(shape).betweenSizes(changed)
				extras = extras[:min(len(extras), maxExtraSizes-extraSizes)]
				extraSizes += len(extras)
				benchmarks = append(benchmarks, extras...)
			}
		}
	}
	a.Benchmarks = benchmarks
	return nil
}

// shapesOfRules returns the allocation's shape, and each one that a rule is for alone.
func (a *audit) shapesOfRules() []match.Comm {
	shapes := []match.Comm{a.cuts.allocation}
	for i := range a.Rules {
		if shape, isExact := match.ExactShape(&a.Rules[i]); isExact && shape.Ranks > 1 {
			shapes = append(shapes, shape)
		}
	}
	slices.SortFunc(shapes, match.Comm.Compare)
	return slices.Compact(shapes)
}

// changedRanges returns the runs of sizes for which the file's first choice asks something of NCCL.
func (a *audit) changedRanges(b Benchmark) []explain.Range {
	call := a.callOf(b.Collective, 0)
	situation := explain.Situation{
		Rules: a.Rules, Fallback: a.Fallback, Comm: b.shape(), PipeOps: call.PipeOps, RegBuff: call.RegBuff,
	}
	return slices.DeleteFunc(situation.Map(b.Collective), func(r explain.Range) bool { return r.Asked().AsksNothing() })
}

// trimmedTo returns the benchmark from the first to the last of its sizes within some ranges, or none.
func (b Benchmark) trimmedTo(ranges []explain.Range) []Benchmark {
	sizes := slices.DeleteFunc(b.sizes(), func(size uint64) bool {
		return !slices.ContainsFunc(ranges, func(r explain.Range) bool { return r.Contains(size) })
	})
	if len(sizes) == 0 {
		return nil
	}
	b.Min, b.Max = sizes[0], sizes[len(sizes)-1]
	return []Benchmark{b}
}

// betweenSizes returns a benchmark of one size for each rule's range that the benchmark's own sizes step over.
func (b Benchmark) betweenSizes(ranges []explain.Range) (extras []Benchmark) {
	unit := uint64(b.Ranks) * bytesPerRankUnit
	for _, r := range ranges {
		low, high := max(r.Min, b.Min), min(r.Max, b.Max)
		middle := uint64(math.Sqrt(float64(low)*float64(high))) / unit * unit
		if r.Line > 0 && low <= high && r.Contains(middle) && !slices.ContainsFunc(b.sizes(), r.Contains) {
			extra := b
			extra.Min, extra.Max = middle, middle
			extras = append(extras, extra)
		}
	}
	return extras
}
