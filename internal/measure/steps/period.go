package steps

import (
	"cmp"
	"math"
	"slices"

	"gotuner/internal/job/trace"
	"gotuner/internal/measure/estimate"
)

const (
	// LeastTraffic is the share of its communicator's bytes from which a kind of call has to be a part of the step.
	LeastTraffic = 0.01
	// leastPeriods is how often something must have come back to have a period.
	leastPeriods = 4
	// mostMismatch is the share of the calls that a period may leave unexplained, such as those of evaluations. A
	// forward pass has a quarter of a step's calls or more, so a backward layer leaves too many.
	// The first few periods earn none of it, because so few gaps can be alike by chance.
	mostMismatch = 0.2
	// One size among many that vary has many such chances, and must be exact for longer.
	exactPeriods, exactPeriodsOfOneSize = leastPeriods + 1, 10
)

// A source is the calls of one kind on one communicator.
type source struct {
	comm *trace.File
	Kind
}

// A period is the way in which the calls of one source repeat.
type period struct {
	source
	marks int // its own calls in one period
	calls int // all calls
	nanos float64
}

// findPeriods returns those of the sources that have a share of their communicator's bytes, and repeat from the first
// call to the last.
func findPeriods(calls []call, leastShare float64) (periods []period) {
	for own, places := range placesOfHeavySources(calls, leastShare) {
		exact := exactPeriods
		if own.Bytes != 0 {
			exact = exactPeriodsOfOneSize
		}
		marks := shortestMatchingLag(places, len(calls), exact)
		if marks == 0 {
			continue
		}
		var lengths, nanos []float64
		for i := marks; i < len(places); i += marks {
			lengths = append(lengths, float64(places[i]-places[i-marks]))
			if between := nanosBetween(calls[places[i-marks]], calls[places[i]]); between > 0 {
				nanos = append(nanos, float64(between))
			}
		}
		periods = append(periods, period{own, marks, int(estimate.Median(lengths)), estimate.Median(nanos)})
	}
	return periods
}

// placesOfHeavySources returns where each source has its calls. A call has two sources: of its size, and of any size.
func placesOfHeavySources(calls []call, leastShare float64) map[source][]int {
	places := map[source][]int{}
	bytes, commBytes := map[source]float64{}, map[*trace.File]float64{}
	for i, c := range calls {
		commBytes[c.comm] += float64(c.kind.Bytes)
		for _, own := range []source{{c.comm, c.kind}, {c.comm, c.kind.ofAnySize()}} {
			places[own] = append(places[own], i)
			bytes[own] += float64(c.kind.Bytes)
		}
	}
	for own := range places {
		if bytes[own] < leastShare*commBytes[own.comm] {
			delete(places, own)
		}
	}
	return places
}

// shortestMatchingLag takes the places of a source among so many calls. It returns the least number of its calls after
// which the gaps between them repeat, or 0 if they do not.
//
// The mismatch at a lag is the calls that have no counterpart there: those by which the source begins late or ends
// early, and those by which a gap differs from the gap that lag away. An odd gap differs twice, from both sides.
func shortestMatchingLag(places []int, calls, exact int) int {
	gaps := make([]int, len(places)-1)
	longestFirst := make([]int, len(gaps))
	for i := range gaps {
		gaps[i], longestFirst[i] = places[i+1]-places[i], i
	}
	// A wrong lag mostly shows at the long gaps, which makes it quick to reject.
	slices.SortFunc(longestFirst, func(a, b int) int { return cmp.Compare(gaps[b], gaps[a]) })

	first, last := places[0], places[len(places)-1]
	for lag := 1; leastPeriods*lag <= len(gaps); lag++ {
		length := (lag*(last-first) + len(gaps) - 1) / len(gaps)
		allowed := mostMismatch * float64(max(0, calls-exact*length))
		edge := min(max(length, gaps[longestFirst[0]]), 2*length) // a part of a period at the ends skews the length
		mismatch := float64(max(0, first-edge) + max(0, calls-last-edge))
		for _, i := range longestFirst {
			if mismatch > allowed {
				break
			}
			other := i + lag
			if other >= len(gaps) {
				other = i - lag
			}
			mismatch += math.Abs(float64(gaps[i]-gaps[other])) / 2
		}
		if mismatch <= allowed {
			return lag
		}
	}
	return 0
}
