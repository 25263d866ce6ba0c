package command_test

import (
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
	s := newTuneShell(t, "STANDIN_STEPS=150")
	got, _ := s.tune("rules")
	s.assertGains(bestGain, got)
	assert.Greater(t, got.Launches, 3)
}

func TestTuneLosesOnlyTheCandidateThatFails(t *testing.T) {
	for _, fault := range []string{"CRASH", "HANG"} {
		t.Run(fault, func(t *testing.T) {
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

func TestTuneMakesNoGuessAboutAJobThatItCannotTime(t *testing.T) {
	for variable, statement := range map[string]string{
		"STANDIN_GRAPH":        "CUDA graphs",
		"STANDIN_RANDOM_CALLS": "steady step",
	} {
		t.Run(variable, func(t *testing.T) {
			// Tune gives such a job until its trace is full, in case it is only starting.
			s := newTuneShell(t, variable+"=1", "STANDIN_PACE_MICROS=0")
			got, said := s.tune("inconclusive")
			assert.Contains(t, said, statement)
			assert.Empty(t, got.Rules)
			s.requireNothingSwitched()
		})
	}
}

func TestTuneSwitchesNothingUnlessAllRanksAreAlike(t *testing.T) {
	for variable, cause := range map[string]string{
		"STANDIN_BARE_RANK":      "variable",
		"STANDIN_UNGROUPED_RANK": "group",
	} {
		t.Run(variable, func(t *testing.T) {
			s := newTuneShell(t, variable+"=3")
			r := s.gotuner(1, s.args()...)
			assert.Regexp(t, `[Rr]anks? 3\b`, r.out+r.errOut)
			assert.Contains(t, r.out+r.errOut, cause)
			s.requireNothingSwitched()
			s.assertJobHasEnded()
		})
	}
}

func TestTuneNamesTheReleaseThatTheProfilerNeeds(t *testing.T) {
	s := newTuneShell(t, "STANDIN_OLD_NCCL=1")
	r := s.gotuner(1, s.args()...)
	assert.Contains(t, r.out+r.errOut, "2.28")
	assert.Contains(t, s.jobOutput(), "the tuner's init failed")
	s.requireNothingSwitched()
}

func TestTuneResumesAfterCtrlC(t *testing.T) {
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
	s := newTuneShell(t, slowPace)
	got, said := s.tune("inconclusive", "--budget", "2s")
	assert.Contains(t, said, "budget")
	assert.Empty(t, got.Rules)
	s.assertJobHasEnded()

	s.env = append(s.env, "STANDIN_PACE_MICROS=600")
	got, _ = s.tune("rules")
	s.assertGains(bestGain, got)
}
