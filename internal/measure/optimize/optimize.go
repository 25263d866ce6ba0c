package optimize

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"gotuner/config"
	"gotuner/internal/measure/benchlog"
)

const (
	// falseAlarmRate is the chance allowed for noise to yield any rule at all. When fresh
	// launches will test each rule again, the search can afford to let more through.
	falseAlarmRate         = 0.02
	verifiedFalseAlarmRate = 0.3

	// maxReach is the largest factor by which a rule extends towards the next measured size.
	maxReach = 4
	// slowerTolerance is how much slower a candidate may look where it is said to do no harm.
	slowerTolerance = 0.02
)

const howToMeasure = "run gotuner sweep, or run nccl-tests three times each with nothing forced and with NCCL_ALGO and NCCL_PROTO set, " +
	"into files named like allreduce_default_1.log and allreduce_ring_simple_1.log"

// Options tune the search.
type Options struct {
	MinGain float64 // the share of the default's time that a rule must save
	// Sweep says that the default ran through the plugin like the candidates, and that Verify will follow.
	Sweep bool
}

// Optimize compares every setup's candidates with its default, and returns the rules that are proven.
func Optimize(d *Dataset, options Options) (*Result, error) {
	if d.numSeries > maxSeries {
		return nil, fmt.Errorf("more than the limit of %d combinations of setup, candidate and size; optimize fewer logs at a time", maxSeries)
	}
	result := &Result{Rules: []*Rule{}, Warnings: d.WrongValues()}
	byShape, comparisons := map[shape][]*grid{}, 0
	var grids []*grid
	for _, setup := range d.sortedSetups() {
		switch g := d.newGrid(setup); {
		case g == nil:
			result.Warnings = append(result.Warnings, "no default run to compare with: "+setup.String())
		case g.numPairs() == 0 && !options.Sweep:
			result.Warnings = append(result.Warnings, "no candidate at the default's sizes: "+setup.String())
		default:
			grids, comparisons = append(grids, g), comparisons+g.numPairs()
			byShape[shapeOf(setup)] = append(byShape[shapeOf(setup)], g)
		}
	}
	switch {
	case len(d.setups) == 0:
		return result, errors.New("no usable data; " + howToMeasure)
	case grids == nil:
		return result, errors.New("no setup has both a baseline and a candidate; " + howToMeasure + " (in a CSV, write default as algorithm and protocol)")
	}

	rate := falseAlarmRate
	if options.Sweep {
		rate = verifiedFalseAlarmRate
	}
	for _, g := range grids {
		s := &search{grid: g, minAdvantage: AdvantageOf(options.MinGain), maxChance: rate / float64(comparisons), forcedAlike: options.Sweep}
		s.allowed = func(choice config.Choice, i int) bool {
			return !d.Disqualified(g.setup, choice) && !result.claims(g.setup, g.sizes[i]) &&
				!slices.ContainsFunc(byShape[shapeOf(g.setup)], func(other *grid) bool { return other != g && other.objects(g, choice, i) })
		}
		for _, w := range s.best() {
			result.Rules = append(result.Rules, g.rule(w))
		}
		result.Comparisons = append(result.Comparisons, g.comparison())
		if _, freedom := g.pooledVariance(0, 0); freedom == 0 && g.numPairs() > 0 {
			result.Warnings = append(result.Warnings, "one run per candidate, so the noise is unknown and only large gains at neighbouring sizes count; three runs find more: "+g.setup.String())
		}
	}
	result.annotate()
	return result, nil
}

func (g *grid) numPairs() (pairs int) {
	for _, a := range g.candidates {
		if len(a.counts) > 0 {
			pairs += int(a.counts[0][len(g.sizes)])
		}
	}
	return pairs
}

func sharePipeOps(a, b int) bool { return a == b || a == config.Any || b == config.Any }

// claims reports whether a rule, found on another setup, already decides a size.
func (r *Result) claims(setup benchlog.Setup, size uint64) bool {
	return slices.ContainsFunc(r.Rules, func(rule *Rule) bool { return rule.Covers(setup, size) })
}

// objects reports whether a choice is slower in g round another grid's i-th size.
// A tuner is told neither the data type nor the GPU, so a rule must suit every setup of its shape.
func (g *grid) objects(other *grid, choice config.Choice, i int) bool {
	at := slices.IndexFunc(g.candidates, func(a *arm) bool { return a.choice == choice })
	if at < 0 || !sharePipeOps(g.setup.PipeOps, other.setup.PipeOps) {
		return false
	}
	low, high := other.bounds(i, i)
	for j, _ := slices.BinarySearch(g.sizes, low); j < len(g.sizes) && g.sizes[j] <= high; j++ {
		if g.advantage(g.candidates[at], j) < -slowerTolerance {
			return true
		}
	}
	return false
}

// bounds returns the sizes that a rule for sizes first to last covers: half way to the next measured ones on a log scale.
func (g *grid) bounds(first, last int) (low, high uint64) {
	from, to := float64(g.sizes[first]), float64(g.sizes[last])
	low, high = roundSize(from/math.Sqrt2), roundSize(to*math.Sqrt2)
	if first > 0 {
		below := g.sizes[first-1]
		low = max(roundSize(max(math.Sqrt(from*float64(below)), from/maxReach)), below+1)
	}
	if last+1 < len(g.sizes) {
		above := g.sizes[last+1]
		high = min(roundSize(min(math.Sqrt(to*float64(above)), to*maxReach)), above-1)
	}
	return min(low, g.sizes[first]), max(high, g.sizes[last])
}

// roundSize keeps five significant bits, so that a bound reads well with a unit.
func roundSize(size float64) uint64 {
	whole := uint64(min(size, 1<<63))
	dropped := max(0, bits.Len64(whole)-5)
	return (whole + 1<<dropped/2) >> dropped << dropped
}

func (g *grid) rule(w win) *Rule {
	rule := config.CatchAll()
	rule.Collective, rule.Choice, rule.PipeOps = g.setup.Collective, w.arm.choice, g.setup.PipeOps
	rule.Nodes, rule.Ranks = config.Range{Min: g.setup.Nodes, Max: g.setup.Nodes}, config.Range{Min: g.setup.Ranks, Max: g.setup.Ranks}
	rule.Min.Bytes, rule.Max.Bytes = g.bounds(w.first, w.last)
	evidence, _ := g.evidence(w.arm, w.first, w.last)
	return &Rule{Rule: rule, Text: rule.String(), Setup: g.setup, Evidence: evidence}
}

// evidence also returns the chance that noise alone explains the gain.
func (g *grid) evidence(a *arm, first, last int) (e Evidence, chance float64) {
	e = Evidence{From: g.sizes[first], To: g.sizes[last], Sizes: last - first + 1, LeastGain: 1, Launches: math.MaxInt, DefaultLaunches: math.MaxInt}
	var mean float64
	for i := first; i <= last; i++ {
		mean += g.advantage(a, i) / float64(e.Sizes)
		e.LeastGain = min(e.LeastGain, gainOf(g.advantage(a, i)))
		e.Launches, e.DefaultLaunches = min(e.Launches, a.at[i].launches), min(e.DefaultLaunches, g.baseline.at[i].launches)
	}
	e.Gain = gainOf(mean)
	standardError, freedom := g.noise(a, first, last)
	if freedom == 0 {
		return e, 1
	}
	e.Margin = e.Gain - gainOf(mean-distuv.StudentsT{Sigma: standardError, Nu: freedom}.Quantile(0.975))
	return e, chanceOf(mean, standardError, freedom)
}
