package estimate

import (
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

const predictors = 3

// An observation is a step's time, and the values that are to explain it.
type observation struct {
	x [predictors]float64
	y float64
}

// normalEquations sum up some observations, for least squares.
type normalEquations struct {
	xx [predictors * predictors]float64
	xy [predictors]float64
}

// equationsOf gives a group a level of its own, by centring its observations.
func equationsOf(group []observation) (e normalEquations) {
	// Work that varies by less than about a percent explains nothing. This also keeps the equations solvable.
	const ridge = 1e-4
	count := float64(len(group))
	var mean observation
	for _, o := range group {
		mean.y += o.y / count
		for i := range o.x {
			mean.x[i] += o.x[i] / count
		}
	}
	for _, o := range group {
		for i := range o.x {
			e.xy[i] += (o.x[i] - mean.x[i]) * (o.y - mean.y)
			for j := range o.x {
				e.xx[i*predictors+j] += (o.x[i] - mean.x[i]) * (o.x[j] - mean.x[j])
			}
			e.xx[i*predictors+i] += ridge
		}
	}
	return e
}

func (e normalEquations) plus(other normalEquations, times float64) normalEquations {
	for i := range e.xx {
		e.xx[i] += times * other.xx[i]
	}
	for i := range e.xy {
		e.xy[i] += times * other.xy[i]
	}
	return e
}

func (e normalEquations) solve() (slopes [predictors]float64) {
	// The ridge rules out a singular matrix.
	_ = mat.NewVecDense(predictors, slopes[:]).SolveVec(
		mat.NewDense(predictors, predictors, e.xx[:]), mat.NewVecDense(predictors, e.xy[:]))
	return slopes
}

// regress fits slopes that all groups share, and returns the noise of the first. That comes from the jackknife, which
// leaves out one group at a time. So it holds however the steps of a group depend on each other.
func regress(groups [][]observation) (slopes [predictors]float64, noise Noise) {
	var total normalEquations
	parts := make([]normalEquations, len(groups))
	for i, group := range groups {
		parts[i] = equationsOf(group)
		total = total.plus(parts[i], 1)
	}
	withoutOne := make([]float64, len(groups))
	for i, part := range parts {
		withoutOne[i] = total.plus(part, -1).solve()[0]
	}
	count := float64(len(groups))
	deviation := max(stat.StdDev(withoutOne, nil)*(count-1), minStdDev)
	return total.solve(), Noise{deviation / math.Sqrt(count), count - 1}
}
