package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/steps"
)

// Only one process of a launch logs its calls, and the stages of a pipeline make different ones. The totals of all
// ranks show which calls it lacks. A process that has them is then observed too, and is the one that
// is timed while its classes are searched. All ranks keep the same pace, so any of them can time the job.

const (
	// mostOtherStages bounds the time that this takes.
	mostOtherStages = 4
	// mostSeats is more communicators than it takes to tell a process from all others.
	mostSeats = 64
	// Two processes have the same step if their times are at most this share apart. They are watched at different
	// times.
	sameStepWithin = 1.0 / 3
)

// addOtherStagesCalls notes the calls that come in most steps on some communicator, and that the leader's log lacks.
func (o *observation) addOtherStagesCalls(leader *steps.Process, files []*trace.File) {
	for _, file := range files {
		for _, total := range file.Totals {
			if total.Calls == 0 || total.Replays > 0 || 2*total.Calls < uint64(o.Steps) {
				continue
			}
			target, usualBytes := targetOf(file, total.Collective), total.Bytes/total.Calls
			isUnreported := total.Collective == config.Broadcast && !total.KnownCell
			isLeaders := file.Process == leader.ID() || hasRun(leader, target, usualBytes)
			if o.knows(target, usualBytes) || isLeaders && !isUnreported {
				continue
			}
			left := omission{Target: target, Reason: unreported}
			if !isUnreported {
				left.Reason, left.Seats = onOtherStage, seatsOf(processOf(file, files))
			}
			left.Min, left.Max = Widen(total.Smallest, total.Largest)
			left.Share = o.likelyShare(usualBytes, float64(total.Calls)/float64(o.Steps))
			o.Omissions = append(o.Omissions, left)
		}
	}
}

// hasRun finds the calls that all stages make at the job's start too.
func hasRun(p *steps.Process, target sample.Target, bytes uint64) bool {
	return slices.ContainsFunc(p.Comms, func(comm *trace.File) bool {
		return slices.ContainsFunc(comm.Totals, func(total trace.Total) bool {
			return targetOf(comm, total.Collective) == target && total.Smallest <= bytes && bytes <= total.Largest
		})
	})
}

// A seat is a rank of a communicator of some shape. The seats that a process takes first name it in every launch.
type seat struct {
	Nodes int `json:"nodes"`
	Ranks int `json:"ranks"`
	Rank  int `json:"rank"`
}

func processOf(rank *trace.File, files []*trace.File) *steps.Process {
	isOthers := func(file *trace.File) bool { return file.Process != rank.Process }
	return steps.Processes(slices.DeleteFunc(slices.Clone(files), isOthers))[0]
}

func seatsOf(p *steps.Process) (seats []seat) {
	for _, comm := range p.Comms[:min(len(p.Comms), mostSeats)] {
		seats = append(seats, seat{comm.Nodes, comm.Ranks, comm.Rank})
	}
	return seats
}

// findSeated returns the process whose first seats are most like some others.
func findSeated(ranks []*trace.File, seats []seat) *steps.Process {
	likeness := func(p *steps.Process) (same int) {
		for own := seatsOf(p); same < min(len(own), len(seats)) && own[same] == seats[same]; {
			same++
		}
		return same
	}
	return slices.MaxFunc(steps.Processes(ranks), func(a, b *steps.Process) int { return likeness(a) - likeness(b) })
}

// findLeader returns the process that is timed from the job's start, if there is one. Each stage of a pipeline can have
// such a process, and every launch must be timed by the same.
func findLeader(ranks []*trace.File) *steps.Process {
	type standing struct{ leads, rankSum, groups int }
	standingOf := func(p *steps.Process) (s standing) {
		if trace.WouldLead(p.Comms) {
			s.leads = 1
		}
		for _, comm := range p.Comms {
			s.rankSum, s.groups = s.rankSum+comm.Rank, s.groups+int(comm.LaunchedGroups)
		}
		return s
	}
	return slices.MaxFunc(steps.Processes(ranks), func(p, q *steps.Process) int {
		a, b := standingOf(p), standingOf(q)
		return cmp.Or(a.leads-b.leads, b.rankSum-a.rankSum, a.groups-b.groups)
	})
}

// likelyShare returns the share of a step that some calls take if they are as fast as the class that is nearest in
// size.
func (o *observation) likelyShare(bytes uint64, callsPerStep float64) float64 {
	if len(o.Classes) == 0 {
		return 1
	}
	timesLarger := func(c class) float64 { return 2 * float64(max(bytes, 1)) / float64(max(c.Min+c.Max, 1)) }
	nearest := slices.MinFunc(o.Classes, func(a, b class) int {
		return cmp.Compare(math.Abs(math.Log(timesLarger(a))), math.Abs(math.Log(timesLarger(b))))
	})
	return min(1, nearest.Share/nearest.CallsPerStep*timesLarger(nearest)*callsPerStep)
}

// observeOtherStages adds the classes of each stage whose own calls matter.
func (s *session) observeOtherStages(ctx context.Context, seen *observation) error {
	for len(seen.OtherStages) < mostOtherStages {
		next := slices.IndexFunc(seen.Omissions, func(left omission) bool {
			return left.Seats != nil && left.Share >= leastPartOfGain*s.MinGain
		})
		if next < 0 {
			break
		}
		if s.workers == nil {
			return errNeedsWorkers
		}
		sought := watchGoal{seats: seen.Omissions[next].Seats, roughStep: seen.step()}
		fmt.Fprintf(s.Progress, "Launch %d: watching ranks that have other calls.\n", s.workers.launch)
		got, err := s.observe(ctx, sought, s.budget.Within(math.MaxInt64))
		var other *observation
		if err == nil && got.ending.hasLostWorkers() {
			// These calls stay among the omissions, so that a job which is too short does not start again and again.
			s.loseWorkers()
		} else if err == nil {
			other, err = sought.review(got, s.MinGain)
		}
		if stop, isProblem := errors.AsType[*problem](err); err != nil && (!isProblem || !stop.lacksStep) {
			return err
		}
		seen.addStage(sought.seats, other)
	}
	return nil
}

// addStage takes nil for a process that showed no step.
func (o *observation) addStage(seats []seat, other *observation) {
	for i := range o.Omissions {
		if slices.Equal(o.Omissions[i].Seats, seats) {
			o.Omissions[i].Seats = nil
		}
	}
	// It has taken a micro-batch for the step, or the other way round.
	if other == nil || math.Abs(other.StepNanos/o.StepNanos-1) > sameStepWithin {
		o.OtherStages = append(o.OtherStages, o.stage)
		return
	}
	o.OtherStages = append(o.OtherStages, other.stage)
	classes := slices.DeleteFunc(other.Classes, func(c class) bool { return o.hasClassFor(c.Target, (c.Min+c.Max)/2) })
	for i := range classes {
		classes[i].Stage = len(o.OtherStages)
	}
	o.Omissions = slices.DeleteFunc(o.Omissions, func(left omission) bool {
		return slices.ContainsFunc(classes, func(c class) bool { return c.holds(left.Target, (left.Min+left.Max)/2) })
	})
	o.addClasses(classes)
	for _, left := range other.Omissions {
		if left.Reason != onOtherStage && !o.knows(left.Target, (left.Min+left.Max)/2) {
			o.Omissions = append(o.Omissions, left)
		}
	}
}
