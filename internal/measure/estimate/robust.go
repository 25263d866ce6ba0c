package estimate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// These are the median and the lower quartile of a value's size, for normal noise of deviation 1.
const (
	MedianOfMagnitude   = 0.6745
	QuartileOfMagnitude = 0.3186
)

// Quantile returns the least of the values that is at or above the given share of them, or 0 if there are none.
func Quantile(share float64, values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return stat.Quantile(share, stat.Empirical, sorted, nil)
}

// Median returns the middle value, the lower of two, or 0 if there are none.
func Median(values []float64) float64 { return Quantile(0.5, values) }

// Deviation returns the standard deviation about zero of most of the values. It passes over NaN, and returns 0 if
// nothing is left.
func Deviation(values []float64) float64 {
	var magnitudes []float64
	for _, value := range values {
		if !math.IsNaN(value) {
			magnitudes = append(magnitudes, math.Abs(value))
		}
	}
	if magnitudes == nil {
		return 0
	}
	slices.Sort(magnitudes)
	return magnitudes[len(magnitudes)/2] / MedianOfMagnitude
}
