package optimize_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
)

const numSizes = 17

// A world is simulated logs of 17 sizes from 4K, whose truth is known. The first candidate is the winner.
type world struct {
	candidates, runs   int
	noise, launchNoise float64         // per row, and shared by a launch's rows
	gains              map[int]float64 // of the winner, by size
	loss               float64         // of every candidate, where it has no gain
	data, gpu          string

	// slowLaunch and slowRow return a factor on the time. The default is curve 0, and the winner curve 1.
	slowLaunch func(r *rand.Rand, curve, run int) float64
	slowRow    func(r *rand.Rand, curve, size int) float64
	hosts      func(curve, run int) []string
}

func cell(i int) sample.Candidate {
	return sample.Forcing(config.Choice{Cell: config.AllReduce.Cells()[i]})
}

func size(i int) uint64 { return 4096 << i }

func (w world) launch(r *rand.Rand, curve, run int) *sample.Launch {
	launch := &sample.Launch{Setup: setup}
	launch.Setup.GPU = w.gpu
	if w.hosts != nil {
		launch.Hosts = w.hosts(curve, run)
	}
	shift := math.Exp(w.launchNoise * r.NormFloat64())
	if w.slowLaunch != nil {
		shift *= w.slowLaunch(r, curve, run)
	}
	for i := range numSizes {
		row := sample.Sample{Bytes: size(i), Data: w.data}
		row.Micros = (20 + float64(size(i))/1e5) * shift * math.Exp(w.noise*r.NormFloat64())
		if w.slowRow != nil {
			row.Micros *= w.slowRow(r, curve, i)
		}
		if gain, wins := w.gains[i]; curve == 1 && wins {
			row.Candidate = winner
			row.Micros *= 1 - gain
		} else if curve > 0 {
			row.Candidate = cell(curve - 1)
			row.Micros *= 1 + w.loss
		}
		launch.Samples = append(launch.Samples, row)
	}
	return launch
}

func (w world) addTo(set *sample.Set, seed int) *sample.Set {
	r := rand.New(rand.NewPCG(uint64(seed), 1))
	for run := range w.runs {
		for curve := range w.candidates + 1 {
			set.Add(w.launch(r, curve, run))
		}
	}
	return set
}

func (w world) dataset(seed int) *sample.Set { return w.addTo(&sample.Set{}, seed) }

func mustOptimize(t testing.TB, set *sample.Set) *optimize.Result {
	t.Helper()
	findings, err := optimize.Search(set, options)
	require.NoError(t, err)
	return optimize.Summarize(findings, nil)
}

// shares are the parts of many simulations that ended in each way.
type shares struct {
	rules, found, noGain, inconclusive float64
}

// simulate counts a gain as found if one rule for the winner covers sizes 8 and 9, and there is no other rule.
func (w world) simulate(t *testing.T) (s shares) {
	const simulations = 200
	for seed := range simulations {
		result := mustOptimize(t, w.dataset(seed))
		switch result.Verdict {
		case estimate.FoundRules:
			s.rules += 1.0 / simulations
		case estimate.NoGain:
			s.noGain += 1.0 / simulations
		case estimate.Inconclusive:
			s.inconclusive += 1.0 / simulations
		}
		if len(result.Rules) != 1 {
			continue
		}
		rule := result.Rules[0]
		if rule.Choice == winner.Choice() && rule.Covers(setup, size(8)) && rule.Covers(setup, size(9)) {
			s.found += 1.0 / simulations
		}
	}
	t.Logf("%s: rules %.1f%%, the right rule %.1f%%, no-gain %.1f%%, inconclusive %.1f%%",
		t.Name(), 100*s.rules, 100*s.found, 100*s.noGain, 100*s.inconclusive)
	return s
}
