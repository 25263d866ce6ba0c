package config

import "slices"

// A Cell is an entry of NCCL's cost table. With a wildcard it stands for a row or a column.
type Cell struct {
	Algorithm Algorithm
	Protocol  Protocol
}

// LeaveToNCCL returns the cell with two wildcards. It chooses nothing, and leaves the cost table as NCCL made it.
// It is a decision like any other, and never stands for a cell that is unknown.
func LeaveToNCCL() Cell { return Cell{AnyAlgorithm, AnyProtocol} }

// Cell returns what the fallback chooses.
func (f Fallback) Cell() Cell {
	if f == FallbackNCCL {
		return LeaveToNCCL()
	}
	return Cell{Ring, Simple}
}

// NumCells is the size of the cost table.
const NumCells = NumAlgorithms * NumProtocols

// CellAt returns the cell at an index of NCCL's flat cost table.
func CellAt(index int) Cell {
	return Cell{Algorithm(index / NumProtocols), Protocol(index % NumProtocols)}
}

// String returns the cell as algorithm/protocol.
func (c Cell) String() string { return c.Algorithm.String() + "/" + c.Protocol.String() }

// Includes reports whether other lies within c.
func (c Cell) Includes(other Cell) bool {
	return (c.Algorithm == AnyAlgorithm || c.Algorithm == other.Algorithm) &&
		(c.Protocol == AnyProtocol || c.Protocol == other.Protocol)
}

// Availability says whether NCCL offers a cell, when NCCL_ALGO and NCCL_PROTO are unset.
type Availability uint8

// The degrees of availability.
const (
	Never     Availability = iota
	Sometimes              // depends on the hardware, data type or NCCL release
	Always
)

// Availability says whether NCCL offers c, or some cell within c, for a collective.
// For AnyCollective it gives the best of their answers.
func (c Cell) Availability(collective Collective) Availability {
	best := Never
	for _, offer := range offers {
		if c.Includes(offer.cell) && offer.isFor(collective) {
			best = max(best, offer.availability)
		}
	}
	return best
}

// Cells lists every cell that NCCL may offer for the collective.
func (c Collective) Cells() []Cell {
	var cells []Cell
	for _, offer := range offers {
		if offer.isFor(c) {
			cells = append(cells, offer.cell)
		}
	}
	return cells
}

// An offer says for which collectives NCCL can run a cell.
type offer struct {
	cell         Cell
	collectives  []Collective
	availability Availability
}

func (o offer) isFor(collective Collective) bool {
	return slices.ContainsFunc(o.collectives, collective.Includes)
}

var (
	everyCollective = slices.Collect(AnyCollective.Each())
	allReduceOnly   = []Collective{AllReduce}
	gatherScatter   = []Collective{AllGather, ReduceScatter}
	allButRooted    = []Collective{AllReduce, AllGather, ReduceScatter} // broadcast and reduce have a root
)

// offers is the table of algorithms in docs/rules.md.
var offers = []offer{
	{Cell{Ring, Simple}, everyCollective, Always},
	{Cell{Ring, LL128}, everyCollective, Sometimes},
	{Cell{Ring, LL}, everyCollective, Always},
	{Cell{Tree, Simple}, allReduceOnly, Always},
	{Cell{Tree, LL128}, allReduceOnly, Sometimes},
	{Cell{Tree, LL}, allReduceOnly, Always},
	{Cell{NVLS, Simple}, allButRooted, Sometimes},
	{Cell{NVLSTree, Simple}, allReduceOnly, Sometimes},
	{Cell{CollNetDirect, Simple}, allButRooted, Sometimes},
	{Cell{CollNetChain, Simple}, allReduceOnly, Sometimes},
	{Cell{PAT, Simple}, gatherScatter, Sometimes},
}
