package steps_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/measure/steps"
	"gotuner/test/harness"
)

// observe runs a job until its pattern is settled, as a command that watches it would. The pattern goes through JSON.
func observe(t *testing.T, j *job, step func(*job, int), mostSteps int) (stored steps.Pattern) {
	t.Helper()
	found, err := steps.Find(&j.Process, 0)
	for err != nil || !found.IsSettled {
		require.NotErrorIs(t, err, steps.ErrNoTimes)
		require.Less(t, len(j.firstGroups), mostSteps, err)
		j.run(1+len(j.firstGroups)/8, step)
		found, err = steps.Find(&j.Process, 0)
	}
	text, err := json.Marshal(found.Pattern)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &stored))
	require.Equal(t, found.Pattern, stored)
	return stored
}

func mustFind(t *testing.T, j *job) steps.Finding {
	t.Helper()
	found, err := steps.Find(&j.Process, 0)
	require.NoError(t, err)
	return found
}

func millisOf(pattern steps.Pattern, j *job) float64 {
	return steps.MedianNanos(pattern.Cut(&j.Process)) / 1e6 / float64(pattern.JobSteps)
}

func typicalOf(all []steps.Step) []steps.Step {
	return slices.DeleteFunc(slices.Clone(all), func(s steps.Step) bool { return !s.Typical })
}

func TestASlightPauseShowsAmongCalmLayers(t *testing.T) {
	for seed := range uint64(5) {
		j := newJob(seed, 2)
		j.noise = 0.01
		assert.Equal(t, 24, observe(t, j, buckets(24, 80*time.Microsecond), 80).Marks)
	}
}

func TestPatternFromOneLaunchCutsTheNext(t *testing.T) {
	const ms = time.Millisecond
	unevenLayers := func(j *job, _ int) {
		j.compute(12 * ms)
		for range 6 {
			for _, d := range []time.Duration{ms, ms / 4, 2 * ms, ms / 2} {
				j.compute(d)
				j.allreduce(0, 16*mebibyte)
			}
		}
	}
	oddEnds := func(j *job, number int) {
		j.allreduce(0, mebibyte)
		buckets(100, 0)(j, number)
		j.allreduce(0, 3*mebibyte)
	}
	varyingLayers := func(j *job, _ int) {
		j.compute(5 * ms)
		bytes := uint64(1+j.random.IntN(500)) * mebibyte / 8
		for range 16 {
			j.compute(ms)
			j.allreduce(0, max(bytes, mebibyte))
		}
	}
	evaluation := func(j *job) {
		for range 20 {
			j.call(0, config.AllGather, 8*mebibyte, ms)
		}
	}
	for name, c := range map[string]struct {
		step    func(*job, int)
		millis  float64
		noise   float64
		isBlock bool
	}{
		"identical buckets":       {step: buckets(24, 10*ms), millis: 34, isBlock: true},
		"a short pause":           {step: buckets(24, ms/2), millis: 24.5, isBlock: true},
		"many buckets":            {step: buckets(250, 50*ms), millis: 300, isBlock: true},
		"two buckets":             {step: buckets(2, 5*ms), millis: 7, isBlock: true},
		"noisy buckets":           {step: buckets(24, 10*ms), millis: 34, noise: 0.1, isBlock: true},
		"buckets and each loss":   {step: every(1, buckets(24, 10*ms), loss), millis: 34.4, isBlock: true},
		"buckets and some losses": {step: every(5, buckets(24, 10*ms), loss), millis: 34, isBlock: true},
		"buckets and checkpoints": {step: every(7, buckets(24, 10*ms), checkpoint), millis: 34, isBlock: true},
		"uneven layers":           {step: unevenLayers, millis: 36.9, isBlock: true},
		"odd ends":                {step: oddEnds, millis: 100.2},
		"varying sizes":           {step: varyingLayers, millis: 22.6, isBlock: true},
		"uniform":                 {step: buckets(1, 0), millis: 1, isBlock: true},
		"uniform and noisy":       {step: buckets(1, 0), millis: 1, noise: 0.1, isBlock: true},
		"one slow call":           {step: every(5, buckets(1, 999*ms), checkpoint), millis: 1000},
		"sharded":                 {step: sharded(40), millis: 120},
		"sharded and evaluated":   {step: every(10, sharded(8), evaluation), millis: 24},
		"two roles of one shape":  {step: tensorAndData, millis: 13.6},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(5) {
				first, later := newJob(seed, 2), newJob(seed+100, 2)
				first.noise, later.noise = max(c.noise, first.noise), max(c.noise, later.noise)
				pattern := observe(t, first, c.step, 1800)
				later.run(100, c.step)
				slices.Reverse(later.Comms)

				found := pattern.Cut(&later.Process)
				assert.Equal(t, c.isBlock, pattern.IsBlock)
				assert.InDelta(t, 98, len(found), 1)
				assert.GreaterOrEqual(t, len(typicalOf(found)), 85)
				assert.InEpsilon(t, c.millis, millisOf(pattern, later), 0.04)
				for i, step := range found {
					require.True(t, i == 0 || step.FirstGroup == found[i-1].EndGroup)
				}
			}
		})
	}
}

// A command looks at a running job at any moment, so no stretch of its start may settle on a part of the step.
func TestNothingSettlesButTheOptimizersStep(t *testing.T) {
	harness.SkipIfShort(t, "simulates many jobs")
	reduceOn := func(comm int, bytes uint64) func(*job, int) {
		return func(j *job, _ int) { j.allreduce(comm, bytes) }
	}
	gathers := func(j *job, _ int) {
		for range 64 {
			j.call(0, config.AllGather, 8*mebibyte, 30*time.Millisecond)
		}
	}
	scrambled := func(j *job, _ int) {
		order := rand.New(rand.NewPCG(1, 1))
		for range 6400 {
			j.call(0, config.Collective(order.IntN(5)), mebibyte<<order.IntN(4), time.Millisecond)
		}
	}
	for name, step := range map[string]func(*job, int){
		"layers":                      sharded(100),
		"gradients on their own":      accumulating(96, sharded(12), reduceOn(1, 1024*mebibyte)),
		"the gradients of an adapter": accumulating(16, sharded(12), reduceOn(1, mebibyte)),
		"one kind of collective":      accumulating(8, buckets(4, 0), reduceOn(0, 64*mebibyte)),
		"gathers until the last":      accumulating(7, gathers, sharded(32)),
		"20,000 collectives":          accumulating(100, sharded(67), reduceOn(1, 1024*mebibyte)),
		"no order within the step":    scrambled,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(1, 2)
			began := j.now
			j.run(1, step)
			millis := float64(j.now-began) / 1e6
			for j.now-began < uint64(80*time.Second) && len(j.firstGroups) < 300 || len(j.firstGroups) < 10 {
				j.run(1, step)
			}
			for calls := uint64(1); calls < j.group; calls += 1 + calls/10 {
				early := &job{}
				early.Comms = []*trace.File{j.Comms[0].Before(calls), j.Comms[1].Before(calls)}
				if found, err := steps.Find(&early.Process, 0); err == nil && found.IsSettled {
					require.InEpsilon(t, millis, millisOf(found.Pattern, early), 0.05, "after %d calls", calls)
					assert.False(t, found.IsBlock)
					return
				}
			}
			assert.Fail(t, "it never settles")
		})
	}
}

func TestALightReductionShowsTheStepOfMicroBatchesThatAreAllAlike(t *testing.T) {
	zero3 := accumulating(2, sharded(4), func(j *job, _ int) { j.allreduce(0, 8) })
	for _, roughStep := range []time.Duration{0, 24 * time.Millisecond} {
		j := newJob(1, 1).run(200, zero3)
		found, err := steps.Find(&j.Process, roughStep)
		require.NoError(t, err)
		assert.False(t, found.IsBlock)
		assert.InEpsilon(t, 24.1, millisOf(found.Pattern, j), 0.02)
	}
}

func TestSizesThatKeepGrowingDoNotKeepTheStepFromSettling(t *testing.T) {
	growing := func(j *job, number int) {
		j.compute(20 * time.Millisecond)
		j.call(0, config.AllGather, uint64(50+number)*mebibyte, time.Millisecond)
		j.allreduce(0, 32*mebibyte)
	}
	j := newJob(1, 1)
	assert.InEpsilon(t, 21.1, millisOf(observe(t, j, growing, 1800), j), 0.02)
}

func TestNothingFarShorterThanTheUsersStepIsBelieved(t *testing.T) {
	const roughStep = 200 * time.Millisecond
	j := newJob(1, 1).run(300, sharded(4))
	found, err := steps.Find(&j.Process, roughStep)
	require.NoError(t, err)
	assert.True(t, found.IsBlock)
	assert.InEpsilon(t, 200, millisOf(found.Pattern, j), 0.05)

	_, err = steps.Find(&newJob(1, 1).run(30, sharded(4)).Process, roughStep)
	require.ErrorIs(t, err, steps.ErrTooShort)

	found, err = steps.Find(&newJob(1, 1).run(12, sharded(50)).Process, roughStep)
	require.NoError(t, err)
	assert.True(t, found.IsSettled, "a step of 150 ms is believed at once")
	assert.False(t, found.IsBlock)
}

func TestSizesThatRecurAtRandomMakeNoLongerStep(t *testing.T) {
	for seed := range uint64(20) {
		j := newJob(seed, 2)
		for range 30 {
			j.run(4, func(j *job, number int) {
				activations := uint64(4+j.random.IntN(2+int(seed))) * mebibyte
				for range 6 {
					j.allreduce(1, activations)
				}
				sharded(3)(j, number)
			})
			if found, err := steps.Find(&j.Process, 0); err == nil && len(j.firstGroups) >= 2*steps.Opening {
				require.InEpsilon(t, 9.6, millisOf(found.Pattern, j), 0.05, "seed %d", seed)
			}
		}
		assert.InEpsilon(t, 9.6, millisOf(mustFind(t, j).Pattern, j), 0.05)
	}
}

func TestOneOfManySizesHasNoPeriodByChance(t *testing.T) {
	for seed := range uint64(200) {
		j := newJob(seed, 2).run(250+int(seed), func(j *job, _ int) {
			activations := 3*mebibyte/2 + uint64(j.random.IntN(65))<<14
			for range 4 {
				j.allreduce(1, activations)
			}
			j.allreduce(0, 32*mebibyte)
		})
		require.InEpsilon(t, 0.5, millisOf(mustFind(t, j).Pattern, j), 0.05, seed)
	}
}

func TestCallsOnAnotherCommunicatorMakeAStepAtypical(t *testing.T) {
	evaluated := every(10, tensorAndData, func(j *job) {
		for range 12 {
			j.allreduce(1, 4*mebibyte+1)
		}
	})
	j := newJob(1, 2).run(30, tensorAndData)
	pattern := mustFind(t, j).Pattern
	for i, step := range pattern.Cut(&j.run(30, evaluated).Process) {
		assert.Equal(t, i > 0 && (i < 30 || i%10 != 9), step.Typical, i)
	}
}

func TestALongTraceMakesNoStepOfTheTimeBetweenEvaluationsOrCheckpoints(t *testing.T) {
	layersAndBuckets := func(j *job, _ int) {
		for range 8 {
			j.compute(time.Millisecond)
			j.allreduce(1, 4*mebibyte)
		}
		buckets(4, 5*time.Millisecond)(j, 0)
	}
	evaluation := func(j *job) {
		for range 8 {
			j.allreduce(1, mebibyte)
		}
	}
	gatherState := func(j *job) { j.call(0, config.AllGather, 4096*mebibyte, time.Second) }
	for _, count := range []int{400, 5000} {
		j := newJob(1, 2).run(count, every(700, every(100, layersAndBuckets, evaluation), gatherState))
		assert.InEpsilon(t, 17.8, millisOf(mustFind(t, j).Pattern, j), 0.04, count)
	}
}

func TestOrderWithinAGroupDoesNotMatter(t *testing.T) {
	grouped := func(j *job, number int) {
		for _, i := range j.random.Perm(3) {
			j.allreduce(0, uint64(i+1)*mebibyte)
			j.group--
		}
		j.group++
		sharded(2)(j, number)
	}
	j := newJob(1, 1)
	found := observe(t, j, grouped, 300).Cut(&j.Process)
	require.Len(t, found, len(j.firstGroups)-1)
	for i, step := range found {
		assert.Equal(t, j.firstGroups[i], step.FirstGroup)
	}
}

func TestOverlappingCollectivesCountOnce(t *testing.T) {
	j := newJob(1, 2)
	j.noise = 0
	overlapped := func(j *job, _ int) {
		j.call(0, config.AllReduce, mebibyte, 300*time.Millisecond)
		j.now -= uint64(100 * time.Millisecond)
		j.call(1, config.AllGather, mebibyte, 200*time.Millisecond)
		j.compute(600 * time.Millisecond)
	}
	cut := observe(t, j, overlapped, 70).Cut(&j.Process)
	assert.EqualValues(t, time.Second, cut[5].Nanos)
	share, _, _ := steps.BusyShares(cut, &j.Process)
	assert.InDelta(t, 0.4, share, 1e-9)
}

func TestStepsOlderThanAnotherTraceArePartial(t *testing.T) {
	j := newJob(1, 2).run(100, tensorAndData)
	j.keepLatest(1, 10*12)
	found := mustFind(t, j).Cut(&j.Process)
	require.Len(t, found, 99)
	for i, step := range found {
		assert.Equal(t, i < 90, step.Partial, i)
		assert.Equal(t, i > 0, step.Typical, i)
	}
}

func TestAFullTraceShowsAStepThatIsNotSettled(t *testing.T) {
	j := newJob(1, 1).run(20, sharded(200))
	j.keepLatest(0, 4096)
	found := mustFind(t, j)
	assert.False(t, found.IsSettled)
	assert.InEpsilon(t, 600, millisOf(found.Pattern, j), 0.01)
}

func TestRandomCallsAreUnsteadyOnlyAfterPlenty(t *testing.T) {
	randomCalls := func(j *job, _ int) {
		for range 30 {
			j.call(0, config.Collective(j.random.IntN(5)), mebibyte<<j.random.IntN(4), time.Millisecond)
		}
	}
	for seed := range uint64(5) {
		j := newJob(seed, 1).run(40, randomCalls)
		_, err := steps.Find(&j.Process, 0)
		require.ErrorIs(t, err, steps.ErrTooShort)
		_, err = steps.Find(&j.run(400, randomCalls).Process, 0)
		require.ErrorIs(t, err, steps.ErrNoSteadyStep)
	}
}

func TestReplaysHaveAStep(t *testing.T) {
	j := newJob(1, 1).run(50, sharded(4))
	for i := range j.Comms[0].Ops[36:] {
		op := &j.Comms[0].Ops[36+i]
		op.Replayed, op.Group = true, uint64(37+i%12)
	}
	found := mustFind(t, j)
	assert.True(t, found.Replayed)
	assert.Len(t, typicalOf(found.Cut(&j.Process)), 45)
	assert.InEpsilon(t, 12, millisOf(found.Pattern, j), 0.01)
}

// DDP with an all-to-all did this on a GPU.
func TestStepsThatAreLongAndShortInTurnAreTimedInPairs(t *testing.T) {
	j := newJob(1, 1).run(150, func(j *job, number int) {
		j.compute(time.Duration(10+4*(number%2)) * time.Millisecond)
		j.allreduce(0, 2*mebibyte)
		j.allreduce(0, 4*mebibyte)
	})
	pattern := mustFind(t, j).Pattern
	assert.InEpsilon(t, 12.2, millisOf(pattern, j), 0.01)
	timed := pattern.ForTiming(&j.Process)
	assert.Equal(t, 2, timed.JobSteps)
	assert.InEpsilon(t, 12.2, millisOf(timed, j), 0.01)
}

func TestOnlyVeryShortStepsAreTimedTogether(t *testing.T) {
	for layers, want := range map[int]int{1: 4, 4: 1} {
		j := newJob(1, 1).run(150, sharded(layers))
		assert.Equal(t, want, mustFind(t, j).ForTiming(&j.Process).JobSteps)
	}
}

func TestTwoCommunicatorsWithTheSameCallsAreToldApart(t *testing.T) {
	j := newJob(1, 2).run(50, func(j *job, _ int) {
		for comm, calls := range []int{12, 7} {
			for range calls {
				j.call(comm, config.AllGather, 16*mebibyte, time.Millisecond)
			}
		}
	})
	assert.InEpsilon(t, 19, millisOf(mustFind(t, j).ForTiming(&j.Process), j), 0.02)
}

func TestAnEvaluationOfASeventhOfTheCallsIsNoPartOfTheStep(t *testing.T) {
	j := newJob(1, 1).run(1000, every(100, sharded(2), func(j *job) {
		for range 100 {
			j.call(0, config.AllGather, 8*mebibyte, time.Millisecond)
		}
	}))
	assert.InEpsilon(t, 6, millisOf(mustFind(t, j).Pattern, j), 0.02)
}

func TestTimesThatMostlyNeverComeAreNamedAsTheCause(t *testing.T) {
	j := newJob(1, 1).run(76, sharded(4))
	comm := j.Comms[0]
	for i := range comm.Ops[6:] {
		op := &comm.Ops[6+i]
		op.Start, op.End, op.Ended = 0, 0, false
	}
	_, err := steps.Find(&j.Process, 0)
	require.ErrorIs(t, err, steps.ErrTooShort, "the host may only be ahead of its GPU")
	comm.Format, comm.Written = 2, trace.Forever
	_, err = steps.Find(&j.Process, 0)
	assert.ErrorIs(t, err, steps.ErrNoTimes)
}

func TestJobWithoutTimes(t *testing.T) {
	j := newJob(1, 1).run(50, sharded(4))
	for i := range j.Comms[0].Ops {
		j.Comms[0].Ops[i].Start, j.Comms[0].Ops[i].End = 0, 0
	}
	_, err := steps.Find(&j.Process, 0)
	assert.ErrorIs(t, err, steps.ErrNoTimes)
}

func TestLeadersAreOnePerJobWithOneRankPerCommunicator(t *testing.T) {
	file := func(process, comm string, rank int, created int64, ops int) *trace.File {
		description := trace.Description{Process: process, CommID: comm, Rank: rank, Created: time.Unix(created, 0)}
		return &trace.File{Description: description, Ops: make([]trace.Op, ops)}
	}
	files := []*trace.File{
		file("threads", "all", 1, 9, 5), file("threads", "all", 0, 9, 5),
		file("a", "ab", 0, 1, 5), file("c", "bc", 1, 2, 5), file("b", "ab", 1, 1, 5), file("b", "bc", 0, 2, 5),
	}
	assert.Equal(t, []*steps.Process{{Comms: files[4:]}, {Comms: files[1:2]}}, steps.Leaders(files))
}

func BenchmarkTwoMillionOps(b *testing.B) {
	j := newJob(1, 2).run(125_000, tensorAndData)
	pattern, err := steps.Find(&j.Process, 0)
	require.NoError(b, err)
	b.Run("Find", func(b *testing.B) {
		for b.Loop() {
			_, _ = steps.Find(&j.Process, 0)
		}
	})
	b.Run("Cut", func(b *testing.B) {
		for b.Loop() {
			pattern.Cut(&j.Process)
		}
	})
}
