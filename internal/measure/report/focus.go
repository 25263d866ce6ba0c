package report

import (
	"cmp"
	"slices"

	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
)

// maxNamed is how many candidates a figure tells apart. Its legend has room for them, and the palette nearly.
const maxNamed = 12

// The speed-up panel shows the region around the default, so that neither a hopeless candidate nor a disturbed time
// flattens a gain of a few percent.
const (
	lowestSpeedUp = 0.6
	// The panel's top usually lies between these two.
	lowestTop, highestTop = 1.15, 1.6
	// headroom keeps the highest point off a panel's edge.
	headroom = 1.04
)

// chosenCurves are a table's curves, split into those that a figure names and those that it draws in grey.
type chosenCurves struct {
	named, others []*sample.Curve
}

// chooseCurves names the baseline, the rules' candidates, and then those that look fastest somewhere.
func chooseCurves(s *optimize.SetupResult) chosenCurves {
	hasRule := map[sample.Candidate]bool{}
	for _, rule := range s.Rules {
		hasRule[sample.Forcing(rule.Choice)] = true
	}
	peak := map[*sample.Curve]float64{}
	var withRule, withoutRule []*sample.Curve
	for _, curve := range s.Table.Candidates {
		values := speedUps(s.Table, curve)
		if values == nil {
			continue
		}
		peak[curve] = slices.Max(values)
		if hasRule[curve.Candidate] {
			withRule = append(withRule, curve)
		} else {
			withoutRule = append(withoutRule, curve)
		}
	}
	slices.SortStableFunc(withoutRule, func(a, b *sample.Curve) int { return cmp.Compare(peak[b], peak[a]) })
	ranked := slices.Concat(withRule, withoutRule)
	count := min(maxNamed, len(ranked))
	return chosenCurves{named: append([]*sample.Curve{s.Table.Baseline}, ranked[:count]...), others: ranked[count:]}
}

// speedUps returns a curve's speed-ups at the sizes where it was measured, in ascending order.
func speedUps(table *sample.Table, curve *sample.Curve) (values []float64) {
	for i, point := range curve.Points {
		if point.Launches > 0 {
			values = append(values, table.Baseline.Points[i].Micros/point.Micros)
		}
	}
	slices.Sort(values)
	return values
}

// speedUpWindow cuts off a spike, but neither a rule's gain nor most of a curve.
func speedUpWindow(s *optimize.SetupResult) (bottom, top float64) {
	top = lowestTop
	for _, curve := range s.Table.Candidates {
		if values := speedUps(s.Table, curve); values != nil {
			middle, peak := values[len(values)/2], values[len(values)-1]
			top = max(top, headroom*middle, min(highestTop, headroom*peak))
		}
	}
	for i, size := range s.Table.Sizes {
		tuned := s.Table.Curve(s.CandidateAt(size))
		if tuned != nil && tuned.Points[i].Launches > 0 {
			top = max(top, headroom*s.Table.Baseline.Points[i].Micros/tuned.Points[i].Micros)
		}
	}
	return lowestSpeedUp, top
}
