package lint

import (
	"math"

	"gotuner/config"
	"gotuner/internal/rules/region"
)

// A sizeScale is a way to put bounds on a box's size axis.
//
// A per-rank bound moves with the rank count, so a box of absolute sizes can only approximate it, and the other way
// round. So rules are compared on each scale in turn, with the bounds of the other kind rounded to the safe side.
type sizeScale int

const (
	// absolute counts bytes.
	absolute sizeScale = iota
	// perRank puts n bytes per rank at 2n. The sizes between n and n+1 bytes per rank all lie at 2n+1.
	perRank
)

func isPerRank(rule config.Rule) bool { return rule.Min.PerRank || rule.Max.PerRank }

// suits leaves out of the per-rank scale the rules that the absolute one has dealt with exactly.
func (s sizeScale) suits(rule *config.Rule) bool {
	hasAllSizes := rule.Min.Bytes == 0 && rule.Max.Bytes == math.MaxUint64
	return s == absolute || isPerRank(*rule) || hasAllSizes
}

// A position is where a bound lies on a scale. If other sizes lie there too, down and up are the nearest positions
// that stand for one size. Otherwise all three are equal.
type position struct {
	down, at, up uint64
}

func exactly(at uint64) position { return position{at, at, at} }

// place returns the position of a bound for a number of ranks.
func (s sizeScale) place(b config.Bound, ranks uint64) position {
	switch {
	case b.Bytes == math.MaxUint64, s == absolute && !b.PerRank:
		return exactly(b.Bytes)
	case s == absolute:
		return exactly(saturatingProduct(b.Bytes, ranks))
	case b.PerRank:
		return exactly(saturatingProduct(b.Bytes, 2))
	}
	down := 2 * (b.Bytes / ranks)
	if b.Bytes%ranks == 0 {
		return exactly(down)
	}
	return position{down, down + 1, down + 2}
}

func saturatingProduct(a, b uint64) uint64 {
	if a > math.MaxUint64/b {
		return math.MaxUint64
	}
	return a * b
}

// regions returns a region within the rule's calls and a region around them.
func (s sizeScale) regions(rule *config.Rule) (inner, outer region.Region) {
	outer = everyCall().Matching(rule)
	inner = outer
	fewestRanks := uint64(outer.FewestRanks())
	mostRanks := outer[region.Ranks].High
	if fewestRanks > mostRanks {
		return inner, outer
	}
	// A bound moves one way as the ranks grow, so its extremes are at the fewest and the most.
	minAtFewest := s.place(rule.Min, fewestRanks)
	minAtMost := s.place(rule.Min, mostRanks)
	maxAtFewest := s.place(rule.Max, fewestRanks)
	maxAtMost := s.place(rule.Max, mostRanks)
	outer[region.Size].Low = min(minAtFewest.at, minAtMost.at)
	outer[region.Size].High = max(maxAtFewest.at, maxAtMost.at)
	inner[region.Size].Low = max(minAtFewest.up, minAtMost.up)
	inner[region.Size].High = min(maxAtFewest.down, maxAtMost.down)
	return inner, outer
}
