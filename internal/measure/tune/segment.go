package tune

import (
	"cmp"
	"fmt"
	"slices"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/steps"
)

// warmUpSteps are left out at the start of a launch, while allocators and caches settle.
const warmUpSteps = 5

// A candidate is one way to decide a class: an index into the classes, and its number in that class's schedule.
type candidate struct {
	class, number int
}

func (c candidate) isOfSameClass(other candidate) bool { return c.class == other.class }

func compareCandidates(a, b candidate) int { return cmp.Or(a.class-b.class, a.number-b.number) }

// MarshalText lets a candidate be a key in JSON.
func (c candidate) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d/%d", c.class, c.number), nil
}

func (c *candidate) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "%d/%d", &c.class, &c.number)
	return err
}

// A segment is the part of a job's run that served one order.
type segment struct {
	entry
	findings
	number int // among its tuning's, from 1
	// captures says that the job moves its collectives into CUDA graphs.
	captures error
	// hasLostStep says that the job goes on without the calls that marked its step.
	hasLostStep bool
}

// An entry is what the manifest knows of a segment.
type entry struct {
	purpose
	// Launch numbers the generation of workers. Output, unless it is empty, has what their job printed.
	Launch int    `json:"launch"`
	Output string `json:"output,omitempty"`
	// Trace is that of the process which was timed, from the folder.
	Trace string `json:"trace,omitempty"`
	// Switches gave the job the segment's plans. Rival names the rules that those compare with the baseline.
	Switches []int  `json:"switches,omitempty"`
	Rival    string `json:"rival,omitempty"`
	// FirstSteps has the step at which the latest plan first uses each candidate, counted from the group Boundary.
	Boundary   uint64            `json:"boundary,omitempty"`
	FirstSteps map[candidate]int `json:"first_steps,omitempty"`
	// Ending has no kind until the segment is over. IsSettled says that its findings are stored.
	Ending    Ending `json:"ending"`
	IsSettled bool   `json:"is_settled,omitempty"`
}

func (l entry) hasSwitch(number int) bool { return slices.Contains(l.Switches, number) }

// findings are what a segment's records show, as far as the ranks are proven to agree.
type findings struct {
	Version int `json:"version"`
	// AllSteps counts the workers' steps from their start, and OwnSteps those under the segment's plans.
	AllSteps int         `json:"all_steps"`
	OwnSteps int         `json:"own_steps"`
	Steps    []timedStep `json:"steps,omitempty"`
	// FirstUses are the steps that are not among those, because a candidate was new in them.
	FirstUses []timedStep `json:"first_uses,omitempty"`
	// Proven are the candidates of which the GPU finished a call. Unfinished are those of the last calls, which it did
	// not, in order. Due are those whose first use was next when the records broke off.
	Proven     map[candidate]bool `json:"proven,omitempty"`
	Unfinished []candidate        `json:"unfinished,omitempty"`
	Due        []candidate        `json:"due,omitempty"`
}

// read takes a segment's findings from a log, up to a time.
func (l *segment) read(log *stepLog, until trace.HostTime) {
	l.findings = findings{AllSteps: len(log.steps), Proven: ofEntry(log.proven, l.entry)}
	if log.process == nil {
		return
	}
	l.addSteps(log.stepsBefore(until))
	l.captures, l.hasLostStep = log.pattern.CheckCaptures(log.process), log.isLost
	if l.Ending.isFailure() || l.Ending.Kind == Ended {
		l.Unfinished, l.Due = log.unfinished(l.entry), log.due(l.entry)
	}
}

func (l entry) Exit() experiment.Exit {
	exit := experiment.Exit{Took: l.Ending.Took, WasCutShort: l.Ending.Kind == OutOfTime}
	if l.Ending.isFailure() {
		exit.Failure = &experiment.Failure{Message: l.Ending.Problem, Output: l.Output, Tail: l.Ending.Tail}
	}
	return exit
}

// describeFailure ends a sentence that says that the launch failed.
func (l entry) describeFailure() string {
	failure := l.Exit().Failure
	if failure.Output == "" {
		return fmt.Sprintf("(%s).", failure.Message)
	}
	return fmt.Sprintf("(%s); see %s.%s", failure.Message, failure.Output, failure.Quote())
}

// A history is the segments of a tuning, oldest first.
type history []*segment

func (h history) of(p phase) history {
	return slices.DeleteFunc(slices.Clone(h), func(l *segment) bool { return l.Phase != p })
}

// A timedStep is a step that can be used, and its place in its launch.
type timedStep struct {
	Index int `json:"index"`
	cutStep
}

func (s timedStep) isTrying() bool {
	for c := range s.Exposure {
		if c.number != trial.StandingCandidate {
			return true
		}
	}
	return false
}

// A placedAsk is an ask, and the communicator that made it.
type placedAsk struct {
	*trace.Ask
	comm *trace.File
	op   *trace.Op // the first of its group
}

// eachLaunchedAsk visits a communicator's asks from a group on, without those of estimates, each with its group's op.
func eachLaunchedAsk(comm *trace.File, firstGroup uint64, visit func(*trace.Ask, *trace.Op)) {
	ops := comm.Ops
	for i := range comm.Asks {
		ask := &comm.Asks[i]
		for len(ops) > 0 && (ops[0].Group < ask.Group || ops[0].Replayed) {
			ops = ops[1:]
		}
		if ask.Group >= firstGroup && len(ops) > 0 && ops[0].Group == ask.Group {
			visit(ask, &ops[0])
		}
	}
}

// launchedAsks returns those of all a process's communicators, in the order of their groups.
func launchedAsks(p *steps.Process, firstGroup uint64) (asks []placedAsk) {
	for _, comm := range p.Comms {
		eachLaunchedAsk(comm, firstGroup, func(ask *trace.Ask, op *trace.Op) {
			asks = append(asks, placedAsk{ask, comm, op})
		})
	}
	slices.SortFunc(asks, func(a, b placedAsk) int { return cmp.Compare(a.Group, b.Group) })
	return asks
}

func asksOf(step steps.Step, asks []placedAsk) []placedAsk {
	return between(asks, func(ask placedAsk) uint64 { return ask.Group }, step)
}

func opsOf(step steps.Step, comm *trace.File) []trace.Op {
	return between(comm.Ops, func(op trace.Op) uint64 { return op.Group }, step)
}

// between returns the part of a list, which ascends by group, that lies in a step.
func between[T any](list []T, groupOf func(T) uint64, step steps.Step) []T {
	byGroup := func(value T, group uint64) int { return cmp.Compare(groupOf(value), group) }
	first, _ := slices.BinarySearchFunc(list, step.FirstGroup, byGroup)
	end, _ := slices.BinarySearchFunc(list, step.EndGroup, byGroup)
	return list[first:max(first, end)]
}

// addSteps keeps the timed steps after the warm-up. It leaves out a candidate's first use on a communicator, because
// NCCL then connects the algorithm, and the step before, into which that wait falls if the call begins a step.
func (l *segment) addSteps(cut []cutStep) {
	used := map[use]bool{}
	isUsable := make([]bool, len(cut))
	for i, step := range cut {
		isUsable[i] = true
		for _, first := range step.uses {
			// A rival has the name of a candidate of the search.
			if !used[first] && (l.Phase == searching || l.hasSwitch(step.NewestSwitch)) {
				used[first] = true
				isUsable[i], isUsable[max(i-1, 0)] = false, false
			}
		}
	}
	for i, step := range cut {
		isMixed := step.oldestSwitch < step.NewestSwitch && !l.hasSwitch(step.oldestSwitch)
		if !l.hasSwitch(step.NewestSwitch) {
			continue
		}
		l.OwnSteps++
		switch timed := (timedStep{i, step}); {
		case step.Nanos == 0, i < warmUpSteps, isMixed:
		case isUsable[i]:
			l.Steps = append(l.Steps, timed)
		default:
			l.FirstUses = append(l.FirstUses, timed)
		}
	}
}

func exposureOf(asks []placedAsk) map[candidate]float64 {
	exposure, ofClass := map[candidate]float64{}, map[int]float64{}
	for _, ask := range asks {
		if bytes := float64(max(ask.Bytes, 1)); ask.Class != trace.NoClass {
			exposure[candidate{ask.Class, ask.Candidate}] += bytes
			ofClass[ask.Class] += bytes
		}
	}
	for c := range exposure {
		exposure[c] /= ofClass[c.class]
	}
	return exposure
}

// asTiming numbers a step's candidates for package estimate, which knows no baseline.
func (s timedStep) asTiming(launch int, index func(candidate) int) estimate.Timing {
	step := estimate.Timing{Launch: launch, Index: s.Index, Nanos: s.Nanos, Work: s.Work, Exposure: map[int]float64{}}
	for c, share := range s.Exposure {
		if c.number != trial.StandingCandidate {
			step.Exposure[index(c)] = share
		}
	}
	return step
}
