package estimate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/measure/estimate"
)

func effectOf(advantage, standardError float64) estimate.Effect {
	return estimate.Effect{Advantage: advantage, Noise: estimate.Noise{StandardError: standardError, Freedom: 1000}}
}

func withLeeway(e estimate.Effect, leeway float64) estimate.Effect {
	e.Leeway = leeway
	return e
}

func TestVerdicts(t *testing.T) {
	once, repeatedly := estimate.Once(0.02), estimate.Repeatedly(0.02)
	for name, c := range map[string]struct {
		policy       estimate.Policy
		effect       estimate.Effect
		want         estimate.Verdict
		rulesOutGain bool
	}{
		"a clear gain":                 {once, effectOf(0.05, 0.01), estimate.Faster, false},
		"a gain that noise explains":   {once, effectOf(0.05, 0.03), estimate.Neutral, false},
		"a gain in heavy noise":        {once, effectOf(0.05, 0.1), estimate.Unclear, false},
		"a gain in unknown noise":      {once, estimate.Effect{Advantage: 0.5}, estimate.Unclear, false},
		"a sure gain that is small":    {once, effectOf(0.015, 0.001), estimate.Neutral, true},
		"the same, after few launches": {repeatedly, effectOf(0.015, 0.001), estimate.Faster, true},
		"2.1 errors at one look":       {once, effectOf(0.042, 0.02), estimate.Faster, false},
		"2.1 errors at several looks":  {repeatedly, effectOf(0.042, 0.02), estimate.Neutral, false},
		"2.1 errors, the best of ten":  {once.Among(10), effectOf(0.042, 0.02), estimate.Neutral, false},
		"nothing":                      {once, effectOf(0, 0.005), estimate.Neutral, true},
		"nothing, or perhaps a gain":   {once, withLeeway(effectOf(0, 0.005), 0.1), estimate.Neutral, false},
		"a clear loss":                 {once, effectOf(-0.05, 0.01), estimate.Slower, true},
		"a loss, or perhaps none":      {once, withLeeway(effectOf(-0.05, 0.005), 0.05), estimate.Unclear, true},
	} {
		assert.Equal(t, c.want, c.policy.Judge(c.effect), name)
		assert.Equal(t, c.rulesOutGain, c.policy.RulesOutGain(c.effect), name)
	}
}

func TestAGainIsProvenOnceItsMarginClearsZero(t *testing.T) {
	for _, standardError := range []float64{0.025, 0.026} {
		e := effectOf(0.05, standardError)
		assert.Equal(t, e.Margin() < e.Gain(), estimate.Once(0.01).ProvesGain(e), standardError)
	}
}
