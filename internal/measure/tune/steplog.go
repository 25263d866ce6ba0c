package tune

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/steps"
)

const (
	// heldCalls is how many calls of a process are held before the older ones make way for their steps' summaries.
	// It can be mostHeldCalls if the steps are very long.
	heldCalls     = 1 << 18
	mostHeldCalls = 4 * heldCalls
	// No evaluation has more calls than so many steps, and so many more.
	lostAfterSteps, lostAfterCalls = 500, 10_000
	// heldTime is further back than a rank's state, which the clocks are set by.
	heldTime = 2 * time.Second
)

// A stepLog is the steps of one timed process. It takes bounded memory for calls, however long the process runs.
type stepLog struct {
	pattern steps.Pattern
	seen    *observation
	process *steps.Process
	steps   []cutStep
	// held are the latest steps, whose calls the process still has. gaps is as in trace.File.
	held []steps.Step
	gaps int
	// The first settled steps stay as they are. The others are cut again from the calls that are held.
	settled int
	// proven has the candidates of which the GPU finished a call, and asked all that decided one.
	proven, asked map[planned]bool
	// isLost says that more calls have come without a step than it can hold, or than longestStep.
	isLost      bool
	longestStep int
}

func newStepLog(seen *observation, stage int) *stepLog {
	h := &stepLog{
		pattern: seen.stages()[stage].Pattern,
		seen:    seen,
		proven:  map[planned]bool{},
		asked:   map[planned]bool{},
	}
	h.longestStep = lostAfterCalls + lostAfterSteps*h.pattern.MostCalls
	// Every step counts, whatever its calls are.
	h.pattern.FewestCalls, h.pattern.MostCalls = 0, math.MaxInt
	return h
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
	Nanos float64 `json:"ns"`
	// Work is the bytes of its calls that rules could decide.
	Work float64 `json:"work"`
	// Exposure has the share of its class's bytes that each candidate decided, the baseline included.
	Exposure map[candidate]float64      `json:"exposure,omitempty"`
	Kernels  map[candidate]kernelSample `json:"kernels,omitempty"`
	Unknown  unknownCalls               `json:"unknown,omitempty"`
	// NewestSwitch is the latest whose plan decided a call.
	NewestSwitch int `json:"switch,omitempty"`

	endGroup uint64
	noted    trace.HostTime // of its last ask
	// oldestSwitch is the earliest that gave a call a candidate.
	oldestSwitch int
	uses         []use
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
func (h *stepLog) update(p *steps.Process) {
	if h.process = p; p.Comms[0].Gaps != h.gaps {
		h.gaps, h.settled = p.Comms[0].Gaps, len(h.steps)
	}
	settledBefore := h.settled
	h.steps = h.steps[:h.settled]
	var settledEnd uint64
	if h.settled > 0 {
		settledEnd = h.steps[h.settled-1].endGroup
	}

	asks := launchedAsks(p, settledEnd)
	h.held = h.pattern.Cut(p)
	for _, step := range h.held {
		if step.FirstGroup >= settledEnd {
			summary := summarize(step, asksOf(step, asks))
			summary.Work, summary.Unknown = h.seen.sortCalls(step, p)
			if h.steps = append(h.steps, summary); step.Typical {
				h.settled = len(h.steps)
			}
		}
	}
	h.noteCandidates()

	h.isLost = h.callsSinceStep() > h.longestStep

	// The first step that is held is never typical, so that must be one which is settled.
	typical := h.typicalHeld()
	switch calls := countCalls(p); {
	case calls > mostHeldCalls:
		h.settled, h.isLost = len(h.steps), len(h.steps) == settledBefore
		h.forget(math.MaxUint64)
	case calls > heldCalls && len(typical) > 0:
		h.forget(typical[len(typical)/2].FirstGroup)
	case len(typical) > 2*calibratingSteps:
		h.forget(min(typical[len(typical)-2*calibratingSteps].FirstGroup, h.typicalBefore(heldTime, typical)))
	}
}

func (h *stepLog) callsSinceStep() (calls int) {
	since := steps.Step{EndGroup: math.MaxUint64}
	if len(h.held) > 0 {
		since.FirstGroup = h.boundary()
	}
	for _, comm := range h.process.Comms {
		calls += len(opsOf(since, comm))
	}
	return calls
}

// typicalBefore returns the first group of a typical step that began at least some time before the last step.
func (h *stepLog) typicalBefore(age time.Duration, typical []steps.Step) uint64 {
	old := h.stepsBefore(h.steps[len(h.steps)-1].noted - trace.HostTime(age))
	for _, step := range slices.Backward(typical) {
		if len(old) > 0 && step.EndGroup <= old[len(old)-1].endGroup {
			return step.FirstGroup
		}
	}
	return 0
}

func (h *stepLog) typicalHeld() []steps.Step {
	return slices.DeleteFunc(slices.Clone(h.held), func(step steps.Step) bool { return !step.Typical })
}

func (h *stepLog) forget(before uint64) {
	h.held = slices.DeleteFunc(h.held, func(step steps.Step) bool { return step.FirstGroup < before })
	for _, comm := range h.process.Comms {
		comm.Forget(before)
	}
}

// hostStep returns how long a step has lately taken on the host's clock, which in a simulation is not the GPU's.
func (h *stepLog) hostStep() time.Duration {
	// The host's times are coarse, so it takes a while to see a rate.
	const leastSpan, leastSteps = 200 * time.Millisecond, 4
	recent := h.steps[len(h.steps)-min(len(h.held), len(h.steps)):]
	if len(recent) < 2 {
		return 0
	}
	last := len(recent) - 1
	first := max(last-leastSteps, 0)
	for first > 0 && time.Duration(recent[last].noted-recent[first].noted) < leastSpan {
		first--
	}
	return max(0, time.Duration(recent[last].noted-recent[first].noted)/time.Duration(last-first))
}

func summarize(step steps.Step, asks []placedAsk) cutStep {
	summary := cutStep{
		endGroup:     step.EndGroup,
		Nanos:        float64(step.Nanos),
		Exposure:     exposureOf(asks),
		Kernels:      sampleKernels(asks),
		oldestSwitch: math.MaxInt,
	}
	for _, ask := range asks {
		summary.noted = max(summary.noted, ask.Noted)
		summary.NewestSwitch = max(summary.NewestSwitch, ask.Switch)
		if ask.Candidate != trial.StandingCandidate {
			summary.oldestSwitch = min(summary.oldestSwitch, ask.Switch)
		}
		used := use{candidate{ask.Class, ask.Candidate}, ask.comm.CommID, ask.comm.Created.UnixNano()}
		if ask.Candidate != trial.StandingCandidate && !slices.Contains(summary.uses, used) {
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
			if ask.Candidate != trial.StandingCandidate {
				h.asked[plannedIn(&ask)] = true
			}
		}
		eachLaunchedAsk(comm, 0, func(ask *trace.Ask, op *trace.Op) {
			if ask.Candidate != trial.StandingCandidate && op.Ended {
				h.proven[plannedIn(ask)] = true
			}
		})
	}
}

// unfinished returns the candidates of the asks that were running when the records end, in order.
func (h *stepLog) unfinished(e entry) (running []candidate) {
	var asks []trace.Ask
	for _, comm := range h.process.Comms {
		lastEnded := lastEndedGroup(comm)
		for _, ask := range comm.Asks {
			if ask.Candidate != trial.StandingCandidate && ask.Group > lastEnded && e.hasSwitch(ask.Switch) {
				asks = append(asks, ask)
			}
		}
	}
	slices.SortStableFunc(asks, func(a, b trace.Ask) int { return cmp.Compare(a.Group, b.Group) })
	for _, ask := range asks {
		if c := (candidate{ask.Class, ask.Candidate}); !slices.Contains(running, c) {
			running = append(running, c)
		}
	}
	return running
}

// due returns the candidates whose first use comes within a block of the records' end. A process that dies loses its
// last moments of records, which may be those of the call that killed it.
func (h *stepLog) due(e entry) (due []candidate) {
	if h.process.Comms[0].HasEnded() {
		return nil
	}
	passed := 0
	for _, step := range h.steps {
		if step.endGroup > e.Boundary {
			passed++
		}
	}
	// A switch that came late has skipped the first steps, whose candidates are then not due at all.
	asked, reached := ofEntry(h.asked, e), 0
	for c := range asked {
		reached = max(reached, e.FirstSteps[c])
	}

	earliest := passed + usualSearchBlock
	for _, c := range slices.SortedFunc(maps.Keys(e.FirstSteps), compareCandidates) {
		switch step := e.FirstSteps[c]; {
		case asked[c] || step < reached || step > earliest:
		case step < earliest:
			earliest, due = step, []candidate{c}
		default:
			due = append(due, c)
		}
	}
	return due
}
