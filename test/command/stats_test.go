package command_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/measure/gputime"
	"gotuner/test/harness"
)

type profiledStats struct {
	Communicators int
	Profile       *gputime.Summary
}

// profiledRank starts one of two ranks with the profiler, and without the tuner.
func profiledRank(s *shell, rank int) *harness.Host {
	h := harness.StartHost(s.t, harness.Library(s.t), "NCCL_GOTUNER_RULES="+goodRules,
		"NCCL_GOTUNER_STATS_DIR="+filepath.Join(s.dir, "stats")).Open(0)
	require.Equal(s.t, harness.Success, h.Number("profiler-init 0 1 2 %d", rank))
	return h
}

// playSteps plays steps of one second, each with an allreduce of 16 MiB that lasts a quarter of it.
// As a graph, the allreduce is called once and then replayed.
func playSteps(h *harness.Host, steps int, asGraph bool) {
	captured := map[bool]int{true: 1}[asGraph]
	for step := range steps {
		if step == 0 || !asGraph {
			h.Do("group-api 0 1 0")
			h.Do("coll-api 0 2 1 AllReduce 8388608 ncclBfloat16 0 %d", captured)
			h.Do("launch 0 3 1")
		}
		h.Do("coll 0 4 2 AllReduce 8388608 ncclBfloat16 RING LL128 1")
		h.Do("stop 4")
		if step == 0 || !asGraph {
			h.Do("stop 1")
		}
		start := (step + 1) * 1e9
		h.Do("kernel-start 0 5 4 0 %d", start)
		h.Do("kernel-stop 5 %d", start+250e6)
	}
}

func TestStatsShowsWhereTheTimeWent(t *testing.T) {
	s := newShell(t)
	for rank := range 2 {
		h := profiledRank(s, rank)
		require.Equal(t, harness.Success, h.Init(0, 1, 2))
		playSteps(h, 30, false)
		h.End()
	}
	s.write("stats/cut.gttrace", "gotuner")

	r := s.gotuner(0, "stats", "stats")
	assert.Contains(t, r.out, "Rules from")
	assert.Contains(t, r.out, "GPU time on 1 node, 2 ranks. Calls and totals are summed over 2 traces")
	assert.Regexp(t, `allreduce +16 MiB +bfloat16 +ring/ll128 +1 +60 +0 +250.00 ms +15.00 s +100.0%`, r.out)
	assert.Contains(t, r.out, "Step time: 1.00 s, the median of 28 steps of one rank")
	assert.Contains(t, r.out, "Collectives run during 25.0% of it")
	assert.Regexp(t, `^warning: skipped stats/cut.gttrace: truncated at 7 bytes\n$`, r.errOut)

	summary := decode[profiledStats](t, s.gotuner(0, "stats", "--json", "stats"))
	assert.Equal(t, 2, summary.Communicators)
	require.Len(t, summary.Profile.Jobs, 1)
	want := &gputime.StepSummary{Count: 28, MedianNanos: 1e9, CollectiveShare: new(0.25), MayBeLonger: true}
	assert.Equal(t, want, summary.Profile.Jobs[0].Step)
	assert.EqualValues(t, 15e9, summary.Profile.Shapes[0].Rows[0].Nanos)
}

func TestStatsOfReplaysWithoutTheTuner(t *testing.T) {
	s := newShell(t)
	h := profiledRank(s, 0)
	playSteps(h, 30, true)
	h.End()
	out := s.gotuner(0, "stats", "stats").out
	assert.Contains(t, out, "no counts of the tuner")
	assert.Regexp(t, `ring/ll128 +1 +30 +30 +250.00 ms`, out)
	assert.Contains(t, out, "Step time: 1.00 s")
	assert.Contains(t, out, "replayed from CUDA graphs")
}

func TestStatsSaysWhyThereIsNoStepAndWhatItDropped(t *testing.T) {
	s := newShell(t)
	h := profiledRank(s, 0)
	playSteps(h, 5, false)
	playSteps(h, 2, false) // with the first times again
	h.End()
	out := s.gotuner(0, "stats", "stats").out
	assert.Contains(t, out, "The times leave out 2 calls")
	assert.Regexp(t, `No step time for process \d+ on .*: the job has not run enough steps`, out)
}

// profileJob returns the stats of the stand-in job, as text and as JSON.
func profileJob(t *testing.T, env ...string) (string, *gputime.Summary) {
	profiler := "NCCL_PROFILER_PLUGIN=" + harness.Library(t)
	s := newShell(t, append(env, profiler, "NCCL_GOTUNER_STATS_DIR=stats", "STANDIN_STEPS=140")...)
	s.expect(0, harness.Built(t, "standin/job"))
	summary := decode[profiledStats](t, s.gotuner(0, "stats", "--json", "stats"))
	require.Len(t, summary.Profile.Jobs, 1)
	return s.gotuner(0, "stats", "stats").out, summary.Profile
}

func TestStatsHasTheStepAndTheTransfersByEitherClock(t *testing.T) {
	for _, variable := range []string{"STANDIN_STALE_TIMES=1", "STANDIN_NO_DRIVER=1", "STANDIN_SHARED_ID=1"} {
		text, profile := profileJob(t, variable)
		step := profile.Jobs[0].Step
		require.NotNil(t, step, text)
		assert.InEpsilon(t, trueStepMillis*1e6, step.MedianNanos, 0.03, variable)
		assert.InEpsilon(t, 0.24, *step.CollectiveShare, 0.05, variable)
		assert.Regexp(t, `\n *send +1 MiB +int8 +- +- +420 `, text)
		if variable == "STANDIN_NO_DRIVER=1" {
			assert.InEpsilon(t, 0.05/trueStepMillis, step.TransferShare, 0.05)
			assert.Regexp(t, `Sends, receives and all-to-all take [1-9]\.\d% of this time`, text)
		} else {
			assert.Contains(t, text, "are timed by polling", "and the stand-in's kernels take no real time")
		}
	}
}

func TestStatsRefusesImplausibleTimes(t *testing.T) {
	text, profile := profileJob(t, "STANDIN_NO_DRIVER=1", "STANDIN_STALE_TIMES=1")
	assert.Nil(t, profile.Jobs[0].Step)
	assert.Contains(t, text, "missing or implausible")
}

func TestStatsRecognisesAGraphAndShowsItsReplaysOnRequest(t *testing.T) {
	text, profile := profileJob(t, "STANDIN_GRAPH=1")
	assert.Nil(t, profile.Jobs[0].Step)
	assert.Contains(t, profile.Jobs[0].NoStep, "CUDA graphs")
	assert.Regexp(t, `NCCL_GOTUNER_REPLAYS=1 shows their replays.*slower`, text)

	_, profile = profileJob(t, "STANDIN_GRAPH=1", "NCCL_GOTUNER_REPLAYS=1")
	require.NotNil(t, profile.Jobs[0].Step)
	assert.True(t, profile.Jobs[0].Step.Replayed)
	assert.InEpsilon(t, trueStepMillis*1e6, profile.Jobs[0].Step.MedianNanos, 0.03)
}

func TestStatsWithoutTracesHasNoProfile(t *testing.T) {
	s := newShell(t)
	runJob(s, goodRules, 1024)
	assert.NotContains(t, s.gotuner(0, "stats", "stats").out, "GPU time")
	assert.NotContains(t, s.gotuner(0, "stats", "--json", "stats").out, `"profile"`)
}
