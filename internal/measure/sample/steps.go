package sample

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// A job's steps are compared only with their neighbours in time, because a job drifts. Steps that are far slower than
// the others, such as those with a checkpoint, are set aside.

const (
	// These are the numbers of steps that count as neighbours. Each window holds several blocks of every candidate.
	fitWindow     = 60
	compareWindow = 24

	// stallScatters is how far from what was expected a step still counts.
	stallScatters = 4.5
	// fitRounds is how often a fit is made again without the stalls that it shows. A stall distorts the first.
	fitRounds = 4
	// minStepScatter is the least that is believed.
	minStepScatter = 0.0005

	// enoughExposure is how many steps' worth of calls a candidate needs for its effect to be known.
	enoughExposure = 4
	// enoughWindows is how many windows give a usable margin.
	enoughWindows = 4
)

// A Step is the time of one step of a job, and what ran in it.
type Step struct {
	Launch, Index int
	Nanos         float64
	// Exposure has, for each candidate that ran, the share of its class's calls that it decided. The baseline has no
	// entry.
	Exposure map[int]float64
}

// An Effect is how much faster than the baseline a candidate makes a step.
type Effect struct {
	Advantage float64
	Noise
}

// Comparison returns the effect in the form that has margins and tests.
func (e Effect) Comparison() Comparison {
	return Comparison{Advantage: e.Advantage, BestAdvantage: e.Advantage, LeastAdvantage: e.Advantage, Noise: e.Noise}
}

// windowsOf groups the steps, which are in order, into windows of neighbours.
func windowsOf(steps []Step, length int) (windows [][]Step) {
	for i, step := range steps {
		if i == 0 || step.Launch != steps[i-1].Launch || step.Index/length != steps[i-1].Index/length {
			windows = append(windows, nil)
		}
		windows[len(windows)-1] = append(windows[len(windows)-1], step)
	}
	return windows
}

func logTimeOf(step Step) float64 { return math.Log(step.Nanos) }

func robustScatter(residuals []float64) float64 {
	return max(minStepScatter, medianMagnitude(residuals)/medianOfMagnitude)
}

// StepScatter returns the standard deviation of a step's time, as a share. It looks only at neighbours that ran alike.
func StepScatter(steps []Step) float64 {
	var gaps []float64
	for i := 1; i < len(steps); i++ {
		if steps[i].Launch == steps[i-1].Launch && len(steps[i].Exposure) == len(steps[i-1].Exposure) {
			gaps = append(gaps, (logTimeOf(steps[i])-logTimeOf(steps[i-1]))/math.Sqrt2)
		}
	}
	return robustScatter(gaps)
}

// SuccessiveScatter is StepScatter for the times of steps that all ran alike. Neither drift nor a few stalls count.
func SuccessiveScatter(nanos []float64) float64 {
	steps := make([]Step, len(nanos))
	for i := range steps {
		steps[i].Nanos = nanos[i]
	}
	return StepScatter(steps)
}

// A Fit has the effect of each candidate, when several classes of calls changed their candidates at once.
type Fit struct {
	Effects []Effect
	Scatter float64 // of a step about the fit
}

// FitSteps separates the candidates' effects by least squares. It takes a step's time for its window's own level, less
// the advantage of each candidate by its exposure.
func FitSteps(steps []Step, candidates int) Fit {
	fit := Fit{Effects: make([]Effect, candidates), Scatter: minStepScatter}
	if candidates == 0 {
		return fit
	}
	all := windowsOf(steps, fitWindow)
	kept := all
	for range fitRounds {
		fit.Effects = leastSquares(kept, candidates)
		kept, fit.Scatter = withoutStalls(all, fit.Effects)
	}
	return fit
}

// level returns the time that a step would have taken under the baseline.
func level(step Step, effects []Effect) float64 {
	logTime := logTimeOf(step)
	for candidate, share := range step.Exposure {
		logTime += share * effects[candidate].Advantage
	}
	return logTime
}

func withoutStalls(windows [][]Step, effects []Effect) (kept [][]Step, scatter float64) {
	residuals := make([][]float64, len(windows))
	for w, window := range windows {
		for _, step := range window {
			residuals[w] = append(residuals[w], level(step, effects))
		}
		centre := quantile(0.5, residuals[w])
		for i := range residuals[w] {
			residuals[w][i] -= centre
		}
	}
	scatter = robustScatter(slices.Concat(residuals...))
	kept = make([][]Step, len(windows))
	for w, window := range windows {
		for i, step := range window {
			if math.Abs(residuals[w][i]) <= stallScatters*scatter {
				kept[w] = append(kept[w], step)
			}
		}
	}
	return kept, scatter
}

// leastSquares removes each window's level by centring its times and exposures, and solves the normal equations.
func leastSquares(windows [][]Step, candidates int) []Effect {
	products := mat.NewSymDense(candidates, nil)
	withTime := mat.NewVecDense(candidates, nil)
	exposure := make([]float64, candidates)
	squaredTimes, freedom := 0.0, -float64(candidates)
	for _, window := range windows {
		meanExposure, meanTime := mat.NewVecDense(candidates, nil), 0.0
		for _, step := range window {
			meanExposure.AddScaledVec(meanExposure, 1/float64(len(window)), exposureOf(step, candidates))
			meanTime += logTimeOf(step) / float64(len(window))
		}
		for _, step := range window {
			centred := exposureOf(step, candidates)
			centred.SubVec(centred, meanExposure)
			saved := meanTime - logTimeOf(step)
			products.SymRankOne(products, 1, centred)
			withTime.AddScaledVec(withTime, saved, centred)
			squaredTimes += saved * saved
			for candidate, share := range step.Exposure {
				exposure[candidate] += share
			}
		}
		freedom += float64(max(len(window)-1, 0))
	}

	// A candidate that never ran would make the equations singular. This keeps them solvable, and its noise huge.
	const ridge = 1e-6
	for candidate := range candidates {
		products.SetSym(candidate, candidate, products.At(candidate, candidate)+ridge)
	}
	effects := make([]Effect, candidates)
	var inverse mat.Dense
	if freedom < 1 || inverse.Inverse(products) != nil {
		return effects
	}
	var advantages mat.VecDense
	advantages.MulVec(&inverse, withTime)
	variance := max((squaredTimes-mat.Dot(&advantages, withTime))/freedom, minStepScatter*minStepScatter)
	for candidate := range effects {
		effects[candidate].Advantage = advantages.AtVec(candidate)
		if exposure[candidate] >= enoughExposure {
			effects[candidate].Noise = Noise{math.Sqrt(variance * inverse.At(candidate, candidate)), freedom}
		}
	}
	return effects
}

func exposureOf(step Step, candidates int) *mat.VecDense {
	vector := mat.NewVecDense(candidates, nil)
	for candidate, share := range step.Exposure {
		vector.SetVec(candidate, share)
	}
	return vector
}

// CompareSteps compares the steps that have an exposure with those that have none.
//
// Each window gives one difference, and the noise comes from how the windows differ. That stays right when
// neighbouring steps are slow together, which the scatter of single steps would miss.
func CompareSteps(steps []Step) Effect {
	scatter := StepScatter(steps)
	var differences, weights []float64
	for _, window := range windowsOf(steps, compareWindow) {
		var baseline, tuned []float64
		for _, step := range window {
			if len(step.Exposure) == 0 {
				baseline = append(baseline, logTimeOf(step))
			} else {
				tuned = append(tuned, logTimeOf(step))
			}
		}
		// With fewer, the median could not tell a stall from the usual time.
		if min(len(baseline), len(tuned)) < enoughCalm {
			continue
		}
		baseline, tuned = nearMedian(baseline, scatter), nearMedian(tuned, scatter)
		n, m := float64(len(baseline)), float64(len(tuned))
		differences = append(differences, stat.Mean(baseline, nil)-stat.Mean(tuned, nil))
		weights = append(weights, n*m/(n+m)) // the inverse of the difference's variance
	}
	if len(differences) < enoughWindows {
		return Effect{}
	}
	mean := stat.Mean(differences, weights)
	squares, total := 0.0, 0.0
	for i, difference := range differences {
		squares += weights[i] * (difference - mean) * (difference - mean)
		total += weights[i]
	}
	freedom := float64(len(differences) - 1)
	variance := max(squares/freedom, minStepScatter*minStepScatter)
	return Effect{mean, Noise{math.Sqrt(variance / total), freedom}}
}

func nearMedian(logTimes []float64, scatter float64) []float64 {
	centre := quantile(0.5, logTimes)
	return slices.DeleteFunc(logTimes, func(t float64) bool { return math.Abs(t-centre) > stallScatters*scatter })
}
