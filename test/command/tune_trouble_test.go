package command_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

// slowPace makes a step take 50 ms of real time, so that a search takes at least ten seconds.
const slowPace = "STANDIN_PACE_MICROS=50000"

func TestTuneLaunchesAgainAJobThatEndsEarly(t *testing.T) {
	harness.SkipIfShort(t, "tunes a job several times")
	t.Parallel()
	s := newTuneShell(t, "STANDIN_STEPS=1500")
	got, _ := s.tune("rules")
	s.assertGains(bestGain, got)
	assert.Greater(t, got.Launches, 1)
}

func TestTuneLosesOnlyTheCandidateThatFails(t *testing.T) {
	harness.SkipIfShort(t, "waits for launches that hang")
	t.Parallel()
	for _, fault := range []string{"CRASH", "HANG"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			s := newTuneShell(t, "STANDIN_"+fault+"_IN=tree/ll128")
			got, said := s.tune("rules", "--timeout", "10s")
			assert.Contains(t, s.jobOutput(), "a kernel is stuck")
			assert.Contains(t, said, "dropped tree/ll128")
			assert.Equal(t, strings.Count(said, "dropped tree/ll128"), strings.Count(said, "dropped "), said)
			s.assertJobHasEnded()
			s.assertGains(bestGain, got)
		})
	}
}

// It runs alone, because on a busy machine tune can fail to tell which candidate killed the rank.
func TestTuneLosesOnlyTheCandidateThatKillsARankBeforeItIsRecorded(t *testing.T) {
	harness.SkipIfShort(t, "runs a job in real time")
	// The pace is that of the job's own clock, as the records lose a stretch of real time.
	s := newTuneShell(t, "STANDIN_DIE_AT=tree/ll128", "STANDIN_PACE_MICROS=20000")
	got, said := s.tune("rules", "--min-gain", "3%", "--timeout", "10s")
	assert.Contains(t, said, "dropped tree/ll128")
	assert.Equal(t, strings.Count(said, "dropped tree/ll128"), strings.Count(said, "dropped "), said)
	s.assertGains(bestGain, got)
}

// It runs alone, because its jobs need the processors to fill their traces within the timeout.
func TestTuneMakesNoGuessAboutAJobThatItCannotTime(t *testing.T) {
	for variables, statement := range map[string]string{
		"STANDIN_GRAPH=1":                           "CUDA graphs",
		"STANDIN_GRAPH=1 STANDIN_NO_DRIVER=1":       "CUDA graphs",
		"STANDIN_RANDOM_CALLS=1":                    "steady step",
		"STANDIN_STALE_TIMES=1 STANDIN_NO_DRIVER=1": "missing or implausible",
	} {
		t.Run(variables, func(t *testing.T) {
			// Tune gives such a job until its trace is full, in case it is only starting.
			s := newTuneShell(t, append(strings.Fields(variables), "STANDIN_PACE_MICROS=0")...)
			got, said := s.tune("inconclusive", "--timeout", "6s")
			assert.Contains(t, said, statement)
			assert.Empty(t, got.Rules)
			s.requireNothingSwitched()
		})
	}
}

// afterObservation makes the job a script whose first launch ends too soon for a trial. Later ones get variables.
func (s *tuneShell) afterObservation(variables string) {
	s.job = s.writeScript("job.sh", fmt.Sprintf(`[ -d tuned/launches/002 ] && export %s || export STANDIN_STEPS=100
		exec %s`, variables, s.job))
}

func TestTuneNoticesAJobThatCapturesOnlyAfterItsObservation(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	s := newTuneShell(t)
	s.afterObservation("STANDIN_GRAPH=1")
	got, said := s.tune("inconclusive")
	assert.Contains(t, got.Reason, "CUDA graphs")
	assert.NotContains(t, said, "dropped")
}

// Only its own cases, which mostly wait, run beside one another: the timeout is short.
func TestTuneSwitchesNothingUnlessAllRanksAreAlike(t *testing.T) {
	for variables, reason := range map[string]string{
		"STANDIN_BARE_RANK=3":                          "no trace came from rank 3, so a variable",
		"STANDIN_BARE_RANK=0":                          "no trace came from rank 0, so a variable",
		"STANDIN_UNGROUPED_RANK=3":                     "rank 3 launched other collectives .* or grouped them",
		"STANDIN_UNCOUNTED_RANK=3":                     "the record of rank 3 ends early, after 0 groups",
		"STANDIN_UNCOUNTED_RANK=3 STANDIN_STEPS=100":   "the record of rank 3 ends early, after 0 groups",
		"STANDIN_SHARED_ID=1 STANDIN_BARE_RANK=3":      "no trace came from rank 3",
		"STANDIN_SHARED_ID=1 STANDIN_UNGROUPED_RANK=3": "rank 3 launched other collectives",
	} {
		t.Run(variables, func(t *testing.T) {
			t.Parallel()
			s := newTuneShell(t, strings.Fields(variables)...)
			got, said := s.tune("inconclusive", "--timeout", "3s")
			assert.Regexp(t, reason, got.Reason)
			assert.NotContains(t, said, "All ranks agree")
			s.requireNothingSwitched()
			s.assertJobHasEnded()
		})
	}
}

func TestAHangDoesNotExcuseADisagreement(t *testing.T) {
	t.Parallel()
	// NCCL's own choice for the smallest calls hangs, before the job's referee can see a difference.
	s := newTuneShell(t)
	s.afterObservation("STANDIN_UNGROUPED_RANK=3 STANDIN_HANG_IN=tree/ll")
	got, said := s.tune("inconclusive")
	assert.Contains(t, got.Reason, "rank 3 launched other collectives")
	assert.NotContains(t, said, "dropped")
	assert.Len(t, s.launchOutputs(), 2)
}

func TestTheNewEnqueuePathIsNamedAtOnce(t *testing.T) {
	t.Parallel()
	const asked = "NCCL_ENQUEUE_REARCH_ENABLE=1"
	s := newTuneShell(t, asked)
	got, _ := s.tune("inconclusive")
	assert.Contains(t, got.Reason, "new enqueue path")
	assert.Empty(t, s.launchOutputs())

	s = newTuneShell(t)
	s.job = s.writeScript("job.sh", asked+" exec "+s.job)
	got, _ = s.tune("inconclusive")
	assert.Contains(t, got.Reason, "new enqueue path")
	s.requireNothingSwitched()
}

func TestTuneRefusesAFolderThatTakesNoRecordsBeforeItLaunches(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t)
	withoutRoom := append([]string{"-c", `ulimit -f 0; exec "$0" "$@"`, harness.Built(t, "gotuner")}, s.args()...)
	assert.Contains(t, s.expect(1, "sh", withoutRoom...).errOut, "could not keep their records in tuned")
	assert.Empty(t, s.launchOutputs())
}

func TestTuneNamesTheReleaseThatTheProfilerNeeds(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t, "STANDIN_RELEASE=22705")
	r := s.gotuner(1, s.args()...)
	assert.Contains(t, r.out+r.errOut, "2.28")
	s.requireNothingSwitched()
}

func TestTuneResumesAfterCtrlC(t *testing.T) {
	harness.SkipIfShort(t, "tunes a job several times")
	t.Parallel()
	// The search meets this cell and waits, so it cannot finish before the signal.
	s := newTuneShell(t, "STANDIN_HANG_IN=tree/ll128")
	cmd := s.command(harness.Built(t, "gotuner"), s.args()...)
	require.NoError(t, cmd.Start())
	stuck := func() bool { return strings.Contains(s.jobOutput(), "a kernel is stuck") }
	require.Eventually(t, stuck, patience, pollEvery)
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.ErrorContains(t, cmd.Wait(), "exit status 1")
	s.assertJobHasEnded()
	interrupted := len(s.launchOutputs())

	s.env = append(s.env, "STANDIN_HANG_IN=")
	got, _ := s.tune("rules")
	s.assertGains(bestGain, got)
	for _, output := range s.launchOutputs()[interrupted:] {
		assert.Contains(t, output, "switched", "the job is not observed again")
	}

	finished := len(s.launchOutputs())
	again, _ := s.tune("rules")
	assert.Equal(t, got, again)
	assert.Len(t, s.launchOutputs(), finished, "a finished run launches nothing")
}

func TestTuneStopsAtItsBudgetAndGoesOnWithMore(t *testing.T) {
	harness.SkipIfShort(t, "tunes a job several times")
	t.Parallel()
	s := newTuneShell(t, slowPace)
	got, said := s.tune("inconclusive", "--budget", "2s")
	assert.Contains(t, said, "budget")
	assert.Empty(t, got.Rules)
	s.assertJobHasEnded()

	s.env = append(s.env, "STANDIN_PACE_MICROS=600")
	got, _ = s.tune("rules")
	s.assertGains(bestGain, got)
}
