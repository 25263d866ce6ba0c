package diff

import (
	"fmt"
	"math"
	"slices"

	"gotuner/config"
	"gotuner/match"
)

// The conditions of a rule, besides its collective and sizes.
const (
	nodesAxis = iota
	ranksAxis
	pipeOpsAxis
	regBuffAxis
	numAxes
)

// An Interval holds the counts from Low to High.
type Interval struct {
	Low, High int
}

// A Region is an interval on each axis.
type Region [numAxes]Interval

// Everywhere returns the region of all calls that NCCL makes. It tunes no communicator of one rank.
func Everywhere() Region {
	return Region{
		nodesAxis:   {1, config.NoLimit},
		ranksAxis:   {2, config.NoLimit},
		pipeOpsAxis: {1, config.NoLimit},
		regBuffAxis: {0, 1},
	}
}

// On narrows a region to a shape. A count of 0 leaves its axis as it is.
func (r Region) On(shape match.Comm) Region {
	for axis, count := range map[int]int{nodesAxis: shape.Nodes, ranksAxis: shape.Ranks} {
		if count > 0 {
			r[axis] = Interval{count, count}
		}
	}
	return r
}

// Conditions returns the nodes, ranks, numPipeOps and regBuff as a rule file would spell them.
func (r Region) Conditions() (texts [numAxes]string) {
	for axis, interval := range r {
		switch interval {
		case Everywhere()[axis]:
			texts[axis] = "*"
		case Interval{0, 0}:
			texts[axis] = "0"
		default:
			texts[axis] = fmt.Sprint(config.Range{Min: interval.Low, Max: interval.High})
		}
	}
	return texts
}

// NarrowsCalls reports whether the region is for only some values of numPipeOps or regBuff.
func (r Region) NarrowsCalls() bool {
	all := Everywhere()
	return r[pipeOpsAxis] != all[pipeOpsAxis] || r[regBuffAxis] != all[regBuffAxis]
}

// FewestRanks returns the ranks of the region's smallest communicator. Every node has at least one.
func (r Region) FewestRanks() int { return max(r[ranksAxis].Low, r[nodesAxis].Low) }

func (r Region) firstComm() match.Comm {
	return match.Comm{Nodes: r[nodesAxis].Low, Ranks: r.FewestRanks()}
}

func (r Region) contains(comm match.Comm, call match.Call) bool {
	regBuff := map[bool]int{false: 0, true: 1}[call.RegBuff]
	for axis, count := range [numAxes]int{comm.Nodes, comm.Ranks, call.PipeOps, regBuff} {
		if !r[axis].contains(count) {
			return false
		}
	}
	return true
}

func (i Interval) contains(count int) bool { return i.Low <= count && count <= i.High }

func intervalOf(rule *config.Rule, axis int) Interval {
	exactly := func(value int) Interval {
		if value == config.Any {
			return Interval{0, config.NoLimit}
		}
		return Interval{value, value}
	}
	var interval Interval
	switch axis {
	case nodesAxis:
		interval.Low, interval.High = rule.Nodes.Limits()
	case ranksAxis:
		interval.Low, interval.High = rule.Ranks.Limits()
	case pipeOpsAxis:
		interval = exactly(rule.PipeOps)
	case regBuffAxis:
		interval = exactly(rule.RegBuff)
	}
	return interval
}

// split cuts a region along an axis and all later ones, and joins again the differences that lie side by side.
// It takes the rules that apply on the earlier axes.
func (c *comparer) split(region Region, axis int, rules [2][]config.Rule) (found []Difference) {
	switch {
	case region.FewestRanks() > region[ranksAxis].High, config.SameRules(rules[0], rules[1]):
		return nil
	case axis == numAxes:
		return c.compareSizes(region, rules)
	}
	latest := map[row]int{} // where found has each row's last difference
	for _, interval := range c.cut(region[axis], axis, slices.Concat(rules[0], rules[1])) {
		if c.work += len(rules[0]) + len(rules[1]); c.work > maxWork {
			return nil
		}
		region[axis] = interval
		within := [2][]config.Rule{rulesAt(rules[0], axis, interval.Low), rulesAt(rules[1], axis, interval.Low)}
		for _, d := range c.split(region, axis+1, within) {
			row := d.rowAlong(axis)
			if i, isKnown := latest[row]; isKnown && d.continues(found[i], axis) {
				found[i].Region[axis].High = interval.High
			} else {
				latest[row] = len(found)
				found = append(found, d)
			}
		}
	}
	return found
}

func rulesAt(rules []config.Rule, axis, count int) (kept []config.Rule) {
	for i := range rules {
		if intervalOf(&rules[i], axis).contains(count) {
			kept = append(kept, rules[i])
		}
	}
	return kept
}

// cut returns the parts of an interval within which no rule begins or ends.
func (c *comparer) cut(whole Interval, axis int, rules []config.Rule) (parts []Interval) {
	starts := []int{whole.Low}
	for i := range rules {
		interval := intervalOf(&rules[i], axis)
		starts = append(starts, interval.Low, min(interval.High, math.MaxInt32)+1)
	}
	if axis == ranksAxis && whole.Low < whole.High {
		starts = append(starts, c.crossings(rules)...)
	}
	// NCCL's counts are of type int.
	starts = slices.DeleteFunc(starts, func(start int) bool { return !whole.contains(start) || start > math.MaxInt32 })
	starts = slices.Compact(slices.Sorted(slices.Values(starts)))
	for i, start := range starts {
		parts = append(parts, Interval{start, whole.High})
		if i > 0 {
			parts[i-1].High = start - 1
		}
	}
	return parts
}

// crossings returns the ranks at which a bound that grows with them meets one that does not, or overflows.
func (c *comparer) crossings(rules []config.Rule) (ranks []int) {
	perRank, fixed := map[uint64]bool{}, map[uint64]bool{math.MaxUint64: true}
	for i := range rules {
		for _, bound := range []config.Bound{rules[i].Min, rules[i].Max} {
			if bound.PerRank && bound.Bytes > 0 {
				perRank[bound.Bytes] = true
			} else {
				fixed[bound.Bytes] = true
			}
		}
	}
	if c.work += workPerCompiledRule * len(perRank) * len(fixed); c.work > maxWork {
		return nil
	}
	for growth := range perRank {
		for size := range fixed {
			// The ranks on either side allow for rounding, and for a range that starts one byte after another's end.
			at := int(min(size/growth, math.MaxInt32+2))
			ranks = append(ranks, at-1, at, at+1, at+2)
		}
	}
	return ranks
}
