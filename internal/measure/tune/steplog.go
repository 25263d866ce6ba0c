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
)

// A stepLog is the steps of one timed process. It takes bounded memory for calls, however long the process runs.
type stepLog struct {
	process *steps.Process
	steps   []cutStep
	// The first settled steps stay as they are. The others are cut again from the calls that are held.
	settled int
	// proven has the candidates of which the GPU finished a call, and asked all that decided one.
	proven, asked map[planned]bool
	// isLost says that more calls have come without a step than it can hold.
	isLost bool
}

// A planned is a candidate of one switch's plan.
type planned struct {
	candidate
	switchNumber int
}

func plannedIn(ask *trace.Ask) planned {
	return planned{candidate{ask.Class, ask.Candidate}, ask.Switch}
}

// ofEntry returns the candidates of an entry's own plans.
func ofEntry(all map[planned]bool, e entry) map[candidate]bool {
	own := map[candidate]bool{}
	for p := range all {
		if e.hasSwitch(p.switchNumber) {
			own[p.candidate] = true
		}
	}
	return own
}

// A cutStep sums up the calls of a step.
type cutStep struct {
	endGroup  uint64
	noted     trace.HostTime // of its last ask
	nanos     float64
	isTypical bool
	// exposure has the share of its class's calls that each candidate decided, the baseline included.
	exposure map[candidate]float64
	kernels  map[candidate]kernelSample
	// newestSwitch is the latest whose plan decided a call, and oldestSwitch the earliest that gave one a candidate.
	newestSwitch, oldestSwitch int
	uses                       []use
	strays                     strays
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
func (h *stepLog) update(pattern steps.Pattern, seen *observation) {
	settledBefore := h.settled
	h.steps = h.steps[:h.settled]
	var settledEnd uint64
	if h.settled > 0 {
		settledEnd = h.steps[h.settled-1].endGroup
	}
	asks := launchedAsks(h.process, settledEnd)
	// The first step that is held is never typical, so that is one which is settled.
	var firstKept uint64
	for _, step := range wholeSteps(pattern, h.process) {
		if step.FirstGroup >= settledEnd {
			summary := summarize(step, asksOf(step, asks))
			summary.strays = seen.straysIn(step, h.process)
			h.steps = append(h.steps, summary)
			if step.Typical {
				h.settled = len(h.steps)
			}
		}
		if step.Typical {
			firstKept = step.FirstGroup
		}
	}
	h.noteCandidates()

	calls := countCalls(h.process)
	if calls > mostHeldCalls {
		h.settled, firstKept, h.isLost = len(h.steps), math.MaxUint64, len(h.steps) == settledBefore
	}
	if calls > heldCalls {
		for _, comm := range h.process.Comms {
			comm.Forget(firstKept)
		}
	}
}

func summarize(step steps.Step, asks []placedAsk) cutStep {
	summary := cutStep{
		endGroup:     step.EndGroup,
		nanos:        float64(step.Nanos),
		isTypical:    step.Typical && len(asks) > 0,
		exposure:     exposureOf(asks),
		kernels:      sampleKernels(asks),
		oldestSwitch: math.MaxInt,
	}
	for _, ask := range asks {
		summary.noted = max(summary.noted, ask.Noted)
		summary.newestSwitch = max(summary.newestSwitch, ask.Switch)
		if ask.Candidate != trial.BaselineCandidate {
			summary.oldestSwitch = min(summary.oldestSwitch, ask.Switch)
		}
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

// hasRunUnder reports whether one of an entry's plans decided a call. That call need not count: a job can die before
// its other ranks have recorded it.
func (h *stepLog) hasRunUnder(e entry) bool {
	isOwn := func(step cutStep) bool { return e.hasSwitch(step.newestSwitch) }
	return len(ofEntry(h.asked, e)) > 0 || slices.ContainsFunc(h.steps, isOwn)
}

func lastEndedGroup(comm *trace.File) (last uint64) {
	for i := range comm.Ops {
		if op := &comm.Ops[i]; op.Ended {
			last = max(last, op.Group)
		}
	}
	return last
}

func (h *stepLog) noteCandidates() {
	for _, comm := range h.process.Comms {
		for _, ask := range comm.Asks {
			if ask.Candidate != trial.BaselineCandidate {
				h.asked[plannedIn(&ask)] = true
			}
		}
		eachLaunchedAsk(comm, 0, func(ask *trace.Ask, op *trace.Op) {
			if ask.Candidate != trial.BaselineCandidate && op.Ended {
				h.proven[plannedIn(ask)] = true
			}
		})
	}
}

// unfinished returns the asks with a candidate that were running when the records end, in order.
func (h *stepLog) unfinished(e entry) (asks []trace.Ask) {
	for _, comm := range h.process.Comms {
		lastEnded := lastEndedGroup(comm)
		for _, ask := range comm.Asks {
			if ask.Candidate != trial.BaselineCandidate && ask.Group > lastEnded && e.hasSwitch(ask.Switch) {
				asks = append(asks, ask)
			}
		}
	}
	slices.SortStableFunc(asks, func(a, b trace.Ask) int { return cmp.Compare(a.Group, b.Group) })
	return asks
}

// due returns the candidates whose first use comes within a block of the records' end. A process that dies loses its
// last moments of records, which may be those of the call that killed it.
func (h *stepLog) due(l *launchResult, seen *observation) (due []candidate) {
	if len(h.steps) == 0 || h.process.Comms[0].HasEnded() {
		return nil
	}
	asked, earliest := ofEntry(h.asked, l.entry), math.Inf(1)
	// A switch that came late has skipped the first blocks, whose candidates are then not due at all.
	reached := 0
	for c := range asked {
		if c.class < len(l.plan.Classes) {
			reached = max(reached, slices.Index(l.plan.Classes[c.class].Schedule, c.number))
		}
	}
	for i, class := range l.plan.Classes {
		isNew := func(number int) bool { return number != trial.BaselineCandidate && !asked[candidate{i, number}] }
		ahead := slices.IndexFunc(class.Schedule[min(reached, len(class.Schedule)):], isNew)
		block := float64(reached + ahead)
		clock := seen.Classes[i].Clock
		launched := float64(clock.AtStart) + clock.PerStep*float64(len(h.steps)) - float64(class.Clock.Offset)
		if ahead < 0 || block > earliest || block > launched/float64(class.Clock.CallsPerBlock)+1 {
			continue
		}
		if block < earliest {
			earliest, due = block, nil
		}
		due = append(due, candidate{i, class.Schedule[int(block)]})
	}
	return due
}
