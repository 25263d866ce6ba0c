package sample

import (
	"math"

	"gonum.org/v1/gonum/stat"
)

const (
	// noiseFloor is the least deviation that is believed, so that launches that happen to agree do not prove too much.
	noiseFloor = 0.004
	// wantedFreedom is how many degrees of freedom let a variance stand without help from neighbouring sizes.
	wantedFreedom = 12
	// maxNoiseRatio keeps a far noisier neighbour, such as a size bound by launch time, from giving that help.
	maxNoiseRatio = 16
)

// Noise returns the noise in a candidate's mean advantage over a span that it covers.
func (t *Table) Noise(curve *Curve, span Span) Noise {
	pooled, freedom := t.launchVariance(span)
	baselineVariance, baselineLaunches := t.Baseline.variance(span)
	ownVariance, ownLaunches := curve.variance(span)
	n, m := float64(baselineLaunches), float64(ownLaunches)

	// Use the pair's own variance when it exceeds the pooled one, so that steady candidates cannot hide a noisy pair.
	fromPool := max(pooled, noiseFloor*noiseFloor) * (1/n + 1/m)
	fromPair := baselineVariance/n + ownVariance/m
	return Noise{StandardError: math.Sqrt(max(fromPool, fromPair)), freedom: freedom}
}

// HasRepeats reports whether anything was launched twice.
func (t *Table) HasRepeats() bool {
	_, freedom := t.pooledVariance(At(0))
	return freedom > 0
}

// variance returns the variance between launches of their mean over a span, and how many launches cover that span.
func (c *Curve) variance(span Span) (variance float64, launches int) {
	var buffer [maxKept]float64
	means := buffer[:0]
	for k, counts := range c.launchCounts {
		if int(counts[span.Last+1]-counts[span.First]) < span.Len() {
			break
		}
		sum := c.launchSums[k][span.Last+1] - c.launchSums[k][span.First]
		means = append(means, sum/float64(span.Len()))
	}
	if len(means) < 2 {
		return 0, len(means)
	}
	return stat.Variance(means, nil), len(means)
}

// pooledVariance averages the variance of all curves, each by its degrees of freedom.
func (t *Table) pooledVariance(span Span) (variance, freedom float64) {
	for _, curve := range t.Curves() {
		own, launches := curve.variance(span)
		if launches > 1 {
			variance += own * float64(launches-1)
			freedom += float64(launches - 1)
		}
	}
	return variance / max(freedom, 1), freedom
}

func (t *Table) meanVariance(span Span) float64 {
	return (t.varianceSums[span.Last+1] - t.varianceSums[span.First]) / float64(span.Len())
}

// launchVariance is pooledVariance, steadied by the neighbouring sizes when there are few launches.
// Over the wider window it separates what shifts a whole launch, which no number of sizes averages out, from the rest.
func (t *Table) launchVariance(span Span) (variance, freedom float64) {
	variance, freedom = t.pooledVariance(span)
	if freedom == 0 {
		return 0, 0
	}
	window := t.widen(span, int(wantedFreedom/freedom))
	shared, sharedFreedom := t.pooledVariance(window)
	if window == span || sharedFreedom == 0 {
		return variance, freedom
	}
	width, windowWidth := float64(span.Len()), float64(window.Len())
	own := max(0, t.meanVariance(window)-shared) * (1/width - 1/windowWidth) / (1 - 1/windowWidth)
	if shared+own > 0 {
		// Satterthwaite's approximation for the degrees of freedom of a sum of variances.
		freedom = (shared + own) * (shared + own) /
			(shared*shared/sharedFreedom + own*own/(sharedFreedom*(windowWidth-1)))
	}
	return max(variance, shared+own), freedom
}

// widen adds up to reach sizes on each side of a span, and stops at one that is far noisier.
func (t *Table) widen(span Span, reach int) Span {
	tooNoisy := maxNoiseRatio * max(t.meanVariance(span), noiseFloor*noiseFloor)
	window := span
	for window.First > max(0, span.First-reach) && t.meanVariance(At(window.First-1)) < tooNoisy {
		window.First--
	}
	for window.Last < min(len(t.Sizes)-1, span.Last+reach) && t.meanVariance(At(window.Last+1)) < tooNoisy {
		window.Last++
	}
	return window
}
