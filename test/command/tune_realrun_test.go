package command_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/trial"
	"gotuner/internal/launch"
	"gotuner/test/harness"
)

const (
	onProvenRules = "gotuner: The job runs on under the proven rules"
	onTheBaseline = "gotuner: The job runs on under the baseline"
)

// A realRun is one start of tune --keep-running, or of anything else that writes a log.
type realRun struct {
	tuneShell
	log string
	cmd *exec.Cmd
}

func (s tuneShell) keepRunning(job ...string) []string {
	return append([]string{harness.Built(s.t, "gotuner"), "tune", "--keep-running", "--out", "tuned", "--"}, job...)
}

func (s tuneShell) startRealRun(flags ...string) realRun {
	return s.start(slices.Insert(s.keepRunning(s.job), 2, flags...))
}

func (s tuneShell) start(argv []string) realRun {
	log, err := os.CreateTemp(s.dir, "*.log")
	require.NoError(s.t, err)
	defer log.Close()
	r := realRun{s, filepath.Base(log.Name()), s.command(argv[0], argv[1:]...)}
	r.cmd.Stdout, r.cmd.Stderr, r.cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(s.t, r.cmd.Start())
	s.t.Cleanup(func() {
		_ = syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL) // it may have ended
		assert.NotContains(s.t, r.said(), "VIOLATION")
		if s.t.Failed() {
			s.t.Log(r.said())
		}
	})
	return r
}

func (r realRun) said() string {
	text, _ := os.ReadFile(filepath.Join(r.dir, r.log)) // a batch job makes it late
	return string(text)
}

func (r realRun) await(text string) {
	r.t.Helper()
	require.Eventually(r.t, func() bool { return strings.Contains(r.said(), text) }, patience, pollEvery, text)
}

// awaitSteadyGain returns what the job's steps truly gain, once they have been alike for longer than any block.
// The steps may have begun before the call, so it takes the second such report.
func (r realRun) awaitSteadyGain() float64 {
	r.t.Helper()
	earlier, report := len(r.said()), regexp.MustCompile(`steady gain: (\S+)\n`)
	var found [][]string
	require.Eventually(r.t, func() bool {
		found = report.FindAllStringSubmatch(r.said()[earlier:], -1)
		return len(found) >= 2
	}, patience, pollEvery)
	gain, err := strconv.ParseFloat(found[1][1], 64)
	require.NoError(r.t, err)
	return gain
}

func (r realRun) askToEnd() { require.NoError(r.t, r.cmd.Process.Signal(syscall.SIGTERM)) }

func (r realRun) terminate() {
	r.askToEnd()
	require.EqualError(r.t, r.cmd.Wait(), "signal: terminated")
	r.assertJobHasEnded()
}

func (s tuneShell) storedResult() tuning {
	return decode[tuning](s.t, result{out: s.read("tuned/result.json")})
}

func TestARealRunGoesOnUnderItsRulesAndIsSwitchedToThemNextTime(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t)
	first := s.startRealRun()
	first.await(onProvenRules)
	got := s.storedResult()
	s.assertGains(bestGain, got)
	assert.Equal(t, 1, got.Launches)
	assert.Contains(t, s.read("tuned/report.html"), "gotuner run ")
	assert.Regexp(t, `(?s)round differently.*GPU-hours.*switched gradients.*The trials lost`, first.said())
	assert.InDelta(t, bestGain, first.awaitSteadyGain(), 1e-9)
	first.terminate()

	second := s.startRealRun()
	second.await(onProvenRules)
	assert.InDelta(t, bestGain, second.awaitSteadyGain(), 1e-9)
	assert.Equal(t, 2, strings.Count(second.said(), "switched"), "only the two rules run")
	second.terminate()
}

func TestARealRunThatEndsDuringItsTuningAnnouncesNoFurtherLaunch(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t, "STANDIN_STEPS=200")
	s.job = s.writeScript("job.sh", s.job+"; sleep 3") // the launcher outlives its workers
	r := s.startRealRun()
	require.NoError(t, r.cmd.Wait())
	s.assertJobHasEnded()
	assert.Contains(t, r.said(), "Its workers ended by themselves")
	assert.NotContains(t, r.said(), "Launch 2")
}

func TestARealRunKeepsItsInputOutputSignalsAndStatus(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t)
	r := s.expect(7, "sh", "-c", "echo text | "+launch.Quote(s.keepRunning("sh", "-c", "cat; echo own >&2; exit 7")))
	assert.Equal(t, "text\n", r.out)
	assert.Regexp(t, `^(gotuner: .*\n)+own\n(gotuner: .*\n)*$`, r.errOut)

	s.job = s.writeScript("job.sh", `trap "echo checkpoint" USR1; trap "exit 9" TERM
		echo ready as $$; while :; do sleep 0.1; done`)
	trapping := s.startRealRun()
	trapping.await(fmt.Sprint("ready as ", trapping.cmd.Process.Pid))
	require.NoError(t, syscall.Kill(-trapping.cmd.Process.Pid, syscall.SIGUSR1))
	trapping.await("\ncheckpoint")
	assert.Len(t, s.controllers(), 1, "it outlives what is meant for the job")
	trapping.askToEnd()
	assert.EqualError(t, trapping.cmd.Wait(), "exit status 9")
	s.assertJobHasEnded()
}

// controllers returns the process IDs of those that run in the shell's directory.
func (s tuneShell) controllers() (pids []int) {
	return slices.DeleteFunc(s.processes(), func(pid int) bool {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // a process that has ended has none
		return !bytes.HasSuffix(line, []byte("\x00controller\x00"))
	})
}

func (s tuneShell) signalControllers(signal syscall.Signal) {
	for _, pid := range s.controllers() {
		_ = syscall.Kill(pid, signal) // it may just have ended
	}
}

// stopBetweenSwitches stops the controller while candidates are tried and no switch is open.
func (r realRun) stopBetweenSwitches() {
	r.await("switched gradients")
	require.Eventually(r.t, func() bool {
		r.signalControllers(syscall.SIGSTOP)
		time.Sleep(10 * pollEvery) // for the ranks to read the last outcome
		switches := filepath.Join(r.dir, "tuned/live", trial.SwitchesFolder)
		proposals, _ := filepath.Glob(switches + "/[0-9]*") // the patterns are valid
		outcomes, _ := filepath.Glob(switches + "/*/" + trial.OutcomeName)
		if len(outcomes) < len(proposals) {
			r.signalControllers(syscall.SIGCONT)
		}
		return len(outcomes) == len(proposals)
	}, patience, pollEvery)
}

func TestARealRunEndsUpOnTheBaselineWithoutItsController(t *testing.T) {
	t.Parallel()
	r := newTuneShell(t).startRealRun()
	r.await("switched gradients")
	r.signalControllers(syscall.SIGKILL)
	assert.Zero(t, r.awaitSteadyGain())
}

func TestARealRunWhoseRanksComeToDifferReturnsToTheBaseline(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	// That step comes after the observation, and before a confirmation can end.
	s := newTuneShell(t, "STANDIN_UNGROUPED_RANK=3", "STANDIN_UNGROUPED_FROM=1500", "STANDIN_PACE_MICROS=2000")
	r := s.startRealRun()
	r.await("The job was not switched to the baseline")
	assert.Contains(t, s.storedResult().Reason, "rank 3 launched other collectives")
	// The trial's last blocks are long enough to seem steady, but none is as long as this.
	r.await(strings.Repeat("steady gain: 0.0000\n", 4))
}

func TestACandidateThatCrashedARealRunIsNotTriedAgain(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	// Two classes have that cell.
	s := newTuneShell(t, "STANDIN_CRASH_IN=tree/ll128")
	for _, class := range []string{"first", "second"} {
		crashed := s.startRealRun()
		require.EqualError(t, crashed.cmd.Wait(), "exit status 1", class)
		require.Contains(t, crashed.said(), "a kernel is stuck")
		s.assertJobHasEnded()
	}
	last := s.startRealRun()
	last.await(onProvenRules)
	assert.NotContains(t, last.said(), "to tree/ll128")
	assert.Equal(t, 2, strings.Count(last.said(), "dropped tree/ll128"))
}

func TestOneOfTheCommandsOfAllNodesSteers(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	s := newTuneShell(t)
	// The stand-in has all ranks on one node, so the last to come starts them, each with the tag of another node.
	s.job = s.writeScript("node.sh", `echo "$NCCL_GOTUNER_OWNER" >>owners
		[ $(wc -l <owners) = 3 ] && mkdir last && STANDIN_OWNERS=$(cat owners) exec `+s.job+"\nexec sleep 600")
	nodes := []realRun{s.startRealRun(), s.startRealRun(), s.startRealRun()}
	count := func(text string) int { return strings.Count(nodes[0].said()+nodes[1].said()+nodes[2].said(), text) }
	require.Eventually(t, func() bool { return count(onProvenRules) == 1 && count("this node joins it") == 2 },
		patience, pollEvery)
	assert.Zero(t, count("untuned"))
	s.assertClaims(bestGain, s.storedResult())

	for _, node := range nodes {
		if strings.Contains(node.said(), onProvenRules) {
			for _, pid := range s.controllers() {
				if group, _ := syscall.Getpgid(pid); group == node.cmd.Process.Pid {
					require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
				}
			}
			break
		}
	}
	require.Eventually(t, func() bool { return count(onProvenRules) == 2 }, patience, pollEvery, "another takes over")
	assert.Equal(t, 1, count(": confirming rules"))
}

func TestARealRunThatSlurmRequeuesHalfwayEndsOnTheWinner(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t, append(harness.StartSlurm(t).Env(), "STANDIN_PACE_MICROS=3000")...)
	line := "--wrap=exec " + launch.Quote(s.keepRunning("srun", "--unbuffered", s.job))
	submitted := s.expect(0, "sbatch", "--parsable", "--requeue", "--output=job.log", "--open-mode=append", line)
	id := strings.TrimSpace(submitted.out)

	r := realRun{tuneShell: s, log: "job.log"}
	r.await("Launch 1: confirming")
	s.expect(0, "scontrol", "requeue", id)
	// Slurm would hold it back for two minutes.
	require.Eventually(t, func() bool {
		s.run("scontrol", "update", fmt.Sprint("JobId=", id), "StartTime=now")
		return strings.Count(r.said(), "will be tuned as it runs") == 2
	}, patience, 50*pollEvery)

	r.await(onProvenRules)
	assert.InDelta(t, bestGain, r.awaitSteadyGain(), 1e-9)
	assert.Contains(t, r.said(), "Launch 2: confirming")
	assert.NotRegexp(t, "All ranks agree(?s:.*)All ranks agree|dropped|VIOLATION", r.said())
	assert.Equal(t, 2, s.storedResult().Launches)
}
