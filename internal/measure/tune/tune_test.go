package tune_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/tune"
	"gotuner/test/harness"
)

func requireTrueRule(t *testing.T, result *report.Tuning) {
	t.Helper()
	require.Equal(t, estimate.FoundRules, result.Verdict, result.Reason)
	require.Equal(t, []report.TunedRule{{Text: trueRule}}, result.Rules)
}

func rulesFrom(t *testing.T, text string, fallback config.Fallback) tune.Rules {
	file, err := config.ParseInline("site.conf", text)
	require.NoError(t, err)
	return tune.NewRules(file, fallback)
}

func TestOneLaunchFindsAndConfirmsTheRule(t *testing.T) {
	j, options := newJob(t, 1)
	result := mustTune(t, options)
	requireTrueRule(t, result)
	assert.InDelta(t, 0.03, *result.Gain, 0.004)
	assert.InDelta(t, 50, result.StepMillis, 1)
	assert.Equal(t, 1, j.launches)
	assert.True(t, strings.HasSuffix(result.RuleFile, "\n*,0,max,*,*,*,*,*\n"))

	assert.Zero(t, result.StoredAt)

	stored := mustTune(t, options)
	requireTrueRule(t, stored)
	assert.WithinDuration(t, time.Now(), stored.StoredAt, time.Hour)
	assert.Contains(t, strings.Join(report.TuneVerdict(stored), " "), "nothing was measured now")
	assert.Equal(t, 1, j.launches, "a finished tuning launches nothing")
	options.Command = []string{"train", "--other"}
	_, err := tune.Run(t.Context(), options)
	assert.ErrorContains(t, err, "another command")
}

func TestGainsOfSeveralClassesAreFoundTogether(t *testing.T) {
	j, options := newJob(t, 1)
	j.effect = func(bytes uint64, choice string) float64 {
		if bytes == small && choice == "ring/simple (4 ch)" {
			return 0.02
		}
		return gainOf(0.03)(bytes, choice)
	}
	result := mustTune(t, options)
	want := []report.TunedRule{{Text: trueRule}, {Text: "allreduce,864K,1216K,ring,simple,4,2,4"}}
	assert.ElementsMatch(t, want, result.Rules)
	assert.InDelta(t, 0.05, *result.Gain, 0.005)
}

func TestOfWinnersThatLoseTogetherTheBestIsConfirmedAlone(t *testing.T) {
	j, options := newJob(t, 1)
	j.clash = 0.12
	j.effect = func(bytes uint64, choice string) float64 {
		if bytes == small && choice == "tree/simple" {
			return 0.04
		}
		return gainOf(0.056)(bytes, choice)
	}
	result := mustTune(t, options)
	requireTrueRule(t, result)
	assert.InDelta(t, 0.056, *result.Gain, 0.004)
}

func TestResultIncludesTheBaselineAndItsFallback(t *testing.T) {
	j, options := newJob(t, 1)
	options.Baseline = rulesFrom(t, "allreduce,16M,max,tree,ll128,*,*,*", config.FallbackRingSimple)
	result := mustTune(t, options)
	requireTrueRule(t, result)
	assert.InDelta(t, 0.05/1.02, *result.Gain, 0.005)
	assert.Contains(t, result.RuleFile, "\nallreduce,16M,max,tree,ll128,*,*,*\n*,0,max,ring,simple,*,*,*\n")
	assert.Equal(t, 1, j.launches)
}

func TestGivenRulesAreOnlyMeasured(t *testing.T) {
	for rule, gain := range map[string]float64{trueRule: 0.03, "allreduce,16M,max,tree,ll128,*,*,*": -0.02} {
		j, options := newJob(t, 1)
		options.Given = new(rulesFrom(t, rule, config.FallbackNCCL))
		result := mustTune(t, options)
		assert.InDelta(t, gain, *result.Gain, 0.004)
		assert.Equal(t, gain > 0, result.Verdict == estimate.FoundRules)
		assert.Equal(t, gain > 0, strings.Contains(result.RuleFile, rule))
		assert.Equal(t, gain < 0, result.IsSlower)
		assert.Equal(t, 1, j.launches)

		j.effect = func(uint64, string) float64 { return 0 }
		again := mustTune(t, options)
		assert.InDelta(t, 0, *again.Gain, 0.004, "a second run measures afresh")
		assert.Zero(t, again.StoredAt)
		assert.Equal(t, 2, j.launches)
	}
}

func TestALossBelowTheMinimumGainIsStillALoss(t *testing.T) {
	j, options := newJob(t, 1)
	j.effect, options.MinGain = gainOf(-0.006), 0.02
	options.Given = new(rulesFrom(t, trueRule, config.FallbackNCCL))
	assert.True(t, mustTune(t, options).IsSlower)
}

func TestWhatCannotWorkIsRefusedBeforeAnyLaunch(t *testing.T) {
	for says, change := range map[string]func(*tune.Options){
		"the same rules as the baseline": func(o *tune.Options) {
			o.Baseline = rulesFrom(t, trueRule, config.FallbackNCCL)
			o.Given = new(rulesFrom(t, trueRule+";*,0,max,*,*,*,*,*", config.FallbackRingSimple))
		},
		"in the batch script": func(o *tune.Options) { o.Command = strings.Fields("timeout 1h sbatch --wait job") },
	} {
		j, options := newJob(t, 1)
		change(options)
		_, err := tune.Run(t.Context(), options)
		assert.ErrorContains(t, err, says)
		assert.Zero(t, j.launches)
	}
}

func TestALowerMinimumGainSearchesTheClassesThatWereSkipped(t *testing.T) {
	j, options := newJob(t, 1)
	options.MinGain = 0.3 // the large allreduces take 5% of a step
	require.Equal(t, estimate.NoGain, mustTune(t, options).Verdict)
	options.MinGain = 0.01
	requireTrueRule(t, mustTune(t, options))
	assert.True(t, j.ran["tree/simple"])
}

func TestRingIsNeverTriedForFP8Reductions(t *testing.T) {
	j, options := newJob(t, 1)
	j.dataType = "float8e4m3"
	result := mustTune(t, options)
	for _, class := range result.Classes {
		require.NotEmpty(t, class.Tried)
		triesRing := slices.ContainsFunc(class.Tried, func(c report.Trial) bool {
			return strings.HasPrefix(c.Choice, "ring")
		})
		assert.Equal(t, strings.HasPrefix(class.Description, "allgather"), triesRing, class.Description)
	}
}

func TestChannelsStayBelowTheFewestThatAnyCommunicatorUsed(t *testing.T) {
	j, options := newJob(t, 1)
	j.editTraces = func(files []*trace.File) []*trace.File {
		for _, file := range files {
			if file.Rank == 3 {
				file.Totals = slices.Clone(file.Totals)
				for i := range file.Totals {
					file.Totals[i].Channels = 4
				}
			}
		}
		return files
	}
	mustTune(t, options)
	assert.True(t, j.ran["ring/simple (2 ch)"])
	assert.False(t, j.ran["ring/simple (8 ch)"])
}

func TestJobThatEndsEarlyIsLaunchedAgain(t *testing.T) {
	j, options := newJob(t, 1)
	j.stepsPerLaunch = 90
	requireTrueRule(t, mustTune(t, options))
	assert.Greater(t, j.launches, 4)
}

func TestFailureCostsOnlyItsCandidate(t *testing.T) {
	for _, c := range []struct {
		kind       tune.EndingKind
		stepsAhead int
	}{{tune.Crashed, 0}, {tune.Crashed, 7}, {tune.Hung, 0}, {tune.Hung, 7}} {
		j, options := newJob(t, 1)
		j.stepsAhead = c.stepsAhead
		j.fails = func(choice string) tune.EndingKind {
			if choice == "tree/ll128" {
				return c.kind
			}
			return ""
		}
		result := mustTune(t, options)
		requireTrueRule(t, result)
		require.Len(t, result.Warnings, 2, "one for each class of allreduce")
		for _, warning := range result.Warnings {
			assert.Contains(t, warning, "dropped tree/ll128")
		}
	}
}

func TestRulesThatFailTwiceAreNotConfirmed(t *testing.T) {
	for failures, want := range map[int]estimate.Conclusion{1: estimate.FoundRules, 2: estimate.Inconclusive} {
		j, options := newJob(t, 1)
		options.Given = new(rulesFrom(t, trueRule, config.FallbackNCCL))
		j.fails = func(choice string) tune.EndingKind {
			if choice == "tree/simple" && j.launches <= failures {
				return tune.Crashed
			}
			return ""
		}
		result := mustTune(t, options)
		assert.Equal(t, want, result.Verdict)
		assert.Equal(t, failures == 2, strings.Contains(result.Reason, "while the rules were running"))
		assert.Equal(t, failures == 1, strings.Contains(strings.Join(result.Warnings, ""), "failed in launch 1"))
		assert.Equal(t, 2, j.launches)
	}
}

func TestARankThatComesToDifferStopsTheTuningAndAllSwitches(t *testing.T) {
	for _, step := range []int{200, 400, 1000} {
		j, options := newJob(t, 1)
		switchesBefore := 0
		j.editTraces = func(files []*trace.File) []*trace.File {
			if j.steps < step {
				switchesBefore = len(j.switches)
			} else {
				files[2].Checkpoints = []trace.Checkpoint{{Groups: 1}}
			}
			return files
		}
		result := mustTune(t, options)
		assert.Contains(t, result.Reason, "rank 2 launched other collectives")
		assert.Empty(t, result.RuleFile)
		assert.Len(t, j.switches, switchesBefore)
	}
}

func TestJobThatKeepsFailingByItselfStopsTheTuning(t *testing.T) {
	j, options := newJob(t, 1)
	options.ObserveOnly = true
	mustTune(t, options)
	options.ObserveOnly, j.lifetime = false, func() int { return 8 }
	result := mustTune(t, options)
	assert.Equal(t, estimate.Inconclusive, result.Verdict)
	assert.Contains(t, result.Reason, "failed in 3 launches")
	assert.Empty(t, result.RulesPath)

	j.lifetime = nil
	requireTrueRule(t, mustTune(t, options))
}

func TestNothingIsSwitchedUnlessAllRanksReportAlike(t *testing.T) {
	for says, edit := range map[string]func(*trace.File){
		"no trace came from rank 2": func(f *trace.File) { f.Path = "" },
		"the record of rank 2 ends early, after 0 groups": func(f *trace.File) {
			f.LaunchedGroups, f.Checkpoints = 0, nil
		},
		"stopped reporting its events on rank 2": func(f *trace.File) { f.HasLostEvents = true },
		"under the baseline's rules on rank 2":   func(f *trace.File) { f.HasTuner = false },
		"rank 2 launched other collectives than ranks 0,": func(f *trace.File) {
			f.Checkpoints = []trace.Checkpoint{{Groups: 1}}
		},
	} {
		j, options := newJob(t, 3)
		j.editTraces = func(files []*trace.File) []*trace.File {
			if j.steps > 0 {
				edit(files[2])
			}
			return files
		}
		result := mustTune(t, options)
		assert.Equal(t, estimate.Inconclusive, result.Verdict)
		assert.Contains(t, result.Reason, says)
		assert.Equal(t, map[string]bool{usual: true}, j.ran)

		j.editTraces = nil
		requireTrueRule(t, mustTune(t, options))
	}
}

func TestInconclusiveTuningMeasuresMore(t *testing.T) {
	harness.SkipIfShort(t, "simulates many jobs")
	j, options := newJob(t, 1)
	j.effect, j.noise = gainOf(0), 0.1
	require.Equal(t, estimate.Inconclusive, mustTune(t, options).Verdict)
	before := j.steps
	mustTune(t, options)
	const stepsOfANoisySearch = 1800
	assert.Greater(t, j.steps, before+stepsOfANoisySearch)
}

func TestAnInterruptedRunGoesOn(t *testing.T) {
	for _, step := range []int{20, 200, 1000} {
		j, options := newJob(t, 1)
		ctx, interrupt := context.WithCancel(t.Context())
		j.afterStep = func() {
			if j.steps == step {
				interrupt()
			}
		}
		_, err := tune.Run(ctx, options)
		require.ErrorIs(t, err, experiment.ErrInterrupted)
		requireTrueRule(t, mustTune(t, options))
	}
}

func TestASpentBudgetLeavesTheResultIncompleteAndTheNextRunGoesOn(t *testing.T) {
	for _, budget := range []time.Duration{100 * time.Millisecond, 3 * time.Second, 10 * time.Second} {
		j, options := newJob(t, 1)
		options.Budget = budget
		start := j.now
		assert.True(t, mustTune(t, options).Incomplete, budget)
		assert.Less(t, j.now.Sub(start), budget+time.Second)

		options.Budget = 0
		result := mustTune(t, options)
		requireTrueRule(t, result)
		assert.False(t, result.Incomplete)
	}
}

func TestAJobThatEstimatesIsLaunchedOnceMoreToConnectAtItsStart(t *testing.T) {
	j, options := newJob(t, 1)
	j.editTraces = func(files []*trace.File) []*trace.File {
		files[1].UnlaunchedGroups = 1
		return files
	}
	requireTrueRule(t, mustTune(t, options))
	require.Len(t, j.runs, 2)
	assert.Equal(t, []string{"", "0"},
		[]string{j.runs[0].variables["NCCL_RUNTIME_CONNECT"], j.runs[1].variables["NCCL_RUNTIME_CONNECT"]})
}

func TestADamagedFolderIsNamed(t *testing.T) {
	for _, c := range []struct{ file, old, new string }{
		{"tune.json", `"marks": `, `"marks": -`},
		{"tune.json", `"tunings": [`, `"tunings": [null,`},
		{"tune.json", `"cell": 5`, `"cell": 99`},
		{"tune.json", `"phase": "search"`, `"phase": "search", "stage": 7`},
		{"tunings/1/segment-2.json", `"0/1":`, `"70/1":`},
		{"tunings/1/segment-2.json", `"version":1`, `"version":2`},
	} {
		_, options := newJob(t, 1)
		options.Budget = 10 * time.Second
		mustTune(t, options)
		path := filepath.Join(options.Dir, c.file)
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(text), c.old, c.new)), 0o666))
		_, err = tune.Run(t.Context(), options)
		assert.ErrorContains(t, err, "is damaged", c.new)
	}
}

func TestEditedRuleFileIsLeftAlone(t *testing.T) {
	_, options := newJob(t, 1)
	result := mustTune(t, options)
	require.NoError(t, os.WriteFile(result.RulesPath, []byte(result.RuleFile+"# Approved.\n"), 0o644))
	assert.Equal(t, result.RulesPath+".new", mustTune(t, options).RulesPath)
}

func TestAJobThatDiesWhateverRunsCostsNoCandidate(t *testing.T) {
	harness.SkipIfShort(t, "simulates many tunings")
	for seed := range uint64(5) {
		for name, lifetime := range map[string]func(j *job) int{
			"at one step":          func(*job) int { return 330 },
			"soon":                 func(*job) int { return 110 },
			"among the first uses": func(*job) int { return 40 },
			"at random":            func(j *job) int { return 100 + j.random.IntN(300) },
		} {
			j, options := newJob(t, seed)
			j.stepsAhead, j.lifetime = 1, func() int { return lifetime(j) }
			result := mustTune(t, options)
			if name == "among the first uses" || name == "at random" {
				// It may stop the tuning, which goes on once the job is mended.
				j.lifetime = nil
				result = mustTune(t, options)
			}
			assert.Contains(t, result.Rules, report.TunedRule{Text: trueRule}, "%s: %s", name, result.Reason)
			assert.NotContains(t, strings.Join(result.Warnings, ""), "dropped", name)
		}
	}
}

func TestACandidateThatFailsOnlyLaterIsDropped(t *testing.T) {
	harness.SkipIfShort(t, "simulates many jobs")
	j, options := newJob(t, 1)
	uses := 0
	j.effect, j.noise, options.MinGain = gainOf(0), 0.02, 0.005 // so that the search lasts
	j.stepsAhead = 1
	j.fails = func(choice string) tune.EndingKind {
		if choice == "ring/ll128" { // which is as fast as the baseline for one class, and so stays in the search
			uses++
		}
		if choice == "ring/ll128" && uses%100 == 0 {
			return tune.Hung
		}
		return ""
	}
	result := mustTune(t, options)
	assert.False(t, result.Incomplete, result.Reason)
	for _, warning := range result.Warnings {
		assert.Contains(t, warning, "dropped ring/ll128 ")
	}
	assert.NotEmpty(t, result.Warnings)
}

func TestTheWinningCellIsTriedOnFewerChannels(t *testing.T) {
	j, options := newJob(t, 1)
	j.effect = func(bytes uint64, choice string) float64 {
		if bytes == large && choice == "tree/simple (4 ch)" {
			return 0.05
		}
		return gainOf(0.03)(bytes, choice)
	}
	result := mustTune(t, options)
	assert.Equal(t, []report.TunedRule{{Text: "allreduce,27M,38M,tree,simple,4,2,4"}}, result.Rules)
	assert.False(t, j.ran["tree/ll (4 ch)"], "a loser is not")
}

func TestAStepTimeFarAboveTheObservedStepStartsOver(t *testing.T) {
	_, options := newJob(t, 1)
	require.False(t, mustTune(t, options).IsBlock)
	options.StepTime = 200 * time.Millisecond
	result := mustTune(t, options)
	assert.True(t, result.IsBlock)
	assert.InDelta(t, 200, result.StepMillis, 5)
	assert.NotZero(t, mustTune(t, options).StoredAt)
}
