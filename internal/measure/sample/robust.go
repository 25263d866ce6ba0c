package sample

// medianOfMagnitude is the median size of a value, for normal noise of deviation 1.
const medianOfMagnitude = 0.6745

// Quantile returns the least of the values that is at or above the given share of them, or 0 if there are none.
func Quantile(share float64, values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return quantile(share, values)
}

// Median returns the middle value, the lower of two, or 0 if there are none.
func Median(values []float64) float64 { return Quantile(0.5, values) }
