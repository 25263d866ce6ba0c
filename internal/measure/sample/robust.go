package sample

import "math"

// deviationsPerMedian turns the median magnitude of normal noise into its standard deviation.
const deviationsPerMedian = 1.4826

// Quantile returns the least of the values that is at or above the given share of them, or 0 if there are none.
func Quantile(share float64, values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return quantile(share, values)
}

// Median returns the middle value, the lower of two, or 0 if there are none.
func Median(values []float64) float64 { return Quantile(0.5, values) }

// SuccessiveScatter estimates the relative standard deviation of a series of positive times. It takes the median
// difference between neighbours, so that neither drift nor a few stalls count.
func SuccessiveScatter(times []float64) float64 {
	var differences []float64
	for i := 1; i < len(times); i++ {
		differences = append(differences, math.Abs(math.Log(times[i]/times[i-1])))
	}
	return deviationsPerMedian * Median(differences) / math.Sqrt2
}
