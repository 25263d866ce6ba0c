package tune

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/steps"
)

// A stray is ops that the observation does not know, of one target and about one size. A few are an evaluation or a
// checkpoint. Much traffic means that the observation ended too soon, and took a micro-batch for the step.
type stray struct {
	sample.Target
	Smallest uint64  `json:"smallest"`
	Largest  uint64  `json:"largest"`
	Bytes    float64 `json:"bytes"`
	Nanos    float64 `json:"ns"`
}

type strays []stray

func (all *strays) add(more stray) {
	for i := range *all {
		if s := &(*all)[i]; s.Target == more.Target && bits.Len64(s.Largest) == bits.Len64(more.Largest) {
			s.Smallest, s.Largest = min(s.Smallest, more.Smallest), max(s.Largest, more.Largest)
			s.Bytes, s.Nanos = s.Bytes+more.Bytes, s.Nanos+more.Nanos
			return
		}
	}
	*all = append(*all, more)
}

// asOmissions takes the time in which they came.
func (all strays) asOmissions(nanos float64) (omissions []omission) {
	for _, s := range all {
		left := omission{Target: s.Target, Share: s.Nanos / nanos, Reason: tooRare}
		left.Min, left.Max = Widen(s.Smallest, s.Largest)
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
		for _, op := range opsOf(step, comm) {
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
		for _, step := range l.Steps {
			nanos += step.Nanos
			for _, s := range step.Strays {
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
func (s study) findSurprise(l *segment) *reopening {
	if !s.mayReopen {
		return nil
	}
	for _, step := range l.Steps {
		stepsSoFar := float64(step.Index + 1)
		after := time.Duration(stepsSoFar * s.seen.StepNanos)
		for _, found := range step.Strays {
			isHeavy := found.Largest >= s.seen.Pattern.LightBelow &&
				found.Bytes >= steps.LeastTraffic*stepsSoFar*s.seen.bytesPerStep(found.Target)
			if isHeavy && after <= steps.LongestStep(found.Collective, s.roughStep) {
				return &reopening{After: after, calls: strays{found}.asOmissions(step.Nanos)[0]}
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

// reopen drops the present tuning, and remembers for how long the next observation has to watch.
func (s *session) reopen(r *reopening) {
	t := s.current
	r.Launches, r.Steps = t.countLaunches(), t.Observation.jobStepsIn(t.history)
	if s.workers != nil {
		r.Launches--
	}
	s.manifest.Reopenings = append(t.Reopenings, *r)
	s.dropTuning()
}

// timeToWatch lets the latest surprise come often enough to show a period.
func (m *manifest) timeToWatch() time.Duration {
	if len(m.Reopenings) == 0 {
		return 0
	}
	latest := slices.MaxFunc(m.Reopenings, func(a, b reopening) int { return cmp.Compare(a.After, b.After) })
	return steps.Opening * latest.After
}
