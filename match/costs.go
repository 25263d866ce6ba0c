package match

import (
	"slices"

	"gotuner/config"
)

// Ring rounds a sum at each rank in turn, which loses most of the precision of fp8. So above 8 ranks, NCCL multiplies
// Ring's cost by 1024 for fp8 reductions. A tuner is not told the data type, but it can see that penalty.
const (
	mostUnguardedRanks = 8

	// RingPenalty is the ratio of Ring's cheapest cost to the cheapest other above which the penalty is taken to apply.
	// In NCCL 2.30's model that ratio is at least 401 for fp8, and at most 194 for other types up to 9,216 ranks.
	RingPenalty = 256
)

// MayPenalizeRing reports whether NCCL keeps a collective off Ring if its data type is fp8.
func MayPenalizeRing(comm Comm, collective config.Collective) bool {
	return comm.Ranks > mostUnguardedRanks && collective != config.Broadcast && collective != config.AllGather
}

// Costs is NCCL's cost table, a row per algorithm. NCCL offers the cells that are not negative.
type Costs [][]float32

// withoutPenalizedRing returns the costs with Ring withheld if they show NCCL's penalty, and otherwise as they are.
func (c Costs) withoutPenalizedRing() Costs {
	ring, hasRing := c.cheapest(config.Cell{Algorithm: config.Ring, Protocol: config.AnyProtocol})
	best, _ := c.cheapest(config.LeaveToNCCL())
	if !hasRing || c.of(ring) <= RingPenalty*c.of(best) {
		return c
	}
	withoutRing := slices.Clone(c)
	withoutRing[config.Ring] = nil
	return withoutRing
}

func (c Costs) of(cell config.Cell) float32 { return c[cell.Algorithm][cell.Protocol] }

// cheapest returns the cheapest offered cell within wanted; of equals, the first.
func (c Costs) cheapest(wanted config.Cell) (best config.Cell, offered bool) {
	for algorithm, row := range c {
		for protocol, cost := range row {
			cell := config.Cell{Algorithm: config.Algorithm(algorithm), Protocol: config.Protocol(protocol)}
			if wanted.Includes(cell) && cost >= 0 && (!offered || cost < c.of(best)) {
				best, offered = cell, true
			}
		}
	}
	return best, offered
}
