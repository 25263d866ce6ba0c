package sample

import (
	"math"
	"slices"

	"gotuner/internal/measure/estimate"
)

// The scatter is the standard deviation of a calm launch's time at one size. It comes from a quantile of the gaps
// between two launches of the same candidate, which a few wide gaps cannot move.

const (
	// minScatter is the least that is believed, so that launches that happen to agree do not prove too much.
	minScatter = 0.004

	// enoughGaps is how many gaps give a usable quantile: those of three launches at two sizes.
	enoughGaps = 6
	// Neighbouring sizes are about as noisy, so a size borrows their gaps. It reaches further if they have few.
	usualReach = 2
	maxReach   = 8
	// A single curve has few gaps, so it borrows from more sizes.
	curveReach = 4
	// clearlyNoisier is a ratio of two scatters that a few gaps seldom reach by chance.
	clearlyNoisier = 2.5
)

// An estimator is a way to measure the scatter.
type estimator struct {
	timesOf func(*Point) []float64
	share   float64 // of the gaps that lie below the quantile
	// atUnitScatter is that quantile for normal noise of deviation 1, whose gaps have the deviation sqrt(2).
	atUnitScatter float64
}

var (
	// Among all times, most gaps may involve a disturbed one, so only the lower quartile can be trusted.
	amongAllTimes = estimator{
		func(p *Point) []float64 { return p.logTimes }, lowerQuartile, estimate.QuartileOfMagnitude * math.Sqrt2,
	}
	// Among the calm times the median serves, which is more precise.
	amongCalmTimes = estimator{(*Point).calmTimes, 0.5, estimate.MedianOfMagnitude * math.Sqrt2}
)

// measureScatter returns each size's scatter over all curves, and gives each point its own. That is the size's,
// unless the point's curve is clearly noisier, so that steady candidates cannot hide a noisy one.
func (t *Table) measureScatter(e estimator) (bySize []float64) {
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
		bySize[i] = e.unlessClearlyNoisier(e.scatterOf(enoughNear(allGaps, i)), allGaps[i])
		for n, curve := range curves {
			curve.Points[i].scatter = e.unlessClearlyNoisier(bySize[i], near(ownGaps[n], i, curveReach))
		}
	}
	return bySize
}

// unlessClearlyNoisier returns a scatter that was measured on many gaps, or that of a few which contradict it.
func (e estimator) unlessClearlyNoisier(scatter float64, fewGaps []float64) float64 {
	own := e.scatterOf(fewGaps)
	if len(fewGaps) >= enoughGaps && own > clearlyNoisier*scatter {
		return own
	}
	return scatter
}

func (e estimator) scatterOf(gaps []float64) float64 {
	if len(gaps) == 0 {
		return 0
	}
	return max(minScatter, estimate.Quantile(e.share, gaps)/e.atUnitScatter)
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

func near(gapsBySize [][]float64, i, reach int) []float64 {
	return slices.Concat(gapsBySize[max(0, i-reach):min(len(gapsBySize), i+reach+1)]...)
}

func enoughNear(gapsBySize [][]float64, i int) (gaps []float64) {
	for reach := usualReach; reach <= maxReach && len(gaps) < 2*enoughGaps; reach++ {
		gaps = near(gapsBySize, i, reach)
	}
	return gaps
}
