package steps

import (
	"slices"

	"gotuner/internal/job/trace"
)

// Cut returns the process's whole steps in order. Steps that follow each other share their bound.
func (pattern Pattern) Cut(p *Process) []Step {
	// Communicators get other IDs in each launch, so the right one is that of the shape which fits best.
	var best []Step
	mostTypical := 0
	for _, comm := range p.Comms {
		if comm.Nodes != pattern.Nodes || comm.Ranks != pattern.Ranks {
			continue
		}
		steps := pattern.steps(pattern.rounds(pattern.heavyCalls(comm.Ops)))
		markPartial(steps, p.Comms)
		pattern.checkCalls(steps, p.Comms)
		typical := len(TypicalNanos(steps))
		if typical > mostTypical || len(best) == 0 {
			best, mostTypical = steps, typical
		}
	}
	addBusyNanos(best, p)
	return best
}

// rounds cuts calls at the marker. The last round is the unfinished one.
func (pattern Pattern) rounds(calls []call) (rounds []round) {
	alphabet := pattern.alphabet()
	var marker []int
	for _, kind := range pattern.Marker {
		marker = append(marker, alphabet.symbolOf(kind))
	}
	if marker == nil {
		return nil
	}
	symbols := make([]int, len(calls))
	times := make([]int, len(pattern.Round))
	first := 0
	for i, c := range calls {
		if i > 0 && c.kind == calls[i-1].kind {
			symbols[i] = symbols[i-1] // which saves most lookups
		} else {
			symbols[i] = alphabet.symbolOf(c.kind)
		}
		if len(rounds) > 0 && c.lightBefore {
			rounds[len(rounds)-1].hasLight = true
		}
		if i+1 < len(marker) || !slices.Equal(symbols[i+1-len(marker):i+1], marker) {
			continue
		}
		if len(rounds) > 0 {
			ended := &rounds[len(rounds)-1]
			ended.nanos = float64(nanosBetween(ended.first, c))
			ended.isUsual = pattern.isUsualRound(symbols[first:i], times)
		}
		rounds = append(rounds, round{first: c})
		first = i
	}
	return rounds
}

// isUsualRound counts the symbols in times, which it is lent so as not to allocate.
func (pattern Pattern) isUsualRound(symbols, times []int) bool {
	if len(symbols) < len(times) || slices.Contains(symbols, foreign) {
		return false
	}
	clear(times)
	for _, symbol := range symbols {
		times[symbol]++
	}
	return slices.EqualFunc(times, pattern.Round, func(n int, usual Repeated) bool { return n == usual.Times })
}

// steps joins rounds into steps, and judges them by this communicator alone.
func (pattern Pattern) steps(rounds []round) (steps []Step) {
	var firsts []int
	if pattern.Rounds > 1 {
		firsts = beginnings(rounds, pattern.Rounds)
	} else {
		for i := 0; i < len(rounds); i += pattern.JobSteps() {
			firsts = append(firsts, i)
		}
	}
	for i := 1; i < len(firsts); i++ {
		own := rounds[firsts[i-1]:firsts[i]]
		first, next := own[0].first, rounds[firsts[i]].first
		isWhole := len(own) == pattern.roundsPerStep()
		isUsual := isWhole && !slices.ContainsFunc(own, func(r round) bool { return !r.isUsual })
		step := Step{
			FirstGroup: first.group,
			EndGroup:   next.group,
			Nanos:      nanosBetween(first, next),
			start:      first.start,
		}
		step.Typical = i > 1 && isUsual && step.Nanos > 0
		if !isWhole && len(steps) > 0 {
			// The pause has moved, so the previous step may have ended without one.
			steps[len(steps)-1].Typical = false
		}
		steps = append(steps, step)
	}
	return steps
}

func markPartial(steps []Step, comms []*trace.File) {
	for _, comm := range comms {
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
func (pattern Pattern) checkCalls(steps []Step, comms []*trace.File) {
	if pattern.Replayed {
		return
	}
	for i, count := range countCalls(steps, comms) {
		isUsual := pattern.FewestCalls <= count && count <= pattern.MostCalls
		if !isUsual && !steps[i].Partial {
			steps[i].Typical = false
		}
	}
}

// countCalls returns the number of calls in each step.
func countCalls(steps []Step, comms []*trace.File) []int {
	counts := make([]int, len(steps))
	for _, comm := range comms {
		i := 0
		eachCall(comm.Ops, false, func(c call) {
			for i < len(steps) && steps[i].EndGroup <= c.group {
				i++
			}
			if i < len(steps) && steps[i].FirstGroup <= c.group {
				counts[i]++
			}
		})
	}
	return counts
}
