package control

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyProcessesThatAreConnectedToItsOwnAreWorkers(t *testing.T) {
	w, c := newCluster()
	w.join("another job", "x1", "x2")
	require.NoError(t, w.watch(c, time.Minute))
	assert.Nil(t, c.Workers())

	w.join("world", "a", "x3")
	w.join("pair", "x3", "x4")
	require.NoError(t, w.watch(c, time.Second))
	assert.Equal(t, []string{"a", "x3", "x4"}, processesOf(c.Workers()))

	_, err := c.Switch(t.Context(), Request{})
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"a", "x3", "x4"}, slices.Collect(maps.Keys(w.switches[0].Barriers)))
}

func TestRestartedWorkersReplaceTheDeadWithinSeconds(t *testing.T) {
	for name, id := range map[string]string{"under a new ID": "again", "under NCCL_COMM_ID": "world"} {
		w, c := runningPair(t)
		w.kill("a", "b")
		require.NoError(t, w.watch(c, time.Hour))
		assert.False(t, c.Workers().IsOver, "their records may only be late")

		w.join(id, "c", "d")
		require.NoError(t, w.watch(c, 2*time.Second), name)
		assert.True(t, c.Workers().WasReplaced, name)
		c.Release()
		require.NoError(t, w.watch(c, time.Second))
		assert.Equal(t, []string{"c", "d"}, processesOf(c.Workers()), name)
	}
}

func TestAnIdleControllerLeavesTheRanksInPeaceAndNoticesARestart(t *testing.T) {
	w, c := runningPair(t)
	c.IsIdle = true
	require.NoError(t, w.watch(c, time.Minute))
	rolls := w.rolls
	require.NoError(t, w.watch(c, time.Hour))
	assert.Equal(t, rolls, w.rolls)

	w.kill("a", "b")
	w.join("again", "c", "d")
	require.NoError(t, w.watch(c, 6*time.Second))
	assert.True(t, c.Workers().WasReplaced)
}

func TestASideProcessReplacesNoLivingWorkers(t *testing.T) {
	w, c := runningPair(t)
	w.join("evaluation", "c", "d")
	require.NoError(t, w.watch(c, time.Minute))
	assert.False(t, c.Workers().IsOver)
	assert.Equal(t, []string{"a", "b"}, processesOf(c.Workers()))
}

func TestASurvivorGoesOnWithANewPeerThoughItsOldCommunicatorStaysOpen(t *testing.T) {
	w, c := runningPair(t)
	w.kill("b")
	require.NoError(t, w.watch(c, time.Second))
	w.join("again", "a", "c")
	require.NoError(t, w.watch(c, 6*time.Second))
	require.True(t, c.Workers().IsOver)

	c.Release()
	require.NoError(t, w.watch(c, time.Second))
	_, err := c.Switch(t.Context(), Request{})
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "c"}, processesOf(c.Workers()))
	assert.Len(t, w.switches[0].Barriers["a"], 1)
}

func TestMissingRanksAreNamedAndNothingIsProposed(t *testing.T) {
	w, c := newCluster()
	w.join("world", "a", "b", "c")
	w.ranks = w.ranks[:2]
	var mentioned *Trouble
	c.OnWait = func(lacking *Trouble) { mentioned = lacking }
	require.NoError(t, w.watch(c, 10*time.Second))
	assert.Contains(t, mentioned.Reason, "no trace came from rank 2")

	_, err := c.Switch(t.Context(), Request{})
	require.ErrorContains(t, err, "no trace came from rank 2")
	assert.Empty(t, w.switches)
}

func TestOnlyRanksThatAnswerAreStillRunning(t *testing.T) {
	w, c := runningPair(t)
	rank, err := c.FindRunning(t.Context())
	require.NoError(t, err)
	assert.NotNil(t, rank)

	w.kill("a", "b")
	rank, err = c.FindRunning(t.Context())
	require.NoError(t, err)
	assert.Nil(t, rank)
}
