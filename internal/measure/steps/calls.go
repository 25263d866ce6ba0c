package steps

import (
	"cmp"

	"gotuner/internal/job/trace"
)

// A call is the collectives of one group on one communicator. They count as one, because their order within the group
// depends on how they ran. Its kind has the collective and type of the largest, and the bytes of all.
type call struct {
	kind  Kind
	group uint64
	start uint64 // 0 if unknown
	// lightBefore says that a light call came since the previous heavy one.
	lightBefore bool
}

// eachCall visits the calls among the ops. Replays are left out unless asked for, and are then a call each, since
// every replay has the group of its capture.
func eachCall(ops []trace.Op, withReplays bool, visit func(call)) {
	for len(ops) > 0 {
		length := 1
		for length < len(ops) && isSameCall(&ops[0], &ops[length]) {
			length++
		}
		if withReplays || !ops[0].Replayed {
			visit(callOf(ops[:length]))
		}
		ops = ops[length:]
	}
}

func isSameCall(a, b *trace.Op) bool { return a.Group == b.Group && !a.Replayed && !b.Replayed }

func callOf(ops []trace.Op) call {
	largest := &ops[0]
	var bytes, start uint64
	for i := range ops {
		op := &ops[i]
		bytes += op.Bytes
		if i > 0 && compareOps(op, largest) > 0 {
			largest = op
		}
		if op.IsTimed() && (start == 0 || op.Start < start) {
			start = op.Start
		}
	}
	return call{kind: Kind{largest.Collective, largest.Type, bytes}, group: largest.Group, start: start}
}

func compareOps(a, b *trace.Op) int {
	return cmp.Or(cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(a.Collective, b.Collective), cmp.Compare(a.Type, b.Type))
}

// heavyCalls returns the calls that are not light.
func (pattern Pattern) heavyCalls(ops []trace.Op) []call {
	calls := make([]call, 0, len(ops))
	lightBefore := false
	eachCall(ops, pattern.Replayed, func(c call) {
		if c.kind.Bytes < pattern.LightBelow {
			lightBefore = true
			return
		}
		c.lightBefore = lightBefore
		calls = append(calls, c)
		lightBefore = false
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
