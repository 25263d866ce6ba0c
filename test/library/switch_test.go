package library_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/steer"
	"gotuner/test/harness"
)

const baselineAnswer, switchedAnswer = "tree/simple", "ring/ll"

// A steeredRank is a host with one communicator, which has launched two groups and heard its command.
type steeredRank struct {
	*harness.Host
	t       *testing.T
	board   *steer.Board
	process string
}

func startSteeredRank(t *testing.T) steeredRank {
	t.Parallel()
	plan := trial.Plan{Baseline: twoCandidates().Baseline, IsSteered: true}
	h := hostUnder(t, plan.Encode())
	board, err := steer.NewBoard(h.Dir)
	require.NoError(t, err)
	startRank(t, h, 0, 0)
	h.Do("play 0 1 2")
	file := awaitTrace(t, h, func(file *trace.File) bool { return file.Steering != nil && file.LaunchedGroups == 2 })
	return steeredRank{h, t, board, file.Process}
}

// propose asks for Ring/LL for good, from a count of collectives on.
func (r steeredRank) propose(at uint64, isLast bool) (number int) {
	plan := twoCandidates()
	plan.Classes[0].Schedule, plan.Classes[0].Then = nil, 2
	barriers := map[string][]trial.Barrier{r.process: {{At: at}}}
	number, err := r.board.Propose(trial.Switch{Plan: plan, IsLast: isLast, Barriers: barriers})
	require.NoError(r.t, err)
	return number
}

func (r steeredRank) accept(at uint64, isLast bool) (number int) {
	number = r.propose(at, isLast)
	awaitTrace(r.t, r.Host, func(file *trace.File) bool { return file.Steering.Accepted == number })
	return number
}

func (r steeredRank) commit(number int) trial.Outcome {
	outcome, err := r.board.Decide(r.t.Context(), number, trial.Commit)
	require.NoError(r.t, err)
	return outcome
}

func (r steeredRank) answers(groups int) (answers []string) {
	for range groups {
		answers = append(answers, askInGroup(r.Host, 0, "ncclInt8"))
	}
	return answers
}

func TestASwitchHoldsFromItsBarrierOnlyForTheCommunicatorsThatItNames(t *testing.T) {
	r := startSteeredRank(t)
	require.Equal(t, trial.Commit, r.commit(r.accept(4, false)))
	assert.Equal(t, []string{baselineAnswer, baselineAnswer, switchedAnswer, switchedAnswer}, r.answers(4))

	r.Do("comm-id 1")
	startRank(t, r.Host, 1, 0)
	r.Do("play 1 1 5")
	assert.Equal(t, baselineAnswer, askInGroup(r.Host, 1, "ncclInt8"))
}

func TestARankThatReachesAnOpenSwitchAbortsIt(t *testing.T) {
	r := startSteeredRank(t)
	number := r.accept(3, false)
	assert.Equal(t, []string{baselineAnswer, baselineAnswer}, r.answers(2))
	assert.Equal(t, trial.Abort, r.commit(number))
	assert.Equal(t, []string{baselineAnswer}, r.answers(1))
}

func TestARankThatIsPastItsBarrierDeclines(t *testing.T) {
	r := startSteeredRank(t)
	number := r.propose(1, false)
	awaitTrace(t, r.Host, func(*trace.File) bool { return r.board.Outcome(number) == trial.Abort })
	assert.Equal(t, []string{baselineAnswer}, r.answers(1))
	assert.Zero(t, onlyTrace(t, r.Host).Steering.Accepted)
}

func TestARankThatAcceptedWaitsForTheOutcomeWhileTheFolderIsOutOfReach(t *testing.T) {
	r := startSteeredRank(t)
	number := r.accept(2, false)
	switches, elsewhere := filepath.Join(r.Dir, trial.SwitchesFolder), t.TempDir()
	moved := filepath.Join(elsewhere, trial.SwitchesFolder)
	require.NoError(t, os.Rename(switches, moved))
	dir := trial.SwitchDir(elsewhere, number)
	require.NoError(t, os.Link(filepath.Join(dir, string(trial.Commit)), filepath.Join(dir, trial.OutcomeName)))

	time.AfterFunc(300*time.Millisecond, func() { assert.NoError(t, os.Rename(moved, switches)) })
	assert.Equal(t, []string{switchedAnswer}, r.answers(1))
}

func TestAfterTheLastSwitchARankKeepsItsRulesAndNeitherListensNorRecords(t *testing.T) {
	r := startSteeredRank(t)
	require.Equal(t, trial.Commit, r.commit(r.accept(2, true)))
	const quiet = 2 * time.Second // a rank that records writes its state more often
	resting := awaitTrace(t, r.Host, func(file *trace.File) bool {
		return trace.HostTimeOf(time.Now().Add(-quiet)) > file.Written
	})

	number := r.propose(0, false)
	assert.Equal(t, []string{switchedAnswer, switchedAnswer}, r.answers(2))
	time.Sleep(quiet)
	assert.Empty(t, r.board.Outcome(number), "a rank that listens would decline")
	assert.Equal(t, resting, onlyTrace(t, r.Host))
}
