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

	byCandidate map[Candidate]*Curve
	// varianceSums[i] adds up the variances between launches of the sizes before the i-th.
	varianceSums []float64
}

// A Span is the sizes of a table from index First to index Last, inclusive.
type Span struct {
	First, Last int
}

// At returns the span of one size.
func At(i int) Span { return Span{i, i} }

// Len returns the number of sizes.
func (s Span) Len() int { return s.Last - s.First + 1 }

// A Curve is one candidate's times at the sizes of a table.
type Curve struct {
	Candidate Candidate
	Points    []Point // one per size

	// The k-th times at all sizes count as the k-th launch. Each has running totals over the sizes.
	launchSums   [][]float64
	launchCounts [][]int32
}

// A Point sums up a candidate's launches at one size. It is the zero value where there were none.
type Point struct {
	Launches         int
	Micros           float64 // the geometric mean
	Fastest, Slowest float64
	NCCLChoice       MaybeCell
}

// Table returns a setup's times, or nil if it has no baseline.
func (set *Set) Table(setup Setup) *Table {
	byCandidate := set.setups[setup]
	if byCandidate[Baseline] == nil {
		return nil
	}
	t := &Table{Setup: setup, Sizes: slices.Sorted(maps.Keys(byCandidate[Baseline]))}
	t.byCandidate = map[Candidate]*Curve{}
	for _, candidate := range slices.SortedFunc(maps.Keys(byCandidate), compareCandidates) {
		curve := t.newCurve(candidate, byCandidate[candidate])
		t.byCandidate[candidate] = curve
		if candidate == Baseline {
			t.Baseline = curve
		} else {
			t.Candidates = append(t.Candidates, curve)
		}
	}
	t.varianceSums = make([]float64, len(t.Sizes)+1)
	for i := range t.Sizes {
		variance, _ := t.pooledVariance(At(i))
		t.varianceSums[i+1] = t.varianceSums[i] + variance
	}
	return t
}

func (t *Table) newCurve(candidate Candidate, bySize map[uint64]*series) *Curve {
	curve := &Curve{Candidate: candidate, Points: make([]Point, len(t.Sizes))}
	mostKept := 0
	for i, size := range t.Sizes {
		if s := bySize[size]; s != nil {
			curve.Points[i] = Point{
				Launches:   s.launches,
				Micros:     math.Exp(s.mean()),
				Fastest:    math.Exp(slices.Min(s.kept)),
				Slowest:    math.Exp(slices.Max(s.kept)),
				NCCLChoice: s.ncclChoice,
			}
			mostKept = max(mostKept, len(s.kept))
		}
	}
	for k := range mostKept {
		sums := make([]float64, len(t.Sizes)+1)
		counts := make([]int32, len(t.Sizes)+1)
		for i, size := range t.Sizes {
			sums[i+1], counts[i+1] = sums[i], counts[i]
			if s := bySize[size]; s != nil && k < len(s.kept) {
				sums[i+1] += s.kept[k]
				counts[i+1]++
			}
		}
		curve.launchSums = append(curve.launchSums, sums)
		curve.launchCounts = append(curve.launchCounts, counts)
	}
	return curve
}

// Curve returns a candidate's or the baseline's times, or nil if it has none.
func (t *Table) Curve(candidate Candidate) *Curve { return t.byCandidate[candidate] }

// Curves returns the baseline's times, and then the candidates'.
func (t *Table) Curves() []*Curve { return append([]*Curve{t.Baseline}, t.Candidates...) }

// Covers reports whether the curve has a time at every size of a span.
func (c *Curve) Covers(span Span) bool {
	return !slices.ContainsFunc(c.Points[span.First:span.Last+1], func(p Point) bool { return p.Launches == 0 })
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
