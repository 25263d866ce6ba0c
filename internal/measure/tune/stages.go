package tune

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/steps"
)

// Only one process of a launch logs its calls, and the stages of a pipeline make different ones. The totals of all
// ranks show which calls it lacks. A process that has them is then observed in a launch of its own, and is the one that
// is timed while its classes are searched. All ranks keep the same pace, so any of them can time the job.

const (
	// mostOtherStages bounds the launches that this takes.
	mostOtherStages = 4
	// mostSeats is more communicators than it takes to tell a process from all others.
	mostSeats = 64
	// Two processes have the same step if their times are at most this share apart.
	sameStepWithin = 0.1
)

// addOtherStagesCalls notes the calls that come in most steps on some communicator, and never on the leader's.
func (o *observation) addOtherStagesCalls(leader *steps.Process, files []*trace.File) {
	for _, file := range files {
		for _, total := range file.Totals {
			if total.Calls == 0 || total.Replays > 0 || 2*total.Calls < uint64(o.Steps) {
				continue
			}
			target, usualBytes := targetOf(file, total.Collective), total.Bytes/total.Calls
			if file.Process == leader.ID() || o.knows(target, usualBytes) || hasRun(leader, target, usualBytes) {
				continue
			}
			left := omission{Target: target, Reason: onOtherStage, Seats: seatsOf(file.Process, files)}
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

func seatsOf(process string, files []*trace.File) (seats []trial.Seat) {
	own := slices.DeleteFunc(slices.Clone(files), func(file *trace.File) bool { return file.Process != process })
	slices.SortStableFunc(own, func(a, b *trace.File) int { return a.Created.Compare(b.Created) })
	for _, file := range own[:min(len(own), mostSeats)] {
		seats = append(seats, file.Seat())
	}
	return seats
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
func observeOtherStages(ctx context.Context, e *tuning, options *Options, seen *observation) error {
	for len(seen.OtherStages) < mostOtherStages {
		next := slices.IndexFunc(seen.Omissions, func(left omission) bool {
			return left.Seats != nil && left.Share >= leastPartOfGain*options.MinGain
		})
		if next < 0 {
			break
		}
		sought := lookout{stage: len(seen.stages()), seats: seen.Omissions[next].Seats, roughStep: seen.step()}
		other, err := observe(ctx, e, options, sought)
		if stop, isProblem := errors.AsType[*problem](err); err != nil && (!isProblem || !stop.lacksStep) {
			return err
		}
		seen.addStage(sought, other)
	}
	return nil
}

// addStage takes nil for a process that showed no step.
func (o *observation) addStage(sought lookout, other *observation) {
	for i := range o.Omissions {
		if slices.Equal(o.Omissions[i].Seats, sought.seats) {
			o.Omissions[i].Seats = nil
		}
	}
	// Its classes could not switch in time with the others.
	if other == nil || math.Abs(other.StepNanos/o.StepNanos-1) > sameStepWithin {
		o.OtherStages = append(o.OtherStages, o.stage)
		return
	}
	o.OtherStages = append(o.OtherStages, other.stage)
	classes := slices.DeleteFunc(other.Classes, func(c class) bool { return o.hasClassFor(c.Target, (c.Min+c.Max)/2) })
	for i := range classes {
		classes[i].Stage = sought.stage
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
