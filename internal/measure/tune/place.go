package tune

import (
	"math"
	"slices"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/steer"
)

// Each class moves through its schedule by a clock of its own. These functions make all schedules begin at one step.

// placeAtStart lets a plan's schedules begin after the job's start and warm-up, and gives its trace room for them.
func (o *observation) placeAtStart(plan trial.Plan, stage int) trial.Plan {
	plan.Classes = slices.Clone(plan.Classes)
	for i := range plan.Classes {
		if planned, clock := &plan.Classes[i], o.Classes[i].Clock; planned.Schedule != nil {
			leadIn := (float64(clock.AtStart) + warmUpSteps*clock.PerStep) / float64(planned.Clock.CallsPerBlock)
			planned.Schedule = slices.Concat(make([]int, int(math.Round(leadIn))), planned.Schedule)
			planned.Schedule = planned.Schedule[:min(len(planned.Schedule), trial.MaxBlocks)]
		}
	}
	timed := o.stages()[stage]
	records := float64(timed.RecordsAtStart) + timed.RecordsPerStep*float64(o.plannedSteps(plan))
	plan.Capacity = min(int(spareRecords*records), trial.MaxCapacity)
	return plan
}

// placeAhead lets the schedules begin with a step that follows the barriers of a switch, even if the job's pace varies.
// It returns how many steps lie before that.
func (o *observation) placeAhead(plan *trial.Plan, forecast steer.Forecast) (leadSteps int) {
	plan.Classes = slices.Clone(plan.Classes)
	toBarriers := o.stepsToBarriers(plan, forecast)
	for i := range plan.Classes {
		planned, clock := &plan.Classes[i], o.Classes[i].Clock
		rank := rankToCountBy(planned, forecast.Comms)
		if planned.Schedule == nil || rank == nil {
			continue
		}
		ahead := max(toBarriers, 1+1.5*float64(forecast.Age(rank)+forecast.Lead)/float64(max(forecast.Step, 1)))
		stepsSoFar := (float64(rank.Steering.Tally(clock.Calls)) - float64(clock.AtStart)) / clock.PerStep
		planned.Clock.Offset = uint64(max(0, float64(clock.AtStart)+clock.PerStep*math.Ceil(stepsSoFar+ahead)))
		leadSteps = max(leadSteps, int(ahead)+1)
	}
	return leadSteps
}

// stepsToBarriers returns how far ahead the last barrier of a scheduled class lies. Barriers go by the job's latest
// pace, and a schedule that began before one would skip the blocks that bring candidates in one by one.
func (o *observation) stepsToBarriers(plan *trial.Plan, forecast steer.Forecast) (steps float64) {
	for i, planned := range plan.Classes {
		for _, comm := range forecast.Comms {
			if rank := rankToCountBy(&planned, []trace.Communicator{comm}); rank != nil && planned.Schedule != nil {
				clock := o.Classes[i].Clock
				steps = max(steps, forecast.Growth(comm)*float64(rank.Steering.Tally(clock.Calls))/clock.PerStep)
			}
		}
	}
	return steps
}

// rankToCountBy prefers the timed process, whose clocks were all read at one moment. It returns nil if no rank has
// launched what the clock counts.
func rankToCountBy(planned *trial.Class, comms []trace.Communicator) (best *trace.File) {
	var most uint64
	for _, rank := range slices.Concat(comms...) {
		if rank.Nodes != planned.Nodes || rank.Ranks != planned.Ranks {
			continue
		}
		count := rank.Steering.Tally(planned.Clock.Calls)
		if count > 0 && (best == nil || rank.Leads && !best.Leads || rank.Leads == best.Leads && count > most) {
			best, most = rank, count
		}
	}
	return best
}

// plannedSteps returns after how many steps a plan has surely run out of its schedules.
func (o *observation) plannedSteps(plan trial.Plan) int {
	most := 0.0
	for i, c := range plan.Classes {
		most = max(most, float64(len(c.Schedule))*float64(c.Clock.CallsPerBlock)/o.Classes[i].Clock.PerStep)
	}
	return 2*warmUpSteps + int(most)
}
