package command_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/trace"
	"gotuner/internal/launch"
	"gotuner/test/harness"
)

const gradientsFile = gradientsRule + otherwiseNCCL

// A status is the JSON of that command.
type status struct {
	Phase, Activity string
	Gain, Margin    *float64
	InForce         struct{ Fingerprint string } `json:"in_force"`
	OnTrial         []string                     `json:"on_trial"`
	SavedSeconds    float64                      `json:"saved_seconds"`
	Ranks           struct {
		Processes     int
		Missing, Late string
	}
	SlowRank *struct{ Rank int } `json:"slow_rank"`
}

func (s *shell) awaitStatus(dir string, isReady func(status) bool) (got status) {
	s.t.Helper()
	require.Eventually(s.t, func() bool {
		r := s.run(harness.Built(s.t, "gotuner"), "status", dir, "--json")
		got = status{}
		return r.code == 0 && json.Unmarshal([]byte(r.out), &got) == nil && isReady(got)
	}, patience, 5*pollEvery)
	return got
}

func inPhase(phase string) func(status) bool { return func(s status) bool { return s.Phase == phase } }

func hasAllRanks(s status) bool { return s.Ranks.Processes == 4 }

func (s tuneShell) liveLine(job ...string) []string {
	s.write("old.conf", otherwiseNCCL)
	s.write("new.conf", gradientsFile)
	return append([]string{harness.Built(s.t, "gotuner"), "run", "old.conf", "--live", "control", "--"}, job...)
}

func TestALiveJobIsWatchedGivenRulesRolledBackAndStoppedUnderSlurm(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t, append(harness.StartSlurm(t).Env(), "STANDIN_PACE_MICROS=1000")...)
	s.expect(0, "sbatch", "--output=job.log", "--wrap=exec "+launch.Quote(s.liveLine("srun", "--unbuffered", s.job)))
	r := realRun{tuneShell: s, log: "job.log"}
	started := s.awaitStatus("control", hasAllRanks)
	assert.Equal(t, "idle", started.Phase)

	assert.Regexp(t, `allreduce .* 16M +64M .*ring/simple \(8 ch\)\n(?s:.*)Every rank has switched to new.conf`,
		s.gotuner(0, "apply", "control", "new.conf").out)
	assert.InDelta(t, gradientsGain, r.awaitSteadyGain(), 1e-9)
	pin := strings.TrimSpace(s.gotuner(0, "fingerprint", "new.conf").out)
	assert.Contains(t, s.gotuner(0, "status", "control").out, pin)

	s.gotuner(0, "apply", "control", "--baseline")
	assert.Zero(t, r.awaitSteadyGain())
	s.gotuner(0, "apply", "control", "new.conf")
	assert.Contains(t, s.gotuner(0, "stop", "control").out, "undone gotuner apply new.conf")
	assert.Equal(t, started.InForce, s.awaitStatus("control", hasAllRanks).InForce)
	assert.Zero(t, r.awaitSteadyGain())

	s.expect(0, "scancel", "--partition=p")
	assert.Contains(t, s.gotuner(0, "status", "control", "--watch").out, "ended")
	assert.NotContains(t, r.said(), "VIOLATION")
}

func TestALiveJobTimesNothingAndItsRestartedWorkersGetTheAppliedRules(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t)
	launcher := s.writeScript("launcher.sh",
		fmt.Sprintf(`while :; do %s & echo $! >pid; wait; echo again; done`, s.job))
	r := s.start(s.liveLine(launcher))
	s.awaitStatus("control", hasAllRanks)
	info, err := os.Stat(filepath.Join(s.dir, "control"))
	require.NoError(t, err)
	assert.Zero(t, info.Mode()&0o007, "others have no access")

	s.write("bad.conf", gradientsRule+"allreduce,0,1M,trie,ll,*,*,*\n")
	assert.Contains(t, s.gotuner(1, "apply", "control", "bad.conf").errOut, "bad line")
	s.write("new.conf", "# gotuner setting 1: NCCL_MAX_CTAS=16\n"+gradientsFile)
	assert.Contains(t, s.gotuner(0, "apply", "control", "new.conf").errOut, "NCCL_MAX_CTAS=16, which only a restart")
	r.await("switched gradients")

	s.expect(0, "sh", "-c", "kill -KILL $(cat pid)")
	r.awaitTwice("as gotuner apply has asked")
	assert.InDelta(t, gradientsGain, r.awaitSteadyGain(), 1e-9)
	files, _, err := trace.ReadAll(filepath.Join(s.dir, "control"), trace.Read)
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		assert.Zero(t, len(file.Ops)+len(file.Waits))
	}
}

func TestApplyFailsUnlessEveryRankSwitches(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t, "STANDIN_UNGROUPED_RANK=3")
	r := s.start(s.liveLine(s.job))
	s.awaitStatus("control", hasAllRanks)
	assert.Contains(t, s.gotuner(1, "apply", "control", "new.conf").errOut, "rank 3 launched other collectives")
	assert.NotContains(t, r.said(), "switched gradients")
	r.terminate()
	assert.Contains(t, s.gotuner(1, "apply", "control", "new.conf").errOut, "no job with a controller is running")
	assert.Contains(t, s.gotuner(1, "apply", "elsewhere", "new.conf").errOut, "not the folder of a gotuner")
}

func TestStatusNamesRanksThatAreMissing(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t, "STANDIN_UNMOUNTED_RANK=2")
	s.start(s.liveLine(s.job))
	s.awaitStatus("control", func(got status) bool { return strings.Contains(got.Ranks.Missing, "rank 2") })
	assert.Contains(t, s.gotuner(1, "apply", "control", "new.conf", "--timeout", "2s").errOut, "not every rank")
}

func TestWatchingWaitsForAJobThatHasNotStarted(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t)
	watcher := s.start([]string{harness.Built(t, "gotuner"), "status", "control", "--watch"})
	watcher.await("Waiting for a job")
	s.start(s.liveLine(s.job))
	watcher.await("In force")
}

func TestATuningsFolderServesAsItsRuleFile(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	file := s.write("tuned/nccl_tuner.conf", "# gotuner setting 1: NCCL_MAX_CTAS=16\n"+gradientsFile)
	for _, args := range [][]string{{"check"}, {"fingerprint"}, {"explain", "--nodes", "1", "--ranks", "4"}} {
		assert.Equal(t, s.gotuner(0, append(args, file)...).out, s.gotuner(0, append(args, "tuned")...).out, args)
	}
	s.gotuner(0, "merge", "tuned", s.write("other.conf", otherwiseNCCL), "-o", "merged.conf")
	s.gotuner(0, "diff", "tuned", "merged.conf")
}

func TestATuningIsWatchedStoppedAndGoesOnLater(t *testing.T) {
	harness.SkipIfShort(t, "tunes a job several times")
	t.Parallel()
	s := newTuneShell(t, "STANDIN_PACE_MICROS=2000")
	first := s.startRealRun()
	assert.NotEmpty(t, s.awaitStatus("tuned", inPhase("search")).OnTrial)
	assert.Contains(t, s.read("tuned/report.html"), "No verdict yet")
	assert.Contains(t, s.gotuner(0, "stop", "tuned").out, "runs on under NCCL's choice")
	assert.Zero(t, first.awaitSteadyGain())
	assert.Contains(t, s.storedResult().Reason, "gotuner stop")
	first.terminate()
	s.awaitStatus("tuned", inPhase("ended"))

	s.env = append(s.env, "STANDIN_PACE_MICROS=600")
	second := s.startRealRun()
	second.await(onProvenRules)
	proven := s.awaitStatus("tuned", func(got status) bool { return got.SavedSeconds > 0 })
	assert.InDelta(t, s.storedResult().Gain, *proven.Gain, 1e-9)

	s.write("new.conf", gradientsFile)
	s.gotuner(0, "apply", "tuned", "new.conf")
	assert.InDelta(t, gradientsGain, second.awaitSteadyGain(), 1e-9)
	assert.Contains(t, s.gotuner(0, "stop", "tuned").out, "runs on under the proven rules")
	assert.InDelta(t, bestGain, second.awaitSteadyGain(), 1e-9)

	s.gotuner(0, "apply", "tuned", "--baseline")
	second.terminate()
	third := s.startRealRun()
	third.await("runs under the baseline, as gotuner apply has asked")
	assert.NotContains(t, third.said(), "switched", "a restart does not undo a rollback")

	assert.Regexp(t, `tunings/1 .*standin/job +1/2 1/4 .* NCCL 2.28.9 +rules, \d.\d% faster`,
		s.gotuner(0, "status", "tuned", "tuned").out)
}

func TestStopEndsAJobThatRunsOnlyForItsTuning(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"steps": nil, "launches": {"--metric", "throughput: ([0-9.]+)"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTuneShell(t, "STANDIN_PACE_MICROS=20000")
			r := s.start(append([]string{harness.Built(t, "gotuner")}, s.args(flags...)...))
			r.await("Launch 1")
			s.awaitStatus("tuned", inPhase("observe"))
			assert.Contains(t, s.gotuner(1, "apply", "tuned", "--baseline").errOut, "only for its tuning")
			s.gotuner(0, "stop", "tuned")
			assert.EqualError(t, r.cmd.Wait(), "exit status 1")
			assert.Contains(t, r.said(), "goes on from here")
			s.assertJobHasEnded()
		})
	}
}
