package estimate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// A treatment's gain is the share of time that it saves over the same work, whatever happens in that time. So the job
// runs it and the baseline in alternating blocks (blocks.go), and all steps after a block's wash-out count. A
// regression allows for each step's work (regression.go). Only rare stalls that keep a rhythm are shared out
// (stalls.go).

// leastPairsForNoise is how many pairs tell anything of the noise.
const leastPairsForNoise = 3

// A Comparison is what alternating blocks show.
type Comparison struct {
	Effect
	// Fading is how much of the advantage is lost over the length of the longest block, by the trend within blocks.
	// Heat, a queue that drains and a cost that lands later all show in it.
	Fading Effect
	// LateFading is the same after the wash-outs. Unless it is nothing, the advantage has not settled.
	LateFading Effect
	// SetAside is the share of each side's time that lay in stalls which are taken to be independent of the side.
	SetAside [2]float64
	// Unadjusted is the effect with those stalls left where they fell.
	Unadjusted Effect
	// Calm is the effect without the stalls that came at random. It proves nothing, since the treatment may cause them.
	Calm Effect
	// Pairs has each pair's mean step, by side and with all its stalls.
	Pairs [][2]float64
	// Steps is how many counted, and LongestBlock how many the longest block had.
	Steps, LongestBlock int
	// BaselineNanos is the mean step under the baseline, and TreatedSteps how many ran the treatment, wash-outs
	// included.
	BaselineNanos, TreatedSteps float64
	// LongestStall is in nanoseconds, and 0 if there was none.
	LongestStall float64
	// UsualWork is a step's median. MostWork is the largest, and MostCompared the largest that both sides have reached.
	UsualWork, MostWork, MostCompared float64
}

// Compare returns an unknown effect if there are too few blocks.
func Compare(series []Series) (c Comparison) {
	blocks := blocksOf(series)
	c.describe(blocks)
	if len(c.Pairs) < leastPairsForNoise {
		return c
	}
	c.Unadjusted, _ = effectIn(blocks, 0)
	stalls := findStalls(blocks)
	for _, s := range stalls {
		c.LongestStall = max(c.LongestStall, s.nanos)
	}

	levelled := blocksOf(series)
	shared := shareStalls(levelled, stalls, Baseline)
	c.Effect, c.BaselineNanos = effectIn(levelled, shared.perStep)
	c.Calm = c.Effect
	c.StandardError = math.Hypot(c.StandardError, shared.doubt(c.Advantage)/c.BaselineNanos)
	c.Fading, c.SetAside = fadingIn(levelled, func(b block) []Step { return b.steps }), shared.setAside
	c.LateFading = fadingIn(levelled, block.counted)
	if len(shared.random) > 0 {
		for _, s := range shared.random {
			levelled[s.block].steps[s.place].Nanos -= s.nanos
		}
		c.Calm, _ = effectIn(levelled, shared.perStep)
	}

	levelled = blocksOf(series)
	favoured, _ := effectIn(levelled, shareStalls(levelled, stalls, Treated).perStep)
	c.Leeway = max(0, favoured.Advantage-c.Advantage)
	return c
}

func (c *Comparison) describe(blocks []block) {
	for _, b := range blocks {
		c.LongestBlock = max(c.LongestBlock, len(b.steps))
		for _, step := range b.steps {
			c.TreatedSteps, c.MostWork = c.TreatedSteps+step.Share, max(c.MostWork, step.Work)
		}
	}
	c.UsualWork = Median(valuesOf(allSteps(blocks), workOf))

	var mostWork [2]float64
	for _, p := range pairsOf(blocks) {
		var means [2]float64
		for side, steps := range p {
			c.Steps, means[side] = c.Steps+len(steps), stat.Mean(valuesOf(steps, nanosOf), nil)
			for _, step := range steps {
				if math.Abs(step.Share-float64(side)) < 0.25 {
					mostWork[side] = max(mostWork[side], step.Work)
				}
			}
		}
		c.Pairs = append(c.Pairs, means)
	}
	c.MostCompared = min(mostWork[Baseline], mostWork[Treated])
}

// A scale turns a step's time and work into shares of their means.
type scale struct{ nanos, work float64 }

func scaleOf(blocks []block) scale {
	steps := allSteps(blocks)
	return scale{stat.Mean(valuesOf(steps, nanosOf), nil), stat.Mean(valuesOf(steps, workOf), nil)}
}

func (s scale) extraWork(step Step) float64 {
	if s.work == 0 {
		return 0
	}
	return step.Work/s.work - 1
}

// effectIn fits each side's time as a line in the work, and compares the two at the mean work (Lin's estimator). So an
// evaluation counts by how often it comes, and not by the side on which it happened to fall.
func effectIn(blocks []block, stalledPerStep float64) (effect Effect, baselineNanos float64) {
	unit := scaleOf(blocks)
	var groups [][]observation
	for _, p := range pairsOf(blocks) {
		var group []observation
		for _, step := range slices.Concat(p[:]...) {
			extra := unit.extraWork(step)
			group = append(group, observation{step.Share, extra, (step.Share - 0.5) * extra, step.Nanos / unit.nanos})
		}
		groups = append(groups, group)
	}
	slopes, noise := regress(groups)

	treatedShare := stat.Mean(valuesOf(allSteps(blocks), func(step Step) float64 { return step.Share }), nil)
	// Far stalls can leave nothing of a side in a first estimate, whose noise then shows that.
	const leastTime = 0.01
	baseline := max(1-treatedShare*slopes[0]+stalledPerStep/unit.nanos, leastTime)
	treated := max(baseline+slopes[0], leastTime)
	noise.StandardError /= min(baseline, treated)
	return Effect{Advantage: math.Log(baseline / treated), Noise: noise}, baseline * unit.nanos
}

// fadingIn fits how the time changes within a part of each block, beyond the job's own drift.
func fadingIn(blocks []block, partOf func(block) []Step) Effect {
	unit, longest := scaleOf(blocks), 0
	for _, b := range blocks {
		longest = max(longest, len(b.steps))
	}
	var groups [][]observation
	for _, b := range blocks {
		var group []observation
		for age, step := range partOf(b) {
			progress := float64(age) / float64(longest)
			if trend := (float64(b.side) - 0.5) * progress; step.side() == b.side {
				group = append(group, observation{trend, unit.extraWork(step), progress, step.Nanos / unit.nanos})
			}
		}
		groups = append(groups, group)
	}
	slopes, _ := regress(groups)
	clipOutliers(groups, slopes)
	slopes, noise := regress(groups)
	return Effect{Advantage: slopes[0], Noise: noise}
}

// clipOutliers keeps a few slow steps from hiding a trend, or feigning one (winsorizing).
func clipOutliers(groups [][]observation, slopes []float64) {
	timeAt, residuals := len(slopes), residualsOf(groups, slopes)
	limit := OutlierStdDevs * robustStdDev(slices.Concat(residuals...))
	for i, group := range groups {
		for j, residual := range residuals[i] {
			group[j][timeAt] -= residual - min(max(residual, -limit), limit)
		}
	}
}
