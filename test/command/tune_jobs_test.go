package command_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"gotuner/internal/measure/estimate"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/trial"
	"gotuner/test/harness"
)

var seeds = flag.Int("seeds", 0, "how often TestRatesOnScriptedJobs tunes each job")

// A scriptedJob is a file in testdata/jobs, for the stand-in in test/standin/script.
type scriptedJob struct {
	name string
	// path, unless it is empty, is that of a file elsewhere.
	path string
	// given is a rule file to measure, in place of a search.
	given string
	// possibleGain is that of the best rules. stepMillis is 0 if the calls do not show the step.
	possibleGain, stepMillis float64
	// stepsPerSecond is the pace at which it is played.
	stepsPerSecond float64
	// isUneven says that its step varies, so that stepMillis is only rough.
	isUneven bool
	// isFaint says that its harm is so rare or slow that a run can miss it by chance. Only its rate is tested.
	isFaint bool
}

var scriptedJobs = []scriptedJob{
	{name: "megatron-175b", possibleGain: 0.038, stepMillis: 19700, stepsPerSecond: 5},
	{name: "megatron-13b", possibleGain: 0.066, stepMillis: 3440, stepsPerSecond: 10},
	{name: "megatron-13b", given: "harmful.conf", stepMillis: 3440, stepsPerSecond: 40},
	{name: "fsdp-accumulate", possibleGain: 0.0229, stepMillis: 19000, stepsPerSecond: 10},
	{name: "moe", possibleGain: 0.041, stepMillis: 1200, stepsPerSecond: 5},
	{name: "ddp", possibleGain: 0.004, stepMillis: 220, stepsPerSecond: 200},
	{name: "decode", possibleGain: 0.05, stepMillis: 36.4, stepsPerSecond: 500},
	{name: "stalls", stepMillis: 36, stepsPerSecond: 1000},
	{name: "rare-stalls", stepMillis: 36, stepsPerSecond: 1000},
	{name: "heat", stepMillis: 36, stepsPerSecond: 2000},
	{name: "slow-heat", stepMillis: 36, stepsPerSecond: 4000, isFaint: true},
	{name: "debt-4", stepMillis: 36, stepsPerSecond: 1000},
	{name: "debt-10", stepMillis: 36, stepsPerSecond: 1000},
	{name: "loader", stepMillis: 36, stepsPerSecond: 1000},
	{name: "masked", stepMillis: 36, stepsPerSecond: 2000, isFaint: true},
	{name: "long-heat", stepMillis: 540, stepsPerSecond: 1000, isFaint: true},
	{name: "long-debt", stepMillis: 540, stepsPerSecond: 1000},
	{name: "long-loader", stepMillis: 540, stepsPerSecond: 1000},
	{name: "slow-step-heat", stepMillis: 3600, stepsPerSecond: 200, isFaint: true},
	{name: "slow-step-debt", stepMillis: 3600, stepsPerSecond: 200},
	{name: "slow-step-short-debt", stepMillis: 3600, stepsPerSecond: 200, isFaint: true},
	{name: "slow-step-stalls", stepMillis: 3600, stepsPerSecond: 200, isFaint: true},
	{name: "slow-step-loader", stepMillis: 3600, stepsPerSecond: 200},
	{name: "uneven", stepsPerSecond: 1000},
	{name: "uneven", given: "uneven.conf", stepsPerSecond: 1000},
	{name: "eighth", possibleGain: 0.052, stepMillis: 36, stepsPerSecond: 1000},
	{name: "checkpoints", possibleGain: 0.048, stepMillis: 36, stepsPerSecond: 1000},
	{name: "clash", possibleGain: 0.056, stepMillis: 36, stepsPerSecond: 1000},
	{name: "runner-up", possibleGain: 0.033, stepMillis: 36, stepsPerSecond: 1000},
	{name: "alike", possibleGain: 0.068, stepsPerSecond: 30},
	{name: "channels", possibleGain: 0.22, stepMillis: 50.5, stepsPerSecond: 1000},
	{name: "pipeline", possibleGain: 0.104, stepMillis: 53.7, stepsPerSecond: 1000},
	{name: "late-gradients", possibleGain: 0.043, stepMillis: 111000, stepsPerSecond: 100},
	{name: "evaluations", stepMillis: 42, stepsPerSecond: 500},
	{name: "evaluations-on-the-clock", stepMillis: 42, stepsPerSecond: 500},
	{name: "lengths", possibleGain: 0.035, stepsPerSecond: 300},
	{name: "micro-batches", possibleGain: 0.06, stepsPerSecond: 500},
	{name: "short-steps", possibleGain: 0.093, stepMillis: 3.5, stepsPerSecond: 2000},
	{name: "growing", possibleGain: 0.055, stepMillis: 43, isUneven: true, stepsPerSecond: 300},
	{name: "ramp", possibleGain: 0.061, stepMillis: 17.2, stepsPerSecond: 300},
	{name: "layers", possibleGain: 0.0265, stepMillis: 3200, stepsPerSecond: 10},
	{name: "disasters", possibleGain: 0.06, stepMillis: 3600, stepsPerSecond: 10},
}

func (job scriptedJob) String() string { return strings.TrimSpace(job.name + " " + job.given) }

// hasSlowSteps reports whether its steps are long, and are played so slowly that the command's own delays take few of
// them.
func (job scriptedJob) hasSlowSteps() bool {
	return job.stepMillis > 1000 && job.stepsPerSecond <= 10 && job.given == ""
}

func inJobs(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("testdata/jobs", name))
	require.NoError(t, err)
	return path
}

func (job scriptedJob) file(t *testing.T) string { return cmp.Or(job.path, inJobs(t, job.name+".job")) }

// meanStep returns the job's mean step without noise, in microseconds, under a rule file or else NCCL's choice.
func (job scriptedJob) meanStep(s *shell, rules string) float64 {
	steps := "4000"
	if job.stepsPerSecond < 200 {
		steps = "40"
	}
	args := []string{harness.Built(s.t, "standin/script"), job.file(s.t), "truth", steps}
	if rules != "" {
		args = append([]string{"NCCL_TUNER_PLUGIN=" + harness.Library(s.t), "NCCL_TUNER_CONFIG_FILE=" + rules}, args...)
	}
	micros, err := strconv.ParseFloat(strings.TrimSpace(s.expect(0, "env", args...).out), 64)
	require.NoError(s.t, err)
	return micros
}

// A scriptedTuning is what tune said of a job, and the truth.
type scriptedTuning struct {
	tuning
	said string
	// trueGain is that of the rules that were written, and truthOfClaim that of the best that were confirmed.
	trueGain, truthOfClaim float64
	// lostSteps is all the time by which steps took longer than under NCCL's choice. Faster steps do not offset it.
	lostSteps   float64
	searchSteps int
}

type segment struct {
	Phase    string
	Switches []int
}

// segments returns those of the latest tuning, and its number.
func segments(s *shell) (all []segment, number int) {
	type stored struct {
		Number   int
		Segments []segment
	}
	tunings := decode[struct{ Tunings []stored }](s.t, result{out: s.read("tuned/tune.json")}).Tunings
	require.NotEmpty(s.t, tunings)
	return tunings[len(tunings)-1].Segments, tunings[len(tunings)-1].Number
}

func searchSteps(s *shell) (steps int) {
	all, number := segments(s)
	for i, e := range all {
		if e.Phase == "search" {
			findings := s.read(fmt.Sprintf("tuned/tunings/%d/segment-%d.json", number, i+1))
			steps += int(decode[map[string]any](s.t, result{out: findings})["own_steps"].(float64))
		}
	}
	return steps
}

func confirmedRules(s *shell) (rules []string) {
	all, _ := segments(s)
	for _, e := range all {
		if e.Phase != "confirm" {
			continue
		}
		require.NotEmpty(s.t, e.Switches)
		proposed, err := trial.ReadSwitch(filepath.Join(s.dir, "tuned/live"), e.Switches[0])
		require.NoError(s.t, err)
		rules = append(rules, proposed.Plan.Rival.Rules)
	}
	return slices.Compact(rules)
}

func (job scriptedJob) tune(t *testing.T, seed int, flags ...string) scriptedTuning {
	return job.tuneIn(newShell(t), seed, flags...)
}

func (job scriptedJob) tuneIn(s *shell, seed int, flags ...string) (got scriptedTuning) {
	t := s.t
	baseline := job.meanStep(s, "")
	args := append([]string{"tune", "--out", "tuned", "--json"}, flags...)
	if job.given != "" {
		args = append(args, "--rules", inJobs(t, job.given))
	}
	speed := fmt.Sprint(job.stepsPerSecond * baseline / 1e6)
	args = append(args, "--", harness.Built(t, "standin/script"), job.file(t), speed, fmt.Sprint(seed))
	r := s.run(harness.Built(t, "gotuner"), args...)
	got.tuning, got.said = decode[tuning](t, r), r.errOut+r.out

	output := s.read("tuned/launches/001/output.log")
	losses := regexp.MustCompile(`have lost (\d+) us`).FindAllStringSubmatch(output, -1)
	lostMicros, err := strconv.ParseFloat(losses[len(losses)-1][1], 64)
	require.NoError(t, err)
	got.lostSteps, got.searchSteps = lostMicros/baseline, searchSteps(s)
	if got.Verdict == "rules" {
		got.trueGain = 1 - job.meanStep(s, "tuned/nccl_tuner.conf")/baseline
		got.truthOfClaim = got.trueGain
	} else if got.Margin > 0 {
		var gains []float64
		for _, rules := range confirmedRules(s) {
			gains = append(gains, 1-job.meanStep(s, s.write("confirmed.conf", rules))/baseline)
		}
		got.truthOfClaim = slices.Max(gains)
	}
	return got
}

// The bounds are wide enough for chance never to fail a test. TestRatesOnScriptedJobs has the tight ones.
func TestTuneReportsTheWholeJobsGain(t *testing.T) {
	harness.SkipIfShort(t, "tunes jobs of real size")
	for _, job := range scriptedJobs {
		if job.isFaint {
			continue
		}
		t.Run(job.String(), func(t *testing.T) {
			t.Parallel()
			got := job.tune(t, 1)
			assert.Equal(t, job.stepMillis == 0, got.IsBlock, got.said)
			if job.stepMillis > 0 && !job.isUneven {
				assert.InEpsilon(t, job.stepMillis, got.StepMillis, 0.05, got.said)
			}
			assert.InDelta(t, got.truthOfClaim, got.Gain, 3*got.Margin, got.said)
			assert.GreaterOrEqual(t, got.trueGain, 0.0, got.said)
			if job.possibleGain > 0.03 {
				assert.Greater(t, got.trueGain, job.possibleGain/2, got.said)
			}
		})
	}
}

func jobNamed(name string) scriptedJob {
	return scriptedJobs[slices.IndexFunc(scriptedJobs, func(job scriptedJob) bool { return job.name == name })]
}

func TestALaterCallThatTheStepDoesNotExplainReopensIt(t *testing.T) {
	harness.SkipIfShort(t, "plays the start of a job slowly")
	t.Parallel()
	// Its pace is so slow that the observation settles before the first gradients.
	job := jobNamed("late-gradients")
	job.stepsPerSecond = 1
	got := job.tune(t, 1, "--budget", "20s")
	assert.Contains(t, got.said, "The step does not explain reducescatter, 2 nodes, 2 ranks")
	assert.InEpsilon(t, job.stepMillis, got.StepMillis, 0.05, got.said)
}

func TestTheUsersStepTimeMakesABlockOfCallsThatAreAllAlike(t *testing.T) {
	harness.SkipIfShort(t, "tunes a job of real size")
	t.Parallel()
	got := jobNamed("alike").tune(t, 1, "--step-time", "300ms", "--min-gain", "4%")
	assert.True(t, got.IsBlock)
	assert.InEpsilon(t, 400, got.StepMillis, 0.05, "300 calls, and the optimizer's time")
	assert.InDelta(t, got.trueGain, got.Gain, 3*got.Margin, got.said)
	assert.Positive(t, got.trueGain)
}

// rates sum up many tunings.
type rates struct {
	sync.Mutex
	runs, harmful, claims, held, inconclusive, foreseen int
	steps, mostSteps, launches                          int
	allSteps, searchSteps                               []float64
	gain, mostLostSteps                                 float64
}

func (r *rates) add(got scriptedTuning) {
	r.Lock()
	defer r.Unlock()
	count := func(condition bool) int {
		if condition {
			return 1
		}
		return 0
	}
	r.runs++
	r.harmful += count(got.trueGain < 0)
	r.claims += count(got.Margin > 0)
	r.held += count(got.Margin > 0 && math.Abs(got.Gain-got.truthOfClaim) <= got.Margin)
	r.inconclusive += count(got.Verdict == "inconclusive")
	r.steps, r.launches, r.gain = r.steps+got.Steps, r.launches+got.Launches, r.gain+got.trueGain
	r.mostSteps, r.mostLostSteps = max(r.mostSteps, got.Steps), max(r.mostLostSteps, got.lostSteps)
	r.allSteps, r.searchSteps = append(r.allSteps, float64(got.Steps)), append(r.searchSteps, float64(got.searchSteps))
	r.foreseen += count(got.Forecast.holds(got.tuning))
}

func (r *rates) String() string {
	return fmt.Sprintf("%d runs: %d harmful, %d inconclusive; the margin held in %d of %d; "+
		"the rules gain %.2f%%; %d steps (at most %d, as foreseen in %d) in %.1f launches; at most %.1f lost",
		r.runs, r.harmful, r.inconclusive, r.held, r.claims, 100*r.gain/float64(r.runs),
		r.steps/r.runs, r.mostSteps, r.foreseen, float64(r.launches)/float64(r.runs), r.mostLostSteps)
}

func TestRatesOnScriptedJobs(t *testing.T) {
	if *seeds == 0 {
		t.Skip("takes some minutes for each of -seeds")
	}
	var all, slow rates
	for _, job := range scriptedJobs {
		t.Run(job.String(), func(t *testing.T) {
			t.Parallel()
			var own rates
			for seed := range *seeds {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					got := job.tune(t, seed)
					own.add(got)
					all.add(got)
					t.Logf("%s %.2f%% +/- %.2f, truly %.2f%%, in %d steps (%d of the search, %.0f lost) of %.4g ms; %s",
						got.Verdict, 100*got.Gain, 100*got.Margin, 100*got.truthOfClaim,
						got.Steps, got.searchSteps, got.lostSteps, got.StepMillis, got.Reason)
				})
			}
			t.Logf("%s, of a possible %.1f%%: %s", job, 100*job.possibleGain, &own)
			assert.LessOrEqual(t, float64(own.harmful), 0.05*float64(own.runs))
			if job.hasSlowSteps() {
				assert.Equal(t, own.runs, own.launches)
				assert.LessOrEqual(t, own.mostLostSteps, 25.0)
				slow.Lock()
				defer slow.Unlock()
				slow.allSteps = append(slow.allSteps, own.allSteps...)
				slow.searchSteps = append(slow.searchSteps, own.searchSteps...)
			}
			if job.possibleGain >= 0.02 {
				assert.GreaterOrEqual(t, own.gain/float64(own.runs), 0.9*job.possibleGain)
			}
		})
	}
	t.Cleanup(func() {
		t.Logf("all: %s", &all)
		steps, ofSearch := estimate.Median(slow.allSteps), estimate.Median(slow.searchSteps)
		t.Logf("steps of seconds: %.0f in the median, and %.0f of the search", steps, ofSearch)
		assert.LessOrEqual(t, steps, 400.0)
		assert.GreaterOrEqual(t, float64(all.held), 0.9*float64(all.claims))
	})
}
