package diff

import (
	"fmt"
	"math"

	"gotuner/config"
	"gotuner/match"
)

// An Edge is the first or last size of a difference. One that grows with the ranks lies at or beside a rule's bound.
type Edge struct {
	Bound  config.Bound
	Offset int // -1, 0 or 1; always 0 unless the bound is per rank
}

// At returns the size for a number of ranks.
func (e Edge) At(ranks int) uint64 {
	if !e.Bound.PerRank {
		return e.Bound.Bytes
	}
	// A region ends where one of its bounds would overflow.
	return e.Bound.Bytes*uint64(ranks) + uint64(e.Offset)
}

func (e Edge) String() string {
	switch {
	case !e.Bound.PerRank:
		return config.FormatEdge(e.Bound.Bytes)
	case e.Offset == 0:
		return e.Bound.String()
	}
	return fmt.Sprintf("%s%+d", e.Bound, e.Offset)
}

// edges has, for one communicator, each size at which a new run starts because of a bound that is per rank.
type edges map[uint64]Edge

func edgesOf(rules []config.Rule, comm match.Comm) edges {
	found := edges{}
	for i := range rules {
		low, high, _ := rules[i].Sizes(comm.Ranks)
		if rules[i].Min.PerRank && low < math.MaxUint64 {
			found[low] = Edge{rules[i].Min, 0}
		}
		if rules[i].Max.PerRank && high < math.MaxUint64 {
			found[high+1] = Edge{rules[i].Max, 1}
		}
	}
	return found
}

func (e edges) start(size uint64) Edge {
	if edge, grows := e[size]; grows {
		return edge
	}
	return Edge{Bound: config.Bound{Bytes: size}}
}

func (e edges) end(size uint64) Edge {
	if next, grows := e[size+1]; grows && size < math.MaxUint64 {
		return Edge{next.Bound, next.Offset - 1}
	}
	return Edge{Bound: config.Bound{Bytes: size}}
}
