package relaunch

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/stats"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/tune"
)

// A world is a simulated job with three classes of five other cells each, and three variables of two values each.
type world struct {
	random *rand.Rand
	shapes []stats.Shape
	// losses has the share of the time that each rule or setting adds.
	losses           map[string]float64
	rules, settings  []string
	noise, disturbed float64
	// disturbance draws what one adds. distort and fails, unless they are nil, may change a launch's outcome.
	disturbance func() float64
	distort     func(number int, has []string, time float64) float64
	fails       func(has []string) bool
	// complete, unless it is nil, adds what else the job printed.
	complete func(has []string, got *reading)
	launched [][]string
}

var (
	worldTries = []Try{{"A", []string{"1", "2"}}, {"B", []string{"1", "2"}}, {"C", []string{"1", "2"}}}
	worldShape = stats.Shape{Nodes: 1, Ranks: 8, Traffic: stats.Traffic{Sizes: []stats.Bucket{
		sizes(config.AllReduce, 64<<10, 64<<10), sizes(config.AllReduce, 2<<20, 2<<20),
		sizes(config.AllReduce, 64<<20, 64<<20),
	}}}
)

// sizes are offered Tree and Ring, and run ring/simple.
func sizes(collective config.Collective, smallest, largest uint64) stats.Bucket {
	cells := stats.Cells{Offered: 0b111_111, Chosen: 0b100_000}
	return stats.Bucket{Collective: collective, Smallest: smallest, Largest: largest, Calls: 100, Cells: cells}
}

// newWorld has 1% of noise, and a tenth of its launches take 3 to 30% longer. No change has an effect yet.
func newWorld(seed int) *world {
	w := &world{random: rand.New(rand.NewPCG(uint64(seed), 21)), losses: map[string]float64{}}
	w.shapes, w.noise, w.disturbed = []stats.Shape{worldShape}, 0.01, 0.1
	w.disturbance = func() float64 { return 0.03 * math.Pow(10, w.random.Float64()) }
	for _, c := range findClasses(w.shapes) {
		for _, change := range c.changes() {
			w.rules = append(w.rules, change.Rules...)
		}
	}
	for _, try := range worldTries {
		for _, value := range try.Values {
			w.settings = append(w.settings, try.Key+"="+value)
		}
	}
	return w
}

// withLosers makes every rule lose, those for LL the most, and half of the settings.
func (w *world) withLosers() *world {
	for _, rule := range w.rules {
		w.losses[rule] = 0.06 * w.random.Float64()
		if strings.Contains(rule, ",ll,") {
			w.losses[rule] *= 5
		}
	}
	for _, setting := range w.settings {
		w.losses[setting] = max(0, 0.1*w.random.Float64()-0.05)
	}
	return w
}

// plant makes one of some changes save a share of the time.
func (w *world) plant(among []string, gain float64) string {
	winner := among[w.random.IntN(len(among))]
	w.losses[winner] = -gain
	return winner
}

func (w *world) trueTime(has []string) float64 {
	time := 1.0
	for _, change := range has {
		time += w.losses[change]
	}
	return time
}

func (w *world) launch(_ context.Context, next start) (reading, error) {
	has := slices.Concat(next.rules, next.variables)
	w.launched = append(w.launched, has)
	time := w.trueTime(has) * (1 + w.noise*w.random.NormFloat64())
	if w.random.Float64() < w.disturbed {
		time *= 1 + w.disturbance()
	}
	if w.distort != nil {
		time = w.distort(next.number, has, time)
	}
	got := reading{time: time, ranks: []rank{{"host", map[string]string{}}}}
	got.traffic = traffic{shapes: w.shapes, Reductions: 300}
	for _, variable := range next.variables {
		key, value := splitSetting(variable)
		got.ranks[0].variables[key] = value
	}
	if w.complete != nil {
		w.complete(has, &got)
	}
	if w.fails != nil && w.fails(has) {
		got.failure = "it crashed"
	}
	return got, nil
}

func worldOptions(t *testing.T) *Options {
	tuning := &tune.Options{
		Dir: t.TempDir(), Command: []string{"job"}, Baseline: tune.NCCLsChoice(), MinGain: 0.01, Progress: io.Discard,
	}
	return &Options{Options: tuning, Metric: &Metric{Pattern: regexp.MustCompile(`(\d+)`)}, Tries: worldTries}
}

func (w *world) tune(t *testing.T, options *Options) *report.Tuning {
	t.Helper()
	result, err := compare(t.Context(), options, w.launch)
	require.NoError(t, err)
	return result
}

// written returns a result's rules and settings.
func written(result *report.Tuning) []string {
	changes := result.SettingList()
	for _, rule := range result.Rules {
		changes = append(changes, rule.Text)
	}
	return changes
}

// A rate counts the runs in which something held.
type rate map[string]int

func (r rate) note(what string, held bool) {
	if held {
		r[what]++
	}
}

// simulate runs an experiment for many seeds, and returns the share of them in which each thing held.
func simulate(t *testing.T, runs int, experiment func(t *testing.T, w *world, r rate)) func(what string) float64 {
	if testing.Short() {
		t.Skip("this simulation is long")
	}
	ofSeeds := make([]rate, runs)
	t.Run("seeds", func(t *testing.T) {
		for seed := range ofSeeds {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				ofSeeds[seed] = rate{}
				experiment(t, newWorld(*firstSeed+seed), ofSeeds[seed])
			})
		}
	})
	r := rate{}
	for _, own := range ofSeeds {
		for what, count := range own {
			r[what] += count
		}
	}
	t.Log(fmt.Sprint(r), "of", runs)
	return func(what string) float64 { return float64(r[what]) / float64(runs) }
}

var (
	seeds     = flag.Int("seeds", 100, "how many runs each simulation has")
	firstSeed = flag.Int("first-seed", 0, "the seed of the first")
)
