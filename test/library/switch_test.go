package library_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/control"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/test/harness"
)

const baselineAnswer, switchedAnswer = "tree/simple", "ring/ll"

// A steeredRank is a host with one communicator, which has launched two groups and heard its command.
type steeredRank struct {
	*harness.Host
	t       *testing.T
	folder  control.Folder
	process string
}

func startSteeredRank(t *testing.T, env ...string) steeredRank {
	t.Parallel()
	h := steeredHost(t, env...)
	startRank(t, h, 0, 0)
	h.Do("play 0 1 2")
	file := awaitTrace(t, h, func(file *trace.File) bool { return file.Steering != nil && file.LaunchedGroups == 2 })
	return steeredRank{h, t, control.OpenFolder(h.Dir), file.Process}
}

// propose asks for Ring/LL for good, from a count of collectives on, and ends the timing.
func (r steeredRank) propose(at uint64) (number int) {
	barriers := map[string][]trial.Barrier{r.process: {{At: at}}}
	number, err := r.folder.Propose(trial.Switch{Plan: trial.Plan{Standing: ringLLForGood}, Barriers: barriers})
	require.NoError(r.t, err)
	return number
}

func (r steeredRank) accept(at uint64) (number int) {
	number = r.propose(at)
	awaitTrace(r.t, r.Host, func(file *trace.File) bool { return file.Steering.Accepted == number })
	return number
}

func (r steeredRank) commit(number int) trial.Outcome {
	_ = r.folder.Decide(number, trial.Commit) // the outcome tells
	return r.folder.Outcome(number)
}

func (r steeredRank) answers(groups int) (answers []string) {
	for range groups {
		answers = append(answers, askInGroup(r.Host, 0, "ncclInt8"))
	}
	return answers
}

func TestASwitchHoldsFromItsBarrierOnlyForTheCommunicatorsThatItNames(t *testing.T) {
	r := startSteeredRank(t)
	require.Equal(t, trial.Commit, r.commit(r.accept(4)))
	assert.Equal(t, []string{baselineAnswer, baselineAnswer, switchedAnswer, switchedAnswer}, r.answers(4))

	r.Do("comm-id 1")
	startRank(t, r.Host, 1, 0)
	r.Do("play 1 1 5")
	assert.Equal(t, baselineAnswer, askInGroup(r.Host, 1, "ncclInt8"))
}

func TestARankThatReachesAnOpenSwitchAbortsIt(t *testing.T) {
	r := startSteeredRank(t)
	number := r.accept(3)
	assert.Equal(t, []string{baselineAnswer, baselineAnswer}, r.answers(2))
	assert.Equal(t, trial.Abort, r.commit(number))
	assert.Equal(t, []string{baselineAnswer}, r.answers(1))
}

func TestARankThatIsPastItsBarrierDeclines(t *testing.T) {
	r := startSteeredRank(t)
	number := r.propose(1)
	awaitTrace(t, r.Host, func(*trace.File) bool { return r.folder.Outcome(number) == trial.Abort })
	assert.Equal(t, []string{baselineAnswer}, r.answers(1))
	assert.Zero(t, onlyTrace(t, r.Host).Steering.Accepted)
}

func TestARankThatAcceptedWaitsForTheOutcomeWhileTheFolderIsOutOfReach(t *testing.T) {
	r := startSteeredRank(t)
	number := r.accept(2)
	switches, elsewhere := filepath.Join(r.Dir, trial.SwitchesFolder), t.TempDir()
	moved := filepath.Join(elsewhere, trial.SwitchesFolder)
	require.NoError(t, os.Rename(switches, moved))
	dir := trial.SwitchDir(elsewhere, number)
	require.NoError(t, os.Link(filepath.Join(dir, string(trial.Commit)), filepath.Join(dir, trial.OutcomeName)))

	time.AfterFunc(300*time.Millisecond, func() { assert.NoError(t, os.Rename(moved, switches)) })
	assert.Equal(t, []string{switchedAnswer}, r.answers(1))
}

func TestARankThatMustWaitFailsItsCallAfterTheStatedTime(t *testing.T) {
	r := startSteeredRank(t, "NCCL_GOTUNER_SWITCH_WAIT=1")
	r.accept(2)
	require.NoError(t, os.RemoveAll(filepath.Join(r.Dir, trial.SwitchesFolder)))
	for range 2 {
		doAll(r.Host, "group-api 0 1 0 \n coll-api 0 2 1 AllReduce 1 ncclInt8 0 0")
		assert.NotEqual(t, "0", ask(r.Host, config.AllReduce, 1))
		assert.Contains(t, r.Warnings[len(r.Warnings)-1], "could not reach the folder")
	}
}

func TestASwitchForAnotherJobChangesNothing(t *testing.T) {
	r := startSteeredRank(t)
	other := r
	other.process = "other"
	number := other.propose(0)
	r.Do("play 0 3 2")
	file := awaitTrace(t, r.Host, func(file *trace.File) bool { return len(file.Ops) == 4 })
	assert.True(t, file.Leads)
	assert.Equal(t, []string{baselineAnswer}, r.answers(1))
	assert.Empty(t, r.folder.Outcome(number))
}

func TestTheTimingPausesAndGoesOnAfterAGap(t *testing.T) {
	r := startSteeredRank(t)
	setTimed := func(timed ...string) {
		_, err := r.folder.Propose(trial.Switch{Timed: timed, Barriers: map[string][]trial.Barrier{r.process: {}}})
		require.NoError(t, err)
		awaitTrace(t, r.Host, func(file *trace.File) bool { return file.Leads == (timed != nil) })
	}
	setTimed()
	r.Do("play 0 3 5")
	paused := awaitTrace(t, r.Host, func(file *trace.File) bool { return file.LaunchedGroups == 7 })
	assert.Len(t, paused.Ops, 2)

	setTimed(r.process)
	r.Do("play 0 8 3")
	follower := r.folder.Follow(paused.Path)
	r.End()
	for _, want := range [][2]int{{0, 2}, {1, 3}} {
		files, _ := follower.Next()
		assert.Equal(t, want, [2]int{files[0].Gaps, len(files[0].Ops)})
	}
}
