package relaunch

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/stats"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/tune"
)

// calmWorld has so little noise that a test does not depend on its seed.
func calmWorld(t *testing.T) *world {
	t.Parallel()
	w := newWorld(1).withLosers()
	w.noise, w.disturbed = 0.001, 0
	return w
}

func countWith(launched [][]string, change string) (count int) {
	for _, has := range launched {
		if slices.Contains(has, change) {
			count++
		}
	}
	return count
}

func TestWinnersAreWrittenAndASecondRunLaunchesNothing(t *testing.T) {
	w, options := calmWorld(t), worldOptions(t)
	rule := w.plant(w.rules, 0.03)
	w.losses["B=2"] = -0.05
	result := w.tune(t, options)
	assert.ElementsMatch(t, []string{rule, "B=2"}, written(result))
	assert.InDelta(t, 0.08, *result.Gain, 0.003)
	assert.Contains(t, result.RuleFile, rule+"\n")
	assert.Zero(t, result.StoredAt)

	again := w.tune(t, options)
	assert.Len(t, w.launched, result.Launches)
	assert.Equal(t, result.RuleFile, again.RuleFile)
	assert.NotZero(t, again.StoredAt)

	options.Tries = options.Tries[:1]
	_, err := compare(t.Context(), options, w.launch)
	assert.ErrorContains(t, err, "another --try")
}

func TestCalmLaunchesRuleAGainOut(t *testing.T) {
	result := calmWorld(t).tune(t, worldOptions(t))
	assert.Equal(t, estimate.NoGain, result.Verdict, result.Reason)
	assert.Empty(t, written(result))
}

func TestNoisyLaunchesAreInconclusiveAndTheNextRunMeasuresMore(t *testing.T) {
	w, options := calmWorld(t), worldOptions(t)
	w.noise = 0.05
	first := w.tune(t, options)
	assert.Equal(t, estimate.Inconclusive, first.Verdict)
	assert.Greater(t, w.tune(t, options).Launches, first.Launches+len(w.rules))
}

func TestAnInterruptedRunGoesOnAsIfItHadNotBeen(t *testing.T) {
	whole := calmWorld(t)
	whole.losses["A=1"] = -0.04
	want := whole.tune(t, worldOptions(t))

	w, options := newWorld(1).withLosers(), worldOptions(t)
	w.noise, w.disturbed, w.losses = whole.noise, 0, whole.losses
	for _, last := range []int{10, want.Launches - 3} {
		_, err := compare(t.Context(), options, func(ctx context.Context, next start) (reading, error) {
			if next.number > last {
				return reading{}, errors.New("interrupted")
			}
			return w.launch(ctx, next)
		})
		require.Error(t, err)
	}
	assert.Equal(t, want.RuleFile, w.tune(t, options).RuleFile)
	assert.Equal(t, whole.launched, w.launched)
}

func TestAValueThatFailsCostsOnlyItself(t *testing.T) {
	w := calmWorld(t)
	w.losses["A=1"], w.losses["A=2"] = -0.04, -0.1
	rule := w.plant(w.rules, 0.03)
	w.fails = func(has []string) bool { return slices.Contains(has, "A=2") }
	result := w.tune(t, worldOptions(t))
	assert.ElementsMatch(t, []string{rule, "A=1"}, written(result))
	assert.Len(t, result.Warnings, 1)
	assert.Contains(t, result.Warnings[0], "dropped A=2: it crashed")
	assert.LessOrEqual(t, countWith(w.launched, "A=2"), 3)
}

func TestTwoWinnersThatFailTogetherCostOneOfThem(t *testing.T) {
	w := calmWorld(t)
	w.losses["A=1"], w.losses["B=1"] = -0.04, -0.04
	w.fails = func(has []string) bool { return slices.Contains(has, "A=1") && slices.Contains(has, "B=1") }
	result := w.tune(t, worldOptions(t))
	assert.Len(t, result.Settings, 1)
	assert.InDelta(t, 0.04, *result.Gain, 0.003)
}

func TestAClusterThatGoesDownCostsNoChange(t *testing.T) {
	w, options := calmWorld(t), worldOptions(t)
	w.losses["C=1"] = -0.04
	w.fails = func([]string) bool { return len(w.launched) > 5 }
	stopped := w.tune(t, options)
	assert.Contains(t, stopped.Reason, "With nothing changed, it crashed")
	assert.Less(t, stopped.Launches, 12)

	w.fails = nil
	result := w.tune(t, options)
	assert.Equal(t, []string{"C=1"}, written(result))
	assert.Empty(t, result.Warnings)
}

func TestASettingThatOnlyRepeatsAnothersGainIsNotKept(t *testing.T) {
	w := calmWorld(t)
	w.losses["A=1"], w.losses["B=1"] = -0.05, -0.05
	w.distort = func(_ int, has []string, time float64) float64 {
		if slices.Contains(has, "A=1") && slices.Contains(has, "B=1") {
			return time + 0.05
		}
		return time
	}
	result := w.tune(t, worldOptions(t))
	assert.Len(t, result.Settings, 1)
	assert.InDelta(t, 0.05, *result.Gain, 0.003)
}

func TestGivenRulesAreOnlyConfirmed(t *testing.T) {
	for loss, verdict := range map[float64]estimate.Conclusion{-0.03: estimate.FoundRules, 0.005: estimate.NoGain} {
		w, options := newWorld(1), worldOptions(t)
		w.noise, w.disturbed, w.losses[w.rules[0]] = 0.001, 0, loss
		options.Tries, options.Given = nil, &tune.Rules{Name: "given", Lines: []string{w.rules[0]}}
		result := w.tune(t, options)
		assert.Equal(t, verdict, result.Verdict)
		assert.Equal(t, loss > 0, result.IsSlower)
		assert.InDelta(t, -loss, *result.Gain, 0.002)
		assert.Equal(t, 1+4*firstLook, result.Launches)
		assert.Equal(t, 1+8*firstLook, w.tune(t, options).Launches, "they are measured afresh")
	}
}

func TestSettingsMustReachEveryRank(t *testing.T) {
	t.Parallel()
	tuneWith := func(edit func(got *reading)) (reason string, warnings []string) {
		w := newWorld(1).withLosers()
		w.noise, w.disturbed = 0.001, 0
		result, err := compare(t.Context(), worldOptions(t), func(ctx context.Context, next start) (reading, error) {
			got, err := w.launch(ctx, next)
			edit(&got)
			return got, err
		})
		require.NoError(t, err)
		require.Equal(t, estimate.Inconclusive, result.Verdict)
		return result.Reason, result.Warnings
	}
	reason, _ := tuneWith(func(got *reading) { got.ranks = append(got.ranks, rank{host: "far"}) })
	assert.Contains(t, reason, `did not reach every rank: one on far has ""`)
	reason, warnings := tuneWith(func(got *reading) { got.ranks[0].variables["A"] = "1" })
	assert.Contains(t, reason, "A=2 could not be measured: it did not reach the ranks")
	assert.Len(t, warnings, 1, "A=1 is the job's own value")
}

func TestAServersBatchSizesBecomeAFewRangesThatDoNotOverlap(t *testing.T) {
	shape := stats.Shape{Nodes: 1, Ranks: 8}
	shape.Sizes = []stats.Bucket{sizes(config.AllGather, 1<<20, 1<<20), sizes(config.AllReduce, 4, 4)}
	for size := uint64(8 << 10); size <= 64<<20; size *= 2 {
		shape.Sizes = append(shape.Sizes, sizes(config.AllReduce, size, 2*size-1024))
	}
	classes := findClasses([]stats.Shape{shape})
	require.Len(t, classes, 1+mostRanges)
	for _, b := range shape.Sizes {
		holds := func(c class) bool { return c.Collective == b.Collective && c.min <= b.Smallest && b.Largest <= c.max }
		assert.Len(t, slices.DeleteFunc(slices.Clone(classes), holds), mostRanges, "one class holds %d", b.Smallest)
	}
	assert.Less(t, classes[1].max, classes[2].min)
	assert.Less(t, classes[2].max, classes[3].min)
}

func TestOnlyOfferedCellsThatNCCLDoesNotShunAreTried(t *testing.T) {
	c := class{cells: stats.Cells{Offered: 0b101_101, Chosen: 0b100, OptIn: 0b111_000}}
	require.Len(t, c.changes(), 1)
	assert.Contains(t, c.changes()[0].Name, "tree/ll ")
	c.cells.Chosen |= 0b1
	assert.Len(t, c.changes(), 2, "either could serve all the calls")
}

func TestDefaultsFitTheJob(t *testing.T) {
	names := func(options Options, seen survey) (names []string) {
		options.TriesDefaults = true
		for _, c := range options.settingsFor(&seen) {
			names = append(names, c.Name)
		}
		return names
	}
	assert.Equal(t, []string{"NCCL_MAX_CTAS=16"}, names(Options{}, survey{traffic: traffic{Nodes: 1, Most: 1 << 20}}))

	large := survey{traffic: traffic{Nodes: 4, Most: 1 << 30, MayTransfer: true, HasNVLS: true}}
	assert.Len(t, names(Options{}, large), len(defaults))
	large.Own = map[string]string{"NCCL_BUFFSIZE": "8388608"}
	got := names(Options{Tries: []Try{{"NCCL_MAX_CTAS", []string{"8", "8"}}}}, large)
	assert.Equal(t, "NCCL_MAX_CTAS=8", got[0])
	assert.Len(t, got, len(defaults)-2, "the buffers are that large already, and the user tries the channels")
}

func TestParseTry(t *testing.T) {
	try, err := ParseTry(`NCCL_IB_HCA="=a,b", c`)
	require.NoError(t, err)
	assert.Equal(t, Try{"NCCL_IB_HCA", []string{"=a,b", "c"}}, try)
	for _, text := range []string{
		"A", "A=", "A=1,", "=1", "A B=1", "A=1\n2", "NCCL_PROTO=^LL", "NCCL_GOTUNER_RULES=x",
	} {
		_, err := ParseTry(text)
		assert.Error(t, err, text)
	}
}
