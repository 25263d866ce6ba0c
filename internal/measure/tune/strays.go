package tune

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"gotuner/internal/job/trace"
	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/steps"
)

// A stray is ops that the observation does not know, of one target and about one size. A few are an evaluation or a
// checkpoint. Much traffic means that the observation ended too soon, and took a micro-batch for the step.
type stray struct {
	sample.Target
	smallest, largest uint64
	bytes, nanos      float64
}

type strays []stray

func (all *strays) add(more stray) {
	for i := range *all {
		if s := &(*all)[i]; s.Target == more.Target && bits.Len64(s.largest) == bits.Len64(more.largest) {
			s.smallest, s.largest = min(s.smallest, more.smallest), max(s.largest, more.largest)
			s.bytes, s.nanos = s.bytes+more.bytes, s.nanos+more.nanos
			return
		}
	}
	*all = append(*all, more)
}

// asOmissions takes the time in which they came.
func (all strays) asOmissions(nanos float64) (omissions []omission) {
	for _, s := range all {
		left := omission{Target: s.Target, Share: s.nanos / nanos, Reason: tooRare}
		left.Min, left.Max = Widen(s.smallest, s.largest)
		omissions = append(omissions, left)
	}
	return omissions
}

func (o *observation) knows(target sample.Target, bytes uint64) bool {
	return o.hasClassFor(target, bytes) ||
		slices.ContainsFunc(o.Omissions, func(left omission) bool { return left.holds(target, bytes) })
}

func (o *observation) straysIn(step steps.Step, p *steps.Process) (found strays) {
	for _, comm := range p.Comms {
		for _, op := range between(comm.Ops, func(op trace.Op) uint64 { return op.Group }, step) {
			if target := targetOf(comm, op.Collective); !op.Replayed && !o.knows(target, op.Bytes) {
				nanos := max(op.End, op.Start) - op.Start
				found.add(stray{target, op.Bytes, op.Bytes, float64(op.Bytes), float64(nanos)})
			}
		}
	}
	return found
}

// addRareCalls notes those of the observed steps that are in no class.
func (o *observation) addRareCalls(p *steps.Process, cut []steps.Step) {
	var found strays
	nanos := 0.0
	for _, step := range cut {
		nanos += float64(step.Nanos)
		for _, s := range o.straysIn(step, p) {
			found.add(s)
		}
	}
	o.Omissions = append(o.Omissions, found.asOmissions(nanos)...)
}

// strays returns the calls that only the trials had.
func (h history) strays() []omission {
	var found strays
	nanos := 0.0
	for _, l := range h {
		for _, step := range l.steps {
			nanos += step.nanos
			for _, s := range step.strays {
				found.add(s)
			}
		}
	}
	return found.asOmissions(nanos)
}

// mostReopenings bounds the launches that a job can cost whose calls keep changing.
const mostReopenings = 2

// A reopening ends a tuning whose observation has to be made again.
type reopening struct {
	// After is when the calls came that it does not explain, on the job's clock.
	After time.Duration `json:"after_ns"`
	// Launches and Steps are what that tuning took. A launch that goes on after it is not counted.
	Launches int `json:"launches"`
	Steps    int `json:"steps"`

	calls omission
}

func (r *reopening) Error() string { return "the step does not explain " + r.calls.String() }

// findSurprise returns a reopening if a launch has calls that the step finder would have had to make room for.
func (s study) findSurprise(l *launchResult) *reopening {
	if !s.mayReopen {
		return nil
	}
	for _, step := range l.steps {
		stepsSoFar := float64(step.index + 1)
		after := time.Duration(stepsSoFar * s.seen.StepNanos)
		for _, found := range step.strays {
			isHeavy := found.largest >= s.seen.Pattern.LightBelow &&
				found.bytes >= steps.LeastTraffic*stepsSoFar*s.seen.bytesPerStep(found.Target)
			if isHeavy && after <= steps.LongestStep(found.Collective, s.roughStep) {
				return &reopening{After: after, calls: strays{found}.asOmissions(step.nanos)[0]}
			}
		}
	}
	return nil
}

// bytesPerStep returns about how much the communicators of a shape move.
func (o *observation) bytesPerStep(shape sample.Target) (bytes float64) {
	for _, c := range o.Classes {
		if c.Comm() == shape.Comm() {
			bytes += c.CallsPerStep * float64(c.Min+c.Max) / 2
		}
	}
	return bytes
}

// reopen starts over, and remembers for how long the next observation has to watch.
func (m *manifest) reopen(r *reopening, h history, goesOn bool) {
	r.Launches, r.Steps = h.countLaunches(), m.Observation.jobStepsIn(h)
	if goesOn {
		r.Launches--
	}
	all := append(slices.Clip(m.Reopenings), *r)
	m.startOver()
	m.Reopenings = all
}

// timeToWatch lets the latest surprise come often enough to show a period.
func (m *manifest) timeToWatch() time.Duration {
	if len(m.Reopenings) == 0 {
		return 0
	}
	latest := slices.MaxFunc(m.Reopenings, func(a, b reopening) int { return cmp.Compare(a.After, b.After) })
	return steps.Opening * latest.After
}
