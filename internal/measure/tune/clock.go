package tune

import (
	"cmp"
	"math"
	"slices"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/steps"
)

// A clock is the collectives by whose count a class moves through its schedule.
type clock struct {
	trial.Calls
	PerStep float64 `json:"per_step"` // on the communicator that has most
	AtStart uint64  `json:"at_start"` // before the first typical step

	// irregular counts the steps that have another number of these collectives than the step before.
	irregular int
}

// chooseClocks gives each class the steadiest clock that runs on just its communicators, and if it can, one that runs
// equally fast on those of other ranks.
//
// Classes that share a clock switch at the same step, even if one of them skips some steps. Of equally steady clocks
// it takes the one with the largest messages. Those are mostly gradients, which an evaluation does not put ahead.
func chooseClocks(classes []class, members [][]call, files []*trace.File, typical []steps.Step) {
	comms := make([][]*trace.File, len(classes))
	clocks := make([]clock, len(classes))
	for i := range classes {
		for _, member := range members[i] {
			if !slices.Contains(comms[i], member.comm) {
				comms[i] = append(comms[i], member.comm)
			}
		}
		slices.SortFunc(comms[i], func(a, b *trace.File) int { return cmp.Compare(a.CommID, b.CommID) })
		clocks[i] = newClock(members[i], comms[i], typical)
	}
	for i := range classes {
		var own []clock
		for j, other := range clocks {
			if slices.Equal(comms[i], comms[j]) {
				own = append(own, other)
			}
		}
		slices.SortStableFunc(own, compareClocks)
		keepsPace := func(c clock) bool { return classes[i].keepsPace(c.Calls, files, len(typical)) }
		classes[i].Clock = own[max(0, slices.IndexFunc(own, keepsPace))]
	}
}

func compareClocks(a, b clock) int {
	return cmp.Or(
		cmp.Compare(a.irregular, b.irregular),
		cmp.Compare(b.Max, a.Max),
		cmp.Compare(b.Collective, a.Collective),
	)
}

// newClock counts a class's own collectives.
func newClock(calls []call, comms []*trace.File, typical []steps.Step) clock {
	var smallest, largest uint64 = math.MaxUint64, 0
	for _, member := range calls {
		for _, op := range member.ops {
			smallest, largest = min(smallest, op.Bytes), max(largest, op.Bytes)
		}
	}
	c := clock{Calls: trial.Calls{Collective: calls[0].Collective}}
	c.Min, c.Max = Widen(smallest, largest)
	for _, comm := range comms {
		var groups []uint64
		for _, op := range comm.Ops {
			if c.Contains(op.Collective, op.Bytes) && !op.Replayed {
				groups = append(groups, op.Group)
			}
		}
		slices.Sort(groups)
		c.addCounts(groups, typical)
	}
	return c
}

// addCounts takes the groups of one communicator's ops that the clock counts.
func (c *clock) addCounts(groups []uint64, typical []steps.Step) {
	before := func(group uint64) int {
		count, _ := slices.BinarySearch(groups, group)
		return count
	}
	total, previous := 0, 0
	for i, step := range typical {
		count := before(step.EndGroup) - before(step.FirstGroup)
		if i > 0 && count != previous {
			c.irregular++
		}
		total += count
		previous = count
	}
	c.PerStep = max(c.PerStep, float64(total)/float64(len(typical)))
	c.AtStart = max(c.AtStart, uint64(before(typical[0].FirstGroup)))
}
