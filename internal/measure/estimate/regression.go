package estimate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// The search and the confirmation both fit slopes that some groups of steps share, by least squares. Each group has a
// level of its own, so the job's drift between groups does not count.

// An observation is the values that are to explain a step's time, and then that time.
type observation []float64

// productsOf returns the sums of the products of a group's centred values, which make up the normal equations.
// Each step adds a ridge to the squares, so that a value which never varies leaves the equations solvable.
func productsOf(group []observation, width int, ridge float64) *mat.Dense {
	covariance := mat.NewSymDense(width, nil)
	if len(group) > 1 {
		stat.CovarianceMatrix(covariance, mat.NewDense(len(group), width, slices.Concat(group...)), nil)
	}
	var products mat.Dense
	products.Scale(float64(len(group)-1), covariance)
	for i := range width - 1 {
		products.Set(i, i, products.At(i, i)+ridge*float64(len(group)))
	}
	return &products
}

// solve returns the slopes, and their covariance for residuals of variance 1.
func solve(products *mat.Dense) (slopes []float64, covariance *mat.Dense) {
	count := products.RawMatrix().Rows - 1
	slopes, covariance = make([]float64, count), mat.NewDense(count, count, nil)
	if covariance.Inverse(products.Slice(0, count, 0, count)) == nil { // the ridge sees to that, if there are steps
		mat.NewVecDense(count, slopes).MulVec(covariance, mat.NewVecDense(count, products.RawRowView(count)[:count]))
	}
	return slopes, covariance
}

// regress returns the slopes of three values, and the noise of the first. That comes from the jackknife, which leaves
// out one group at a time. So it holds however the steps of a group depend on each other.
func regress(groups [][]observation) (slopes []float64, noise Noise) {
	// With this ridge, work that varies by less than about a percent explains nothing.
	const width, ridge = 4, 1e-4
	total, parts := mat.NewDense(width, width, nil), make([]*mat.Dense, len(groups))
	for i, group := range groups {
		parts[i] = productsOf(group, width, ridge)
		total.Add(total, parts[i])
	}
	withoutOne := make([]float64, len(groups))
	for i, part := range parts {
		part.Sub(total, part)
		slopes, _ = solve(part)
		withoutOne[i] = slopes[0]
	}
	count := float64(len(groups))
	deviation := max(stat.StdDev(withoutOne, nil)*(count-1), minStdDev)
	noise = Noise{deviation / math.Sqrt(count), count - 1}
	slopes, covariance := solve(total)
	if len(groups) < LeastPairs {
		// So few groups can agree by luck, more closely than the scatter of their steps allows.
		scatter := robustStdDev(slices.Concat(residualsOf(groups, slopes)...))
		noise.StandardError = max(noise.StandardError, scatter*math.Sqrt(covariance.At(0, 0)))
	}
	return slopes, noise
}

// residualsOf returns what the slopes leave of each step's time, about the median of its group.
func residualsOf(groups [][]observation, slopes []float64) [][]float64 {
	timeAt := len(slopes)
	residuals := make([][]float64, len(groups))
	for i, group := range groups {
		for _, o := range group {
			residuals[i] = append(residuals[i], o[timeAt]-floats.Dot(slopes, o[:timeAt]))
		}
		floats.AddConst(-Median(residuals[i]), residuals[i])
	}
	return residuals
}
