package steps

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/text/plural"
)

const (
	// surveyedCalls bounds the calls in which the step is sought. It holds a dozen steps of 20,000.
	surveyedCalls = 1 << 18
	// Opening divides a job's calls into its start, which is the first part, and the rest. Every kind of call that is a
	// part of the step has appeared in the start once the job has made so many steps.
	Opening = 6
	// leastLayers is how often what may be a layer must repeat to be anything.
	leastLayers = 20
	// plentyCalls is how many calls without a period make a job unsteady.
	plentyCalls = 10_000

	// A period is taken for the whole step once it has come more often than a step has micro-batches, or for so long.
	enoughSteps = 256
	enoughTime  = time.Minute
	// A job that has reduced nothing yet may be spreading its weights, or in the midst of its first step.
	enoughTimeWithoutReductions = 3 * time.Minute

	// extraCalls is how many calls a typical step may have beyond the usual, such as a loss and an accuracy.
	extraCalls = 2
)

// A Finding is a pattern, and how far it can be trusted.
type Finding struct {
	Pattern
	// IsSettled is false while the pattern could still turn out to be a micro-batch of a longer step.
	IsSettled bool
	// Watched is for how long it has repeated, on the job's clock.
	Watched time.Duration
}

// LongestStep returns how rarely a collective may come and still mark the step. Gradients are reduced in a step of any
// length, but what is gathered or broadcast at long intervals is a checkpoint or an evaluation.
func LongestStep(collective config.Collective, roughStep time.Duration) time.Duration {
	if Reduces(collective) {
		return max(10*time.Minute, 2*roughStep)
	}
	return max(10*time.Second, 2*roughStep)
}

// Find finds the step of a process. If roughStep is not 0, nothing below half of it is taken for the step.
// Its error wraps one of the reasons above.
func Find(p *Process, roughStep time.Duration) (Finding, error) {
	seen := surveyOf(p)
	found, err := find(p, seen, roughStep)
	captured, _ := p.Captured()
	switch {
	case err == nil:
		// What a job does beside graphs that cannot be seen is not its step.
		return found, found.CheckCaptures(p)
	case captured > 0:
		return found, fmt.Errorf("%w: it captured %s, and apart from those %w",
			ErrReplayed, plural.Count(captured, "collective"), err)
	case seen.isReplayed():
		return found, fmt.Errorf("%w, and %w", ErrReplayed, err)
	}
	return found, err
}

func find(p *Process, seen survey, roughStep time.Duration) (Finding, error) {
	if err := seen.checkTimes(); err != nil {
		return Finding{}, err
	}
	pattern := Pattern{LightBelow: seen.lightLimit(), Replayed: seen.isReplayed(), JobSteps: 1}
	all := pattern.heavyCalls(p)
	all = all[max(0, len(all)-surveyedCalls):]
	start, rest := all[:len(all)/Opening], all[len(all)/Opening:]
	longest, has := longestPeriod(rest, roughStep)
	if !has {
		return Finding{}, noPeriod(len(all))
	}
	pattern.Nodes, pattern.Ranks = longest.comm.Nodes, longest.comm.Ranks
	pattern.Mark, pattern.Marks = longest.Kind, longest.marks

	cut := pattern.cutAtMarks(longest.comm, p)
	needed, enough := leastPeriods, enoughSteps
	if longest.calls <= layerCalls {
		needed, enough = leastLayers, leastPauses*mostLayers
	}
	if timed := len(TypicalNanos(cut)); timed < needed {
		return Finding{}, fmt.Errorf("%w: it has %d like each other, and %d are needed", ErrTooShort, timed, needed)
	}
	joined, isBlock := longest.periodsPerStep(cut, roughStep)
	if microBatches := pattern.microBatchesPerStep(p, cut, rest, longest.nanos, roughStep); microBatches > 1 {
		joined, isBlock = microBatches, false
	}
	if len(cut) <= leastPeriods*joined {
		return Finding{}, fmt.Errorf("%w: it has not run for several times %s", ErrTooShort, roughStep)
	}
	pattern.Marks, pattern.IsBlock = joined*pattern.Marks, isBlock
	pattern.Bytes = bytesOf(rest) * float64(joined*longest.calls) / float64(len(rest))
	whole := pattern.cutAtMarks(longest.comm, p)
	pattern.FewestCalls, pattern.MostCalls = usualCalls(whole, p)

	watched := time.Duration(float64(len(cut)) * longest.nanos)
	isEnough := len(cut) >= enough && isSteady(whole, p) || watched >= enoughTime
	switch {
	case roughStep > 0:
		isEnough = watched >= Opening*roughStep
	case !slices.ContainsFunc(rest, func(c call) bool { return Reduces(c.kind.Collective) }):
		isEnough = watched >= enoughTimeWithoutReductions
	}
	return Finding{pattern, isEnough && !hasNewTraffic(start, rest), watched}, nil
}

// longestPeriod goes by the sources with real traffic. If those leave only a few calls, any other can end the step, as
// long as it comes as often as a pause would.
func longestPeriod(calls []call, roughStep time.Duration) (longest period, has bool) {
	compare := func(a, b period) int { return comparePeriods(a, b, roughStep) }
	periods := findPeriods(calls, LeastTraffic)
	if periods == nil {
		return period{}, false
	}
	if longest = slices.MaxFunc(periods, compare); longest.calls > layerCalls {
		return longest, true
	}
	isRare := func(p period) bool { return p.nanos > float64(longestPause) }
	return slices.MaxFunc(append(slices.DeleteFunc(findPeriods(calls, 0), isRare), longest), compare), true
}

func noPeriod(calls int) error {
	if calls >= plentyCalls {
		return fmt.Errorf("%w: no kind of call has a period among %d", ErrNoSteadyStep, calls)
	}
	return fmt.Errorf("%w: none shows in %s", ErrTooShort, plural.Count(calls, "collective"))
}

// comparePeriods is positive if a marks the step better. Of equally long periods, that of a few large reductions is
// best, because those are gradients, of which an evaluation has none.
func comparePeriods(a, b period, roughStep time.Duration) int {
	isPlausible := func(p period) bool { return p.nanos <= float64(LongestStep(p.Collective, roughStep)) }
	return cmp.Or(
		compareBools(isPlausible(a), isPlausible(b)),
		cmp.Compare(a.calls, b.calls),
		compareBools(Reduces(a.Collective), Reduces(b.Collective)),
		cmp.Compare(b.marks, a.marks),
		cmp.Compare(a.Bytes, b.Bytes),
		cmp.Compare(a.Collective, b.Collective),
		cmp.Compare(a.comm.Ranks, b.comm.Ranks),
		cmp.Compare(a.comm.Nodes, b.comm.Nodes),
	)
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// periodsPerStep joins periods where there is a reason to think that a step is longer.
func (p period) periodsPerStep(cut []Step, roughStep time.Duration) (periods int, isBlock bool) {
	periods = 1
	if p.mayBeLayer() {
		periods = p.periodsPerPause(cut)
		isBlock = periods > 1 || p.calls == 1
	}
	if nanos := float64(periods) * p.nanos; 2*nanos < float64(roughStep) {
		return periods * int(math.Round(float64(roughStep)/max(nanos, 1))), true
	}
	return periods, isBlock
}

// isSteady reports whether steps take about as long as each other, or as their bytes explain. If not, they may be the
// layers of a step that has not come round yet.
func isSteady(steps []Step, p *Process) bool {
	const mostSpread = 1.25
	var perByte []float64
	for i, bytes := range sumOverCalls(steps, p, func(c call) float64 { return float64(c.kind.Bytes) }) {
		if steps[i].Typical {
			perByte = append(perByte, float64(steps[i].Nanos)/max(bytes, 1))
		}
	}
	isNarrow := func(values []float64) bool {
		return estimate.Quantile(0.8, values) <= mostSpread*estimate.Quantile(0.2, values)
	}
	return isNarrow(TypicalNanos(steps)) || isNarrow(perByte)
}

// hasNewTraffic reports whether a communicator has moved much data in calls unlike any of the job's start. They may be
// gradients that have not repeated yet. Sizes that grow little by little are nothing new.
func hasNewTraffic(start, rest []call) bool {
	const bandsPerDoubling = 4
	bandOf := func(c call, offset uint64) source {
		band := uint64(bandsPerDoubling * math.Log2(float64(c.kind.Bytes+1)))
		return source{c.comm, Kind{c.kind.Collective, band + offset}}
	}
	isKnown := map[source]bool{}
	learn := func(c call) { isKnown[bandOf(c, 0)], isKnown[bandOf(c, 1)], isKnown[bandOf(c, 2)] = true, true, true }
	for _, c := range start {
		learn(c)
	}
	bytes, newBytes := map[*trace.File]float64{}, map[*trace.File]float64{}
	for _, c := range rest {
		if bytes[c.comm] += float64(c.kind.Bytes); isKnown[bandOf(c, 1)] {
			learn(c)
		} else {
			newBytes[c.comm] += float64(c.kind.Bytes)
		}
	}
	for comm := range newBytes {
		if newBytes[comm] >= LeastTraffic*bytes[comm] {
			return true
		}
	}
	return false
}

func bytesOf(calls []call) (bytes float64) {
	for _, c := range calls {
		bytes += float64(c.kind.Bytes)
	}
	return bytes
}

// usualCalls returns the range of the middle half of the steps, widened by extraCalls.
func usualCalls(steps []Step, p *Process) (fewest, most int) {
	var counts []float64
	for i, count := range countCalls(steps, p) {
		if steps[i].Typical && !steps[i].Partial {
			counts = append(counts, count)
		}
	}
	if counts == nil {
		return 0, math.MaxInt32
	}
	return max(int(estimate.Quantile(0.25, counts))-extraCalls, 0), int(estimate.Quantile(0.75, counts)) + extraCalls
}
