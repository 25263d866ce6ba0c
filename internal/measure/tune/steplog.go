package tune

import (
	"cmp"
	"math"
	"slices"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/steps"
)

const (
	// heldCalls is how many calls of a process are held before the older ones make way for their steps' summaries.
	// It can be mostHeldCalls if the steps are very long.
	heldCalls     = 1 << 18
	mostHeldCalls = 4 * heldCalls
	// keptSteps stay whole, as cutting needs a few steps to find its place. The last openSteps may still change.
	keptSteps = 8
	openSteps = 2
)

// A stepLog is the steps of one timed process. It takes bounded memory for calls, however long the process runs.
type stepLog struct {
	process *steps.Process
	steps   []cutStep
	// The first settled steps stay as they are. The others are cut again from the calls that are held.
	settled int
	// proven is as in launchResult, and asked has all candidates that decided a call.
	proven, asked map[candidate]bool
}

// A cutStep sums up the calls of a step.
type cutStep struct {
	endGroup  uint64
	noted     trace.HostTime // of its last ask
	nanos     float64
	isTypical bool
	exposure  map[candidate]float64
	uses      []use
}

// A use is a candidate other than the baseline on one communicator, which is known by when it was joined.
type use struct {
	candidate
	commID string
	joined int64
}

func countCalls(p *steps.Process) (calls int) {
	for _, comm := range p.Comms {
		calls += len(comm.Ops) + len(comm.Transfers) + len(comm.Asks)
	}
	return calls
}

// update cuts the calls that are held into steps, and lets the older ones go if they are many.
func (h *stepLog) update(pattern steps.Pattern) {
	h.steps = h.steps[:h.settled]
	var settledEnd uint64
	if h.settled > 0 {
		settledEnd = h.steps[h.settled-1].endGroup
	}
	cut, asks := wholeSteps(pattern, h.process), launchedAsks(h.process)
	for _, step := range cut {
		if step.FirstGroup >= settledEnd {
			h.steps = append(h.steps, summarize(step, asksOf(step, asks)))
		}
	}
	h.noteCandidates()

	switch calls := countCalls(h.process); {
	case calls > heldCalls && len(cut) >= 2*keptSteps:
		h.settle(len(h.steps)-openSteps, cut[len(cut)-keptSteps].FirstGroup)
	case calls > mostHeldCalls:
		h.settle(len(h.steps), math.MaxUint64)
	}
}

func (h *stepLog) settle(steps int, firstKeptGroup uint64) {
	h.settled = max(h.settled, steps)
	for _, comm := range h.process.Comms {
		comm.Forget(firstKeptGroup)
	}
}

func summarize(step steps.Step, asks []placedAsk) cutStep {
	summary := cutStep{
		endGroup:  step.EndGroup,
		nanos:     float64(step.Nanos),
		isTypical: step.Typical && len(asks) > 0,
		exposure:  exposureOf(asks),
	}
	for _, ask := range asks {
		summary.noted = max(summary.noted, ask.Noted)
		used := use{candidate{ask.Class, ask.Candidate}, ask.comm.CommID, ask.comm.Created.UnixNano()}
		if ask.Candidate != trial.BaselineCandidate && !slices.Contains(summary.uses, used) {
			summary.uses = append(summary.uses, used)
		}
	}
	return summary
}

// stepsBefore returns the steps that were launched before a time.
func (h *stepLog) stepsBefore(until trace.HostTime) []cutStep {
	if end := slices.IndexFunc(h.steps, func(step cutStep) bool { return step.noted >= until }); end >= 0 {
		return h.steps[:end]
	}
	return h.steps
}

func endedGroups(comm *trace.File) (ended map[uint64]bool, last uint64) {
	ended = map[uint64]bool{}
	for _, op := range comm.Ops {
		if op.Ended {
			ended[op.Group] = true
			last = max(last, op.Group)
		}
	}
	return ended, last
}

func (h *stepLog) noteCandidates() {
	for _, comm := range h.process.Comms {
		ended, _ := endedGroups(comm)
		for _, ask := range comm.Asks {
			if c := (candidate{ask.Class, ask.Candidate}); ask.Candidate != trial.BaselineCandidate {
				h.asked[c] = true
				if ended[ask.Group] {
					h.proven[c] = true
				}
			}
		}
	}
}

// unfinished returns the asks with a candidate that were running when the records end, in order.
func (h *stepLog) unfinished() (asks []trace.Ask) {
	for _, comm := range h.process.Comms {
		_, lastEnded := endedGroups(comm)
		for _, ask := range comm.Asks {
			if ask.Candidate != trial.BaselineCandidate && ask.Group > lastEnded {
				asks = append(asks, ask)
			}
		}
	}
	slices.SortStableFunc(asks, func(a, b trace.Ask) int { return cmp.Compare(a.Group, b.Group) })
	return asks
}

// due returns the candidate whose first use comes within a block of the records' end, or nil. A process that dies
// loses its last moments of records, which may be those of the call that killed it.
func (h *stepLog) due(plan trial.Plan, seen *observation) (due *candidate) {
	if len(h.steps) == 0 || h.process.Comms[0].HasEnded() {
		return nil
	}
	earliest := math.MaxInt
	for i, class := range plan.Classes {
		isNew := func(number int) bool { return number != trial.BaselineCandidate && !h.asked[candidate{i, number}] }
		block := slices.IndexFunc(class.Schedule, isNew)
		clock := seen.Classes[i].Clock
		launched := clock.AtStart + uint64(clock.PerStep*float64(len(h.steps)))
		if block >= 0 && block < earliest && uint64(block) <= launched/class.Clock.CallsPerBlock+1 {
			earliest, due = block, &candidate{i, class.Schedule[block]}
		}
	}
	return due
}
