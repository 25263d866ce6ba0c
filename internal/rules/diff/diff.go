// Package diff finds the calls that two rule files decide differently.
//
// It cuts all calls into regions, within which the same rules apply in the same order of their bounds (regions.go). One
// communicator then stands for each region, and package explain gives both files' decisions for it. Two decisions are
// alike if no cost table that NCCL can offer tells them apart (chain.go).
package diff

import (
	"errors"
	"slices"

	"gotuner/config"
	"gotuner/internal/rules/explain"
	"gotuner/internal/rules/region"
)

// Files are what is compared.
type Files struct {
	Rules        [2][]config.Rule
	Fallback     config.Fallback
	HasBaseTuner bool
}

// A Difference is a run of sizes in a region that the files decide differently.
type Difference struct {
	Collective config.Collective
	Region     region.Region // of all sizes, since From and To may grow with the ranks
	From, To   Edge          // both inclusive
	// Options has each file's choices in the order in which they get their turn, up to the first that differ.
	Options [2][]explain.Option
}

// ErrTooMuchWork says that a comparison of all shapes was refused.
var ErrTooMuchWork = errors.New("the rules name too many different nodes, ranks and bounds to compare all shapes")

// Compare returns the differences within a region, in the order of its nodes, ranks, collectives and sizes.
func Compare(files Files, calls region.Region) ([]Difference, error) {
	// A first pass only counts, so that a refusal comes at once.
	counter := &comparer{Files: files, onlyCounts: true}
	counter.split(calls, region.Nodes, files.Rules)
	if counter.work > maxWork {
		return nil, ErrTooMuchWork
	}
	return (&comparer{Files: files}).split(calls, region.Nodes, files.Rules), nil
}

type comparer struct {
	Files
	onlyCounts bool
	work       int
}

// The unit of work is a test of one rule. These weigh the rest against it, and limit it to about ten seconds.
const (
	workPerRegion       = 5000
	workPerCompiledRule = 100
	maxWork             = 500_000_000
)

// compareSizes takes a region that no rule cuts, and the rules that apply there.
func (c *comparer) compareSizes(calls region.Region, rules [2][]config.Rule) (found []Difference) {
	c.work += workPerRegion + workPerCompiledRule*(len(rules[0])+len(rules[1]))
	if c.onlyCounts {
		return nil
	}
	comm, call := calls.First(config.AnyCollective)
	var ranges [2][]explain.Range
	for side := range ranges {
		situation := explain.Situation{
			Rules:        rules[side],
			Fallback:     c.Fallback,
			HasBaseTuner: c.HasBaseTuner,
			Comm:         comm,
			PipeOps:      call.PipeOps,
			RegBuff:      call.RegBuff,
		}
		ranges[side] = situation.Map(config.AnyCollective)
	}
	edges := edgesOf(slices.Concat(rules[0], rules[1]), comm)

	// Both lists go through all sizes of one collective after another, so they end each collective together.
	for len(ranges[0]) > 0 {
		a, b := ranges[0][0], ranges[1][0]
		collective, _ := config.ParseCollective(a.Collective)
		// NCCL tunes no empty collective.
		from, to := max(a.Min, b.Min, 1), min(a.Max, b.Max)
		if options, differ := firstDifference(collective, a.Decision, b.Decision); differ && from <= to {
			found = append(found, Difference{collective, calls, edges.start(from), edges.end(to), options})
		}
		for side := range ranges {
			if ranges[side][0].Max == to {
				ranges[side] = ranges[side][1:]
			}
		}
	}
	return found
}

// A row is where a difference lies, apart from one axis.
type row struct {
	collective config.Collective
	calls      region.Region
	from, to   Edge
}

func (d Difference) rowAlong(axis int) row {
	d.Region[axis] = region.Interval{}
	return row{d.Collective, d.Region, d.From, d.To}
}

// continues reports whether a difference takes up where an earlier one in its row ends.
func (d Difference) continues(earlier Difference, axis int) bool {
	return earlier.Region[axis].High == d.Region[axis].Low-1 &&
		slices.Equal(earlier.Options[0], d.Options[0]) && slices.Equal(earlier.Options[1], d.Options[1])
}
