package sample

import (
	"math"
	"slices"

	"gotuner/internal/measure/estimate"
)

// This file measures the standard deviation of an undisturbed launch's time at one size. That comes from a quantile of
// the gaps between two launches of the same candidate, which a few wide gaps cannot move.

const (
	// minStdDev is the least that is believed, so that launches that happen to agree do not prove too much.
	minStdDev = 0.004

	// enoughGaps is how many gaps give a usable quantile: those of three launches at two sizes.
	enoughGaps = 6
	// Neighbouring sizes are about as noisy, so a size borrows their gaps. It reaches further if they have few.
	usualNeighbours = 2
	maxNeighbours   = 8
	// A single curve has few gaps, so it borrows from more sizes.
	curveNeighbours = 4
	// clearlyNoisier is a ratio of two standard deviations that a few gaps seldom reach by chance.
	clearlyNoisier = 2.5
)

// An estimator is a way to measure the standard deviation.
type estimator struct {
	timesOf func(*Point) []float64
	share   float64 // of the gaps that lie below the quantile
	// atUnitStdDev is that quantile for normal noise of deviation 1, whose gaps have the deviation sqrt(2).
	atUnitStdDev float64
}

var (
	// Among all times, most gaps may involve a disturbed one, so only the lower quartile can be trusted.
	amongAllTimes = estimator{
		func(p *Point) []float64 { return p.logTimes }, lowerQuartile, estimate.QuartileOfMagnitude * math.Sqrt2,
	}
	// Among the undisturbed times the median serves, which is more precise.
	amongInliers = estimator{(*Point).inliers, 0.5, estimate.MedianOfMagnitude * math.Sqrt2}
)

// measureStdDev returns each size's standard deviation over all curves, and gives each point its own. That is the
// size's, unless the point's curve is clearly noisier, so that steady candidates cannot hide a noisy one.
func (t *Table) measureStdDev(e estimator) (bySize []float64) {
	curves := t.Curves()
	ownGaps := make([][][]float64, len(curves))
	allGaps := make([][]float64, len(t.Sizes))
	for n, curve := range curves {
		for i := range curve.Points {
			gaps := gapsBetween(e.timesOf(&curve.Points[i]))
			ownGaps[n] = append(ownGaps[n], gaps)
			allGaps[i] = append(allGaps[i], gaps...)
		}
	}
	bySize = make([]float64, len(t.Sizes))
	for i := range t.Sizes {
		bySize[i] = e.unlessClearlyNoisier(e.stdDevOf(enoughNear(allGaps, i)), allGaps[i])
		for n, curve := range curves {
			curve.Points[i].stdDev = e.unlessClearlyNoisier(bySize[i], near(ownGaps[n], i, curveNeighbours))
		}
	}
	return bySize
}

// unlessClearlyNoisier returns a standard deviation that was measured on many gaps, or that of a few which contradict
// it.
func (e estimator) unlessClearlyNoisier(stdDev float64, fewGaps []float64) float64 {
	own := e.stdDevOf(fewGaps)
	if len(fewGaps) >= enoughGaps && own > clearlyNoisier*stdDev {
		return own
	}
	return stdDev
}

func (e estimator) stdDevOf(gaps []float64) float64 {
	if len(gaps) == 0 {
		return 0
	}
	return max(minStdDev, estimate.Quantile(e.share, gaps)/e.atUnitStdDev)
}

// gapsBetween returns the gap from each time to the next, and from the last to the first.
func gapsBetween(logTimes []float64) (gaps []float64) {
	for k := 1; k < len(logTimes); k++ {
		gaps = append(gaps, math.Abs(logTimes[k]-logTimes[k-1]))
	}
	if last := len(logTimes) - 1; last > 1 {
		gaps = append(gaps, math.Abs(logTimes[last]-logTimes[0]))
	}
	return gaps
}

func near(gapsBySize [][]float64, i, neighbours int) []float64 {
	return slices.Concat(gapsBySize[max(0, i-neighbours):min(len(gapsBySize), i+neighbours+1)]...)
}

func enoughNear(gapsBySize [][]float64, i int) (gaps []float64) {
	for neighbours := usualNeighbours; neighbours <= maxNeighbours && len(gaps) < 2*enoughGaps; neighbours++ {
		gaps = near(gapsBySize, i, neighbours)
	}
	return gaps
}
