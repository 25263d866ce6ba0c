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

// A launchResult is a launch, and what its traces show.
type launchResult struct {
	entry
	number     int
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

	allSteps int
	steps    []timedStep
	// proven are the candidates of which the GPU finished a call. unfinished are the last asks, which it did not, in
	// order. due is the one whose first use was next when the records broke off, or nil.
	proven     map[candidate]bool
	unfinished []trace.Ask
	due        *candidate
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

// A timedStep is a step that can be used.
type timedStep struct {
	index int
	nanos float64
	// exposure has the share of its class's calls that each candidate decided, the baseline included.
	exposure map[candidate]float64
	// followsSwitch says that the step before it ran other candidates.
	followsSwitch bool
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
	trace.Ask
	comm *trace.File
}

// launchedAsks returns a process's asks in the order of their groups, without those of estimates.
func launchedAsks(p *steps.Process) (asks []placedAsk) {
	for _, comm := range p.Comms {
		ran := map[uint64]bool{}
		for _, op := range comm.Ops {
			ran[op.Group] = true
		}
		for _, ask := range comm.Asks {
			if ran[ask.Group] {
				asks = append(asks, placedAsk{ask, comm})
			}
		}
	}
	slices.SortStableFunc(asks, func(a, b placedAsk) int { return cmp.Compare(a.Group, b.Group) })
	return asks
}

func asksOf(step steps.Step, asks []placedAsk) []placedAsk {
	byGroup := func(ask placedAsk, group uint64) int { return cmp.Compare(ask.Group, group) }
	first, _ := slices.BinarySearchFunc(asks, step.FirstGroup, byGroup)
	end, _ := slices.BinarySearchFunc(asks, step.EndGroup, byGroup)
	return asks[first:end]
}

// addSteps keeps the typical steps after the warm-up. It leaves out a candidate's first use on a communicator, because
// NCCL then connects the algorithm, and the step before, into which that wait falls if the call begins a step.
func (l *launchResult) addSteps(cut []cutStep) {
	used := map[use]bool{}
	isUsable := make([]bool, len(cut))
	for i, step := range cut {
		isUsable[i] = step.isTypical && i >= warmUpSteps
		for _, first := range step.uses {
			if !used[first] {
				used[first] = true
				isUsable[i], isUsable[max(i-1, 0)] = false, false
			}
		}
	}
	for i, step := range cut {
		if isUsable[i] {
			followsSwitch := hasSwitched(cut[i-1].exposure, step.exposure)
			l.steps = append(l.steps, timedStep{l.allSteps + i, step.nanos, step.exposure, followsSwitch})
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

// hasSwitched reports whether a class that ran in both steps ran a candidate in the first that it did not in the
// second.
func hasSwitched(before, now map[candidate]float64) bool {
	for old := range before {
		for current := range now {
			if old.class == current.class && now[old] == 0 {
				return true
			}
		}
	}
	return false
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
