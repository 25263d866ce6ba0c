package benchlog

import (
	"io/fs"
	"math"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
)

func TestAFolderIsReadWithoutItsHiddenFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.CopyFS("logs", fstest.MapFS{
		"ring/1.log":        {Data: []byte(cleanLog)},
		"ring/2.log":        {Data: []byte(edited(cleanLog, "validation: 1", "validation: 0", "30.00", "31.00"))},
		"notes.txt":         {Data: []byte("hello")},
		".default.log":      {Data: []byte(cleanLog)},
		".old/baseline.log": {Data: []byte(cleanLog)},
	}))
	got := newRecorder()
	require.NoError(t, got.Read(Source{Path: "logs"}))

	var printed strings.Builder
	got.Print(&printed)
	assert.Equal(t, `Read 4 rows in 2 runs from 3 files.
What ran:
  ring/*, from the name: logs/ring/1.log and 1 more
Left out:
  no nccl-tests output or performance CSV in it: logs/notes.txt
Warnings:
  validation was off, so wrong values would have gone unseen: logs/ring/2.log
`, printed.String())

	assert.ErrorIs(t, got.Read(Source{Path: "missing"}), fs.ErrNotExist)
}

func TestParseSource(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("ring=exists", 0o755))
	for _, path := range []string{"logs", "ring=exists"} {
		source, err := ParseSource(path)
		require.NoError(t, err)
		assert.Equal(t, Source{Path: path}, source)
	}

	candidatesByLabel := map[string]string{"default": "default", "ll128": "*/ll128", "ring-ll-ch8": "ring/ll (8 ch)"}
	for text, candidate := range candidatesByLabel {
		source, err := ParseSource(text + "=logs")
		require.NoError(t, err)
		assert.Equal(t, "logs", source.Path)
		assert.Equal(t, candidate, source.Label.String())
	}

	for _, text := range []string{"", "monday", "ring-monday", "ring-tree"} {
		_, err := ParseSource(text + "=logs")
		assert.ErrorContains(t, err, "is no label", text)
	}
}

func FuzzRead(f *testing.F) {
	seeds := []string{
		cleanLog, taggedWith("0: "), interruptedBy("10a:1:1 [0] NCCL INFO AllGather: 1 Bytes -> Algo 1 proto 2\n"),
		jsonLog, csvLog, sweepLog, version1SweepLog, recordLines, recordCSV,
		"+ export NCCL_A=1\n" + cleanLog,
	}
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, log string) {
		got := read("allreduce_default", log)
		require.True(t, len(got.launches) > 0 || len(got.LeftOut) > 0, "input must be used or accounted for")
		for _, launch := range got.launches {
			require.GreaterOrEqual(t, launch.Setup.Nodes, 1)
			require.GreaterOrEqual(t, launch.Setup.Ranks, 2)
			for _, s := range launch.Samples {
				require.Positive(t, s.Bytes)
				require.Greater(t, s.Micros, 0.0)
				require.Less(t, s.Micros, math.Inf(1))
				require.NotEqual(t, config.Never, s.Candidate.Choice().Availability(launch.Setup.Collective))
			}
		}
	})
}
