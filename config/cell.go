package config

// A Cell is an entry of NCCL's cost table. With a wildcard it stands for a row or a column.
type Cell struct {
	Algorithm Algorithm
	Protocol  Protocol
}

// LeaveToNCCL returns the cell with two wildcards. It chooses nothing, and leaves the cost table as NCCL made it.
func LeaveToNCCL() Cell { return Cell{AnyAlgorithm, AnyProtocol} }

// NoCell returns the cell with two wildcards.
//
// Deprecated: Use [LeaveToNCCL], which says what that cell means.
func NoCell() Cell { return LeaveToNCCL() }

// Cell returns what the fallback chooses.
func (f Fallback) Cell() Cell {
	if f == FallbackNCCL {
		return LeaveToNCCL()
	}
	return Cell{Ring, Simple}
}

// CellAt returns the cell at an index of NCCL's flat cost table.
func CellAt(index int) Cell {
	return Cell{Algorithm(index / NumProtocols), Protocol(index % NumProtocols)}
}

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
func (c Cell) Availability(collective Collective) Availability {
	best := Never
	for _, offer := range offers {
		if c.Includes(offer.cell) && offer.collectives&(1<<collective) != 0 {
			best = max(best, offer.availability)
		}
	}
	return best
}

// Cells lists every cell that NCCL may offer for the collective.
func (c Collective) Cells() []Cell {
	var cells []Cell
	for _, offer := range offers {
		if offer.collectives&(1<<c) != 0 {
			cells = append(cells, offer.cell)
		}
	}
	return cells
}

const (
	everyCollective = 1<<NumCollectives - 1
	allReduceOnly   = 1 << AllReduce
	gatherScatter   = 1<<AllGather | 1<<ReduceScatter
)

var offers = [...]struct {
	cell         Cell
	collectives  uint8
	availability Availability
}{
	{Cell{Ring, Simple}, everyCollective, Always},
	{Cell{Ring, LL128}, everyCollective, Sometimes},
	{Cell{Ring, LL}, everyCollective, Always},
	{Cell{Tree, Simple}, allReduceOnly, Always},
	{Cell{Tree, LL128}, allReduceOnly, Sometimes},
	{Cell{Tree, LL}, allReduceOnly, Always},
	{Cell{NVLS, Simple}, allReduceOnly | gatherScatter, Sometimes},
	{Cell{NVLSTree, Simple}, allReduceOnly, Sometimes},
	{Cell{CollNetDirect, Simple}, allReduceOnly | gatherScatter, Sometimes},
	{Cell{CollNetChain, Simple}, allReduceOnly, Sometimes},
	{Cell{PAT, Simple}, gatherScatter, Sometimes},
}
