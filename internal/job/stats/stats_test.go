package stats

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
)

const twoNodeRule = "allreduce,0,max,tree,ll,*,2,*"

func rankOn(host string, pid int) Description {
	return Description{
		Host: host, PID: pid, Nodes: 2, Ranks: 16,
		Source: "rules", Fingerprint: "aaaa", Fallback: "nccl", Lines: []int{3}, Rules: []string{twoNodeRule},
	}
}

// createWithCounts writes the counts where the plugin would raise them, and returns the file's path.
func createWithCounts(t *testing.T, dir string, d Description, sizes histogram, choices ...choiceCounts) (path string) {
	t.Helper()
	counts, err := binary.Append(nil, binary.LittleEndian, sizes)
	require.NoError(t, err)
	counts, err = binary.Append(append(counts, make([]byte, detailBytes)...), binary.LittleEndian, choices)
	require.NoError(t, err)
	require.NoError(t, Create(dir, d, func(file *os.File, bytes int) error {
		assert.Equal(t, fixedBytes+(len(d.Rules)+extraChoices)*choiceBytes, bytes)
		path = file.Name()
		_, err := file.WriteAt(counts, int64(headerBytes))
		return err
	}))
	return path
}

func mustMerge(t *testing.T, dir string) *Summary {
	t.Helper()
	summary, err := Merge(dir)
	require.NoError(t, err)
	return summary
}

func TestMergeSumsOverRanksAndFolders(t *testing.T) {
	dir := t.TempDir()
	var first, second histogram
	first[config.AllReduce][10] = bucketCounts{Calls: 2, Bytes: 2600, InvertedSmallest: ^uint64(1100), Largest: 1500}
	second[config.AllReduce][10] = bucketCounts{Calls: 2, Bytes: 3200, InvertedSmallest: ^uint64(1200), Largest: 2000}
	second[config.Reduce][0] = bucketCounts{Calls: 1, Bytes: 1, InvertedSmallest: ^uint64(1), Largest: 1}
	smaller := rankOn("a", 1)
	smaller.Nodes = 1
	createWithCounts(t, dir, smaller, first, choiceCounts{Hits: 1, PassedOver: 1, Differed: 1}, choiceCounts{Hits: 1})
	createWithCounts(t, dir, rankOn("a", 1), histogram{})
	createWithCounts(t, dir+"/b", rankOn("b/c", 1), second,
		choiceCounts{Hits: 1, PassedOver: 2}, choiceCounts{Hits: 1, Differed: 1}, choiceCounts{Hits: 1})

	file, err := config.Parse("", []byte(twoNodeRule))
	require.NoError(t, err)
	reduces := Bucket{Collective: config.Reduce, From: 0, Smallest: 1, Largest: 1, Calls: 1, Bytes: 1}
	allreduces := func(smallest, largest, calls, bytes uint64) Bucket {
		return Bucket{config.AllReduce, 1024, smallest, largest, calls, bytes, Cells{}}
	}
	got := mustMerge(t, dir)
	assert.Len(t, got.Files, 3)
	got.Files = nil
	assert.Equal(t, &Summary{
		Communicators: 3,
		Processes:     2,
		Shapes: []Shape{
			{1, 16, Traffic{
				Calls: 2, Fallbacks: 1, Differed: 1, Sizes: []Bucket{allreduces(1100, 1500, 2, 2600)},
				DecidedBy: Deciders{Rule: 1, NCCL: 1},
			}, 0},
			{2, 16, Traffic{
				Calls: 3, Fallbacks: 2, Differed: 1, Sizes: []Bucket{reduces, allreduces(1200, 2000, 2, 3200)},
				DecidedBy: Deciders{Rule: 1, NCCL: 2},
			}, 1},
		},
		Traffic: Traffic{
			Calls: 5, Fallbacks: 3, Differed: 2, Sizes: []Bucket{reduces, allreduces(1100, 2000, 4, 5800)},
			DecidedBy: Deciders{Rule: 2, NCCL: 3},
		},
		Policies: []*Policy{{
			Fingerprint: "aaaa", Source: "rules", Fallback: "nccl", Hosts: []string{"a", "b/c"},
			Rules:  []RuleCounts{{Line: 3, Rule: twoNodeRule, Hits: 2, PassedOver: 3, Differed: 1}},
			parsed: file.Rules,
		}},
		Skipped: []Skipped{},
	}, got)
}

func TestPolicyOfTheMostRanksComesFirst(t *testing.T) {
	dir := t.TempDir()
	for pid, fingerprint := range []string{"aaaa", "bbbb", "bbbb"} {
		d := rankOn("a", pid)
		d.Fingerprint = fingerprint
		createWithCounts(t, dir, d, histogram{})
	}
	policies := mustMerge(t, dir).Policies
	require.Len(t, policies, 2)
	assert.Equal(t, "bbbb", policies[0].Fingerprint)
}

func TestDamagedFilesAreSkippedWithTheirCause(t *testing.T) {
	good, counterBytes, err := emptyFile(rankOn("a", 1))
	require.NoError(t, err)
	overwrite := func(offset int, text string) []byte {
		return slices.Concat(good[:offset], []byte(text), good[offset+len(text):])
	}
	const (
		versionAt          = len(magic)
		numChoicesAt       = versionAt + 4
		descriptionBytesAt = numChoicesAt + 4
	)
	noLines := rankOn("a", 1)
	noLines.Lines = nil
	withoutLines, _, err := emptyFile(noLines)
	require.NoError(t, err)

	for name, c := range map[string]struct {
		contents []byte
		cause    string
	}{
		"foreign":            {[]byte("some notes"), "not a gotuner stats file"},
		"empty":              {nil, "truncated at 0 bytes"},
		"cut in the header":  {good[:headerBytes-1], "truncated"},
		"cut in the counts":  {good[:counterBytes-1], "truncated"},
		"cut by a byte":      {good[:len(good)-1], "truncated"},
		"newer":              {overwrite(versionAt, "\x63"), "format version 99 needs a newer gotuner"},
		"too many choices":   {overwrite(numChoicesAt, "\xff\xff\xff\xff"), "truncated"},
		"huge description":   {overwrite(descriptionBytesAt, "\xff\xff\xff\xff\xff\xff\xff\xff"), "truncated"},
		"broken description": {overwrite(counterBytes, "?"), "damaged"},
		"rules lack lines":   {withoutLines, "do not correspond"},
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), c.contents, 0o644))
		summary := mustMerge(t, dir)
		assert.Zero(t, summary.Communicators, name)
		require.Len(t, summary.Skipped, 1, name)
		assert.Contains(t, summary.Skipped[0].Cause, c.cause, name)
	}
}

func TestOtherRulesUnderOneFingerprintAreSkipped(t *testing.T) {
	dir := t.TempDir()
	createWithCounts(t, dir, rankOn("a", 1), histogram{})
	odd := createWithCounts(t, dir, Description{Host: "b", Fingerprint: "aaaa"}, histogram{})
	summary := mustMerge(t, dir)
	require.Len(t, summary.Skipped, 1)
	assert.Equal(t, odd, summary.Skipped[0].File)
}

func TestFIFOIsSkippedWithoutWaiting(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, syscall.Mkfifo(path, 0o644))
	assert.Equal(t, []Skipped{{File: path, Cause: "not a regular file"}}, mustMerge(t, filepath.Dir(path)).Skipped)
}

func TestMissingFolderIsAnError(t *testing.T) {
	_, err := Merge(filepath.Join(t.TempDir(), "missing"))
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestFailedMappingLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	cause := errors.New("cannot map")
	assert.ErrorIs(t, Create(dir, rankOn("a", 1), func(*os.File, int) error { return cause }), cause)
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestMeanBytesStaysWithinTheSizesSeen(t *testing.T) {
	for bytes, want := range map[uint64]uint64{2400: 1200, 1100: 1100, 9000: 1500} {
		assert.Equal(t, want, Bucket{Smallest: 1100, Largest: 1500, Calls: 2, Bytes: bytes}.MeanBytes())
	}
}
