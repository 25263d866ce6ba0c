package sample

import (
	"maps"
	"math"
	"slices"
)

// A Table is one setup's times, at the sizes where the baseline was measured.
type Table struct {
	Setup      Setup
	Sizes      []uint64 // ascending
	Baseline   *Curve
	Candidates []*Curve
	// Thinned says that some size had more than MaxLaunches launches of a candidate.
	Thinned bool
	// IsControlled is as in the Set.
	IsControlled bool

	byCandidate map[Candidate]*Curve
	stdDev      []float64 // per size; 0 where nothing near it was launched twice
	freedom     float64   // the degrees of freedom behind the noise
	typical     map[Span]float64
}

// A Span is the sizes of a table from index First to index Last, inclusive.
type Span struct {
	First, Last int
}

// At returns the span of one size.
func At(i int) Span { return Span{i, i} }

// Len returns the number of sizes.
func (s Span) Len() int { return s.Last - s.First + 1 }

// Contains reports whether the i-th size is in the span.
func (s Span) Contains(i int) bool { return s.First <= i && i <= s.Last }

// A Curve is one candidate's times at the sizes of a table.
type Curve struct {
	Candidate Candidate
	Points    []Point // one per size

	origin *origin
	sums   noiseSums
}

// A Point sums up a candidate's launches at one size. It is the zero value where there were none.
type Point struct {
	Launches int     // whose times count
	SetAside int     // the disturbed launches, whose times do not
	Micros   float64 // the geometric mean of those that count
	// Fastest and Slowest include the times that were set aside.
	Fastest, Slowest float64
	NCCLChoice       MaybeCell

	logTimes    []float64 // in the order of the launches
	inlierRange interval  // holds the times that count
	stdDev      float64
	// level is where the true time lies, but for noise. It is one value, unless most launches were disturbed.
	level interval
}

// An interval is a range of logarithms of times.
type interval struct {
	low, high float64
}

func (i interval) contains(logTime float64) bool { return i.low <= logTime && logTime <= i.high }

// Table returns a setup's times, or nil if it has no baseline.
func (set *Set) Table(setup Setup) *Table {
	byCandidate := set.setups[setup]
	if byCandidate[Baseline] == nil {
		return nil
	}
	t := &Table{Setup: setup, byCandidate: map[Candidate]*Curve{}, typical: map[Span]float64{}}
	t.IsControlled = set.IsControlled
	t.Sizes = slices.Sorted(maps.Keys(byCandidate[Baseline]))
	for _, candidate := range slices.SortedFunc(maps.Keys(byCandidate), compareCandidates) {
		t.addCurve(candidate, byCandidate[candidate], set.origins[setup][candidate])
	}
	t.stdDev = t.measureStdDev(amongAllTimes)
	for _, curve := range t.Curves() {
		for i := range curve.Points {
			curve.Points[i].setAsideDisturbed()
		}
	}
	t.measureStdDev(amongInliers)
	for _, curve := range t.Curves() {
		curve.sums = newNoiseSums(curve.Points)
		t.freedom += float64(max(0, curve.mostLaunches()-1))
	}
	return t
}

func (t *Table) addCurve(candidate Candidate, bySize map[uint64]*series, origin *origin) {
	curve := &Curve{Candidate: candidate, Points: make([]Point, len(t.Sizes)), origin: origin}
	for i, size := range t.Sizes {
		s := bySize[size]
		if s == nil {
			continue
		}
		curve.Points[i] = Point{
			Fastest:    math.Exp(slices.Min(s.logTimes)),
			Slowest:    math.Exp(slices.Max(s.logTimes)),
			NCCLChoice: s.ncclChoice,
			logTimes:   s.logTimes,
		}
		t.Thinned = t.Thinned || s.launches > MaxLaunches
	}
	t.byCandidate[candidate] = curve
	if candidate == Baseline {
		t.Baseline = curve
	} else {
		t.Candidates = append(t.Candidates, curve)
	}
}

// Curve returns a candidate's or the baseline's times, or nil if it has none.
func (t *Table) Curve(candidate Candidate) *Curve { return t.byCandidate[candidate] }

// Curves returns the baseline's times, and then the candidates'.
func (t *Table) Curves() []*Curve { return append([]*Curve{t.Baseline}, t.Candidates...) }

// Covers reports whether the curve has a time at every size of a span.
func (c *Curve) Covers(span Span) bool {
	return !slices.ContainsFunc(c.Points[span.First:span.Last+1], func(p Point) bool { return p.Launches == 0 })
}

// IsRepeated reports whether some size was launched twice. If none was, the only launch may have been a slow one.
func (c *Curve) IsRepeated() bool { return len(c.sums.deviations) > 1 }

func (c *Curve) mostLaunches() (most int) {
	for _, point := range c.Points {
		most = max(most, point.Launches)
	}
	return most
}

// NumComparisons counts the pairs of a candidate and a size that can be compared with the baseline.
func (t *Table) NumComparisons() (count int) {
	for _, curve := range t.Candidates {
		for _, point := range curve.Points {
			count += min(point.Launches, 1)
		}
	}
	return count
}
