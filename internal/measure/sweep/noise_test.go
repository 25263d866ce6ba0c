package sweep_test

import (
	"flag"
	"fmt"
	"math"
	"testing"

	"gotuner/internal/measure/estimate"
	"gotuner/test/harness"

	"github.com/stretchr/testify/assert"
)

var simulations = flag.Int("simulations", 40, "how many sweeps to simulate for each case")

const winner = "ring/simple"

// oneWinner gives the winner a gain at four sizes. Everywhere else, every candidate has the same loss.
func oneWinner(gain, loss float64) func(row) float64 {
	return func(r row) float64 {
		switch {
		case r.choice == "default":
			return 1
		case r.choice == winner && gain > 0 && r.bytes >= 512<<10 && r.bytes <= 4<<20:
			return 1 - gain
		}
		return 1 + loss
	}
}

// shares are the parts of many simulated sweeps that ended in each way.
type shares struct {
	rules, found, noGain float64
	launches             float64 // the mean
}

// simulate sweeps 17 sizes. A gain counts as found if the only rule is the winner's, and is for just its four sizes.
func simulate(t *testing.T, count int, factor func(row) float64, disturb func(*cluster)) (s shares) {
	share := 1 / float64(count)
	for seed := range uint64(count) {
		c, options := newSweep(t, seed)
		options.Benchmarks[0].Max = 256 << 20
		c.factor = factor
		disturb(c)
		rules, outcome := rulesOf(t, options)
		s.launches += share * float64(len(c.launches))
		switch outcome.Verdict {
		case estimate.FoundRules:
			s.rules += share
		case estimate.NoGain:
			s.noGain += share
		}
		if fmt.Sprint(rules) == "[allreduce,368K,5888K,ring,simple,*,1,2]" {
			s.found += share
		}
	}
	t.Logf("%s: rules %.1f%%, the right rule %.1f%%, no-gain %.1f%%, %.1f launches",
		t.Name(), 100*s.rules, 100*s.found, 100*s.noGain, s.launches)
	return s
}

func oneSlowLaunchOf(choice string) func(*cluster) {
	return func(c *cluster) {
		isHit := func(l *simulated) bool { return l.forces(choice) || choice == "default" && l.forced == nil }
		c.slowdown = slowIf(1.5, nth(1, isHit))
	}
}

func slowTimings(c *cluster) {
	factor := c.factor
	c.factor = func(r row) float64 {
		if c.random.Float64() < 0.02 {
			return 3 * factor(r)
		}
		return factor(r)
	}
}

func manySlowLaunches(c *cluster) {
	c.slowdown = slowIf(1.25, func(*simulated) bool { return c.random.Float64() < 0.3 })
}

// This is the table in docs/performance.md.
func TestDisturbancesNeitherHideAGainNorInventOne(t *testing.T) {
	harness.SkipIfShort(t, "simulates many jobs")
	if testing.Short() {
		t.Skip("a long simulation, which make test-long runs")
	}
	const slack = 1e-9 // for the rounding in a sum of shares
	for name, c := range map[string]struct {
		disturb       func(*cluster)
		found, noGain float64
	}{
		"calm":                         {func(*cluster) {}, 0.95, 0.9},
		"a slow launch of a loser":     {oneSlowLaunchOf("tree/ll"), 0.95, 0.9},
		"slow timings":                 {slowTimings, 0.95, 0},
		"a slow launch of the default": {oneSlowLaunchOf("default"), 0.95, 0.9},
		"a slow launch of the winner":  {oneSlowLaunchOf(winner), 0.95, 0.9},
		"many slow launches":           {manySlowLaunches, 0.9, 0},
	} {
		for _, loss := range []float64{0, 0.1} {
			t.Run(fmt.Sprintf("%s, losers %g", name, loss), func(t *testing.T) {
				t.Parallel()
				withoutGain := simulate(t, *simulations, oneWinner(0, loss), c.disturb)
				assert.LessOrEqual(t, withoutGain.rules, 0.05+slack)
				assert.GreaterOrEqual(t, withoutGain.noGain, c.noGain-slack)
				withGain := simulate(t, *simulations, oneWinner(0.15, loss), c.disturb)
				assert.GreaterOrEqual(t, withGain.found, c.found-slack)
			})
		}
	}
}

func TestHeavyNoiseCostsLaunchesAndInventsNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("a long simulation, which make test-long runs")
	}
	for name, disturb := range map[string]func(*cluster){
		"per row": func(c *cluster) { c.noise = 0.06 },
		"per launch": func(c *cluster) {
			c.slowdown = func(*simulated) float64 { return math.Exp(0.05 * c.random.NormFloat64()) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.LessOrEqual(t, simulate(t, *simulations/2, oneWinner(0, 0), disturb).rules, 0.051)
			withGain := simulate(t, *simulations/2, oneWinner(0.15, 0), disturb)
			assert.Greater(t, withGain.rules, 0.8)
			assert.Less(t, withGain.noGain, 0.051)
		})
	}
}
