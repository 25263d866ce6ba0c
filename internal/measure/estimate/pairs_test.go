package estimate_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/measure/estimate"
)

const (
	blockSteps = 150
	calmMillis = 36.0
	savedShare = 0.056
)

// A disturbance returns what it adds to a step, which is counted from the start of the launch.
type disturbance func(random *rand.Rand, step, side int) float64

func comparePairs(seed uint64, extra disturbance, earlier ...estimate.Stall) estimate.Comparison {
	random := rand.New(rand.NewPCG(seed, 3))
	pairs := make([]estimate.Pair, 12)
	step := 0
	for i := range pairs {
		for _, side := range random.Perm(2) {
			pairs[i][side].First = step
			for range blockSteps {
				step++
				millis := calmMillis * (1 - savedShare*float64(side)) * (1 + 0.01*random.NormFloat64())
				pairs[i][side].Nanos = append(pairs[i][side].Nanos, millis+extra(random, step, side))
			}
		}
	}
	return estimate.ComparePairs(pairs, estimate.WashOut(blockSteps), earlier)
}

func when(condition bool, millis float64) float64 {
	if condition {
		return millis
	}
	return 0
}

func TestTheMarginHoldsTheGainOfTheWholeTime(t *testing.T) {
	checkpoints := func(_ *rand.Rand, step, _ int) float64 { return when(step%233 == 0, 2000) }
	for name, c := range map[string]struct {
		extra disturbance
		// added is the mean that it adds to a step of each side.
		added      [2]float64
		isSetAside bool
	}{
		"nothing": {extra: func(*rand.Rand, int, int) float64 { return 0 }},
		"frequent stalls of the treatment": {
			extra: func(r *rand.Rand, _, side int) float64 { return when(side == 1 && r.Float64() < 0.15, 25) },
			added: [2]float64{0, 3.75},
		},
		"rare stalls of the treatment": {
			extra: func(r *rand.Rand, _, side int) float64 { return when(side == 1 && r.Float64() < 0.01, 400) },
			added: [2]float64{0, 4},
		},
		"regular stalls of the treatment": {
			extra: func(_ *rand.Rand, step, side int) float64 { return when(side == 1 && step%50 == 0, 200) },
			added: [2]float64{0, 4},
		},
		"checkpoints": {extra: checkpoints, added: [2]float64{2000.0 / 233, 2000.0 / 233}, isSetAside: true},
		"rare stalls of the treatment among checkpoints": {
			extra: func(r *rand.Rand, step, side int) float64 {
				return checkpoints(r, step, side) + when(side == 1 && r.Float64() < 0.01, 400)
			},
			added: [2]float64{2000.0 / 233, 2000.0/233 + 4}, isSetAside: true,
		},
		"stalls of the treatment that are as long as the checkpoints": {
			extra: func(r *rand.Rand, step, side int) float64 {
				return checkpoints(r, step, side) + when(side == 1 && r.Float64() < 0.003, 2000)
			},
			added: [2]float64{2000.0 / 233, 2000.0/233 + 6}, isSetAside: true,
		},
		"a loader whose waits make up for the saving": {
			extra: func(_ *rand.Rand, step, side int) float64 {
				return when(step%64 == 0, 64*(40-calmMillis*(1-savedShare*float64(side)))+float64(side))
			},
			added: [2]float64{4, 4 + calmMillis*savedShare},
		},
	} {
		truth := 1 - (calmMillis*(1-savedShare)+c.added[1])/(calmMillis+c.added[0])
		const runs = 100
		held, wronglyProven, setAside := 0, 0, 0
		for seed := range uint64(runs) {
			got := comparePairs(seed, c.extra)
			if math.Abs(got.Gain()-truth) <= got.Margin() {
				held++
			}
			if truth < 0.001 && estimate.Once(0.01).ProvesGain(got.Effect) {
				wronglyProven++
			}
			if got.SetAside[estimate.Baseline] > 0.01 && got.SetAside[estimate.Treated] > 0.01 {
				setAside++
			}
		}
		assert.GreaterOrEqual(t, held, 90, name)
		assert.LessOrEqual(t, wronglyProven, 5, name)
		assert.Equal(t, c.isSetAside, setAside > runs/2, name)
	}
}

func TestCheckpointsAreSetAsideWhicheverSideTheyFallOn(t *testing.T) {
	for seed := range uint64(100) {
		got := comparePairs(seed, func(_ *rand.Rand, step, _ int) float64 { return when(step%233 == 0, 2000) })
		assert.Less(t, got.Margin(), 0.01, seed)
	}
}

func TestStallsThatAllFellOnOneSideNeitherProveNorRuleOutAGain(t *testing.T) {
	// Each of these steps is in the second block of a pair.
	even, uneven := []int{250, 550, 850, 1150, 1450, 1750, 2050, 2350}, []int{250, 520, 1480, 1750, 2980}
	for name, c := range map[string]struct {
		steps []int
		side  int
	}{
		"checkpoints under the baseline":  {even, estimate.Baseline},
		"checkpoints under the treatment": {even, estimate.Treated},
		"uneven ones under the baseline":  {uneven, estimate.Baseline},
	} {
		pairs := make([]estimate.Pair, 10)
		for i := range pairs {
			for turn, side := range []int{1 - c.side, c.side} {
				block := &pairs[i][side]
				block.First = (2*i + turn) * blockSteps
				for step := block.First; step < block.First+blockSteps; step++ {
					block.Nanos = append(block.Nanos, calmMillis+when(slices.Contains(c.steps, step), 2000))
				}
			}
		}
		got := estimate.ComparePairs(pairs, estimate.WashOut(blockSteps), nil)
		assert.LessOrEqual(t, got.Gain(), 1e-9, name)
		assert.False(t, estimate.Once(0.01).RulesOutGain(got.Effect), name)
		assert.False(t, estimate.Once(0).ProvesLoss(got.Effect), name)
	}
}

func TestALoneStallOfTheTreatmentIsSetAsideOnlyIfAnotherLaunchHadIt(t *testing.T) {
	once := func(_ *rand.Rand, step, side int) float64 {
		return when(side == 1 && (step == 101 || step == 251), 5000)
	}
	for name, c := range map[string]struct {
		earlier    []estimate.Stall
		isSetAside bool
	}{
		"none":          {},
		"at that step":  {[]estimate.Stall{{Index: 100, Nanos: 4900}, {Index: 250, Nanos: 4900}}, true},
		"a shorter one": {[]estimate.Stall{{Index: 100, Nanos: 1000}, {Index: 250, Nanos: 1000}}, false},
		"at another":    {[]estimate.Stall{{Index: 99, Nanos: 4900}}, false},
	} {
		assert.Equal(t, c.isSetAside, comparePairs(1, once, c.earlier...).Margin() < 0.01, name)
	}
}

func TestAnEffectThatOutlastsTheWashOutIsNoticed(t *testing.T) {
	for heatingSteps, want := range map[float64]bool{2: false, 60: true, 300: true} {
		heat := 0.0
		got := comparePairs(1, func(_ *rand.Rand, _, side int) float64 {
			heat += (float64(side) - heat) / heatingSteps
			return 0.08 * calmMillis * heat
		})
		assert.Equal(t, want, estimate.Screening(0.005, 0.005).ProvesGain(got.CarryOver), heatingSteps)
	}
}

func TestTooFewPairsShowNothing(t *testing.T) {
	pair := estimate.Pair{{Nanos: []float64{2, 2, 2}}, {Nanos: []float64{1, 1, 1}}}
	assert.False(t, estimate.ComparePairs([]estimate.Pair{pair, pair}, 1, nil).Known())
}
