package steps

import (
	"math"
	"time"

	"gotuner/internal/measure/estimate"
)

const (
	// shortestTimed is the least that is worth timing by itself.
	shortestTimed = 10 * time.Millisecond
	// The standard deviation of fewer pairs of steps is often small by chance.
	leastPairs = 20
)

// ForTiming returns a pattern whose Steps each hold several of the job's, if that makes them easier to compare: if they
// are very short, or if a long one is made up for by the next.
func (pattern Pattern) ForTiming(p *Process) Pattern {
	cut := pattern.Cut(p)
	joined := int(math.Ceil(float64(shortestTimed) / max(MedianNanos(cut), 1)))
	// Pairs of independent steps have 0.7 times the relative standard deviation of single ones.
	singles := TypicalNanos(cut)
	if pairs := sumsOfPairs(singles); len(pairs) >= leastPairs &&
		3*estimate.SuccessiveStdDev(pairs) < estimate.SuccessiveStdDev(singles) {
		joined += joined % 2
	}
	joined = max(1, min(joined, len(cut)/Opening))
	pattern.Marks *= joined
	pattern.JobSteps *= joined
	pattern.FewestCalls *= joined
	pattern.MostCalls *= joined
	return pattern
}
