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

// A launchResult is an entry of the manifest, and what the traces show of it.
type launchResult struct {
	entry
	number     int // of the entry
	plan       trial.Plan
	pin        string
	outputPath string

	hasTraces bool
	isFull    bool
	// leader is the process that is timed, as far as the ranks are proven to agree. It is kept only for an observation,
	// and so are the files of all ranks.
	leader *steps.Process
	files  []*trace.File
	// A conflict shows that the ranks differ, and a shortfall that the records leave it open.
	conflict, shortfall *problem
	// captures says that the job moves its collectives into CUDA graphs.
	captures error

	// outOfStep are the classes that other ranks switched at other steps.
	outOfStep []int

	// allSteps counts the launch's steps from its start, and ownSteps those under the entry's plans.
	allSteps, ownSteps int
	steps              []timedStep
	// firstUses are the steps that are not among those, because a candidate was new in them.
	firstUses []timedStep
	// proven are the candidates of which the GPU finished a call. unfinished are the last asks, which it did not, in
	// order. due are those whose first use was next when the records broke off.
	proven     map[candidate]bool
	unfinished []trace.Ask
	due        []candidate
}

func (l *launchResult) disagreement() *problem { return cmp.Or(l.conflict, l.shortfall) }

func (l *launchResult) Exit() experiment.Exit {
	exit := experiment.Exit{Took: l.Ending.Took, WasCutShort: l.Ending.Kind == OutOfTime}
	if l.Ending.isFailure() {
		exit.Failure = &experiment.Failure{Message: l.Ending.Problem, Output: l.outputPath, Tail: l.Ending.Tail}
	}
	return exit
}

// describeFailure ends a sentence that says that the launch failed.
func (l *launchResult) describeFailure() string {
	failure := l.Exit().Failure
	return fmt.Sprintf("(%s); see %s.%s", failure.Message, failure.Output, failure.Quote())
}

// A history is the launches that count, oldest first.
type history []*launchResult

func (h history) of(p phase) history {
	return slices.DeleteFunc(slices.Clone(h), func(l *launchResult) bool { return l.Phase != p })
}

func (h history) with(p purpose) history {
	return slices.DeleteFunc(slices.Clone(h), func(l *launchResult) bool { return l.purpose != p })
}

// A timedStep is a step that can be used, and its place in its launch.
type timedStep struct {
	index int
	*cutStep
}

func (s timedStep) isTrying() bool {
	for c := range s.exposure {
		if c.number != trial.BaselineCandidate {
			return true
		}
	}
	return false
}

// wholeSteps leaves out the steps after one of the process's traces became full.
func wholeSteps(pattern steps.Pattern, p *steps.Process) []steps.Step {
	cut := pattern.Cut(p)
	for _, comm := range p.Comms {
		if comm.IsFull && len(comm.Ops) > 0 {
			last := comm.Ops[len(comm.Ops)-1].Group
			cut = slices.DeleteFunc(cut, func(step steps.Step) bool { return step.EndGroup > last })
		}
	}
	return cut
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

// between returns the part of a list, which ascends by group, that lies in a step.
func between[T any](list []T, groupOf func(T) uint64, step steps.Step) []T {
	byGroup := func(value T, group uint64) int { return cmp.Compare(groupOf(value), group) }
	first, _ := slices.BinarySearchFunc(list, step.FirstGroup, byGroup)
	end, _ := slices.BinarySearchFunc(list, step.EndGroup, byGroup)
	return list[first:max(first, end)]
}

// addSteps keeps the timed steps after the warm-up. It leaves out a candidate's first use on a communicator, because
// NCCL then connects the algorithm, and the step before, into which that wait falls if the call begins a step.
func (l *launchResult) addSteps(cut []cutStep) {
	used := map[use]bool{}
	isUsable := make([]bool, len(cut))
	for i, step := range cut {
		isUsable[i] = true
		for _, first := range step.uses {
			if !used[first] {
				used[first] = true
				isUsable[i], isUsable[max(i-1, 0)] = false, false
			}
		}
	}
	for i, step := range cut {
		isMixed := step.oldestSwitch < step.newestSwitch && !l.hasSwitch(step.oldestSwitch)
		if !l.hasSwitch(step.newestSwitch) {
			continue
		}
		l.ownSteps++
		switch timed := (timedStep{l.allSteps + i, &cut[i]}); {
		case step.nanos == 0, i < warmUpSteps, isMixed:
		case isUsable[i]:
			l.steps = append(l.steps, timed)
		default:
			l.firstUses = append(l.firstUses, timed)
		}
	}
}

func exposureOf(asks []placedAsk) map[candidate]float64 {
	exposure, calls := map[candidate]float64{}, map[int]float64{}
	for _, ask := range asks {
		if ask.Class != trace.NoClass {
			exposure[candidate{ask.Class, ask.Candidate}]++
			calls[ask.Class]++
		}
	}
	for c := range exposure {
		exposure[c] /= calls[c.class]
	}
	return exposure
}

// asTiming numbers a step's candidates for package estimate, which knows no baseline.
func (s timedStep) asTiming(launch int, index func(candidate) int) estimate.Timing {
	step := estimate.Timing{Launch: launch, Index: s.index, Nanos: s.nanos, Exposure: map[int]float64{}}
	for c, share := range s.exposure {
		if c.number != trial.BaselineCandidate {
			step.Exposure[index(c)] = share
		}
	}
	return step
}
