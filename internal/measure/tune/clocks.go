package tune

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"gotuner/internal/measure/estimate"

	"gotuner/internal/control"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/steps"
)

// A communicator has no notion of a step. It counts some of its collectives, and a switch tells it how many make a step
// and at which count the schedules begin. The timed process's log gives both exactly for its own communicators. Any
// other gets the clock of one that has counted as much, or else a clock that is scaled to its own count.

const (
	// calibratingSteps is how many of the latest steps a clock's rate is taken from, and leastCalibratingSteps how few.
	calibratingSteps, leastCalibratingSteps = 16, 2
	// A rank's counts are from within recordLag of its state, and a job can run burstRatio times as fast as on average.
	recordLag  = 30 * time.Millisecond
	burstRatio = 3
)

// A calibration is a clock of one of the timed process's communicators.
type calibration struct {
	trial.Clock
	// rank is that process's state, and count its clock's count there.
	rank  *trace.File
	count float64
	// irregular counts the steps that have another number of the clock's collectives than the step before.
	irregular int
}

// compareSteadiness puts the steadiest clock first, and of equals the one with the largest messages. Those are mostly
// gradients, which an evaluation does not put ahead.
func compareSteadiness(a, b calibration) int {
	return cmp.Or(a.irregular-b.irregular, cmp.Compare(b.Max, a.Max), cmp.Compare(b.Collective, a.Collective))
}

// countable returns what the clocks of a communicator's shape may count, largest first.
func (o *observation) countable(rank *trace.File) (all []trial.Calls) {
	for _, c := range o.Classes {
		if c.Nodes == rank.Nodes && c.Ranks == rank.Ranks {
			all = append(all, trial.Calls{Collective: c.Collective, Min: c.SmallestOp, Max: c.Max})
		}
	}
	slices.SortStableFunc(all, func(a, b trial.Calls) int { return cmp.Compare(b.Max, a.Max) })
	return all
}

// countOps returns what a communicator's rank counts between two groups.
func countOps(comm *trace.File, from, to uint64) *trace.Steering {
	counts := &trace.Steering{}
	for _, op := range opsOf(steps.Step{FirstGroup: from, EndGroup: to}, comm) {
		counts.Count(op.Collective, op.Bytes)
	}
	return counts
}

// boundary returns the group with which the step after the last whole one begins.
func (h *stepLog) boundary() uint64 { return h.held[len(h.held)-1].EndGroup }

// calibrate takes a communicator's calls and its state. It also returns how many steps after the boundary it will have
// launched some number of collectives.
func (h *stepLog) calibrate(comm, rank *trace.File, at uint64) (best *calibration, stepsAhead float64) {
	recent := h.typicalHeld()
	recent = recent[max(0, len(recent)-calibratingSteps):]
	var perStep []*trace.Steering
	allCalls := 0.0
	for _, step := range recent {
		counts := countOps(comm, step.FirstGroup, step.EndGroup)
		perStep, allCalls = append(perStep, counts), allCalls+float64(counts.Launched)/float64(len(recent))
	}
	// The state is from before the boundary, or from after it.
	afterState := rank.Steering.CountedGroup + 1
	toCome, beyond := countOps(comm, afterState, h.boundary()), countOps(comm, h.boundary(), afterState)

	for _, calls := range h.seen.countable(rank) {
		count := rank.Steering.Tally(calls)
		c := calibration{Clock: trial.Clock{Calls: calls}, rank: rank, count: float64(count)}
		c.Offset = count + toCome.Tally(calls) - min(count, beyond.Tally(calls))
		var tallies []float64
		for i, counts := range perStep {
			if tallies = append(tallies, float64(counts.Tally(calls))); i > 0 && tallies[i] != tallies[i-1] {
				c.irregular++
			}
		}
		// One evaluation must not set the rate.
		if c.CallsPerStep = estimate.Median(tallies); c.irregular > 2 {
			c.CallsPerStep = stat.Mean(tallies, nil)
		}
		if count > 0 && c.CallsPerStep > 0 && (best == nil || compareSteadiness(c, *best) < 0) {
			best = &c
		}
	}
	if allCalls >= 1 {
		atBoundary := float64(rank.Steering.Launched+toCome.Launched) - float64(beyond.Launched)
		stepsAhead = (float64(at) - atBoundary) / allCalls
	}
	return best, stepsAhead
}

// hasReached reports whether the log holds all calls that the states of some targets have counted.
func (h *stepLog) hasReached(targets []control.Target) bool {
	var counted, logged uint64
	for _, target := range targets {
		if comm, rank := h.ownSide(target); comm != nil && len(comm.Ops) > 0 {
			counted, logged = max(counted, rank.Steering.CountedGroup), max(logged, comm.Ops[len(comm.Ops)-1].Group)
		}
	}
	return logged >= counted
}

// ownSide returns the timed process's calls on a target, and its state. Both are nil if it is no member.
func (h *stepLog) ownSide(target control.Target) (comm, rank *trace.File) {
	for _, rank := range target.Ranks {
		for _, comm := range h.process.Comms {
			if rank.Process == comm.Process && rank.Number == comm.Number {
				return comm, rank
			}
		}
	}
	return nil, nil
}

// setClocks lets every target's schedules begin at the boundary. It returns how many steps lie between that and the
// last barrier.
func (h *stepLog) setClocks(targets []control.Target) (leadSteps int) {
	var own []calibration
	var others []*control.Target
	for i := range targets {
		comm, rank := h.ownSide(targets[i])
		if comm == nil {
			others = append(others, &targets[i])
			continue
		}
		c, stepsAhead := h.calibrate(comm, rank, targets[i].At)
		if c != nil {
			own, targets[i].Clock = append(own, *c), &c.Clock
			leadSteps = max(leadSteps, int(math.Ceil(stepsAhead)))
		}
	}
	if own == nil {
		return 0
	}
	hostStep := max(h.hostStep(), 1)
	for _, target := range others {
		target.Clock = h.seen.clockLike(own, target.Ranks[0], hostStep)
	}
	return leadSteps
}

// clockLike returns a clock for the communicator of a rank that has a tally, or nil if it has no calls in most steps.
//
// A scaled clock is off by about a step once the job has run twice as long, so a long trial sets the clocks afresh.
func (o *observation) clockLike(own []calibration, rank *trace.File, hostStep time.Duration) *trial.Clock {
	// The two states can be this many steps apart.
	reference := slices.MinFunc(own, compareSteadiness)
	apart := time.Duration(max(rank.Written-reference.rank.Written, reference.rank.Written-rank.Written)) + recordLag
	tolerance := 1 + burstRatio*float64(apart)/float64(hostStep)

	var twin *trial.Clock
	nearest := tolerance
	for _, c := range own {
		distance := math.Abs(float64(rank.Steering.Tally(c.Calls))-c.count) / c.CallsPerStep
		isAlike := c.rank.Nodes == rank.Nodes && c.rank.Ranks == rank.Ranks &&
			2*float64(rank.Steering.Tally(c.Calls)) > c.count
		if isAlike && distance <= nearest {
			twin, nearest = &c.Clock, distance
		}
	}
	if twin != nil {
		return twin
	}

	stepsSoFar := reference.count / reference.CallsPerStep
	for _, calls := range o.countable(rank) {
		rate := float64(rank.Steering.Tally(calls)) / stepsSoFar
		if 2*rate < 1 {
			continue
		}
		if whole := math.Round(rate); math.Abs(rate-whole)*stepsSoFar <= rate*tolerance {
			rate = whole
		}
		offset := math.Round(rate * float64(reference.Offset) / reference.CallsPerStep)
		return &trial.Clock{Calls: calls, Offset: uint64(offset), CallsPerStep: rate}
	}
	return nil
}
