package trace

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
)

// stored stands for users' files, so it must never be edited. It leads under a plan, and had room for the asks and
// ops of the first 3 of its 4 collectives.
const stored = "testdata/version1.gttrace"

func storedBytes(t *testing.T) []byte {
	contents, err := os.ReadFile(stored)
	require.NoError(t, err)
	return contents
}

func write(t *testing.T, dir, name string, contents []byte) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(t, os.WriteFile(path, contents, 0o666))
	return path
}

func TestStoredTrace(t *testing.T) {
	file, err := Read(stored)
	require.NoError(t, err)
	assert.Equal(t, []any{"vm", 6208, 2, 16, "d096066867076e10", true, true, uint64(4)},
		[]any{file.Host, file.PID, file.Nodes, file.Ranks, file.Pin, file.Leads, file.HasTuner, file.LaunchedGroups})
	assert.Len(t, file.Checkpoints, 4)
	assert.True(t, file.IsFull)

	ran := Ran{Cell: config.Cell{Algorithm: config.Ring, Protocol: config.Simple}, KnownCell: true, Channels: 2}
	var ops []Op
	var asks []Ask
	for n := uint64(1); n <= 3; n++ {
		ops = append(ops, Op{
			Group: n, Collective: config.AllReduce, Bytes: 4 * n, Type: "float32", Ran: ran,
			Start: 1000 * n, End: 1000*n + 500, Ended: true,
		})
		asks = append(asks, Ask{
			Group: n, Collective: config.AllReduce, Bytes: 4 * n, Offered: 0x3f, Candidate: int(n+1) / 2,
		})
	}
	assert.Equal(t, ops, file.Ops)
	assert.Equal(t, asks, file.Asks)
	require.Len(t, file.Totals, 3)
	assert.Equal(t, Total{
		Collective: config.AllReduce, Type: "float32", Ran: ran,
		Smallest: 8, Largest: 12, Calls: 2, Bytes: 20, TimedCalls: 2, Nanos: 1000,
	}, file.Totals[1])
}

func TestTornRecordsAreLeftOut(t *testing.T) {
	whole, err := Read(stored)
	require.NoError(t, err)
	dir := t.TempDir()
	for offset := mappedBytes(0); offset < mappedBytes(6); offset++ {
		contents := storedBytes(t)
		contents[offset] ^= 1
		file, err := Read(write(t, dir, "torn"+Extension, contents))
		require.NoError(t, err)
		assert.Subset(t, whole.Asks, file.Asks)
		for _, op := range file.Ops {
			if !op.Ended {
				op.Start, op.End, op.Ended = 1000*op.Group, 1000*op.Group+500, true
			}
			assert.Contains(t, whole.Ops, op, "byte %d", offset)
		}
	}
}

func TestReadAllAndProgress(t *testing.T) {
	dir := t.TempDir()
	contents := storedBytes(t)
	newer := slices.Clone(contents)
	newer[len(magic)] = 2
	write(t, dir, "a/b/good.gttrace", contents)
	write(t, dir, "being-made.gttrace.new", nil)
	write(t, dir, "other.gtstats", nil)
	write(t, dir, "1.gttrace", nil)
	write(t, dir, "2.gttrace", contents[:len(contents)-1])
	write(t, dir, "3.gttrace", []byte("something else"))
	write(t, dir, "4.gttrace", newer)
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "5.gttrace"), 0o666))
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(dir, link))

	files, skipped, err := ReadAll(link)
	require.NoError(t, err)
	assert.Len(t, files, 1)
	require.Len(t, skipped, 5)
	for i, want := range []string{"truncated at 0", "truncated", "not a gotuner trace", "version 2", "not a regular"} {
		assert.ErrorContains(t, skipped[i], want)
	}
	progress, err := Progress(dir)
	require.NoError(t, err)
	assert.EqualValues(t, 4+8, progress, "its launches and ended channels")

	files, skipped, err = ReadAll(filepath.Join(dir, "missing"))
	require.NoError(t, err)
	assert.Empty(t, files)
	assert.Empty(t, skipped)
}

func TestLeadership(t *testing.T) {
	var l Leadership
	assert.False(t, l.Join(1, 1))
	assert.True(t, l.Join(1, 0), "the process holds both ranks")
	assert.False(t, l.Join(1, 2))
	assert.True(t, l.Join(2, 0))
	assert.False(t, l.Join(3, 1))
	assert.False(t, l.Join(4, 0))
}
