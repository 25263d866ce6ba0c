package control

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
)

func TestAllRanksGetTheBarrierThatLiesAheadOfTheFastest(t *testing.T) {
	w, _ := runningPair(t)
	w.ranks[0].Steering.Launched, w.ranks[0].LaunchedGroups = 9000, 9000
	assert.InDelta(t, 12_000, barrierOf(w.ranks, trace.HostTimeOf(w.now), time.Second, time.Second), 2)
}

func TestASwitchNamesOnlyWholeCommunicators(t *testing.T) {
	w, c := runningPair(t)
	_, err := c.Switch(t.Context(), Request{})
	require.NoError(t, err)
	assert.False(t, c.Workers().HasNewCommunicators())

	// The record of its second rank is late.
	comm := w.join("later", "a", "b")
	w.ranks = w.ranks[:3]
	c.LookNow()
	assert.False(t, c.Workers().HasNewCommunicators())
	_, outcome, err := c.attempt(t.Context(), Request{}, 1)
	require.NoError(t, err)
	assert.Equal(t, trial.Commit, outcome)
	assert.Len(t, w.switches[1].Barriers["a"], 1)

	w.ranks = append(w.ranks, comm[1])
	c.LookNow()
	assert.True(t, c.Workers().HasNewCommunicators())
}

func TestWhatKeepsAJobFromBeingSwitched(t *testing.T) {
	for says, c := range map[string]struct {
		edit func(w *cluster)
		kind TroubleKind
	}{
		"do not all see": {func(w *cluster) { w.ranks[1].Steering = nil }, Unsteerable},
		"one ID":         {func(w *cluster) { w.join("world", "a", "b") }, Unsteerable},
		"did not accept": {func(w *cluster) {
			w.accepts = func(r *trace.File, _ int) bool { return r.Rank == 0 }
		}, Unsteerable},
		"stopped reporting": {func(w *cluster) { w.ranks[1].HasLostEvents = true }, Disagreement},
		"ends early":        {func(w *cluster) { w.kill("b") }, LateRecords},
	} {
		w, controller := runningPair(t)
		c.edit(w)
		_, err := controller.Switch(t.Context(), Request{})
		var trouble *Trouble
		require.ErrorAs(t, err, &trouble, says)
		assert.Contains(t, trouble.Reason, says)
		assert.Equal(t, c.kind, trouble.Kind, says)
		assert.NotContains(t, slices.Collect(maps.Values(w.outcomes)), trial.Commit, says)
		assert.Len(t, w.outcomes, len(w.switches), "none is left open")
	}
}

func TestASwitchThatOneRankMissesIsAbortedAndProposedAgain(t *testing.T) {
	w, c := runningPair(t)
	w.accepts = func(rank *trace.File, number int) bool { return rank.Rank == 0 || number > 1 }
	number, err := c.Switch(t.Context(), Request{})
	require.NoError(t, err)
	assert.Equal(t, 2, number)
	assert.Equal(t, map[int]trial.Outcome{1: trial.Abort, 2: trial.Commit}, w.outcomes)
}

func TestASwitchThatCannotBeNotedIsAborted(t *testing.T) {
	w, c := runningPair(t)
	full := errors.New("the disk is full")
	_, err := c.Switch(t.Context(), Request{BeforeCommit: func(int) error { return full }})
	require.ErrorIs(t, err, full)
	assert.Equal(t, trial.Abort, w.Outcome(1))
}
