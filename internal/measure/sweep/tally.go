package sweep

import (
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/sample"
)

// A slot is one candidate, or the baseline, at one of a benchmark's sizes.
type slot struct {
	candidate sample.Candidate
	size      int // an index
}

// A tally is what the search's launches of one benchmark have covered.
type tally struct {
	attempts        map[slot]int
	undisturbed     map[slot]int // the launches that timed the slot, and were not disturbed
	undisturbedRuns [][]slot
	costs           []sample.Sample // per size, a sample that tells what NCCL offers and picks
	started         bool            // some launch ended well

	// A trusted candidate may share a launch with others. The rest run alone, so that a failure has one suspect.
	trusted map[sample.Candidate]bool
}

// newTally takes the benchmark's launches, the undisturbed runs of all benchmarks, and the launches that failed twice.
func newTally(b Benchmark, launches []*launchLog, undisturbed []*sample.Launch, failedTwice []*launchLog) *tally {
	sizes := b.sizes()
	t := &tally{attempts: map[slot]int{}, undisturbed: map[slot]int{}, trusted: map[sample.Candidate]bool{}}
	t.costs = make([]sample.Sample, len(sizes))
	suspects := map[sample.Candidate]bool{}
	for _, l := range launches {
		t.started = t.started || !l.failed()
		for size, candidate := range assignmentOf(l) {
			t.attempts[slot{candidate, size}]++
			t.trusted[candidate] = t.trusted[candidate] || !l.failed()
			suspects[candidate] = suspects[candidate] || slices.Contains(failedTwice, l)
		}
		for _, run := range l.runs {
			t.addRun(run, sizes, slices.Contains(undisturbed, run))
		}
	}
	for candidate, isSuspect := range suspects {
		t.trusted[candidate] = t.trusted[candidate] && !isSuspect
	}
	return t
}

func (t *tally) addRun(run *sample.Launch, sizes []uint64, isUndisturbed bool) {
	var slots []slot
	for _, s := range run.Samples {
		size, isOurs := indexOfSize(sizes, s.Bytes)
		if !isOurs {
			continue
		}
		if s.Offered != nil {
			t.costs[size] = s
		}
		// A run has a sample for each data type.
		if timed := (slot{s.Candidate, size}); !slices.Contains(slots, timed) {
			slots = append(slots, timed)
		}
	}
	if isUndisturbed {
		t.undisturbedRuns = append(t.undisturbedRuns, slots)
		for _, timed := range slots {
			t.undisturbed[timed]++
		}
	}
}

// indexOfSize finds the size that was asked for, which nccl-tests may have rounded down.
func indexOfSize(sizes []uint64, bytes uint64) (index int, found bool) {
	index, _ = slices.BinarySearch(sizes, bytes)
	return index, index < len(sizes) && bytes > sizes[index]/2
}

// isOffered leaves out a cell that NCCL marks as opt-in, since only a user should ask for that.
func (t *tally) isOffered(s slot) bool {
	costs, cell := t.costs[s.size], s.candidate.Choice().Cell
	return slices.Contains(costs.Offered, cell) && !slices.Contains(costs.OptIn, cell)
}

// isWorthTrying reports whether NCCL offers a slot's cell, and would not run just the same by itself.
func (t *tally) isWorthTrying(s slot) bool {
	return t.isOffered(s) && !s.candidate.Is(t.costs[s.size].NCCLChoice)
}

// An assignment is what a launch of the search runs: a candidate for each size.
type assignment []sample.Candidate

// assignmentOf undoes Benchmark.rulesFor.
func assignmentOf(l *launchLog) (candidates assignment) {
	for _, rule := range l.ParsedRules() {
		if rule.Collective != config.AnyCollective {
			candidates = append(candidates, sample.Forcing(rule.Choice))
		}
	}
	return candidates
}

// forced lists the different candidates, without the baseline.
func (l assignment) forced() (candidates []sample.Candidate) {
	for _, candidate := range l {
		if candidate != sample.Baseline && !slices.Contains(candidates, candidate) {
			candidates = append(candidates, candidate)
		}
	}
	return candidates
}

// only returns the assignment with the baseline in place of all other candidates.
func (l assignment) only(candidate sample.Candidate) assignment {
	alone := make(assignment, len(l))
	for size := range l {
		if l[size] == candidate {
			alone[size] = candidate
		}
	}
	return alone
}
