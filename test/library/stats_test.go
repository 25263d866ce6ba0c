package library_test

import (
	"math"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/stats"
	"gotuner/match"
	"gotuner/test/harness"
)

const countedRules = `allreduce,0,1M,nvls,simple,*,*,*
allreduce,0,1M,tree,ll,*,*,*
# never hit
reduce,0,max,ring,ll,*,*,*
allgather,0,max,*,*,*,*,*`

func TestStatsCountCallsAndSurviveSIGKILL(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, countedRules, "NCCL_GOTUNER_STATS_DIR=new/stats")
	mustInit(t, h, 1)
	h.Offer(offerAllBut(nvlsSimple))
	allreduce(h, 0, 1024)
	allreduce(h, 1, 2000)
	allreduce(h, 0, 1<<30)
	h.Ask(0, call(config.AllGather, 8))
	h.Ask(0, match.Call{Collective: config.AllReduce, Bytes: 64, PipeOps: 0})
	h.Offer(match.Costs{{-1, -1, -1}, {-1, -1, -1}})
	h.Ask(0, call(config.AllGather, 64))
	h.Do("finalize 1")

	dir := filepath.Join(h.Dir, "new/stats")
	live, err := stats.Merge(dir)
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(h.PID(), syscall.SIGKILL))
	_, err = h.Wait()
	require.ErrorContains(t, err, "killed")
	got, err := stats.Merge(dir)
	require.NoError(t, err)

	assert.Equal(t, live, got)
	assert.Equal(t, []stats.Bucket{
		{Collective: config.AllGather, From: 8, Smallest: 8, Largest: 8, Calls: 1, Bytes: 8},
		{Collective: config.AllReduce, From: 1024, Smallest: 1024, Largest: 2000, Calls: 2, Bytes: 3024},
		{Collective: config.AllReduce, From: 1 << 30, Smallest: 1 << 30, Largest: 1 << 30, Calls: 1, Bytes: 1 << 30},
	}, got.Sizes, "the two probes are left out")
	assert.Equal(t, []uint64{4, 1, 1}, []uint64{got.Calls, got.Fallbacks, got.Differed},
		"tree/ll is NCCL's own choice here; ring/simple is not")
	assert.Equal(t, []stats.RuleCounts{
		{Line: 1, Rule: "allreduce,0,1M,nvls,simple,*,*,*", PassedOver: 2},
		{Line: 2, Rule: "allreduce,0,1M,tree,ll,*,*,*", Hits: 2},
		{Line: 4, Rule: "reduce,0,max,ring,ll,*,*,*"},
		{Line: 5, Rule: "allgather,0,max,*,*,*,*,*", Hits: 1},
	}, got.Policies[0].Rules)
	assert.Equal(t, 2, got.Communicators)
}

func requireOneStatsWarning(t *testing.T, h *harness.Host) {
	t.Helper()
	for slot := range 2 {
		mustInit(t, h, slot)
		assert.Equal(t, "tree/ll", allreduce(h, slot, 1))
	}
	require.Len(t, h.Warnings, 1)
	assert.Contains(t, h.Warnings[0], "without stats")
}

func TestUnwritableStatsDirectoryOnlyWarns(t *testing.T) {
	t.Parallel()
	requireOneStatsWarning(t, hostWith(t, treeRule, "NCCL_GOTUNER_STATS_DIR="+ruleFile+"/stats"))
}

func TestFullStatsDirectoryOnlyWarns(t *testing.T) {
	t.Parallel()
	h := nativeHost(t, treeRule, "NCCL_GOTUNER_STATS_DIR=stats")
	h.Do("limit %d 4096", syscall.RLIMIT_FSIZE)
	requireOneStatsWarning(t, h.Open(0))
	left, err := os.ReadDir(filepath.Join(h.Dir, "stats"))
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestStatsFileTruncatedDuringTheJobIsHarmless(t *testing.T) {
	t.Parallel()
	h := nativeHost(t, treeRule, "NCCL_GOTUNER_STATS_DIR=stats").Open(0)
	mustInit(t, h, 0)
	files, _ := filepath.Glob(filepath.Join(h.Dir, "stats", "*"))
	require.NoError(t, os.Truncate(files[0], 0))
	assert.Equal(t, "tree/ll", allreduce(h, 0, 1))
	assert.Equal(t, harness.Success, h.Number("finalize 0"))
}

func TestSurveyNotesCellsAndVariables(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, "allreduce,0,1K,tree,ll128,*,*,*\n*,0,max,*,*,*,*,*",
		"NCCL_GOTUNER_STATS_DIR=stats", "NCCL_GOTUNER_SURVEY=BATCH,NCCL_BUFFSIZE", "BATCH=8")
	h.Offer(match.Costs{{5, 6, -1}, {-1, 4, 9}})
	allreduce(h, 0, 1<<10)
	h.Ask(0, match.Call{Collective: config.AllReduce, Bytes: 1 << 20, PipeOps: 1, RegBuff: true})
	h.Offer(match.Costs{{5, 6, math.MaxFloat32 / 2}, {-1024, 4096, 9216}})
	allreduce(h, 0, 1<<30)

	got, err := stats.Merge(filepath.Join(h.Dir, "stats"))
	require.NoError(t, err)
	const treeLL, treeLL128, treeSimple, trees, ringLL128, offered = 0b1, 0b10, 0b100, 0b111, 0b10_000, 0b110_011
	require.Len(t, got.Sizes, 3)
	assert.Equal(t, stats.Cells{Offered: offered, Chosen: treeLL128}, got.Sizes[0].Cells)
	assert.Equal(t, stats.Cells{Offered: offered, Chosen: ringLL128}, got.Sizes[1].Cells)
	assert.Equal(t, stats.Cells{Offered: trees, Chosen: treeLL, OptIn: treeSimple}, got.Sizes[2].Cells, "as for fp8")
	assert.EqualValues(t, 1, got.Registered)
	assert.Equal(t, map[string]string{"BATCH": "8", "NCCL_BUFFSIZE": ""}, got.Files[0].Variables)
}
