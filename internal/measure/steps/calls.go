package steps

import (
	"cmp"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/trace"
)

// A call is light if it is below both of these: a size that losses, norms and barriers stay well under, and a small
// part of the process's mean size.
const (
	lightBytes   = 64 << 10
	lightDivisor = 64
)

// A Kind is what calls that play the same part in a step have in common.
type Kind struct {
	Collective config.Collective `json:"collective"`
	// Bytes is 0 for calls of any size, which can vary with the length of sequences.
	Bytes uint64 `json:"bytes,omitempty"`
}

func (k Kind) ofAnySize() Kind { return Kind{Collective: k.Collective} }

// Reduces reports whether a collective combines the ranks' values, and does not only copy them.
func Reduces(collective config.Collective) bool {
	return collective != config.AllGather && collective != config.Broadcast
}

// A call is the collectives of one group on one communicator. They count as one, because their order within the group
// depends on how they ran. Its kind has the collective of the largest, and the bytes of all.
type call struct {
	kind  Kind
	comm  *trace.File
	group uint64
	start uint64 // 0 if unknown
}

// eachCall visits either the replayed calls of a communicator or the others. Each replayed op is a call, since every
// replay has the group of its capture.
func eachCall(comm *trace.File, replayed bool, visit func(call)) {
	for ops := comm.Ops; len(ops) > 0; {
		length := 1
		for length < len(ops) && isSameCall(&ops[0], &ops[length]) {
			length++
		}
		if ops[0].Replayed == replayed {
			visit(callOf(comm, ops[:length]))
		}
		ops = ops[length:]
	}
}

func isSameCall(a, b *trace.Op) bool { return a.Group == b.Group && !a.Replayed && !b.Replayed }

func callOf(comm *trace.File, ops []trace.Op) call {
	largest := &ops[0]
	var bytes, start uint64
	for i := range ops {
		op := &ops[i]
		bytes += op.Bytes
		if cmp.Or(cmp.Compare(op.Bytes, largest.Bytes), cmp.Compare(op.Collective, largest.Collective)) > 0 {
			largest = op
		}
		if op.IsTimed() && (start == 0 || op.Start < start) {
			start = op.Start
		}
	}
	return call{Kind{largest.Collective, bytes}, comm, largest.Group, start}
}

// heavyCalls returns a process's calls that are not light, in the order in which it made them.
func (pattern Pattern) heavyCalls(p *Process) (calls []call) {
	for _, comm := range p.Comms {
		eachCall(comm, pattern.Replayed, func(c call) {
			if c.kind.Bytes >= pattern.LightBelow && (c.start > 0 || !pattern.Replayed) {
				calls = append(calls, c)
			}
		})
	}
	slices.SortFunc(calls, func(a, b call) int {
		if pattern.Replayed {
			return cmp.Compare(a.start, b.start)
		}
		return cmp.Or(cmp.Compare(a.group, b.group), a.comm.Created.Compare(b.comm.Created))
	})
	return calls
}

// nanosBetween returns the time from one call's start to a later one's, or 0 if it is unknown.
func nanosBetween(from, to call) uint64 {
	if from.start == 0 || to.start < from.start {
		return 0
	}
	return to.start - from.start
}
