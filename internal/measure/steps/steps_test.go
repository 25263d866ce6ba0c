package steps_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/steps"
)

// observe runs a job until it shows a pattern, as a command that watches it would. The pattern goes through JSON.
func observe(t *testing.T, j *job, step func(*job, int), mostSteps int) (stored steps.Pattern) {
	t.Helper()
	pattern, err := steps.FindPattern(&j.Process)
	for err != nil {
		require.ErrorIs(t, err, steps.ErrTooShort)
		require.Less(t, len(j.firstGroups), mostSteps, err)
		j.run(1+len(j.firstGroups)/8, step)
		pattern, err = steps.FindPattern(&j.Process)
	}
	text, err := json.Marshal(pattern)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &stored))
	require.Equal(t, pattern, stored)
	return stored
}

func typicalOf(all []steps.Step) []steps.Step {
	return slices.DeleteFunc(slices.Clone(all), func(s steps.Step) bool { return !s.Typical })
}

func TestASlightPauseShowsAmongCalmLayers(t *testing.T) {
	for seed := range uint64(5) {
		j := newJob(seed, 2)
		j.noise = 0.01
		assert.Equal(t, 24, observe(t, j, buckets(24, 80*time.Microsecond), 32).Rounds)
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
		step            func(*job, int)
		millis          float64
		noise           float64
		mostSteps       int
		beginsElsewhere bool // than the job's own step, which is as good
	}{
		"identical buckets":       {step: buckets(24, 10*ms), millis: 34, mostSteps: 32},
		"a short pause":           {step: buckets(24, ms/2), millis: 24.5, mostSteps: 32},
		"many buckets":            {step: buckets(250, 50*ms), millis: 300, mostSteps: 32},
		"two buckets":             {step: buckets(2, 5*ms), millis: 7, mostSteps: 900},
		"noisy buckets":           {step: buckets(24, 10*ms), millis: 34, noise: 0.1, mostSteps: 32},
		"buckets and each loss":   {step: every(1, buckets(24, 10*ms), loss), millis: 34.4, mostSteps: 32},
		"buckets and some losses": {step: every(5, buckets(24, 10*ms), loss), millis: 34, mostSteps: 32},
		"buckets and checkpoints": {step: every(7, buckets(24, 10*ms), checkpoint), millis: 34, mostSteps: 32},
		"uneven layers":           {step: unevenLayers, millis: 36.9, mostSteps: 32},
		"odd ends":                {step: oddEnds, millis: 100.2, mostSteps: 20},
		"varying sizes":           {step: varyingLayers, millis: 22.6, mostSteps: 32},
		"uniform":                 {step: buckets(1, 0), millis: 1, mostSteps: 1800},
		"uniform and noisy":       {step: buckets(1, 0), millis: 1, noise: 0.1, mostSteps: 1800},
		"one call and losses":     {step: every(5, buckets(1, 0), loss), millis: 1, mostSteps: 1800},
		"one slow call":           {step: every(5, buckets(1, 999*ms), checkpoint), millis: 1000, mostSteps: 26},
		"sharded":                 {step: sharded(40), millis: 120, mostSteps: 20, beginsElsewhere: true},
		"sharded and evaluated": {
			step: every(10, sharded(8), evaluation), millis: 24, mostSteps: 20, beginsElsewhere: true,
		},
		"two roles of one shape": {step: tensorAndData, millis: 13.6, mostSteps: 20, beginsElsewhere: true},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(5) {
				first, later := newJob(seed, 2), newJob(seed+100, 2)
				first.noise, later.noise = max(c.noise, first.noise), max(c.noise, later.noise)
				pattern := observe(t, first, c.step, c.mostSteps)
				later.run(100, c.step)
				slices.Reverse(later.Comms)

				found := pattern.Cut(&later.Process)
				assert.InDelta(t, 98, len(found), 1)
				assert.GreaterOrEqual(t, len(typicalOf(found)), 85)
				assert.InEpsilon(t, c.millis*1e6, estimate.Median(steps.TypicalNanos(found)), 0.04)
				for i, step := range found {
					require.True(t, c.beginsElsewhere || slices.Contains(later.firstGroups, step.FirstGroup), i)
					require.True(t, i == 0 || step.FirstGroup == found[i-1].EndGroup)
				}
			}
		})
	}
}

func TestSizesThatRecurMakeNoLongerStep(t *testing.T) {
	for name, lengthOf := range map[string]func(j *job, number int) int{
		"in turn":   func(_ *job, number int) int { return number % 7 },
		"at random": func(j *job, _ int) int { return j.random.IntN(4) },
	} {
		j := newJob(1, 2).run(400, func(j *job, number int) {
			activations := uint64(4+lengthOf(j, number)) * mebibyte
			for range 6 {
				j.allreduce(1, activations)
			}
			sharded(3)(j, number)
		})
		pattern, err := steps.FindPattern(&j.Process)
		require.NoError(t, err, name)
		assert.Len(t, typicalOf(pattern.Cut(&j.Process)), 398, name)
	}
}

func TestTheLayersOfAFirstStepAreNoStep(t *testing.T) {
	j := newJob(1, 1).run(2, sharded(100))
	all := j.Comms[0].Ops
	for ops := range all {
		j.Comms[0].Ops = all[:ops]
		_, err := steps.FindPattern(&j.Process)
		require.ErrorIs(t, err, steps.ErrTooShort, ops)
	}
}

func TestStepsOfBucketsFindTheirPlaceAgainAfterExtraCalls(t *testing.T) {
	step := buckets(24, 10*time.Millisecond)
	pattern := observe(t, newJob(1, 1), step, 32)
	j := newJob(2, 1).run(30, step)
	buckets(7, 0)(j, 0)
	j.run(30, buckets(24, 20*time.Millisecond))
	j.Comms[0].Ops[100].Start, j.Comms[0].Ops[100].End = 0, 0

	typical := typicalOf(pattern.Cut(&j.Process))
	assert.GreaterOrEqual(t, len(typical), 55)
	for _, step := range typical {
		assert.Contains(t, j.firstGroups, step.FirstGroup)
		assert.Contains(t, j.firstGroups, step.EndGroup)
	}
}

func TestCallsOnAnotherCommunicatorMakeAStepAtypical(t *testing.T) {
	evaluated := every(10, tensorAndData, func(j *job) {
		for range 12 {
			j.allreduce(1, 4*mebibyte)
		}
	})
	j := newJob(1, 2)
	pattern := observe(t, j, evaluated, 20)
	for i, step := range pattern.Cut(&j.run(30, evaluated).Process) {
		assert.Equal(t, i > 0 && i%10 != 9, step.Typical, i)
	}
}

func TestALongTraceMakesNoStepOfTheTimeBetweenEvaluations(t *testing.T) {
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
	for _, count := range []int{400, 3000} {
		j := newJob(1, 2).run(count, every(100, layersAndBuckets, evaluation))
		pattern, err := steps.FindPattern(&j.Process)
		require.NoError(t, err, count)
		assert.InEpsilon(t, 17.8e6, estimate.Median(steps.TypicalNanos(pattern.Cut(&j.Process))), 0.04, count)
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
	found := observe(t, j, grouped, 20).Cut(&j.Process)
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
	step := observe(t, j, overlapped, 26).Cut(&j.Process)[5]
	assert.EqualValues(t, time.Second, step.Nanos)
	assert.EqualValues(t, 400*time.Millisecond, step.CollectiveNanos)
}

func TestStepsOlderThanAnotherTraceArePartial(t *testing.T) {
	j := newJob(1, 2).run(100, tensorAndData)
	j.keepLatest(1, 10*12)
	pattern, err := steps.FindPattern(&j.Process)
	require.NoError(t, err)
	found := pattern.Cut(&j.Process)
	require.Len(t, found, 99)
	for i, step := range found {
		assert.Equal(t, i < 90, step.Partial, i)
		assert.Equal(t, i > 0, step.Typical, i)
	}
}

func TestAFullTraceShowsAStepButIsTooShortToTuneBy(t *testing.T) {
	j := newJob(1, 1).run(20, sharded(200))
	j.keepLatest(0, 4096)
	_, err := steps.FindPattern(&j.Process)
	require.ErrorIs(t, err, steps.ErrTooShort)
	pattern, err := steps.FindAnyPattern(&j.Process)
	require.NoError(t, err)
	assert.InEpsilon(t, 600e6, estimate.Median(steps.TypicalNanos(pattern.Cut(&j.Process))), 0.01)
}

func TestUnsteadyJobsAreRefusedOnlyAfterPlenty(t *testing.T) {
	randomCalls := func(j *job, _ int) {
		for range 30 {
			j.call(0, config.Collective(j.random.IntN(5)), mebibyte<<j.random.IntN(4), time.Millisecond)
		}
	}
	wildTimes := func(j *job, number int) {
		sharded(4)(j, number)
		j.compute(time.Duration(j.random.ExpFloat64() * float64(time.Second)))
	}
	for saw, step := range map[string]func(*job, int){"no sequence of calls": randomCalls, "scatter by": wildTimes} {
		for seed := range uint64(5) {
			j := newJob(seed, 1).run(40, step)
			_, err := steps.FindPattern(&j.Process)
			require.ErrorIs(t, err, steps.ErrTooShort)
			_, err = steps.FindPattern(&j.run(400, step).Process)
			require.ErrorIs(t, err, steps.ErrNoSteadyStep)
			assert.ErrorContains(t, err, saw)
		}
	}
}

func TestReplayedJobHasAStepOnlyToShow(t *testing.T) {
	j := newJob(1, 1).run(50, sharded(4))
	for i := range j.Comms[0].Ops[36:] {
		op := &j.Comms[0].Ops[36+i]
		op.Replayed, op.Group = true, uint64(37+i%12)
	}
	_, err := steps.FindPattern(&j.Process)
	require.ErrorIs(t, err, steps.ErrReplayed)
	pattern, err := steps.FindAnyPattern(&j.Process)
	require.NoError(t, err)
	nanos := steps.TypicalNanos(pattern.Cut(&j.Process))
	assert.Len(t, nanos, 48)
	assert.InEpsilon(t, 12e6, estimate.Median(nanos), 0.01)
}

// DDP with an all-to-all did this on a GPU.
func TestStepsThatAreLongAndShortInTurnAreTimedInPairs(t *testing.T) {
	j := newJob(1, 1).run(150, func(j *job, number int) {
		j.compute(time.Duration(10+4*(number%2)) * time.Millisecond)
		j.allreduce(0, 2*mebibyte)
		j.allreduce(0, 4*mebibyte)
	})
	pattern, err := steps.FindPattern(&j.Process)
	require.NoError(t, err)
	median := estimate.Median(steps.TypicalNanos(pattern.Cut(&j.Process)))
	assert.InEpsilon(t, 12.2e6, median/float64(pattern.JobSteps()), 0.01)
}

func TestTimesThatMostlyNeverComeAreNamedAsTheCause(t *testing.T) {
	j := newJob(1, 1).run(76, sharded(4))
	comm := j.Comms[0]
	for i := range comm.Ops[6:] {
		op := &comm.Ops[6+i]
		op.Start, op.End, op.Ended = 0, 0, false
	}
	_, err := steps.FindPattern(&j.Process)
	require.ErrorIs(t, err, steps.ErrTooShort, "the host may only be ahead of its GPU")
	comm.Format, comm.Written = 2, trace.Forever
	_, err = steps.FindPattern(&j.Process)
	assert.ErrorIs(t, err, steps.ErrNoTimes)
}

func TestJobWithoutTimes(t *testing.T) {
	j := newJob(1, 1).run(50, sharded(4))
	for i := range j.Comms[0].Ops {
		j.Comms[0].Ops[i].Start, j.Comms[0].Ops[i].End = 0, 0
	}
	_, err := steps.FindPattern(&j.Process)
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
	pattern, err := steps.FindPattern(&j.Process)
	require.NoError(b, err)
	b.Run("FindPattern", func(b *testing.B) {
		for b.Loop() {
			_, _ = steps.FindPattern(&j.Process)
		}
	})
	b.Run("Cut", func(b *testing.B) {
		for b.Loop() {
			pattern.Cut(&j.Process)
		}
	})
}
