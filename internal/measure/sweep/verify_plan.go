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

// Collectives returns those that Verify should measure unless it is told: the ones that the rules name, and the usual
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

// FirstCommand returns the only launch of Verify that can be known beforehand.
func FirstCommand(options *Options) []string {
	return options.command(options.Benchmarks[0].largestSize(), surveyTreatment(""), false)
}

// plan looks at the cluster, and fits the benchmarks to the rules and to the shapes that can be measured there.
func (s Subject) plan(ctx context.Context, e *benchmarking, options *Options) (fitted []Benchmark, c cuts, err error) {
	allocation, err := findAllocation(ctx, e)
	if err != nil {
		return nil, c, err
	}
	shapes := options.shapes()
	if shapes == nil {
		shapes = s.shapesOn(allocation)
	}
	if c, err = cutShapes(ctx, e, allocation, shapes, options.RanksPerProcess()); err != nil {
		return nil, c, err
	}
	extraSizes := 0
	for _, shape := range shapes {
		for _, b := range options.Benchmarks {
			if !b.hasShape(shape) || !c.canMeasure(b.on(shape)) {
				continue
			}
			changed := s.changedRanges(shape, options.callOf(b.Collective, 0))
			fitted = append(fitted, b.on(shape).trimmedTo(changed)...)
			if options.Workload == nil {
				extras := b.on(shape).betweenSizes(changed)
				extras = extras[:min(len(extras), maxExtraSizes-extraSizes)]
				extraSizes += len(extras)
				fitted = append(fitted, extras...)
			}
		}
	}
	return fitted, c, nil
}

// shapesOn returns the allocation's shape, and each one that a rule is for alone.
func (s Subject) shapesOn(allocation match.Comm) []match.Comm {
	shapes := []match.Comm{allocation}
	for i := range s.Rules {
		if shape, isExact := match.ExactShape(&s.Rules[i]); isExact && shape.Ranks > 1 {
			shapes = append(shapes, shape)
		}
	}
	slices.SortFunc(shapes, match.Comm.Compare)
	return slices.Compact(shapes)
}

// changedRanges returns the runs of a call's sizes for which the file's first choice asks something of NCCL.
func (s Subject) changedRanges(shape match.Comm, call match.Call) []explain.Range {
	situation := explain.Situation{
		Rules: s.Rules, Fallback: s.Fallback, Comm: shape, PipeOps: call.PipeOps, RegBuff: call.RegBuff,
	}
	asksNothing := func(r explain.Range) bool { return r.Asked().AsksNothing() }
	return slices.DeleteFunc(situation.Map(call.Collective), asksNothing)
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
