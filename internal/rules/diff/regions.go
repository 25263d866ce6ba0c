package diff

import (
	"math"
	"slices"

	"gotuner/config"
	"gotuner/internal/lists"
	"gotuner/internal/rules/region"
)

// split cuts a region along an axis and all later ones, and joins again the differences that lie side by side.
// It takes the rules that apply on the earlier axes.
func (c *comparer) split(calls region.Region, axis int, rules [2][]config.Rule) (found []Difference) {
	switch {
	case uint64(calls.FewestRanks()) > calls[region.Ranks].High, config.SameRules(rules[0], rules[1]):
		return nil
	case axis == region.NumAxes:
		return c.compareSizes(calls, rules)
	}
	latest := map[row]int{} // where found has each row's last difference
	for _, interval := range c.cut(calls[axis], axis, slices.Concat(rules[0], rules[1])) {
		if c.work += len(rules[0]) + len(rules[1]); c.work > maxWork {
			return nil
		}
		calls[axis] = interval
		within := [2][]config.Rule{rulesAt(rules[0], axis, interval.Low), rulesAt(rules[1], axis, interval.Low)}
		for _, d := range c.split(calls, axis+1, within) {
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

func rulesAt(rules []config.Rule, axis int, count uint64) (kept []config.Rule) {
	for i := range rules {
		if region.IntervalOf(&rules[i], axis).Contains(count) {
			kept = append(kept, rules[i])
		}
	}
	return kept
}

// cut returns the parts of an interval within which no rule begins or ends.
func (c *comparer) cut(whole region.Interval, axis int, rules []config.Rule) (parts []region.Interval) {
	starts := []uint64{whole.Low}
	for i := range rules {
		interval := region.IntervalOf(&rules[i], axis)
		starts = append(starts, interval.Low, min(interval.High, math.MaxInt32)+1)
	}
	if axis == region.Ranks && whole.Low < whole.High {
		starts = append(starts, c.crossings(rules)...)
	}
	// NCCL's counts are of type int.
	starts = slices.DeleteFunc(starts, func(n uint64) bool { return !whole.Contains(n) || n > math.MaxInt32 })
	starts = lists.Distinct(starts)
	for i, start := range starts {
		parts = append(parts, region.Interval{Low: start, High: whole.High})
		if i > 0 {
			parts[i-1].High = start - 1
		}
	}
	return parts
}

// crossings returns the ranks at which a bound that grows with them meets one that does not, or overflows.
func (c *comparer) crossings(rules []config.Rule) (ranks []uint64) {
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
			at := min(size/growth, math.MaxInt32+2)
			ranks = append(ranks, max(at, 1)-1, at, at+1, at+2)
		}
	}
	return ranks
}
