package tune

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/steps"
)

// An unknownCall sums up the ops of one target and size that the observation lacks. A few are an evaluation or a
// checkpoint. Much traffic means that the observation ended too soon, and took a micro-batch for the step.
type unknownCall struct {
	sample.Target
	Smallest uint64  `json:"smallest"`
	Largest  uint64  `json:"largest"`
	Bytes    float64 `json:"bytes"`
	Nanos    float64 `json:"ns"`
}

type unknownCalls []unknownCall

func (all *unknownCalls) add(more unknownCall) {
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
func (all unknownCalls) asOmissions(nanos float64) (omissions []omission) {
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

// sortCalls returns the bytes that a step moves in its classes or just beside them, and its unknown calls.
func (o *observation) sortCalls(step steps.Step, p *steps.Process) (work float64, found unknownCalls) {
	for _, comm := range p.Comms {
		for _, op := range opsOf(step, comm) {
			target := targetOf(comm, op.Collective)
			isInClass := o.hasClassFor(target, op.Bytes)
			if isInClass || o.classBeside(target, op.Bytes) != nil {
				work += float64(op.Bytes)
			}
			if !isInClass && !op.Replayed && !o.knows(target, op.Bytes) {
				nanos := max(op.End, op.Start) - op.Start
				found.add(unknownCall{target, op.Bytes, op.Bytes, float64(op.Bytes), float64(nanos)})
			}
		}
	}
	return work, found
}

// unknown leaves out the unknown calls that a class has since taken in.
func (o *observation) unknown(all unknownCalls) unknownCalls {
	return slices.DeleteFunc(slices.Clone(all), func(s unknownCall) bool {
		return o.knows(s.Target, s.Smallest) && o.knows(s.Target, s.Largest)
	})
}

// classBeside returns a class that is searched, and that a size in no class would have joined. It may return nil.
func (o *observation) classBeside(target sample.Target, bytes uint64) *class {
	for i := range o.Classes {
		c := &o.Classes[i]
		isNear := float64(c.Min) <= classGap*float64(bytes) && float64(bytes) <= classGap*float64(c.Max)
		if c.Target == target && c.Candidates != nil && isNear && !o.hasClassFor(target, bytes) {
			return c
		}
	}
	return nil
}

// findOutgrown returns a class whose calls have moved beyond its sizes, as when sequences grow, and such a size.
func (o *observation) findOutgrown(l *segment) (outgrown *class, bytes uint64) {
	for _, step := range l.Steps {
		for _, s := range step.Unknown {
			for _, bytes := range []uint64{s.Smallest, s.Largest} {
				if c := o.classBeside(s.Target, bytes); c != nil {
					return c, bytes
				}
			}
		}
	}
	return nil, 0
}

// followSizes extends such classes, with room for their calls to go on, as far as their neighbours allow.
func (o *observation) followSizes(l *segment) {
	for c, bytes := o.findOutgrown(l); c != nil; c, bytes = o.findOutgrown(l) {
		low, high := c.Min, max(c.Max, optimize.RoundSize(classGap*float64(bytes)))
		if bytes < c.Min {
			low, high = min(bytes, optimize.RoundSize(float64(bytes)/classGap)), c.Max
		}
		for _, other := range o.Classes {
			if other.Target == c.Target && other.Max < min(bytes, c.Min) {
				low = max(low, other.Max+1)
			}
			if other.Target == c.Target && other.Min > max(bytes, c.Max) {
				high = min(high, other.Min-1)
			}
		}
		c.Min, c.Max, c.SmallestOp = low, max(high, bytes), min(c.SmallestOp, low)
	}
}

// addRareCalls notes those of the observed steps that are in no class.
func (o *observation) addRareCalls(p *steps.Process, cut []steps.Step) {
	var found unknownCalls
	nanos := 0.0
	for _, step := range cut {
		nanos += float64(step.Nanos)
		_, own := o.sortCalls(step, p)
		for _, s := range own {
			found.add(s)
		}
	}
	o.Omissions = append(o.Omissions, found.asOmissions(nanos)...)
}

// unknownInTrials returns the calls that only the trials had.
func (o *observation) unknownInTrials(h history) []omission {
	var found unknownCalls
	nanos := 0.0
	for _, l := range h {
		for _, step := range l.Steps {
			nanos += step.Nanos
			for _, s := range o.unknown(step.Unknown) {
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

	cause string
}

func (r *reopening) Error() string { return r.cause }

// findSurprise returns a reopening if a launch has calls that the step finder would have had to make room for.
func (s study) findSurprise(l *segment) *reopening {
	// A real run may change any number of times.
	if changed := s.findChange(l); changed != nil && (s.mayReopen || s.isRealRun) {
		return changed
	}
	if !s.mayReopen {
		return nil
	}
	for _, step := range l.Steps {
		stepsSoFar := float64(step.Index + 1)
		after := time.Duration(stepsSoFar * s.seen.StepNanos)
		for _, found := range s.seen.unknown(step.Unknown) {
			isHeavy := found.Largest >= s.seen.Pattern.LightBelow &&
				found.Bytes >= steps.LeastTraffic*stepsSoFar*s.seen.bytesPerStep(found.Target)
			if isHeavy && after <= steps.LongestStep(found.Collective, s.roughStep) {
				calls := unknownCalls{found}.asOmissions(step.Nanos)[0]
				return &reopening{After: after, cause: "the step does not explain " + calls.String()}
			}
		}
	}
	return nil
}

// A job has changed for good if changedShare of its last changedSteps have unknown calls that could hide the minimum
// gain.
const changedSteps, changedShare = 32, 0.8

func (s study) findChange(l *segment) *reopening {
	changed := 0.0
	for _, step := range l.Steps[max(0, len(l.Steps)-changedSteps):] {
		nanos := 0.0
		for _, found := range s.seen.unknown(step.Unknown) {
			nanos += found.Nanos
		}
		if nanos > s.policy.MinAdvantage*step.Nanos {
			changed++
		}
	}
	if !l.hasLostStep && changed < changedShare*changedSteps {
		return nil
	}
	return &reopening{cause: "the job's calls have changed"}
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
	s.manifest.Reopenings = slices.Concat(t.Reopenings, []reopening{*r})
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
