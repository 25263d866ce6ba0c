package trace

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
)

// storedFolder stands for users' files, so it must never be edited. Its process led under a plan, with its own clock.
// It ran three allreduces on a first communicator, and one and a send on a second, which it then destroyed.
const storedFolder = "testdata/version2"

func copyOfStored(t *testing.T) Paths {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(storedFolder)))
	return pathsOf(filepath.Join(dir, "sample"+Extension))
}

func mustRead(t *testing.T, path string) []*File {
	files, err := Read(path)
	require.NoError(t, err)
	return files
}

func TestStoredTraceOfVersion2(t *testing.T) {
	files := mustRead(t, copyOfStored(t).Main)
	require.Len(t, files, 2)
	first, second := files[0], files[1]
	assert.Equal(t, []any{"0000000000000001", 2, 16, "Fake GPU 3", true, true, true, true, false, uint64(3)},
		[]any{first.CommID, first.Nodes, first.Ranks, first.GPU, first.Leads, first.HasTuner, first.HasOwnClock,
			first.HasEnded(), first.IsBehind, first.LaunchedGroups})
	assert.Len(t, first.Checkpoints, 3)
	assert.Len(t, first.Asks, 3)
	assert.Len(t, second.RecentHashes, 1)

	ran := Ran{Cell: config.Cell{Algorithm: config.Ring, Protocol: config.Simple}, KnownCell: true, Channels: 2}
	zero, last := first.Ops[0].Start-4000, first.Ops[2]
	assert.Equal(t, Op{
		Group: 5, Collective: config.AllReduce, Bytes: 28, Type: "float32", Ran: ran,
		Start: zero + 7000, End: zero + 7700, Noted: last.Noted, IsEstimated: true,
	}, last)
	assert.Equal(t, []Op{{
		Group: 4, Direction: Send, Bytes: 32, Type: "float32",
		Start: zero + 7000, End: zero + 7250, Noted: second.Transfers[0].Noted, Ended: true,
	}}, second.Transfers)
	assert.Equal(t, []Total{{
		Collective: config.AllReduce, Type: "float32", Ran: ran,
		Smallest: 16, Largest: 28, Calls: 3, Bytes: 64, TimedCalls: 3, Samples: 2, Nanos: 1500,
	}}, first.Totals)
}

func groupsOf(file *File) (groups []uint64) {
	for _, op := range file.Ops {
		groups = append(groups, op.Group)
	}
	return groups
}

// Whatever part of whichever file is late or spoilt, the rest is read as it was, or the trace is refused.
func TestAPartThatIsLateOrTornIsNeverMisread(t *testing.T) {
	paths := copyOfStored(t)
	whole := mustRead(t, paths.Main)
	for _, path := range []string{paths.Main, paths.States[0], paths.States[1], paths.Logs[0]} {
		contents, err := os.ReadFile(path)
		require.NoError(t, err)
		for offset := range contents {
			torn := slices.Clone(contents)
			torn[offset] ^= 1
			for _, arrived := range [][]byte{contents[:offset], torn} {
				require.NoError(t, os.WriteFile(path, arrived, 0o666))
				files, _ := Read(paths.Main)
				for _, file := range files {
					truth := whole[slices.IndexFunc(whole, func(f *File) bool { return f.CommID == file.CommID })]
					require.Subset(t, truth.Checkpoints, file.Checkpoints)
					require.Equal(t, groupsOf(truth)[:len(file.Ops)], append([]uint64{}, groupsOf(file)...))
					isShort := len(files) < len(whole) || len(file.Ops) < len(truth.Ops)
					require.False(t, isShort && !file.IsBehind && files[0].HasEnded(), "%s, byte %d", path, offset)
				}
			}
		}
		require.NoError(t, os.WriteFile(path, contents, 0o666))
	}
}

func TestFollowerReadsEachCallOnceAsTheFilesArrive(t *testing.T) {
	paths := copyOfStored(t)
	log, err := os.ReadFile(paths.Logs[0])
	require.NoError(t, err)
	follower := Follow(paths.Main)
	var seen []uint64
	for size := range len(log) + 1 {
		require.NoError(t, os.WriteFile(paths.Logs[0], log[:size], 0o666))
		files, _ := follower.Next()
		assert.Equal(t, size < len(log), files[0].IsBehind)
		seen = append(seen, groupsOf(files[0])...)
		files[0].Forget(100)
	}
	assert.Equal(t, []uint64{1, 2, 5}, seen)
}

func TestReadAllNamesWhatItSkips(t *testing.T) {
	dir := t.TempDir()
	contents := storedBytes(t)
	newer := slices.Clone(contents)
	newer[len(magic)] = formatVersion + 1
	write(t, dir, "a/b/good.gttrace", contents)
	require.NoError(t, os.CopyFS(filepath.Join(dir, "c"), os.DirFS(storedFolder)))
	write(t, dir, "being-made.gttrace.new", nil)
	write(t, dir, "other.gtstats", nil)
	write(t, dir, "1.gttrace", nil)
	write(t, dir, "2.gttrace", contents[:len(contents)-1])
	write(t, dir, "3.gttrace", []byte("something else"))
	write(t, dir, "4.gttrace", newer)
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "5.gttrace"), 0o666))
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(dir, link))

	files, skipped, err := ReadAll(link, Read)
	require.NoError(t, err)
	assert.Len(t, files, 3)
	require.Len(t, skipped, 5)
	for i, want := range []string{"truncated at 0", "truncated", "not a gotuner trace", "version 3", "not a regular"} {
		assert.ErrorContains(t, skipped[i], want)
	}

	files, skipped, err = ReadAll(filepath.Join(dir, "missing"), Read)
	require.NoError(t, err)
	assert.Empty(t, files)
	assert.Empty(t, skipped)
}

func TestLeadership(t *testing.T) {
	comm := func(id string, nodes, ranks, rank int) Description {
		return Description{CommID: id, Nodes: nodes, Ranks: ranks, Rank: rank}
	}
	for name, c := range map[string]struct {
		joins []Description
		leads bool
	}{
		"holds both ranks":                {[]Description{comm("a", 1, 2, 1), comm("a", 1, 2, 0)}, true},
		"first of all, last of a part":    {[]Description{comm("w", 4, 32, 0), comm("t", 1, 8, 7)}, true},
		"first of a part only":            {[]Description{comm("w", 4, 32, 8), comm("t", 1, 8, 0)}, false},
		"the whole job comes later":       {[]Description{comm("t", 1, 8, 3), comm("w", 4, 32, 0)}, true},
		"first in one direction only":     {[]Description{comm("d", 64, 64, 0), comm("t", 1, 8, 3)}, false},
		"first in both directions":        {[]Description{comm("d", 64, 64, 0), comm("t", 1, 8, 0)}, true},
		"first of the second of its size": {[]Description{comm("w", 4, 32, 31), comm("r", 4, 32, 0)}, false},
	} {
		var l Leadership
		var leads bool
		for _, joined := range c.joins {
			leads = l.Join(joined)
		}
		assert.Equal(t, c.leads, leads, name)
	}
}

func TestCommunicatorsThatShareAnIDAreNotOne(t *testing.T) {
	file := func(process string, rank int, created int64) *File {
		return &File{Description: Description{Process: process, Ranks: 2, Rank: rank, Created: time.Unix(created, 0)}}
	}
	files := []*File{file("a", 0, 1), file("b", 1, 2), file("c", 0, 8), file("b", 1, 7)}
	assert.Equal(t, []Communicator{files[:2], files[2:]}, Communicators(files))
}
