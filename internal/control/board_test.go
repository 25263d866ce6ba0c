package control

import (
	"os"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/trial"
)

func proposeOne(t *testing.T, dir string) (c *Controller, number int) {
	require.NoError(t, MakeFolder(dir))
	c = &Controller{Folder: OpenFolder(dir), Clock: WallClock{}}
	number, err := c.Folder.Propose(trial.Switch{})
	require.NoError(t, err)
	return c, number
}

func withLinks(t *testing.T, makeLink func(from, to string) error) {
	hardLink = makeLink
	t.Cleanup(func() { hardLink = os.Link })
}

func TestAllWhoDecideLearnTheSameOutcome(t *testing.T) {
	for range 20 {
		c, number := proposeOne(t, t.TempDir())
		require.Empty(t, c.Folder.Outcome(number))
		var deciders sync.WaitGroup
		for _, wanted := range []trial.Outcome{trial.Commit, trial.Abort, trial.Commit, trial.Abort} {
			deciders.Go(func() {
				got, err := c.decide(t.Context(), number, wanted)
				assert.NoError(t, err)
				assert.Equal(t, c.Folder.Outcome(number), got)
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
	c, number := proposeOne(t, t.TempDir())
	got, err := c.decide(t.Context(), number, trial.Commit)
	require.NoError(t, err)
	assert.Equal(t, trial.Commit, got)
}

func TestAFolderOutOfReachGivesNoOutcome(t *testing.T) {
	dir := t.TempDir()
	c, number := proposeOne(t, dir)
	require.NoError(t, os.RemoveAll(dir))
	got, err := c.decide(t.Context(), number, trial.Commit)
	require.ErrorContains(t, err, "The folder is lost")
	assert.Empty(t, got)
	require.Error(t, c.Folder.CallRoll())
	assert.NoDirExists(t, dir)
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

func TestTheNextControllerClosesAnOpenSwitchAndGoesOnCounting(t *testing.T) {
	dir := t.TempDir()
	_, first := proposeOne(t, dir)
	next, second := proposeOne(t, dir)
	assert.Equal(t, first+1, second)
	assert.Equal(t, trial.Abort, next.Folder.Outcome(first))
}
