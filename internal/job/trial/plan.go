// Package trial defines the switch by which a running job takes other rules, or tries candidates.
//
// A rank starts under the rules in its environment. All else arrives by a switch, which is a two-phase commit in a
// shared folder (switch.go). Ranks exchange nothing. A call's answer follows from the switch's plan, and from the
// collectives that its own communicator has launched. Those are equal on all ranks, so the ranks decide alike.
package trial

import "gotuner/config"

// These limits bound what a communicator keeps of a plan.
const (
	MaxClasses    = 64
	MaxCandidates = 64
	MaxSteps      = 1 << 16
)

// Fallback is that of the rules in a plan, which spell any other out as their last line.
const Fallback = config.FallbackNCCL

// A Plan is all that decides a job's calls after a switch. The zero value is the rules that the job started under.
//
// It can try either a rival or classes. Their schedules are finite, so a job that hears nothing more stops
// experimenting. Neither decides a call that is captured in a graph, nor gives Ring a group that reduces fp8.
type Plan struct {
	// Standing is the text of the rules that decide every call which is not on trial, as a rule file would.
	// It is empty for the rules that the job started under.
	Standing string  `json:"standing,omitempty"`
	Rival    *Rival  `json:"rival,omitempty"`
	Classes  []Class `json:"classes,omitempty"`
}

// A Schedule has a candidate for each step of a communicator's Clock.
type Schedule []uint8

// StandingCandidate changes nothing. It also decides a call for which NCCL does not offer the scheduled choice.
const StandingCandidate = 0

// Pilot can be added to a class's candidate in a schedule. That candidate then decides only a few of the step's calls,
// whose durations are measured.
const Pilot = 0x80

// A Rival is rules that take turns with the standing ones.
type Rival struct {
	Rules    string   `json:"rules"`
	Schedule Schedule `json:"schedule"`
}

// A schedule names a rival as RivalCandidate. A trace has the calls that it would decide otherwise in RivalClass.
const (
	RivalCandidate = 1
	RivalClass     = 0
)

// Calls are the collectives of one kind whose size lies in a range.
type Calls struct {
	Collective config.Collective `json:"collective"`
	Min        uint64            `json:"min_bytes"`
	Max        uint64            `json:"max_bytes"`
}

// Contains reports whether a collective is among the calls.
func (c Calls) Contains(collective config.Collective, bytes uint64) bool {
	return collective == c.Collective && c.Min <= bytes && bytes <= c.Max
}

// A Class is the tuner's calls that change their candidate together, on every communicator of one shape.
// A call belongs to the first class that contains it.
type Class struct {
	Nodes int `json:"nodes"`
	Ranks int `json:"ranks"`
	Calls
	// Choices are candidates 1 and up.
	Choices  []Choice `json:"choices,omitempty"`
	Schedule Schedule `json:"schedule,omitempty"`
	// Samples is how many launches at the start of each step get their duration measured, beside the usual sample.
	Samples uint8 `json:"samples,omitempty"`
	// PilotSkips is how many of 65,536 calls a Pilot leaves alone.
	PilotSkips uint16 `json:"pilot_skips,omitempty"`
}

// Candidate returns the one that a schedule's entry gives a call, after so many of the class's Calls were launched.
// The golden ratio spreads a pilot's calls evenly, whatever their groups are.
func (c *Class) Candidate(entry int, launched uint64) int {
	if entry&Pilot != 0 && uint16(launched*0x9e3779b97f4a7c15>>48) < c.PilotSkips {
		return StandingCandidate
	}
	return entry &^ Pilot
}

// A Choice names one cell, by its index in NCCL's cost table. Channels is 0 for NCCL's own count.
type Choice struct {
	Cell     int   `json:"cell"`
	Channels uint8 `json:"channels,omitempty"`
}

// Schedules returns the rival's, or those of the classes in their order.
func (p *Plan) Schedules() (schedules []*Schedule) {
	if p.Rival != nil {
		return []*Schedule{&p.Rival.Schedule}
	}
	for i := range p.Classes {
		schedules = append(schedules, &p.Classes[i].Schedule)
	}
	return schedules
}

// Steps returns the length of the longest schedule.
func (p *Plan) Steps() (steps int) {
	for _, schedule := range p.Schedules() {
		steps = max(steps, len(*schedule))
	}
	return steps
}

// A Clock tells one communicator which step it is in, by some of the collectives that it has launched. It stands still
// during a group, and counts neither estimates, probes, sends and receives, captures nor replays.
type Clock struct {
	// Calls are counted since the communicator's start, as trace.Steering's Tally does.
	Calls
	// Offset is the count at which step 0 begins.
	Offset       uint64  `json:"offset"`
	CallsPerStep float64 `json:"calls_per_step"`
}

// Entry returns a schedule's entry for a call, given the clock's count before the call's group. It is the definition
// that the plugin is tested against. A nil clock schedules nothing.
func (c *Clock) Entry(schedule Schedule, count uint64) int {
	if c == nil || count < c.Offset {
		return StandingCandidate
	}
	if step := float64(count-c.Offset) / c.CallsPerStep; step < float64(len(schedule)) {
		return int(schedule[int(step)])
	}
	return StandingCandidate
}
