package steps

import "gotuner/internal/job/trace"

// Cut returns the process's whole steps in order. Steps that follow each other share their bound.
func (pattern Pattern) Cut(p *Process) []Step {
	// Communicators get other IDs in each launch, so the right one is that of the shape which fits best.
	var best []Step
	mostTypical := 0
	for _, comm := range p.Comms {
		if comm.Nodes != pattern.Nodes || comm.Ranks != pattern.Ranks {
			continue
		}
		steps := pattern.cutAtMarks(comm, p)
		pattern.checkCalls(steps, p)
		if typical := len(TypicalNanos(steps)); typical > mostTypical || len(best) == 0 {
			best, mostTypical = steps, typical
		}
	}
	return best
}

// cutAtMarks takes every step that has a time for typical, but for the first.
func (pattern Pattern) cutAtMarks(comm *trace.File, p *Process) (steps []Step) {
	var first call
	marks := 0
	eachCall(comm, pattern.Replayed, func(c call) {
		if c.kind.Bytes < pattern.LightBelow || c.kind != pattern.Mark && c.kind.ofAnySize() != pattern.Mark {
			return
		}
		if marks%pattern.Marks == 0 {
			if marks > 0 {
				nanos := nanosBetween(first, c)
				step := Step{FirstGroup: first.group, EndGroup: c.group, Nanos: nanos, start: first.start}
				step.Typical = len(steps) > 0 && nanos > 0
				steps = append(steps, step)
			}
			first = c
		}
		marks++
	})
	markPartial(steps, p)
	return steps
}

func markPartial(steps []Step, p *Process) {
	for _, comm := range p.Comms {
		// From version 2, a process has one log, whose communicators all reach back equally far.
		if comm.Format > 1 || !hasLostOps(comm) {
			continue
		}
		oldest := comm.Ops[0]
		for i, step := range steps {
			// A replay's group says nothing of when it ran.
			isOlder := step.FirstGroup < oldest.Group
			if oldest.Replayed {
				isOlder = step.start < oldest.Start
			}
			steps[i].Partial = step.Partial || isOlder
		}
	}
}

// checkCalls makes a step atypical if the process made too many or too few calls in it.
func (pattern Pattern) checkCalls(steps []Step, p *Process) {
	if pattern.Replayed {
		return
	}
	for i, count := range countCalls(steps, p) {
		isUsual := pattern.FewestCalls <= int(count) && int(count) <= pattern.MostCalls
		if !isUsual && !steps[i].Partial {
			steps[i].Typical = false
		}
	}
}

// countCalls returns the number of calls in each step.
func countCalls(steps []Step, p *Process) []float64 {
	return sumOverCalls(steps, p, func(call) float64 { return 1 })
}

func sumOverCalls(steps []Step, p *Process, valueOf func(call) float64) []float64 {
	sums := make([]float64, len(steps))
	eachCallIn(steps, p, func(step int, c call) { sums[step] += valueOf(c) })
	return sums
}

// eachCallIn visits the calls of some steps, one communicator after another.
func eachCallIn(steps []Step, p *Process, visit func(step int, c call)) {
	for _, comm := range p.Comms {
		i := 0
		eachCall(comm, false, func(c call) {
			for i < len(steps) && steps[i].EndGroup <= c.group {
				i++
			}
			if i < len(steps) && steps[i].FirstGroup <= c.group {
				visit(i, c)
			}
		})
	}
}
