package sweep_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/stats"
	"gotuner/internal/measure/sweep"
	"gotuner/match"
)

// A cluster simulates launches, with the plugin's confirmations. Its default is ring/ll128.
type cluster struct {
	random   *rand.Rand
	factor   func(choice string, bytes uint64) float64 // of the default's time
	launches int
	channels int
	before   func(launch int) error
}

func twoWinners(choice string, bytes uint64) float64 {
	switch {
	case choice == "tree/ll" && bytes <= 16<<10, choice == "ring/simple (8 ch)" && bytes >= 1<<20 && bytes <= 4<<20:
		return 0.8
	case choice == "ring/simple" && bytes >= 1<<20 && bytes <= 4<<20:
		return 0.88
	case strings.HasPrefix(choice, "ring"):
		return 1.02
	}
	return 1.4
}

// now lets each launch take a minute.
func (c *cluster) now() time.Time { return time.Time{}.Add(time.Duration(c.launches) * time.Minute) }

func (c *cluster) run(_ context.Context, argv []string, _ time.Duration, stdout, stderr io.Writer) error {
	if c.launches++; c.before != nil {
		if err := c.before(c.launches); err != nil {
			return err
		}
	}
	number := func(flag string) uint64 {
		n, _ := strconv.ParseUint(argv[slices.Index(argv, flag)+1], 10, 64)
		return n
	}
	file, _ := config.ParseInline("", strings.TrimPrefix(argv[2], "NCCL_GOTUNER_RULES="))
	fmt.Fprint(stderr, strings.Repeat("TUNER/gotuner: confirm loaded, nodes 1, ranks 2;\n", 2))
	fmt.Fprint(stdout, "# Collective test starting: all_reduce_perf\n# nThread 1\n"+
		"# size count type redop root time algbw busbw #wrong\n")
	if slices.Contains(argv, "NCCL_DEBUG=INFO") && c.channels > 0 {
		fmt.Fprintf(stdout, "node:1:1 [0] NCCL INFO %d coll channels, 0 nvls channels\n", c.channels)
	}
	for bytes := number("-b"); bytes <= number("-e"); bytes *= number("-f") {
		call := match.Call{Collective: config.AllReduce, Bytes: bytes, PipeOps: 1}
		choice, rule := match.Decide(
			file.Rules,
			config.FallbackNCCL,
			match.Comm{Nodes: 1, Ranks: 2},
			call,
			match.Costs{{9, 9, 9}, {9, 1, 9}},
		)
		fmt.Fprintf(stderr, "TUNER/gotuner: confirm line %d applied, offered 3f, cheapest 4;\n", rule.Line)
		micros := (20 + float64(bytes)/1e5) * math.Exp(0.01*c.random.NormFloat64())
		if choice.Cell != config.LeaveToNCCL() {
			micros *= c.factor(choice.String(), bytes)
		}
		fmt.Fprintf(stdout, "%d 1 float sum -1 %.2f 1 1 0\n", bytes, micros)
	}
	fmt.Fprintln(stdout, "# Out of bounds values : 0 OK")
	return nil
}

func newSweep(t *testing.T, seed uint64) (*cluster, *sweep.Options) {
	c := &cluster{random: rand.New(rand.NewPCG(seed, 0)), factor: twoWinners, channels: 8}
	return c, &sweep.Options{
		Plan: sweep.Plan{
			Plugin:     "libgotuner.so",
			Benchmarks: []sweep.Benchmark{{Collective: config.AllReduce, Min: 4 << 10, Max: 16 << 20, Factor: 2}},
		},
		Dir:      t.TempDir(),
		Repeats:  5,
		MinGain:  0.05,
		Progress: io.Discard,
		Run:      c.run,
		Now:      c.now,
	}
}

func rulesOf(t *testing.T, options *sweep.Options) (rules []string, outcome *sweep.Outcome) {
	t.Helper()
	outcome, err := sweep.Run(t.Context(), options)
	require.NoError(t, err)
	for _, rule := range outcome.Rules {
		assert.True(t, rule.Verified)
		rules = append(rules, rule.Text)
	}
	return rules, outcome
}

var trueRules = []string{"allreduce,2944,23K,tree,ll,*,1,2", "allreduce,736K,5888K,ring,simple,*,1,2"}

func TestFindsTheTruthInHalfTheGridsLaunches(t *testing.T) {
	for seed := range uint64(10) {
		c, options := newSweep(t, seed)
		want, grid := trueRules, 7*5
		if seed%2 == 1 {
			options.Channels = []uint8{4, 8}
			want, grid = []string{trueRules[0], "allreduce,736K,5888K,ring,simple,8,1,2"}, 19*5
		}
		rules, outcome := rulesOf(t, options)
		assert.Equal(t, want, rules, "seed %d", seed)
		assert.Equal(t, grid, outcome.GridLaunches)
		assert.LessOrEqual(t, 2*outcome.SearchLaunches, grid)
		assert.Equal(t, c.launches, outcome.SearchLaunches+outcome.VerifyLaunches)
	}
}

func TestNoRuleAsksForMoreChannelsThanTheCommunicatorHas(t *testing.T) {
	for channels, warning := range map[int]string{4: "the communicator has only 4", 0: "NCCL did not log how many"} {
		c, options := newSweep(t, 1)
		c.channels, options.Channels = channels, []uint8{8}
		rules, outcome := rulesOf(t, options)
		assert.Equal(t, trueRules, rules)
		assert.Contains(t, outcome.Warnings[0], "8 channels were not tried, because "+warning)
	}
}

func TestGainThatVanishesIsDropped(t *testing.T) {
	_, options := newSweep(t, 1)
	_, first := rulesOf(t, options)
	c, options := newSweep(t, 1)
	c.factor = func(choice string, bytes uint64) float64 {
		if c.launches > first.SearchLaunches && choice == "tree/ll" {
			return 1
		}
		return twoWinners(choice, bytes)
	}
	rules, outcome := rulesOf(t, options)
	assert.Equal(t, trueRules[1:], rules)
	assert.Contains(t, outcome.Warnings[0], "did not hold up")
}

func TestResumesAfterTheClusterFails(t *testing.T) {
	c, options := newSweep(t, 1)
	c.before = func(launch int) error {
		if launch > 5 {
			return errors.New("allocation expired")
		}
		return nil
	}
	_, err := sweep.Run(t.Context(), options)
	require.ErrorContains(t, err, "fails with nothing forced: allocation expired")

	c.before, c.launches = nil, 0
	rules, outcome := rulesOf(t, options)
	assert.Equal(t, trueRules, rules, "no candidate is blamed for the cluster")
	assert.Equal(t, outcome.SearchLaunches+outcome.VerifyLaunches-5, c.launches)

	c.launches = 0
	rulesOf(t, options)
	assert.Zero(t, c.launches, "a finished sweep launches nothing")

	options.Benchmarks[0].Max *= 2
	_, err = sweep.Run(t.Context(), options)
	assert.ErrorContains(t, err, "choose another --out")
}

func TestFailureDuringVerification(t *testing.T) {
	_, options := newSweep(t, 1)
	_, healthy := rulesOf(t, options)
	failing := func(launches ...int) *sweep.Options {
		c, options := newSweep(t, 1)
		c.before = func(launch int) error {
			if slices.Contains(launches, launch-healthy.SearchLaunches) {
				return errors.New("crash")
			}
			return nil
		}
		return options
	}
	rules, _ := rulesOf(t, failing(2))
	assert.Equal(t, trueRules, rules, "one crash is retried")
	rules, outcome := rulesOf(t, failing(2, 3))
	assert.Empty(t, rules)
	assert.Contains(t, outcome.Warnings[0], "dropped the rules")
	_, err := sweep.Run(t.Context(), failing(1, 2))
	assert.ErrorContains(t, err, "fails with nothing forced")
}

func TestNewRulesAreNeverVerifiedAgainstOldLaunches(t *testing.T) {
	c, options := newSweep(t, 1)
	rulesOf(t, options)
	var progress strings.Builder
	options.Channels, options.Progress, c.launches = []uint8{8}, &progress, 0
	rulesOf(t, options)
	assert.Contains(t, progress.String(), "search allreduce 4K to 16M: default (from its log)")
	assert.NotRegexp(t, "verify.*from its log", progress.String())
}

func TestSpentBudgetLaunchesNothingMore(t *testing.T) {
	c, options := newSweep(t, 1)
	options.Budget = time.Nanosecond
	options.Now = time.Now
	_, err := sweep.Run(t.Context(), options)
	assert.ErrorContains(t, err, "time budget")
	assert.Zero(t, c.launches)

	ctx, interrupt := context.WithCancel(t.Context())
	options.Budget, c.before = 0, func(launch int) error {
		if launch == 3 {
			interrupt()
		}
		return nil
	}
	_, err = sweep.Run(ctx, options)
	require.ErrorContains(t, err, "interrupted")
	options.Budget = time.Nanosecond
	_, err = sweep.Run(t.Context(), options)
	assert.ErrorContains(t, err, "before any rule was verified", "it must not pass for a result, and replace one")
}

func TestBudgetLeavesTimeForVerification(t *testing.T) {
	c, options := newSweep(t, 1)
	options.Channels, options.Budget = []uint8{4, 8}, 26*time.Minute
	rules, outcome := rulesOf(t, options)
	assert.True(t, outcome.Incomplete)
	assert.NotEmpty(t, rules)
	assert.Equal(t, 6, outcome.VerifyLaunches)
	assert.LessOrEqual(t, c.launches, 26)
}

func TestCommandSurvivesARemoteShellAndAnEqualsSign(t *testing.T) {
	_, options := newSweep(t, 1)
	options.Launcher, options.Tests = []string{"ssh", "node"}, "/cuda=12"
	argv := sweep.Commands(options)[0]
	require.Len(t, argv, 3)
	assert.Regexp(t, `^env \S+ 'NCCL_GOTUNER_RULES=[^']+' .* nice -n 0 /cuda=12/all_reduce_perf -b`, argv[2])
}

func TestWorkloadChoosesSizesAndWeighsTheGain(t *testing.T) {
	_, options := newSweep(t, 1)
	bucket := func(c config.Collective, bytes, calls uint64) stats.Bucket {
		return stats.Bucket{Collective: c, Smallest: bytes, Largest: bytes, Calls: calls, Bytes: bytes * calls}
	}
	options.Workload = &stats.Summary{Shapes: []stats.Shape{{Nodes: 1, Ranks: 2}}, Sizes: []stats.Bucket{
		bucket(config.Broadcast, 64, 1), bucket(config.AllReduce, 1_500_000, 100),
		bucket(config.AllReduce, 3_100_000, 100), bucket(config.AllReduce, 98e6, 4),
	}}
	plan, err := sweep.Request{Collectives: []config.Collective{config.AllReduce}}.Plan(options.Workload)
	require.NoError(t, err)
	options.Benchmarks = plan.Benchmarks
	assert.Equal(t, "[allreduce 1500000 to 3000000 allreduce 98000000 to 98000000]", fmt.Sprint(options.Benchmarks))
	_, outcome := rulesOf(t, options)
	assert.InDelta(t, 0.12*(3500+5000)/(3500+5000+4000), *outcome.WorkloadGain, 0.015)
	assert.Empty(t, outcome.Warnings)
}

// testdata/v1 was written by format version 1, and must resume in every later release.
func TestStoredFolderStillOpens(t *testing.T) {
	c, options := newSweep(t, 1)
	options.Benchmarks[0].Min, options.Benchmarks[0].Max = 1<<20, 2<<20
	require.NoError(t, os.CopyFS(options.Dir, os.DirFS("testdata/v1")))
	rules, _ := rulesOf(t, options)
	assert.Equal(t, []string{"allreduce,736K,2944K,ring,simple,*,1,2"}, rules)
	assert.Zero(t, c.launches)
}
