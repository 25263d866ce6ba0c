package sweep_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/record"
	"gotuner/internal/launch"
	"gotuner/internal/measure/sweep"
	"gotuner/match"
)

// A cluster simulates launches of all_reduce_perf, with the plugin's records. It offers ring and tree with each
// protocol, and its cheapest cell is ring/ll128.
type cluster struct {
	random *rand.Rand
	clock  time.Time

	factor   func(r row) float64 // of the default's time; also asked for the default
	noise    float64
	slowdown func(l *simulated) float64 // of a whole launch
	fail     func(l *simulated) error   // may return launch.ErrTimeout to hang
	wrong    string                     // a choice that gives wrong values

	nodes, ranks, channels int
	// groups returns the shape that a value of NCCL_TESTS_SPLIT gives. Without it, the variable is ignored.
	groups             func(split string) match.Comm
	gpu, release, host string
	types              []string
	library            record.Library
	settings           map[string]string

	launches []*simulated
}

// A simulated is one launch.
type simulated struct {
	number      int // from 1
	isVerifying bool
	shape       match.Comm
	forced      []string // the different choices
}

type row struct {
	choice string // "default" if nothing is forced
	bytes  uint64
	data   string
	shape  match.Comm
}

func (l *simulated) forces(choice string) bool { return slices.Contains(l.forced, choice) }

func twoWinners(r row) float64 {
	isMiddling := r.bytes >= 1<<20 && r.bytes <= 4<<20
	switch {
	case r.choice == "default":
		return 1
	case r.choice == "tree/ll" && r.bytes <= 16<<10, r.choice == "ring/simple (8 ch)" && isMiddling:
		return 0.8
	case r.choice == "ring/simple" && isMiddling:
		return 0.88
	case strings.HasPrefix(r.choice, "ring"):
		return 1.02
	}
	return 1.4
}

var trueRules = []string{"allreduce,2944,23K,tree,ll,*,1,2", "allreduce,736K,5888K,ring,simple,*,1,2"}

func newSweep(t *testing.T, seed uint64) (*cluster, *sweep.Options) {
	c := &cluster{
		random: rand.New(rand.NewPCG(seed, 0)), clock: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		factor: twoWinners, noise: 0.01,
		nodes: 1, ranks: 2, channels: 8, gpu: "Simulated", release: "23203", host: "node1", types: []string{"float"},
	}
	return c, &sweep.Options{
		Plan: sweep.Plan{
			Plugin:     "libgotuner.so",
			Benchmarks: []sweep.Benchmark{{Collective: config.AllReduce, Min: 4 << 10, Max: 16 << 20, Factor: 2}},
		},
		Dir:      t.TempDir(),
		MinGain:  0.05,
		Timeout:  time.Hour,
		Progress: io.Discard,
		Run:      c.run,
		Now:      func() time.Time { return c.clock },
	}
}

// run takes a minute.
func (c *cluster) run(_ context.Context, argv []string, timeout time.Duration, stdout, stderr io.Writer) error {
	number := func(flag string) uint64 {
		n, _ := strconv.ParseUint(argv[slices.Index(argv, flag)+1], 10, 64)
		return n
	}
	file, _ := config.ParseInline("", strings.TrimPrefix(argv[2], "NCCL_GOTUNER_RULES="))
	l := &simulated{number: len(c.launches) + 1}
	l.isVerifying = slices.ContainsFunc(file.Rules, func(r config.Rule) bool { return r.Ranks != config.Range{} })
	l.shape = match.Comm{Nodes: c.nodes, Ranks: c.ranks}
	for _, word := range argv {
		if split, isSplit := strings.CutPrefix(word, "NCCL_TESTS_SPLIT="); isSplit && c.groups != nil {
			l.shape = c.groups(split)
		}
	}
	c.launches = append(c.launches, l)

	var rows []row
	var records strings.Builder
	for bytes := number("-b"); bytes <= number("-e"); bytes *= number("-f") {
		call := match.Call{Collective: config.AllReduce, Bytes: bytes, PipeOps: 1}
		costs := match.Costs{{9, 9, 9}, {9, 1, 9}}
		choice, rule := match.Decide(file.Rules, config.FallbackNCCL, l.shape, call, costs)
		fmt.Fprintln(&records, record.Record{Event: record.Applied, Line: rule.Line, Offered: 0x3f, Cheapest: 4})
		r := row{choice: "default", bytes: bytes, shape: l.shape}
		if choice.Cell != config.LeaveToNCCL() {
			r.choice = choice.String()
			l.forced = append(l.forced, r.choice)
		}
		rows = append(rows, r)
	}
	l.forced = slices.Compact(slices.Sorted(slices.Values(l.forced)))

	if err := c.spendTime(l, timeout); err != nil {
		return err
	}
	loaded := record.Record{Event: record.Loaded, Nodes: l.shape.Nodes, Ranks: l.shape.Ranks}
	loaded.Host, loaded.Library, loaded.Settings = c.host, c.library, c.settings
	fmt.Fprint(stderr, strings.Repeat(loaded.String()+"\n", c.ranks), &records)
	c.printTable(stdout, l, rows, slices.Contains(argv, "NCCL_DEBUG=INFO"))
	return nil
}

func (c *cluster) spendTime(l *simulated, timeout time.Duration) (err error) {
	if c.fail != nil {
		err = c.fail(l)
	}
	if err == launch.ErrTimeout || timeout < time.Minute { //nolint:errorlint // the tests return it as it is
		c.clock = c.clock.Add(timeout)
		return launch.ErrTimeout
	}
	c.clock = c.clock.Add(time.Minute)
	return err
}

func (c *cluster) printTable(w io.Writer, l *simulated, rows []row, logsInit bool) {
	slowdown := 1.0
	if c.slowdown != nil {
		slowdown = c.slowdown(l)
	}
	if c.release != "" {
		fmt.Fprintf(w, "# nccl-tests version 2.19.6 nccl-headers=%s nccl-library=%[1]s\n", c.release)
	}
	fmt.Fprint(w, "# Collective test starting: all_reduce_perf\n# nThread 1 nGpus 1\n")
	for rank := range c.ranks {
		fmt.Fprintf(w, "# Rank %d Group 0 Pid 1%[1]d on %s device %[1]d [0x0%[1]d] %[3]s\n", rank, c.host, c.gpu)
	}
	if logsInit && c.channels > 0 {
		fmt.Fprintf(w, "node:1:1 [0] NCCL INFO %d coll channels, 0 nvls channels\n", c.channels/l.shape.Nodes)
	}
	fmt.Fprintln(w, "# size count type redop root time algbw busbw #wrong")
	for _, data := range c.types {
		for _, r := range rows {
			r.data = data
			micros := (20 + float64(r.bytes)/1e5) * math.Exp(c.noise*c.random.NormFloat64()) * slowdown * c.factor(r)
			wrong := 0
			if r.choice == c.wrong {
				wrong = 1
			}
			fmt.Fprintf(w, "%d 1 %s sum -1 %.2f 1 1 %d\n", r.bytes, data, micros, wrong)
		}
	}
	fmt.Fprintln(w, "# Out of bounds values : 0 OK")
}

func mustSweep(t *testing.T, options *sweep.Options) *sweep.Outcome {
	t.Helper()
	outcome, err := sweep.Run(t.Context(), options)
	require.NoError(t, err)
	return outcome
}

func rulesOf(t *testing.T, options *sweep.Options) (rules []string, outcome *sweep.Outcome) {
	t.Helper()
	outcome = mustSweep(t, options)
	for _, rule := range outcome.Rules {
		assert.True(t, rule.Verified)
		rules = append(rules, rule.Text)
	}
	return rules, outcome
}

// nth returns a test that holds for the n-th launch that passes another.
func nth(n int, test func(*simulated) bool) func(*simulated) bool {
	seen := 0
	return func(l *simulated) bool {
		if !test(l) {
			return false
		}
		seen++
		return seen == n
	}
}

func slowIf(factor float64, test func(*simulated) bool) func(*simulated) float64 {
	return func(l *simulated) float64 {
		if test(l) {
			return factor
		}
		return 1
	}
}

func failIf(err error, test func(*simulated) bool) func(*simulated) error {
	return func(l *simulated) error {
		if test(l) {
			return err
		}
		return nil
	}
}
