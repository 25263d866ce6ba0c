package sample

import (
	"math"
	"slices"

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
	// A launch is disturbed as a whole if this share of its times are, among those that can be checked.
	disturbedShare = 1.0 / 3
)

func calmInterval(logTimes []float64, scatter float64) interval {
	reference := quantile(lowerQuartile, logTimes)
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

// Calm returns the launches that were not disturbed as a whole.
//
// A time can be checked only against other launches of its candidate and size. But a launch that was slow at those
// times was probably slow at its others too, so a caller that can launch again should leave all of it out.
func Calm(launches []*Launch) (calm []*Launch) {
	set := NewSet(launches...)
	tables := map[Setup]*Table{}
	for _, setup := range set.Setups() {
		tables[setup] = set.Table(setup)
	}
	for _, launch := range launches {
		if !isDisturbed(launch, tables) {
			calm = append(calm, launch)
		}
	}
	return calm
}

func isDisturbed(launch *Launch, tables map[Setup]*Table) bool {
	checked, disturbed := 0, 0
	for _, s := range launch.Samples {
		table := tables[launch.SetupOf(s)]
		if table == nil {
			continue
		}
		i, found := slices.BinarySearch(table.Sizes, s.Bytes)
		if !found {
			continue
		}
		logTimes := table.Curve(s.Candidate).Points[i].logTimes
		if len(logTimes) < 2 {
			continue
		}
		checked++
		// The curve's own scatter would not do here, because this very launch may have raised it.
		if !calmInterval(logTimes, table.scatter[i]).contains(math.Log(s.Micros)) {
			disturbed++
		}
	}
	// One time of several can be an outlier by itself.
	isMoreThanAnOutlier := disturbed > 1 || checked == 1
	return isMoreThanAnOutlier && float64(disturbed) >= disturbedShare*float64(checked)
}
