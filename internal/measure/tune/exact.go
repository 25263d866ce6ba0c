package tune

import (
	"slices"

	"gotuner/internal/job/trace"
	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/steps"
)

// Another algorithm or channel count adds up a reduction in another order, which changes its last bits. Allgather and
// broadcast only copy, so any rule for them is exact.

// IsExact reports whether a job's sums must keep their order, given whether its ranks ask for determinism.
func (o *Options) IsExact(asksForDeterminism bool) bool {
	if o.Exact != nil {
		return *o.Exact
	}
	return asksForDeterminism
}

func (o *Options) isExactFor(ranks []*trace.File) bool {
	return o.IsExact(slices.ContainsFunc(ranks, func(rank *trace.File) bool { return rank.IsDeterministic }))
}

func (o *observation) mustKeep(target sample.Target) bool {
	return o.IsExact && steps.Reduces(target.Collective)
}

// changesSums reports whether the rules decide any of a job's reductions otherwise than a baseline.
func (r Rules) changesSums(baseline Rules, seen *observation) bool {
	all := slices.Clone(seen.Omissions)
	for _, c := range seen.Classes {
		all = append(all, c.omission(""))
	}
	return slices.ContainsFunc(all, func(calls omission) bool {
		return seen.mustKeep(calls.Target) && !slices.Equal(r.choicesFor(calls), baseline.choicesFor(calls))
	})
}
