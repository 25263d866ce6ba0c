package estimate

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Whole launches are so costly that there are hardly more of them than treatments, and some are disturbed. Least
// squares would then fit anything. So this method also uses what is known beforehand: most treatments change nothing or
// lose, a few gain some percent, and a disturbance only ever slows a launch down.
//
// Each launch, and each such expectation, is an equation with an error of one of a few kinds. Given the kinds, the
// unknowns are normally distributed. So the kinds are drawn in turn, each given all the others (Gibbs sampling), and
// every pass gives one set of effects that could explain the launches.

// A Run is the time of a whole launch, and the numbers of the treatments that it had.
type Run struct {
	Time       float64
	Treatments []int
}

// A Belief is many draws of what could be true. Each has every treatment's gain.
type Belief struct {
	Draws [][]float64
	// Levels has, for each draw, the time that the baseline would take next, as a share of the usual.
	Levels []float64
	// StdDev is that of an undisturbed launch, as a share of its time.
	StdDev float64

	runs []Run
	// delays has, for each run, the share of the usual time that it probably lost to a disturbance.
	delays []float64
}

// An errorKind is a normal distribution, and the chance that an equation's error comes from it.
type errorKind struct{ chance, mean, deviation float64 }

// These are in shares of the usual time, so a positive mean is a loss.
var (
	effectKinds       = []errorKind{{0.3, 0, 0.002}, {0.5, 0.005, 0.035}, {0.18, 0.13, 0.1}, {0.02, 0.6, 0.6}}
	levelKinds        = []errorKind{{1, 1, 1}}
	driftKinds        = []errorKind{{0.8, 0, 0.003}, {0.2, 0, 0.05}} // from the first launch to the last
	undisturbedChance = 0.88
	disturbances      = []errorKind{{0.09, 0.09, 0.05}, {0.03, 0.3, 0.5}}
)

const (
	// The first passes only lead away from the start.
	warmUpPasses, keptPasses = 60, 300
	// The standard deviation is taken to be near expectedStdDev, with the weight of so many launches.
	expectedStdDev, expectedStdDevWeight = 0.005, 1
)

// An equation says that a weighted sum of some unknowns is a value, but for its error.
type equation struct {
	terms []term
	value float64
	// sign turns the error into an excess of the value over the sum, or the other way round.
	sign  float64
	kinds []errorKind
	kind  int // the one that is drawn at present
}

type term struct {
	unknown int
	weight  float64
}

func (e *equation) sumOf(unknowns []float64) (sum float64) {
	for _, t := range e.terms {
		sum += t.weight * unknowns[t.unknown]
	}
	return sum
}

// under returns the sum that a kind of error implies, and its variance.
func (e *equation) under(kind errorKind) (sum, variance float64) {
	return e.value + e.sign*kind.mean, kind.deviation * kind.deviation
}

// Believe returns what some runs, in their order, leave possible. The same runs always give the same draws.
func Believe(runs []Run, treatments int) Belief {
	s := newSampler(runs, treatments)
	belief := Belief{runs: runs, delays: make([]float64, len(runs))}
	var stdDevs []float64
	for pass := range warmUpPasses + keptPasses {
		unknowns := s.pass()
		if pass < warmUpPasses {
			continue
		}
		for i, e := range s.launches {
			if e.kind > 0 {
				belief.delays[i] += (e.value - e.sumOf(unknowns)) / keptPasses
			}
		}
		gains := make([]float64, treatments)
		for i := range gains {
			gains[i] = -unknowns[i]
		}
		belief.Levels = append(belief.Levels, unknowns[treatments]+unknowns[treatments+1])
		belief.Draws, stdDevs = append(belief.Draws, gains), append(stdDevs, s.stdDev)
	}
	belief.StdDev = Median(stdDevs)
	return belief
}

// A sampler's unknowns are each treatment's loss, then the baseline's time, and then the drift.
type sampler struct {
	launches, expectations []*equation
	stdDev                 float64
	random                 *rand.Rand

	// These describe the unknowns, given the present kinds.
	mean       []float64
	covariance *mat.Dense
	// pull is room for each unknown's covariance with one equation's sum.
	pull []float64
}

func newSampler(runs []Run, treatments int) *sampler {
	level, drift := treatments, treatments+1
	s := &sampler{stdDev: 10 * expectedStdDev, random: rand.New(rand.NewPCG(uint64(len(runs)), 0))}
	expect := func(unknown int, kinds []errorKind) {
		s.expectations = append(s.expectations, &equation{terms: []term{{unknown, 1}}, sign: 1, kinds: kinds})
	}
	for treatment := range treatments {
		expect(treatment, effectKinds)
	}
	expect(level, levelKinds)
	expect(drift, driftKinds)

	size := len(s.expectations)
	s.mean, s.pull, s.covariance = make([]float64, size), make([]float64, size), mat.NewDense(size, size, nil)

	var times []float64
	for _, run := range runs {
		times = append(times, run.Time)
	}
	usual := Quantile(0.25, times)
	for i, run := range runs {
		kinds := append([]errorKind{{chance: undisturbedChance}}, disturbances...)
		e := &equation{value: run.Time / usual, sign: -1, kinds: kinds}
		e.terms = []term{{level, 1}, {drift, float64(i) / float64(len(runs))}}
		for _, treatment := range run.Treatments {
			e.terms = append(e.terms, term{treatment, 1})
		}
		s.launches = append(s.launches, e)
	}
	return s
}

// pass draws every kind anew, and then the unknowns and the standard deviation.
func (s *sampler) pass() (unknowns []float64) {
	for _, e := range s.launches {
		e.kinds[0].deviation = s.stdDev * e.value
	}
	s.solve()
	for _, e := range s.expectations {
		s.drawKind(e)
	}
	for _, e := range s.launches {
		s.drawKind(e)
	}
	unknowns = s.drawUnknowns()
	s.drawStdDev(unknowns)
	return unknowns
}

// solve is weighted least squares over all equations.
func (s *sampler) solve() {
	s.covariance.Zero()
	weighted := make([]float64, len(s.mean))
	for _, equations := range [][]*equation{s.expectations, s.launches} {
		for _, e := range equations {
			sum, variance := e.under(e.kinds[e.kind])
			for _, a := range e.terms {
				weighted[a.unknown] += a.weight * sum / variance
				row := s.covariance.RawRowView(a.unknown)
				for _, b := range e.terms {
					row[b.unknown] += a.weight * b.weight / variance
				}
			}
		}
	}
	// So far it holds the inverse. Every unknown has an expectation, so that can be inverted.
	lapack64.Potri(choleskyOf(s.covariance))
	for i := range s.mean {
		for j := range i {
			s.covariance.Set(i, j, s.covariance.At(j, i))
		}
		s.mean[i] = floats.Dot(s.covariance.RawRowView(i), weighted)
	}
}

// choleskyOf factors a symmetric matrix in its place. Type mat.Cholesky would spend more on its condition than on that.
func choleskyOf(m *mat.Dense) blas64.Triangular {
	raw := m.RawMatrix()
	factor, _ := lapack64.Potrf(blas64.Symmetric{N: raw.Rows, Stride: raw.Stride, Data: raw.Data, Uplo: blas.Upper})
	return factor
}

// drawKind weighs each kind by how well it agrees with what all other equations say of this one's sum.
func (s *sampler) drawKind(e *equation) {
	clear(s.pull)
	for _, t := range e.terms {
		floats.AddScaled(s.pull, t.weight, s.covariance.RawRowView(t.unknown))
	}
	sum, variance := e.sumOf(s.mean), e.sumOf(s.pull)
	ownSum, ownVariance := e.under(e.kinds[e.kind])
	othersVariance := 1 / max(1/variance-1/ownVariance, 1e-9)
	othersSum := othersVariance * (sum/variance - ownSum/ownVariance)

	before, total := e.kind, 0.0
	for i, kind := range e.kinds {
		implied, impliedVariance := e.under(kind)
		agreement := distuv.Normal{Mu: othersSum, Sigma: math.Sqrt(othersVariance + impliedVariance)}.Prob(implied)
		// Each takes the place of those before it by its share of the weights so far.
		if total += kind.chance * agreement; total*s.random.Float64() < kind.chance*agreement {
			e.kind = i
		}
	}
	if e.kind == before {
		return
	}
	// One equation has changed, which costs far less than solving them all again.
	newSum, newVariance := e.under(e.kinds[e.kind])
	addedPrecision := 1/newVariance - 1/ownVariance
	damping := 1 + addedPrecision*variance
	floats.AddScaled(s.mean, (newSum/newVariance-ownSum/ownVariance-addedPrecision*sum)/damping, s.pull)
	for i, pull := range s.pull {
		floats.AddScaled(s.covariance.RawRowView(i), -addedPrecision/damping*pull, s.pull)
	}
}

// drawUnknowns uses the covariance up.
func (s *sampler) drawUnknowns() []float64 {
	unknowns := make([]float64, len(s.mean))
	for i := range unknowns {
		unknowns[i] = s.random.NormFloat64()
	}
	blas64.Trmv(blas.Trans, choleskyOf(s.covariance), blas64.Vector{N: len(unknowns), Data: unknowns, Inc: 1})
	floats.Add(unknowns, s.mean)
	return unknowns
}

func (s *sampler) drawStdDev(unknowns []float64) {
	squares, count := expectedStdDevWeight*expectedStdDev*expectedStdDev, float64(expectedStdDevWeight)
	for _, e := range s.launches {
		if e.kind == 0 {
			residual := 1 - e.sumOf(unknowns)/e.value
			squares, count = squares+residual*residual, count+1
		}
	}
	s.stdDev = max(math.Sqrt(squares/distuv.ChiSquared{K: count, Src: s.random}.Rand()), minStdDev)
}

// ExtraDelay returns how much more time the runs with any of some treatments lost to disturbances than the others did,
// on average. That is chance, unless the treatments cause them.
func (b Belief) ExtraDelay(treatments []int) float64 {
	var with, without []float64
	for i, run := range b.runs {
		if slices.ContainsFunc(run.Treatments, func(t int) bool { return slices.Contains(treatments, t) }) {
			with = append(with, b.delays[i])
		} else {
			without = append(without, b.delays[i])
		}
	}
	return stat.Mean(with, nil) - stat.Mean(without, nil)
}
