package optimize

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"gotuner/config"
	"gotuner/internal/measure/benchlog"
)

const (
	// noiseFloor keeps launches that happen to agree from proving too much.
	noiseFloor = 0.004
	// wantedFreedom is how many degrees of freedom make a variance stand without its neighbours' help.
	wantedFreedom = 12
	// maxNoiseRatio keeps a far noisier neighbour, such as a size bound by launch time, from giving that help.
	maxNoiseRatio = 16
)

// A grid is one setup's measurements, at the sizes that have a default.
type grid struct {
	setup      benchlog.Setup
	sizes      []uint64
	baseline   *arm
	candidates []*arm
	// varianceSums holds prefix sums of each size's variance between launches.
	varianceSums []float64
}

// An arm is one choice's row of a grid. Its k-th launches at different sizes count as one launch.
type arm struct {
	choice config.Choice
	at     []*series   // per size; nil where it was not measured
	sums   [][]float64 // per launch: prefix sums over sizes
	counts [][]int32   // per launch: prefix counts of the sizes that it has
}

// newGrid returns nil for a setup without a default.
func (d *Dataset) newGrid(setup benchlog.Setup) *grid {
	choices := d.setups[setup]
	if choices[benchlog.Default] == nil {
		return nil
	}
	g := &grid{setup: setup, sizes: slices.Sorted(maps.Keys(choices[benchlog.Default])), varianceSums: []float64{0}}
	for _, choice := range slices.SortedFunc(maps.Keys(choices), compareChoices) {
		if a := g.newArm(choice, choices[choice]); choice == benchlog.Default {
			g.baseline = a
		} else {
			g.candidates = append(g.candidates, a)
		}
	}
	for i := range g.sizes {
		variance, _ := g.pooledVariance(i, i)
		g.varianceSums = append(g.varianceSums, g.varianceSums[i]+variance)
	}
	return g
}

func (g *grid) newArm(choice config.Choice, bySize map[uint64]*series) *arm {
	a := &arm{choice: choice}
	launches := 0
	for _, size := range g.sizes {
		if a.at = append(a.at, bySize[size]); bySize[size] != nil {
			launches = max(launches, len(bySize[size].kept))
		}
	}
	for k := range launches {
		sums, counts := make([]float64, len(g.sizes)+1), make([]int32, len(g.sizes)+1)
		for i, s := range a.at {
			if sums[i+1], counts[i+1] = sums[i], counts[i]; s != nil && k < len(s.kept) {
				sums[i+1], counts[i+1] = sums[i]+s.kept[k], counts[i]+1
			}
		}
		a.sums, a.counts = append(a.sums, sums), append(a.counts, counts)
	}
	return a
}

// spread returns the variance between launches of their mean over sizes first to last, and how many launches have them all.
func (a *arm) spread(first, last int) (variance float64, launches int) {
	var buffer [maxKept]float64
	means, width := buffer[:0], last-first+1
	for k := 0; k < len(a.sums) && int(a.counts[k][last+1]-a.counts[k][first]) == width; k++ {
		means = append(means, (a.sums[k][last+1]-a.sums[k][first])/float64(width))
	}
	if len(means) < 2 {
		return 0, len(means)
	}
	return stat.Variance(means, nil), len(means)
}

// pooledVariance pools spread over all choices.
func (g *grid) pooledVariance(first, last int) (variance, freedom float64) {
	add := func(a *arm) {
		if v, launches := a.spread(first, last); launches > 1 {
			variance, freedom = variance+v*float64(launches-1), freedom+float64(launches-1)
		}
	}
	add(g.baseline)
	for _, a := range g.candidates {
		add(a)
	}
	return variance / max(freedom, 1), freedom
}

func (g *grid) meanVariance(first, last int) float64 {
	return (g.varianceSums[last+1] - g.varianceSums[first]) / float64(last-first+1)
}

// launchVariance is pooledVariance, steadied by the neighbouring sizes when there are few launches.
// Over the wider window it separates what shifts a whole launch, which no number of sizes averages out, from the rest.
func (g *grid) launchVariance(first, last int) (variance, freedom float64) {
	variance, freedom = g.pooledVariance(first, last)
	if freedom == 0 {
		return 0, 0
	}
	margin := int(wantedFreedom / freedom)
	low, high, tooNoisy := first, last, maxNoiseRatio*max(g.meanVariance(first, last), noiseFloor*noiseFloor)
	for low > max(0, first-margin) && g.meanVariance(low-1, low-1) < tooNoisy {
		low--
	}
	for high < min(len(g.sizes)-1, last+margin) && g.meanVariance(high+1, high+1) < tooNoisy {
		high++
	}
	width, window := float64(last-first+1), float64(high-low+1)
	shared, sharedFreedom := g.pooledVariance(low, high)
	if width == window || sharedFreedom == 0 {
		return variance, freedom
	}
	own := max(0, g.meanVariance(low, high)-shared) * (1/width - 1/window) / (1 - 1/window)
	if shared+own > 0 {
		// Satterthwaite's approximation.
		freedom = (shared + own) * (shared + own) / (shared*shared/sharedFreedom + own*own/(sharedFreedom*(window-1)))
	}
	return max(variance, shared+own), freedom
}

// noise returns the standard error of a candidate's mean advantage over sizes first to last. With no freedom it is unknown.
func (g *grid) noise(a *arm, first, last int) (standardError, freedom float64) {
	variance, freedom := g.launchVariance(first, last)
	baseVariance, baseLaunches := g.baseline.spread(first, last)
	ownVariance, ownLaunches := a.spread(first, last)
	n, m := float64(baseLaunches), float64(ownLaunches)
	// Calm losers must not vouch for a pair that is noisy itself.
	return math.Sqrt(max(max(variance, noiseFloor*noiseFloor)*(1/n+1/m), baseVariance/n+ownVariance/m)), freedom
}

// advantage returns how much faster than the default a candidate is at a size, or NaN if it was not measured.
func (g *grid) advantage(a *arm, i int) float64 {
	if a.at[i] == nil {
		return math.NaN()
	}
	return g.baseline.at[i].mean() - a.at[i].mean()
}

// gainOf turns an advantage into the share of the default's time that is saved.
func gainOf(advantage float64) float64 { return -math.Expm1(-advantage) }

// AdvantageOf turns a share of the default's time into a difference of logarithms.
func AdvantageOf(gain float64) float64 { return -math.Log1p(-gain) }
