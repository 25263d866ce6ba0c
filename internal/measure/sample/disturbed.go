package sample

import (
	"math"
	"slices"

	"gotuner/internal/measure/estimate"

	"gonum.org/v1/gonum/stat"
)

// A busy network or a slow node makes a time longer, and hardly ever shorter. So the calm times are those near the
// lower quartile, which for up to four launches is the fastest.

const (
	lowerQuartile = 0.25
	// calmScatters is how far from the lower quartile a time still counts. Normal noise keeps three launches within
	// that in 99.9% of cases.
	calmScatters = 5
	// enoughCalm is how many launches that agree settle a time, however many others were disturbed.
	enoughCalm = 3
)

func calmInterval(logTimes []float64, scatter float64) interval {
	reference := estimate.Quantile(lowerQuartile, logTimes)
	return interval{reference - calmScatters*scatter, reference + calmScatters*scatter}
}

func (p *Point) setAsideDisturbed() {
	if p.logTimes == nil {
		return
	}
	p.calm = calmInterval(p.logTimes, p.scatter)
	calmTimes := p.calmTimes()
	p.Launches = len(calmTimes)
	p.SetAside = len(p.logTimes) - p.Launches
	mean := stat.Mean(calmTimes, nil)
	p.Micros = math.Exp(mean)
	p.level = interval{mean, mean}
	if !p.IsSettled() {
		sorted := slices.Sorted(slices.Values(p.logTimes))
		p.level.high = max(mean, sorted[len(sorted)/2])
	}
}

func (p *Point) calmTimes() []float64 {
	return slices.DeleteFunc(slices.Clone(p.logTimes), func(logTime float64) bool { return !p.calm.contains(logTime) })
}

// IsSettled reports whether enough launches agree. If not, either the few fast ones or the many slow ones may be
// the usual case, and a claim must hold for both.
func (p Point) IsSettled() bool { return p.Launches > p.SetAside || p.Launches >= enoughCalm }
