package relaunch

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gotuner/internal/measure/estimate"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func healthOf(text string) *health {
	printed := newOutput(nil)
	for line := range strings.Lines(text) {
		printed.readLine([]byte(strings.TrimSuffix(line, "\n")))
	}
	return &printed.health
}

func TestNonFiniteValuesAreToldFromWords(t *testing.T) {
	for line, want := range map[string]string{
		"lm loss: NAN | grad norm: 0.9 |":            "loss nan",
		"\x1b[32mloss: \x1b[1m    nan  memory: 3GiB": "loss nan",
		"{'loss': -inf, 'epoch': 0.1}":               "loss inf",
		`{"ppl": Infinity}`:                          "ppl infinity",
		"iter 10: loss nan, time 5ms":                "loss nan",
		"step 7 loss nan lr 0.001":                   "loss nan",
		"loss=nan after 3 steps":                     "loss nan",
		"loss tensor(nan, device='cuda:0')":          "tensor nan",
		"  7\tnan\t0.5":                              "nan",
		"number of nan iterations:  10 |":            "a number of nan iterations",

		"number of nan iterations:   0 |":       "",
		"NCCL INFO inference took 5 nanosecond": "",
		"checking for NaN in the loss":          "",
		"Infinity Fabric is on":                 "",
		"[12:00:01 INF] ready":                  "",
		"host inf-3 wrote /data/nan/x":          "",
		"check_for_nan_in_loss .... True":       "",
	} {
		assert.Equal(t, want, strings.Join(slices.Collect(maps.Keys(healthOf(line).NonFinite)), ";"), line)
	}
}

func TestALaunchIsHeldToWhatTheBaselinePrints(t *testing.T) {
	const usual = "timeout=inf\ngrad norm: inf\nSuccessful requests:   500\n"
	baseline := []*launchResult{
		{Health: healthOf(usual)}, {Health: healthOf("Successful requests: 90")}, {Health: healthOf(usual)},
	}
	for text, want := range map[string]string{
		usual:                    "",
		usual + "grad norm: inf": "",
		usual + "grad norm: nan": "norm nan",
		usual + "loss: inf":      "loss inf",
		usual + strings.Repeat("grad norm: inf\n", 9): "10 against the baseline's 1",
		"Successful requests:   499":                  "499 successful requests",
		"":                                            "0 successful requests",
	} {
		got := healthOf(text).faultAgainst(baseline)
		assert.Contains(t, got, want, text)
		assert.Equal(t, want == "", got == "", got)
	}
}

func TestAChangeThatBreaksEveryOtherLaunchIsDropped(t *testing.T) {
	w := calmWorld(t)
	w.losses["A=1"], w.losses["B=2"] = -0.1, -0.03
	w.complete = func(has []string, got *reading) {
		if slices.Contains(has, "A=1") && countWith(w.launched, "A=1")%2 == 0 {
			got.health = *healthOf("loss: nan")
		}
	}
	assert.Equal(t, []string{"B=2"}, written(w.tune(t, worldOptions(t))))
}

func TestACoarseFigureIsInconclusive(t *testing.T) {
	w := calmWorld(t)
	clear(w.losses)
	w.losses["A=1"] = -0.058
	w.complete = func(_ []string, got *reading) { got.time, got.resolution = math.Round(10.4*got.time)/10, 0.1 }
	result := w.tune(t, worldOptions(t))
	assert.Equal(t, estimate.Inconclusive, result.Verdict)
	assert.Contains(t, result.NextStep, "more digits")
}

func TestAGuessIsAShareOfTheBaselinesTime(t *testing.T) {
	w := calmWorld(t)
	w.losses["A=1"] = -0.2
	for _, c := range w.tune(t, worldOptions(t)).Whole.Changes {
		if c.Name == "A=1" {
			assert.InDelta(t, 0.2, c.Gain, 0.01)
			return
		}
	}
	t.Fatal("the change is not listed")
}

// withGuard gives a world a guard with some noise, which a setting that saves 5% raises by a share.
func (w *world) withGuard(t *testing.T, rise, noise float64) *Options {
	w.losses["A=1"] = -0.05
	w.complete = func(has []string, got *reading) {
		figure := 80 * math.Exp(noise*w.random.NormFloat64())
		if slices.Contains(has, "A=1") {
			figure *= 1 + rise
		}
		got.guards = []float64{figure}
	}
	options := worldOptions(t)
	options.Metric.Guards = []*regexp.Regexp{regexp.MustCompile(`p99: (\d+)`)}
	return options
}

func TestTheOnlyWinnerRaisesAGuard(t *testing.T) {
	w := calmWorld(t)
	result := w.tune(t, w.withGuard(t, 0.3, 0.01))
	assert.Equal(t, estimate.Inconclusive, result.Verdict)
	assert.Empty(t, written(result))
	require.Len(t, result.Whole.Refused, 1)
	assert.Contains(t, result.Whole.Refused[0], "A=1")
}

func TestRatesOfANoisyGuard(t *testing.T) {
	for name, c := range map[string]struct{ rise, least, most float64 }{
		"unchanged": {0, 0.7, 1}, "lowered": {-0.1, 0.9, 1}, "raised": {0.1, 0, 0.05},
	} {
		t.Run(name, func(t *testing.T) {
			share := simulate(t, *seeds/2, func(t *testing.T, w *world, r rate) {
				result := w.tune(t, w.withLosers().withGuard(t, c.rise, 0.05))
				r.note("written", slices.Contains(written(result), "A=1"))
			})
			assert.GreaterOrEqual(t, share("written"), c.least)
			assert.LessOrEqual(t, share("written"), c.most)
		})
	}
}
