package sample

import (
	"math"

	"gotuner/internal/measure/estimate"
)

const (
	// roughnessNeighbours is how many sizes on each side of a span count towards its roughness.
	roughnessNeighbours = 4

	// A difference of two values has sqrt(2) times their deviation, and a second difference of three has sqrt(6).
	jumpDeviation = math.Sqrt2
	bendDeviation = 2.4495
)

// Roughness estimates the noise in a candidate's advantage when nothing was launched twice.
// True curves are smooth, so their unevenness from size to size is taken for noise.
func (t *Table) Roughness(curve *Curve, span Span) float64 {
	var jumps, bends []float64
	for i := max(1, span.First-roughnessNeighbours); i <= min(len(t.Sizes)-1, span.Last+roughnessNeighbours); i++ {
		// The jumps at the span's ends are the gain itself.
		if i != span.First && i != span.Last+1 {
			jumps = append(jumps, t.Advantage(curve, i)-t.Advantage(curve, i-1))
		}
		// Another candidate may be losing ground steadily, so only the bends in its curve count.
		for _, other := range t.Candidates {
			if other != curve && i >= 2 {
				bends = append(bends, t.Advantage(other, i)-2*t.Advantage(other, i-1)+t.Advantage(other, i-2))
			}
		}
	}
	return max(estimate.Deviation(jumps)/jumpDeviation, estimate.Deviation(bends)/bendDeviation)
}
