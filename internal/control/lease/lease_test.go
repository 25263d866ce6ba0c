package lease

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func mustHold(t *testing.T, dir string) *Lease {
	held, _, err := Contend(dir, false)
	require.NoError(t, err)
	require.NotNil(t, held)
	t.Cleanup(held.Release)
	return held
}

func TestOneOfManyHoldsItAndTheOthersGetItsNote(t *testing.T) {
	dir := t.TempDir()
	var holders atomic.Int32
	var contenders sync.WaitGroup
	for range 16 {
		contenders.Go(func() {
			held, _, err := Contend(dir, false)
			assert.NoError(t, err)
			if held == nil {
				return
			}
			holders.Add(1)
			t.Cleanup(held.Release)
			held.Publish("7")
		})
	}
	contenders.Wait()
	assert.EqualValues(t, 1, holders.Load())
	_, note, err := Contend(dir, false)
	require.NoError(t, err)
	assert.Equal(t, "7", note)
}

func TestTheNoteOfAReleasedLeaseReachesNobody(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/version1")))
	number, stored := latestTerm(dir)
	require.Equal(t, []any{1, "1", true}, []any{number, stored.Note, stored.IsReleased})

	held := mustHold(t, dir)
	assert.Equal(t, 2, held.number)
	held.Release()
	require.Error(t, held.Context().Err())
	mustHold(t, dir)
}

func TestASilentHolderOnAnotherHostIsSucceeded(t *testing.T) {
	defer func(usual time.Duration) { patience = usual }(patience)
	patience = 100 * time.Millisecond
	dir := t.TempDir()
	mustHold(t, dir).Release()
	silent := term{
		Version: formatVersion,
		Holder:  "other",
		Process: Process{"elsewhere", os.Getpid()},
		Beats:   9,
		Note:    "1",
	}
	require.NoError(t, silent.writeTo(pathOf(dir, 2), os.O_CREATE))
	assert.Equal(t, 3, mustHold(t, dir).number)
}

func TestOnlyAProcessOfThisPlaceIsKnownToBeDead(t *testing.T) {
	const unused = 1<<22 + 1 // above Linux's limit
	assert.True(t, term{Process: Process{ThisProcess().Place, unused}}.isOver())
	assert.False(t, term{Process: Process{ThisProcess().Place, os.Getpid()}}.isOver())
	assert.False(t, term{Process: Process{"elsewhere", unused}}.isOver())
}

func TestAHolderLearnsThatItWasSucceeded(t *testing.T) {
	dir := t.TempDir()
	stalled := mustHold(t, dir)
	successor, err := claim(dir, 2, false)
	require.NoError(t, err)
	defer successor.Release()
	<-stalled.Context().Done()
	assert.NoError(t, successor.Context().Err())
}

func TestAHolderThatYieldsWindsUpBeforeItsSuccessorBegins(t *testing.T) {
	dir := t.TempDir()
	waiting, _, err := Contend(dir, true)
	require.NoError(t, err)
	var hasWoundUp atomic.Bool
	context.AfterFunc(waiting.Context(), func() {
		time.Sleep(3 * beatPause)
		hasWoundUp.Store(true)
		waiting.Release()
	})
	mustHold(t, dir)
	assert.True(t, hasWoundUp.Load())
}
