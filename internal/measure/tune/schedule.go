package tune

import (
	"math"
	"math/rand/v2"
	"slices"

	"gotuner/config"

	"gotuner/internal/job/trial"
)

const (
	// A search can use the steps in which a candidate changes, so its blocks are short. A long step is a block by
	// itself.
	usualSearchBlock = 3
	// leastBlocksPerPlan is how long a search keeps to a plan that is out of date.
	leastBlocksPerPlan = 8
	// isolatingBlocks is further than a host runs ahead of its GPU, which is a few steps.
	isolatingBlocks = 8
	// In a search, the first of a step's launches get their durations measured: at most so many, and one in so many.
	mostSamples, callsPerSample = 4, 8
	// pilotCalls is about how many of a step's calls a candidate gets at first, in case it is far slower.
	pilotCalls = 4
)

// spareSteps returns how many steps a plan provides for, because not all can be used. It is left once it has enough.
func spareSteps(wanted int) int { return 5 * wanted / 2 }

func (s study) searchBlockSteps() int {
	if s.areStepsLong() {
		return 1
	}
	return usualSearchBlock
}

// newOrder returns one that switches candidates. Its rules are in its plan, which has several sets of them.
func (s study) newOrder(t task) *order {
	o := &order{Task: t, MayBeCutShort: true}
	o.Task.hasEnough = func(l *segment) bool {
		outgrown, _ := s.seen.findOutgrown(l)
		return outgrown != nil || s.findSurprise(l) != nil || t.hasEnough(l)
	}
	if s.needsConnections {
		o.Settings = []string{connectAtInit}
	}
	return o
}

// newPlan turns the blocks of each class into a plan of the search. A class that has none stays at the baseline.
func (s study) newPlan(blocks [][]int) (plan trial.Plan) {
	for i, c := range s.seen.Classes {
		planned := trial.Class{Nodes: c.Nodes, Ranks: c.Ranks, Calls: c.calls(), Choices: c.choices()}
		planned.Schedule = scheduleOf(blocks[i], s.searchBlockSteps())
		planned.Samples = uint8(min(math.Ceil(c.CallsPerStep/callsPerSample), mostSamples))
		planned.PilotSkips = uint16(math.MaxUint16 * max(0, 1-pilotCalls/c.CallsPerStep))
		plan.Classes = append(plan.Classes, planned)
	}
	return plan
}

func scheduleOf(blocks []int, blockSteps int) (schedule trial.Schedule) {
	for _, number := range blocks {
		schedule = append(schedule, slices.Repeat([]uint8{uint8(number)}, blockSteps)...)
	}
	return schedule
}

// stepsToRun allows for the warm-up, and for the steps that are lost at the switches, which can be a third.
func stepsToRun(wantedSteps int) int { return 2*warmUpSteps + 3*wantedSteps/2 }

// newRandom is seeded by the segment's number, so that a job that ends early sees another order each time.
func newRandom(h history) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(h[len(h)-1].number), 0))
}

// shuffledRounds repeats some candidates until they fill a number of blocks, each round in another order.
func shuffledRounds(random *rand.Rand, round []int, blocks int) (schedule []int) {
	for len(schedule) < blocks {
		random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		schedule = append(schedule, round...)
	}
	return schedule[:blocks]
}

// firstUses returns the blocks that bring in the candidates which have never run. Each gets a block of its own, so that
// a failure has few suspects. The doubted ones come first, and far apart, so that it has only one. A long step has
// the time to bring in a candidate of every class.
func (f *searchFindings) firstUses(candidates []candidate) (blocks [][]candidate) {
	var shared [][]candidate
	for _, c := range candidates {
		isFree := func(block []candidate) bool { return !slices.ContainsFunc(block, c.isOfSameClass) }
		switch free := slices.IndexFunc(shared, isFree); {
		case f.blame.Doubts(c):
			blocks = slices.Concat(blocks, [][]candidate{{c}}, make([][]candidate, isolatingBlocks))
		case f.blame.HasWorked(c):
		case free >= 0 && f.areStepsLong():
			shared[free] = append(shared[free], c)
		default:
			shared = append(shared, []candidate{c})
		}
	}
	return slices.Concat(blocks, shared)
}

// pastPilot returns the candidates that may have whole steps: those whose cell has worked for their class.
func (f *searchFindings) pastPilot(candidates []candidate) []candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool {
		return !slices.ContainsFunc(f.candidates, func(other candidate) bool {
			isAlike := other.class == c.class && f.seen.choiceOf(other) == config.Choice{Cell: f.seen.choiceOf(c).Cell}
			return (other == c || isAlike) && f.blame.HasWorked(other)
		})
	})
}

// schedules first gives a pilot to the candidates that have never run. Then every class shuffles those that are past it
// for some steps, independently of the other classes.
func (f *searchFindings) schedules(candidates []candidate, random *rand.Rand, steps int) [][]int {
	schedules := make([][]int, len(f.seen.Classes))
	for _, c := range f.pastPilot(candidates) {
		schedules[c.class] = append(schedules[c.class], c.number)
	}
	// A switch that comes late skips the first steps, so pilots come again among the others.
	for _, c := range candidates {
		if own := schedules[c.class]; own != nil && !slices.Contains(own, c.number) && !f.blame.Doubts(c) {
			schedules[c.class] = append(own, c.number+trial.Pilot)
		}
	}
	firstUses := f.firstUses(candidates)
	for class, own := range schedules {
		schedules[class] = make([]int, len(firstUses))
		for block, newcomers := range firstUses {
			if i := slices.IndexFunc(newcomers, candidate{class: class}.isOfSameClass); i >= 0 {
				schedules[class][block] = newcomers[i].number + trial.Pilot
			}
		}
		if own != nil {
			// Every candidate is compared with the baseline, which therefore runs as often as the root of their number.
			turns := slices.Concat(make([]int, int(math.Sqrt(float64(len(own))))), own)
			schedules[class] = append(schedules[class], shuffledRounds(random, turns, steps/f.searchBlockSteps())...)
		}
	}
	return schedules
}
