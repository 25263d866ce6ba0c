package sample

import (
	"math"
	"slices"

	"gotuner/internal/measure/estimate"

	"gonum.org/v1/gonum/stat"
)

// A busy network or a slow node makes a time longer, and hardly ever shorter. So the undisturbed times are those near
// the lower quartile, which for up to four launches is the fastest.

const (
	lowerQuartile = 0.25
	// The limit is wider than elsewhere, because it is counted from the fastest times and not from the median. At the
	// usual one, a simulated sweep without any disturbance throws good launches away.
	outlierStdDevs = estimate.OutlierStdDevs + 1
	// enoughInliers is how many launches that agree settle a time, however many others were disturbed.
	enoughInliers = 3
)

func inlierRange(logTimes []float64, stdDev float64) interval {
	reference := estimate.Quantile(lowerQuartile, logTimes)
	return interval{reference - outlierStdDevs*stdDev, reference + outlierStdDevs*stdDev}
}

func (p *Point) setAsideDisturbed() {
	if p.logTimes == nil {
		return
	}
	p.inlierRange = inlierRange(p.logTimes, p.stdDev)
	inliers := p.inliers()
	p.Launches = len(inliers)
	p.SetAside = len(p.logTimes) - p.Launches
	mean := stat.Mean(inliers, nil)
	p.Micros = math.Exp(mean)
	p.level = interval{mean, mean}
	if !p.IsSettled() {
		sorted := slices.Sorted(slices.Values(p.logTimes))
		p.level.high = max(mean, sorted[len(sorted)/2])
	}
}

func (p *Point) inliers() []float64 {
	isOutlier := func(logTime float64) bool { return !p.inlierRange.contains(logTime) }
	return slices.DeleteFunc(slices.Clone(p.logTimes), isOutlier)
}

// IsSettled reports whether enough launches agree. If not, either the few fast ones or the many slow ones may be
// the usual case, and a claim must hold for both.
func (p Point) IsSettled() bool { return p.Launches > p.SetAside || p.Launches >= enoughInliers }
