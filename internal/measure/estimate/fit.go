package estimate

import (
	"maps"
	"math"
	"slices"

	"gotuner/internal/lists"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// A job's steps are compared only with their neighbours in time, because a job drifts. Steps that are far slower than
// the others, such as those with a checkpoint, are set aside.

const (
	// So many blocks count as neighbours, within so many steps. A window holds a few blocks of every candidate.
	windowBlocks, mostWindowSteps = 20, 60

	// fitRounds is how often a fit is made again without the stalls that it shows. A stall distorts the first.
	fitRounds = 4
	// minStdDev is the least that is believed.
	minStdDev = 0.0005

	// An effect is known once the candidate ran for enoughExposure steps beside others, among enoughBlocks in all.
	enoughExposure = 3
	enoughBlocks   = 12
)

// A Timing is the time of one step of a job, and what ran in it.
type Timing struct {
	Launch, Index int
	// Work is as in a Step.
	Nanos, Work float64
	// Exposure has, for each candidate that ran, the share of its work that it did. The baseline has no entry.
	Exposure map[int]float64
}

// windowsOf groups the steps, which are in order, into windows of neighbours.
func windowsOf(steps []Timing, windowSteps int) [][]Timing {
	return lists.Runs(steps, func(before, step Timing) bool {
		return step.Launch == before.Launch && step.Index/windowSteps == before.Index/windowSteps
	})
}

func logTimeOf(step Timing) float64 { return math.Log(step.Nanos) }

func robustStdDev(residuals []float64) float64 {
	return max(minStdDev, Deviation(residuals))
}

// SuccessiveStdDev returns how much a step's time differs from the one before, as a standard deviation and a share.
// Neither drift nor a few stalls count.
func SuccessiveStdDev(nanos []float64) float64 {
	var gaps []float64
	for i := 1; i < len(nanos); i++ {
		gaps = append(gaps, math.Log(nanos[i]/nanos[i-1])/math.Sqrt2)
	}
	return robustStdDev(gaps)
}

// A Fit has the effect of each candidate, when several parts of a job changed their candidates at once.
type Fit struct {
	Effects []Effect
	// StdDev is that of a step about the fit, raised to what independent steps would need to be as uncertain.
	StdDev float64
}

// FitSteps separates the candidates' effects by least squares. It takes a step's time for its window's own level, less
// the advantage of each candidate by its exposure, and allows for its work. A candidate runs for blockSteps at a time.
func FitSteps(steps []Timing, candidates, blockSteps int) Fit {
	fit := Fit{Effects: make([]Effect, candidates), StdDev: minStdDev}
	if candidates == 0 {
		return fit
	}
	all := windowsOf(withWorkAs(candidates, steps), min(windowBlocks*blockSteps, mostWindowSteps))
	kept := all
	for range fitRounds {
		fit.Effects = leastSquares(kept, candidates+1)
		kept, fit.StdDev = withoutStalls(all, fit.Effects)
	}
	widening := wideningOf(kept, fit.Effects, blockSteps)
	fit.Effects, fit.StdDev = fit.Effects[:candidates], fit.StdDev*widening
	for i, effect := range fit.Effects {
		fit.Effects[i].Noise = Noise{}
		if blocks := effect.Freedom / float64(blockSteps); blocks >= enoughBlocks {
			fit.Effects[i].Noise = Noise{effect.StandardError * widening, blocks}
		}
	}
	return fit
}

// withWorkAs returns steps in which the logarithm of the work is the exposure of one more candidate.
func withWorkAs(candidate int, steps []Timing) []Timing {
	// A step without any work would otherwise outweigh all others.
	const leastShare = 0.1
	meanWork := 0.0
	for _, step := range steps {
		meanWork += step.Work / float64(len(steps))
	}
	steps = slices.Clone(steps)
	for i := 0; i < len(steps) && meanWork > 0; i++ {
		exposure := map[int]float64{candidate: math.Log(leastShare + steps[i].Work/meanWork)}
		maps.Copy(exposure, steps[i].Exposure)
		steps[i].Exposure = exposure
	}
	return steps
}

// wideningOf returns how many times more the mean of a block's steps varies than it would if they were independent.
// A machine's clock rate wanders, so the steps of a block are slow together, and tell little more than one of them.
func wideningOf(windows [][]Timing, effects []Effect, blockSteps int) float64 {
	var ofBlocks, ofSteps float64
	for _, window := range windows {
		levels := levelsOf(window, effects)
		floats.AddConst(-stat.Mean(levels, nil), levels)
		for block := range slices.Chunk(levels, blockSteps) {
			sum := floats.Sum(block)
			ofBlocks += sum * sum
			ofSteps += floats.Dot(block, block)
		}
	}
	if ofBlocks <= ofSteps {
		return 1
	}
	return math.Sqrt(ofBlocks / ofSteps)
}

// levelsOf returns the time that each step would have taken under the baseline.
func levelsOf(steps []Timing, effects []Effect) []float64 {
	logTimes := make([]float64, len(steps))
	for i, step := range steps {
		logTimes[i] = logTimeOf(step)
		for candidate, share := range step.Exposure {
			logTimes[i] += share * effects[candidate].Advantage
		}
	}
	return logTimes
}

func withoutStalls(windows [][]Timing, effects []Effect) (kept [][]Timing, stdDev float64) {
	residuals := make([][]float64, len(windows))
	for w, window := range windows {
		residuals[w] = levelsOf(window, effects)
		floats.AddConst(-Median(residuals[w]), residuals[w])
	}
	// A fit with nearly as many unknowns as steps leaves residuals that are far smaller than the noise.
	all := slices.Concat(residuals...)
	stdDev = robustStdDev(all) * math.Sqrt(float64(len(all))/float64(max(1, len(all)-len(effects)-len(windows))))
	stdDev = max(stdDev, minStdDev)
	kept = make([][]Timing, len(windows))
	for w, window := range windows {
		for i, step := range window {
			if math.Abs(residuals[w][i]) <= OutlierStdDevs*stdDev {
				kept[w] = append(kept[w], step)
			}
		}
	}
	return kept, stdDev
}

// leastSquares has too few windows for the jackknife, so its noise is that of independent steps (see wideningOf).
// An effect is unknown if the squares of its centred exposures sum to less than enoughExposure.
func leastSquares(windows [][]Timing, candidates int) []Effect {
	const ridge = 1e-8 // it makes the noise of a candidate that never ran huge, and changes nothing else
	products, freedom := mat.NewDense(candidates+1, candidates+1, nil), -float64(candidates)
	for _, window := range windows {
		group := make([]observation, len(window))
		for i, step := range window {
			group[i] = append(make(observation, candidates, candidates+1), -logTimeOf(step))
			for candidate, share := range step.Exposure {
				group[i][candidate] = share
			}
		}
		products.Add(products, productsOf(group, candidates+1, ridge))
		freedom += float64(max(len(window)-1, 0))
	}
	effects := make([]Effect, candidates)
	if freedom < 1 {
		return effects
	}
	advantages, covariance := solve(products)
	withTime := products.RawRowView(candidates)
	variance := max((withTime[candidates]-floats.Dot(advantages, withTime[:candidates]))/freedom, minStdDev*minStdDev)
	for candidate := range effects {
		effects[candidate].Advantage = advantages[candidate]
		if products.At(candidate, candidate) >= enoughExposure {
			effects[candidate].Noise = Noise{math.Sqrt(variance * covariance.At(candidate, candidate)), freedom}
		}
	}
	return effects
}
