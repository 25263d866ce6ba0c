package tune

import (
	"math"
	"math/rand/v2"
	"slices"

	"gotuner/internal/job/trial"
)

const (
	// A search can use the steps in which a candidate changes, so its blocks are short.
	searchBlockSteps = 3
	// A confirmation's block is so many entries of a schedule, so that all classes can begin it at nearly the same
	// step.
	entriesPerBlock = 12
	// isolatingBlocks is further than a host runs ahead of its GPU, which is a few steps.
	isolatingBlocks = 8

	// spareSteps is how many times the wanted steps a plan provides for, because not all steps can be used. The launch
	// ends when it has enough.
	spareSteps = 2.5
	// spareRecords allows for evaluations and estimates, which fill a trace without adding a step.
	spareRecords = 1.5
)

// stepsPerEntry returns for how long each entry of a schedule holds.
func (p purpose) stepsPerEntry() int {
	if p.Phase == confirming {
		return max(1, p.BlockSteps/entriesPerBlock)
	}
	return searchBlockSteps
}

// baselinePlan returns the plan that changes nothing.
func (o *Options) baselinePlan() trial.Plan {
	return trial.Plan{Baseline: o.Baseline.ruleSet(), HasBaseTuner: o.BaseTuner != ""}
}

// connectAtInit makes NCCL connect every algorithm at the start. Otherwise an estimate on one rank could be an
// algorithm's first use, and wait for ranks that never join it.
const connectAtInit = "NCCL_RUNTIME_CONNECT=0"

// newOrder returns a launch that switches candidates. Its rules are in its plan, which has several sets of them.
func (s study) newOrder(t task) *order {
	o := &order{Task: t, MayBeCutShort: true}
	o.Task.hasEnough = func(l *launchResult) (bool, float64) {
		enough, progress := t.hasEnough(l)
		return enough || s.findSurprise(l) != nil, progress
	}
	if s.seen.HasEstimates {
		o.Settings = []string{connectAtInit}
	}
	return o
}

// newPlan turns a schedule for each class into a plan. A class whose schedule is nil stays at the baseline.
// All schedules begin after the job's start and warm-up.
func (s study) newPlan(p purpose, schedules [][]int) trial.Plan {
	plan, timed := s.baseline, s.seen.stages()[p.Stage]
	plan.Timed = timed.Seats
	for i, c := range s.seen.Classes {
		planned := trial.Class{Nodes: c.Nodes, Ranks: c.Ranks, Calls: c.calls()}
		perBlock := max(1, math.Round(c.Clock.PerStep*float64(p.stepsPerEntry())))
		planned.Clock = trial.Clock{Calls: c.Clock.Calls, CallsPerBlock: uint64(perBlock)}
		if p.Phase == searching {
			planned.Choices = c.choices()
		}
		if schedules[i] != nil {
			leadIn := (float64(c.Clock.AtStart) + warmUpSteps*c.Clock.PerStep) / perBlock
			planned.Schedule = slices.Concat(make([]int, int(math.Round(leadIn))), schedules[i])
			planned.Schedule = planned.Schedule[:min(len(planned.Schedule), trial.MaxBlocks)]
		}
		plan.Classes = append(plan.Classes, planned)
	}
	records := float64(timed.RecordsAtStart) + timed.RecordsPerStep*float64(plannedSteps(p, plan))
	plan.Capacity = min(int(spareRecords*records), trial.MaxCapacity)
	return plan
}

// plannedSteps returns after how many steps a launch has run out of its schedule.
func plannedSteps(p purpose, plan trial.Plan) int {
	entries := 0
	for _, c := range plan.Classes {
		entries = max(entries, len(c.Schedule))
	}
	return 2*warmUpSteps + entries*p.stepsPerEntry()
}

// stepsToRun allows for the warm-up, and for the steps that are lost at the switches, which can be a third.
func stepsToRun(wantedSteps int) int { return 2*warmUpSteps + 3*wantedSteps/2 }

// searchBlocksFor provides for a noisy job, however calm it seemed: an observation is too short to show how far steps
// wander.
func searchBlocksFor(wantedSteps int) int {
	return int(math.Ceil(spareSteps * float64(max(wantedSteps, mostSearchSteps/2)) / searchBlockSteps))
}

// newRandom is seeded by the launch's number, so that a job that ends early sees another order each time.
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

// firstUses gives each candidate that has never run a block of its own, so that a failure has few suspects. The doubted
// ones come first, and far apart, so that it has only one. The zero candidate stands for a block of the baseline.
func (f *searchFindings) firstUses(r round) []candidate {
	var doubted, others []candidate
	for _, c := range r.candidates {
		if f.suspicion.Doubts(c) {
			doubted = slices.Concat(doubted, []candidate{c}, make([]candidate, isolatingBlocks))
		} else if !f.suspicion.HasWorked(c) {
			others = append(others, c)
		}
	}
	return slices.Concat(doubted, others)
}

// schedules first brings in the candidates that have never run. Then every class shuffles its own candidates,
// independently of the others.
func (f *searchFindings) schedules(r round, random *rand.Rand, wantedSteps int) [][]int {
	newcomers := f.firstUses(r)
	schedules := make([][]int, len(f.seen.Classes))
	for class := range schedules {
		var own []int
		for _, c := range r.candidates {
			if c.class == class {
				own = append(own, c.number)
			}
		}
		if len(own) == 0 {
			continue
		}
		// Every candidate is compared with the baseline, which therefore runs twice as often.
		turns := slices.Concat([]int{trial.BaselineCandidate, trial.BaselineCandidate}, own)
		introduction := make([]int, len(newcomers))
		for block, c := range newcomers {
			if c.class == class {
				introduction[block] = c.number
			}
		}
		schedules[class] = slices.Concat(introduction, shuffledRounds(random, turns, searchBlocksFor(wantedSteps)))
	}
	return schedules
}

// schedules gives the classes that switch the same schedule. It is shuffled, so that no rhythm of the job can favour a
// candidate.
func (c *confirmation) schedules(random *rand.Rand) [][]int {
	sides := []int{trial.BaselineCandidate, trial.AlternativeCandidate}
	var shared []int
	for block, side := range shuffledRounds(random, sides, int(spareSteps*mostPairs)*c.runs) {
		for len(shared)*c.purpose().stepsPerEntry() < (block+1)*c.blockSteps {
			shared = append(shared, side)
		}
	}
	schedules := make([][]int, len(c.seen.Classes))
	for class := range schedules {
		if c.switches(class) {
			schedules[class] = shared
		}
	}
	return schedules
}

// hasRunOut reports whether more of a launch would bring no more steps that can be used.
func (l *launchResult) hasRunOut() bool {
	return l.isFull || l.allSteps > plannedSteps(l.purpose, l.plan)
}
