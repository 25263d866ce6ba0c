package steer

import (
	"context"
	"os"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/trial"
)

func proposeOne(t *testing.T) (b *Board, number int) {
	b, err := NewBoard(t.TempDir())
	require.NoError(t, err)
	number, err = b.Propose(trial.Switch{})
	require.NoError(t, err)
	return b, number
}

func withLinks(t *testing.T, makeLink func(from, to string) error) {
	hardLink = makeLink
	t.Cleanup(func() { hardLink = os.Link })
}

func TestAllWhoDecideLearnTheSameOutcome(t *testing.T) {
	for range 20 {
		b, number := proposeOne(t)
		require.Empty(t, b.Outcome(number))
		var deciders sync.WaitGroup
		for _, wanted := range []trial.Outcome{trial.Commit, trial.Abort, trial.Commit, trial.Abort} {
			deciders.Go(func() {
				got, err := b.Decide(t.Context(), number, wanted)
				assert.NoError(t, err)
				assert.Equal(t, b.Outcome(number), got)
			})
		}
		deciders.Wait()
	}
}

func TestALinkThatWasMadeCountsThoughItReportsAFailure(t *testing.T) {
	withLinks(t, func(from, to string) error {
		require.NoError(t, os.Link(from, to))
		return os.Link(from, to)
	})
	b, number := proposeOne(t)
	got, err := b.Decide(t.Context(), number, trial.Commit)
	require.NoError(t, err)
	assert.Equal(t, trial.Commit, got)
}

func TestAFolderOutOfReachGivesNoOutcome(t *testing.T) {
	b, number := proposeOne(t)
	require.NoError(t, os.RemoveAll(b.launchDir))
	ctx, stop := context.WithCancel(t.Context())
	stop()
	got, err := b.Decide(ctx, number, trial.Commit)
	require.ErrorIs(t, err, os.ErrNotExist)
	assert.Empty(t, got)
}

func TestAFolderWithoutTrueLinksIsTold(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, CheckFolder(dir))
	for name, makeLink := range map[string]func(from, to string) error{
		"refused":   func(from, to string) error { return &os.LinkError{Old: from, New: to, Err: syscall.EPERM} },
		"replacing": os.Rename,
	} {
		withLinks(t, makeLink)
		require.ErrorIs(t, CheckFolder(dir), ErrNoLinks, name)
	}
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}
