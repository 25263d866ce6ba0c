package probe

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/fnv"
	"io"

	"gotuner/config"
	"gotuner/match"
)

const (
	// ranksPerNode is that of the usual GPU server. The launcher does not tell a worker the job's nodes.
	ranksPerNode = 8
	// numSizes powers of two reach 512 GiB, which is more than a GPU holds.
	numSizes = 40
)

var commonShapes = []match.Comm{
	{Nodes: 1, Ranks: 2},
	{Nodes: 1, Ranks: 8},
	{Nodes: 2, Ranks: 16},
	{Nodes: 64, Ranks: 512},
}

func likelyShape(ranks int) match.Comm {
	return match.Comm{Nodes: (ranks + ranksPerNode - 1) / ranksPerNode, Ranks: ranks}
}

// hashDecisions hashes the library's answers to a grid of calls.
func hashDecisions(lib *library, shapes ...match.Comm) string {
	hash := fnv.New64a()
	for _, shape := range shapes {
		comm, ok := lib.init(shape)
		fmt.Fprint(hash, ok)
		for collective := range config.AnyCollective.Each() {
			writeDecisions(hash, comm, collective)
		}
		comm.finalize()
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// writeDecisions asks with every cell that NCCL may offer, and then with only those that it always does.
func writeDecisions(w io.Writer, comm communicator, collective config.Collective) {
	for _, least := range []config.Availability{config.Sometimes, config.Always} {
		offered := offer(collective, least)
		for _, call := range callGrid(collective) {
			costs := offered
			channels := comm.ask(call, &costs)
			_ = binary.Write(w, binary.LittleEndian, append(costs[:], float32(channels))) // a hash cannot fail
		}
	}
}

// offer returns a cost table that offers the cells of at least some availability, each at a cost of its own.
func offer(collective config.Collective, least config.Availability) costTable {
	var costs costTable
	for i := range costs {
		if config.CellAt(i).Availability(collective) >= least {
			costs[i] = float32(1 + i)
		} else {
			costs[i] = -1
		}
	}
	return costs
}

// callGrid returns calls at each power of two and one byte above it, where rules most often have their bounds.
func callGrid(collective config.Collective) []match.Call {
	var calls []match.Call
	for exponent := range numSizes {
		size := uint64(1) << exponent
		for _, pipeOps := range []int{1, 2} {
			for _, regBuff := range []bool{false, true} {
				calls = append(calls,
					match.Call{Collective: collective, Bytes: size, PipeOps: pipeOps, RegBuff: regBuff},
					match.Call{Collective: collective, Bytes: size + 1, PipeOps: pipeOps, RegBuff: regBuff})
			}
		}
	}
	return calls
}
