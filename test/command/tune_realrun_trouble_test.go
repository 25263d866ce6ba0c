package command_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/launch"
	"gotuner/test/harness"
)

// Nothing that is wrong with a tuning may harm a real run.

const untuned = "gotuner: The job runs untuned"

// restartWorkersOnRequest makes the job a launcher that starts its workers again whenever they end.
func (s *tuneShell) restartWorkersOnRequest() {
	s.job = s.writeScript("launcher.sh",
		`while :; do `+s.job+` & echo $! >workers.pid; wait $!; echo "workers ended: $?"; done`)
}

// restartWorkers kills them, and returns once the next have been started.
func (r realRun) restartWorkers() {
	earlier := r.read("workers.pid")
	pid, err := strconv.Atoi(strings.TrimSpace(earlier))
	require.NoError(r.t, err)
	_ = syscall.Kill(pid, syscall.SIGKILL) // they may have failed by themselves
	require.Eventually(r.t, func() bool { return !slices.Contains([]string{"", earlier}, r.read("workers.pid")) },
		patience, pollEvery)
}

func (r realRun) awaitTwice(text string) {
	r.t.Helper()
	require.Eventually(r.t, func() bool { return strings.Count(r.said(), text) >= 2 }, patience, pollEvery, text)
}

func TestARealRunStartsWhateverItsFolderIs(t *testing.T) {
	t.Parallel()
	const noJob = `{"version": 3, "tunings": [{"observation": {"classes": [{"stage": 9}]}, "segments": [{}]}]}`
	for says, prepare := range map[string]string{
		"unexpected end of JSON": `mkdir tuned; printf '{"version": 2, "lau' >tuned/tune.json`,
		"describes no job":       `mkdir tuned; echo '` + noJob + `' >tuned/tune.json`,
		"format version 99":      `mkdir tuned; echo '{"version": 99}' >tuned/tune.json`,
		"not a directory":        `touch tuned`,
		"file too large":         `ulimit -f 0`,
		"did not write":          `mkdir tuned; touch tuned/nccl_tuner.conf`,
		"new enqueue path":       `export NCCL_ENQUEUE_REARCH_ENABLE=1`,
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			s := newTuneShell(t, "STANDIN_STEPS=20", "NCCL_GOTUNER_RULES="+gradientsRule+otherwiseNCCL)
			r := s.expect(0, "sh", "-c", prepare+"; exec "+launch.Quote(s.keepRunning(s.job)))
			assert.Regexp(t, untuned+".*"+says, r.errOut)
			assert.InDelta(t, gradientsGain, lastStepsGain(t, r.out), 1e-9, "it has its baseline")
		})
	}
}

func TestARealRunStartsInAFolderThatIsReadOnly(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t, "STANDIN_STEPS=20")
	// Permissions do not hold for root, but nobody can write there.
	r := s.gotuner(0, "tune", "--keep-running", "--out", "/proc/self/tuned", "--", s.job)
	assert.Contains(t, r.errOut, untuned)
	assert.Zero(t, lastStepsGain(t, r.out))
}

func TestALostFolderIsNamedAndRestartedWorkersRunTheBaseline(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t)
	s.restartWorkersOnRequest()
	r := s.startRealRun()
	r.stopBetweenSwitches()
	require.NoError(t, os.Rename(filepath.Join(r.dir, "tuned"), filepath.Join(r.dir, "gone")))
	r.signalControllers(syscall.SIGCONT)
	r.await("The controller has stopped, and the job goes on")
	assert.Zero(t, r.awaitSteadyGain())

	r.restartWorkers()
	assert.Zero(t, r.awaitSteadyGain())
	assert.Equal(t, 1, strings.Count(r.said(), "workers ended"))
	assert.NoDirExists(t, filepath.Join(r.dir, "tuned"))
}

func TestARankWithoutTheMountIsNamedAndAllRunTheBaseline(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t)
	s.tune("rules")
	proven := s.read("tuned/nccl_tuner.conf")

	s.env = append(s.env, "STANDIN_UNMOUNTED_RANK=2")
	r := s.startRealRun()
	r.await("no trace came from rank 2")
	assert.Zero(t, r.awaitSteadyGain())
	assert.NotContains(t, r.said(), "switched")
	assert.Equal(t, proven, s.read("tuned/nccl_tuner.conf"))
}

func TestTheTuningAndItsResultOutlastRestartsOfTheWorkers(t *testing.T) {
	harness.SkipIfShort(t, "tunes a job several times")
	t.Parallel()
	s := newTuneShell(t, "STANDIN_PACE_MICROS=2000")
	s.restartWorkersOnRequest()
	r := s.startRealRun()
	r.await("Launch 1: confirming")
	r.restartWorkers()
	r.await("Launch 2: confirming")
	r.await(onProvenRules)
	assert.Equal(t, 2, s.storedResult().Launches)
	s.assertClaims(bestGain, s.storedResult())

	r.restartWorkers()
	r.awaitTwice(onProvenRules)
	assert.InDelta(t, bestGain, r.awaitSteadyGain(), 1e-9)
	assert.NotRegexp(t, "Waiting up to|Launch 3: (searching|confirming)", r.said())
}

func TestASecondJobInTheFolderRunsUntunedUntilTheFirstHasEnded(t *testing.T) {
	harness.SkipIfShort(t, "tunes a job several times")
	t.Parallel()
	s := newTuneShell(t, "STANDIN_PACE_MICROS=2000")
	first := s.startRealRun()
	first.await("Launch 1: watching")
	second := s.startRealRun()
	second.await("gotuner: Another job is being steered through tuned, so this one keeps its rules")
	first.await(onProvenRules)
	assert.NotContains(t, second.said(), "switched")

	first.askToEnd()
	second.await(onProvenRules)
}

func TestEachJobInAFolderFindsItsOwnResult(t *testing.T) {
	harness.SkipIfShort(t, "tunes five jobs")
	t.Parallel()
	s := newTuneShell(t)
	run := func(ending string, variables ...string) string {
		own := s
		own.shell = new(*s.shell)
		own.env = slices.Concat(s.env, variables)
		r := own.startRealRun()
		r.await(ending)
		r.terminate()
		return r.said()
	}
	run(onProvenRules)
	first := s.read("tuned/nccl_tuner.conf")

	assert.Contains(t, run(onTheBaseline, "STANDIN_RELEASE=23007", "STANDIN_NO_GAIN=1"), "by another NCCL release")
	assert.Equal(t, "no-gain", s.storedResult().Verdict)
	assert.Equal(t, first, s.read("tuned/nccl_tuner.conf"), "it is the latest that was proven")

	assert.Contains(t, run(onProvenRules, "STANDIN_GRADIENT_MIB=128"), "So it gets a tuning of its own")
	assert.Contains(t, run(onProvenRules, "NCCL_GOTUNER_RULES="+gradientsRule+otherwiseNCCL), "by another baseline")
	latest := s.read("tuned/nccl_tuner.conf")
	assert.Equal(t, latest, s.read("tuned/tunings/4/nccl_tuner.conf"))

	again := run("switched gradients to ring/simple on 8")
	assert.NotRegexp(t, ": (searching|confirming)", again)
	assert.Equal(t, first, s.read("tuned/tunings/1/nccl_tuner.conf"))
	assert.Equal(t, latest, s.read("tuned/nccl_tuner.conf"))
}

func TestAJobIsTunedAfterHealthChecksAndALongPreparation(t *testing.T) {
	harness.SkipIfShort(t, "tunes a job several times")
	t.Parallel()
	s := newTuneShell(t)
	s.job = s.writeScript("job.sh", fmt.Sprintf(
		"STANDIN_STEPS=3 %[1]s\nSTANDIN_STEPS=100 STANDIN_GRADIENT_MIB=256 %[1]s\nsleep 5\nexec %[1]s", s.job))
	for _, isFirst := range []bool{true, false} {
		r := s.startRealRun("--timeout", "3s")
		r.await(onProvenRules)
		assert.InDelta(t, bestGain, r.awaitSteadyGain(), 1e-9)
		assert.Equal(t, isFirst, strings.Contains(r.said(), "confirming rules"))
		r.terminate()
	}
}

func TestRanksNeverDifferOnceTheEventsOfOneStop(t *testing.T) {
	t.Parallel()
	t.Run("in a trial", func(t *testing.T) {
		t.Parallel()
		r := newTuneShell(t, "STANDIN_EVENTS_STOP_AT=1500", "STANDIN_PACE_MICROS=3000").startRealRun()
		r.await("NCCL stopped reporting its events")
	})
	t.Run("before any switch", func(t *testing.T) {
		t.Parallel()
		r := newTuneShell(t, "STANDIN_EVENTS_STOP_AT=5").startRealRun()
		r.await("NCCL stopped reporting its events on rank 3")
		assert.Zero(t, r.awaitSteadyGain())
		assert.NotContains(t, r.said(), "switched gradients")
	})
}

// A mishap is something that a cluster does to a real run.
type mishap func(r *realRun, random *rand.Rand)

var mishaps = map[string]mishap{
	"the workers restart": func(r *realRun, _ *rand.Rand) { r.restartWorkers() },
	"the controller stalls": func(r *realRun, random *rand.Rand) {
		r.signalControllers(syscall.SIGSTOP)
		sleepUpTo(random, time.Second)
		r.signalControllers(syscall.SIGCONT)
	},
	"the controller is killed, and the job requeued": func(r *realRun, random *rand.Rand) {
		r.signalControllers(syscall.SIGKILL)
		sleepUpTo(random, 2*time.Second)
		require.NoError(r.t, syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL))
		_ = r.cmd.Wait() // it was killed
		*r = r.startRealRun()
		r.await("will be tuned as it runs")
	},
	"the folder is away": func(r *realRun, random *rand.Rand) {
		switches := filepath.Join(r.dir, "tuned/live/switches")
		require.NoError(r.t, os.Rename(switches, switches+".away"))
		sleepUpTo(random, 3*time.Second)
		require.NoError(r.t, os.Rename(switches+".away", switches))
	},
	"the next workers lack a mount": func(r *realRun, random *rand.Rand) {
		r.write("variables", fmt.Sprint("export STANDIN_UNMOUNTED_RANK=", random.IntN(4)))
		r.restartWorkers()
		sleepUpTo(random, 2*time.Second)
		r.write("variables", "")
		r.restartWorkers()
	},
	"another job comes": func(r *realRun, random *rand.Rand) {
		other := *r
		other.job = harness.Built(r.t, "standin/job")
		other = other.startRealRun()
		sleepUpTo(random, 2*time.Second)
		other.askToEnd()
	},
}

func sleepUpTo(random *rand.Rand, longest time.Duration) {
	time.Sleep(time.Duration(random.Int64N(int64(longest))))
}

// The job's referee fails the test if two ranks ever differ.
func TestNoMixOfMishapsSplitsTheRanksOrFailsTheJob(t *testing.T) {
	harness.SkipIfShort(t, "disturbs several jobs for half a minute")
	t.Parallel()
	names := slices.Sorted(maps.Keys(mishaps))
	for seed := range uint64(max(*seeds, 3)) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			s := newTuneShell(t, "STANDIN_PACE_MICROS=3000", "STANDIN_RELEASE=23203", "STANDIN_BROADCASTS=1",
				"NCCL_GOTUNER_SWITCH_WAIT=2")
			s.write("variables", "")
			s.job = s.writeScript("workers.sh", ". ./variables; exec "+s.job)
			s.behindSlowFolder(func(string) time.Duration { return time.Duration(seed%3) * 200 * time.Millisecond })
			s.restartWorkersOnRequest()

			r := s.startRealRun()
			r.await("switched")
			for range 8 {
				name := names[random.IntN(len(names))]
				t.Log(name)
				mishaps[name](&r, random)
				sleepUpTo(random, 5*time.Second)
			}
			r.restartWorkers()
			// If three kills happen to come under the rules, nothing tells them from crashes, and giving up is right.
			hasGivenUp := func() bool { return strings.Contains(r.said(), "launches while the rules were running") }
			for began := time.Now(); !hasGivenUp() && r.awaitSteadyGain() <= 0; {
				require.Less(t, time.Since(began), 3*patience, "the tuning goes on")
			}

			logs, err := filepath.Glob(filepath.Join(s.dir, "*.log"))
			require.NoError(t, err)
			for _, log := range logs {
				said := s.read(filepath.Base(log))
				assert.LessOrEqual(t, strings.Count(said, "workers ended: 1\n"),
					strings.Count(said, "could not reach the folder"))
			}
		})
	}
}
