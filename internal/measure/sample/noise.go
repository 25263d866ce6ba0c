package sample

import (
	"math"

	"gotuner/internal/measure/estimate"
)

// Noise returns the noise in a candidate's mean advantage over a span that it covers.
//
// Whatever shifts a whole launch moves all its sizes together, so more sizes do not average it out. The noise
// therefore comes from how the launches' means over the span differ.
func (t *Table) Noise(curve *Curve, span Span) estimate.Noise {
	if !t.Baseline.IsRepeated() || t.stdDev[span.First] == 0 || t.stdDev[span.Last] == 0 {
		return estimate.Noise{}
	}
	variance := t.varianceOfMean(t.Baseline, span) + t.varianceOfMean(curve, span)
	return estimate.Noise{StandardError: math.Sqrt(variance), Freedom: max(t.freedom, 1)}
}

// varianceOfMean does not trust a curve's own few launches alone, because they can agree or differ by luck.
// It meets the median curve half way, and takes no less than the standard deviation of the single sizes must cause.
func (t *Table) varianceOfMean(curve *Curve, span Span) float64 {
	measured := (curve.sums.variance(span) + t.typicalVariance(span)) / 2
	fromSizes := curve.sums.timeVariance.mean(span) / float64(span.Len())
	betweenLaunches := max(measured, fromSizes, minStdDev*minStdDev)
	return betweenLaunches / curve.sums.launches(span)
}

// typicalVariance returns the median of the curves' variances, which no single curve can raise or lower much.
func (t *Table) typicalVariance(span Span) float64 {
	if known, ok := t.typical[span]; ok {
		return known
	}
	var variances []float64
	for _, curve := range t.Curves() {
		if curve.sums.repeated.mean(span) == 1 {
			variances = append(variances, curve.sums.variance(span)/medianShare(curve.sums.launches(span)-1))
		}
	}
	t.typical[span] = estimate.Median(variances)
	return t.typical[span]
}

// medianShare returns the median of a variance's estimate, as a share of the true variance.
// This is Wilson and Hilferty's approximation for the chi-squared distribution.
func medianShare(freedom float64) float64 {
	cubeRoot := 1 - 2/(9*freedom)
	return cubeRoot * cubeRoot * cubeRoot
}

// A runningSum holds at each index the sum of a value over the sizes before it. That makes any span's mean quick.
type runningSum []float64

func sumOver(points []Point, value func(*Point) float64) runningSum {
	sums := make(runningSum, len(points)+1)
	for i := range points {
		sums[i+1] = sums[i] + value(&points[i])
	}
	return sums
}

func (s runningSum) mean(span Span) float64 {
	return (s[span.Last+1] - s[span.First]) / float64(span.Len())
}

// noiseSums hold what a curve's noise over any span is computed from.
type noiseSums struct {
	// deviations has an entry per launch. The k-th times at all sizes count as the k-th launch.
	deviations      []runningSum
	inverseLaunches runningSum
	timeVariance    runningSum
	repeated        runningSum // 1 for a size with two undisturbed launches or more
}

func newNoiseSums(points []Point) noiseSums {
	sums := noiseSums{
		inverseLaunches: sumOver(points, func(p *Point) float64 { return 1 / float64(max(p.Launches, 1)) }),
		timeVariance:    sumOver(points, func(p *Point) float64 { return p.stdDev * p.stdDev }),
		repeated:        sumOver(points, func(p *Point) float64 { return float64(min(p.Launches/2, 1)) }),
	}
	launches := 0
	for _, point := range points {
		launches = max(launches, len(point.logTimes))
	}
	for k := range launches {
		sums.deviations = append(sums.deviations, sumOver(points, func(p *Point) float64 { return p.deviation(k) }))
	}
	return sums
}

// deviation returns how far the k-th time is from the mean, or 0 if it does not count. It is scaled so that the
// squares of all deviations add up to the variance of that mean.
func (p *Point) deviation(k int) float64 {
	if p.Launches < 2 || k >= len(p.logTimes) || !p.inlierRange.contains(p.logTimes[k]) {
		return 0
	}
	return (p.logTimes[k] - p.level.low) / math.Sqrt(float64(p.Launches*(p.Launches-1)))
}

// launches returns the harmonic mean of the sizes' undisturbed launches.
func (s noiseSums) launches(span Span) float64 { return 1 / s.inverseLaunches.mean(span) }

// variance returns the variance between launches of their mean over a span.
func (s noiseSums) variance(span Span) float64 {
	ofTheMean := 0.0
	for _, launch := range s.deviations {
		deviation := launch.mean(span)
		ofTheMean += deviation * deviation
	}
	return ofTheMean * s.launches(span)
}
