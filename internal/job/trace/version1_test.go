package trace

import (
	"os"
	"path/filepath"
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

func readOne(t *testing.T, path string) *File {
	files, err := Read(path)
	require.NoError(t, err)
	require.Len(t, files, 1)
	return files[0]
}

func TestStoredTraceOfVersion1(t *testing.T) {
	file := readOne(t, stored)
	assert.Equal(t, []any{"vm", 6208, 2, 16, "d096066867076e10", true, true, uint64(4)},
		[]any{file.Host, file.PID, file.Nodes, file.Ranks, file.Pin, file.Leads, file.HasTuner, file.LaunchedGroups})
	assert.Len(t, file.Checkpoints, 4)

	ran := Ran{Cell: config.Cell{Algorithm: config.Ring, Protocol: config.Simple}, KnownCell: true, Channels: 2}
	var ops []Op
	var asks []Ask
	for n := uint64(1); n <= 3; n++ {
		ops = append(ops, Op{
			Group: n, Collective: config.AllReduce, Bytes: 4 * n, Type: "float32", Ran: ran,
			Start: 1000 * n, End: 1000*n + 500, Ended: true, Noted: timeOfVersion1,
		})
		asks = append(asks, Ask{
			Group: n, Collective: config.AllReduce, Bytes: 4 * n, Offered: 0x3f, Candidate: int(n+1) / 2,
			Noted: timeOfVersion1,
		})
	}
	assert.Equal(t, ops, file.Ops)
	assert.Equal(t, asks, file.Asks)
	require.Len(t, file.Totals, 3)
	assert.Equal(t, Total{
		Collective: config.AllReduce, Type: "float32", Ran: ran,
		Smallest: 8, Largest: 12, Calls: 2, Bytes: 20, TimedCalls: 2, Samples: 2, Nanos: 1000,
	}, file.Totals[1])
}

func TestTornRecordsAreLeftOut(t *testing.T) {
	whole := readOne(t, stored)
	dir := t.TempDir()
	for offset := mappedBytes(0); offset < mappedBytes(6); offset++ {
		contents := storedBytes(t)
		contents[offset] ^= 1
		file := readOne(t, write(t, dir, "torn"+Extension, contents))
		assert.Subset(t, whole.Asks, file.Asks)
		for _, op := range file.Ops {
			if !op.Ended {
				op.Start, op.End, op.Ended = 1000*op.Group, 1000*op.Group+500, true
			}
			assert.Contains(t, whole.Ops, op, "byte %d", offset)
		}
	}
}
