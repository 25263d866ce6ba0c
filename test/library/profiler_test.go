package library_test

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/stats"
	"gotuner/internal/job/trace"
	"gotuner/test/harness"
)

const (
	// ownClockMask is GroupApi, CollApi, P2pApi, KernelLaunch and Coll. eventMask adds P2p and KernelCh.
	ownClockMask = 0x100 | 0x200 | 0x400 | 0x800 | 0x2
	eventMask    = ownClockMask | 0x4 | 0x40
)

func TestTraceOfATrial(t *testing.T) {
	t.Parallel()
	h := rankOnTrial(t, 0, twoCandidates(), "NCCL_GOTUNER_OWNER=7-tag")
	h.Do("play 0 1 10")

	file := onlyTrace(t, h)
	assert.Empty(t, h.Warnings)
	assert.Equal(t, trace.Description{
		Version: file.Version, Host: file.Host, PID: h.PID(), Process: file.Process, Created: file.Created,
		CommID: "0000000000c0ffee", Nodes: 2, Ranks: 16, Owner: "7-tag",
	}, file.Description)
	assert.True(t, file.Leads)
	assert.True(t, file.HasTuner)
	assert.EqualValues(t, 10, file.LaunchedGroups)
	assert.Equal(t, []uint64{4, 6, 7, 8, 9, 10}, slices.Sorted(maps.Keys(hashesOf(file))))
	assert.Equal(t, []int{1, 1, 2, 2, 0, 0, 1, 1, 0, 0}, candidatesOf(file))
	thirdAsk := trace.Ask{Group: 3, Collective: config.AllReduce, Bytes: 12, Offered: 0x3f, Candidate: 2, Switch: 1}
	thirdAsk.Noted = file.Asks[2].Noted
	assert.Equal(t, thirdAsk, file.Asks[2])

	ran := trace.Ran{Cell: config.Cell{Algorithm: config.Ring, Protocol: config.Simple}, KnownCell: true, Channels: 2}
	require.Len(t, file.Ops, 10)
	assert.Equal(t, trace.Op{
		Group: 3, Collective: config.AllReduce, Bytes: 12, Type: "float32", Ran: ran,
		Start: 3000, End: 3500, Ended: true,
	}, withoutHostTimes(file.Ops)[2])
	require.Len(t, file.Totals, 4)
	assert.Equal(t, trace.Total{
		Collective: config.AllReduce, Type: "float32", Ran: ran,
		Smallest: 16, Largest: 28, Calls: 4, Bytes: 88, TimedCalls: 4, Samples: 4, Nanos: 2000,
	}, slices.MaxFunc(file.Totals, func(a, b trace.Total) int { return int(a.Calls) - int(b.Calls) }))
}

func TestProfilerAsksForNoEventsUnlessItRecords(t *testing.T) {
	t.Parallel()
	h := hostWith(t, treeRule)
	startRank(t, h, 0, 0)
	assert.Zero(t, h.Number("mask"))
	h.Do("play 0 1 3")
	assert.Equal(t, "tree/ll", allreduce(h, 0, 1))
	assert.Empty(t, tracesOf(t, h))
}

func TestProfilerRecordsBesideTheStats(t *testing.T) {
	t.Parallel()
	h := tracingHost(t)
	startRank(t, h, 0, 3)
	assert.Equal(t, eventMask, h.Number("mask"))
	h.Do("play 0 1 3")

	file := onlyTrace(t, h)
	assert.Len(t, file.Ops, 3)
	assert.Empty(t, file.Asks)
	assert.False(t, file.Leads)
	summary, err := stats.Merge(filepath.Join(h.Dir, traceDir))
	require.NoError(t, err)
	assert.EqualValues(t, 3, summary.Calls)
	assert.Empty(t, summary.Skipped)
}

func TestProfilerWorksWithoutOurTuner(t *testing.T) {
	t.Parallel()
	h := tracingHost(t)
	doAll(h, "profiler-init 0 2 16 0 \n play 0 1 3")
	file := onlyTrace(t, h)
	assert.False(t, file.HasTuner)
	assert.EqualValues(t, 3, file.LaunchedGroups)
}

func TestProfilerOnlyWarnsOfAnUnwritableFolder(t *testing.T) {
	t.Parallel()
	h := hostWith(t, treeRule, "NCCL_GOTUNER_STATS_DIR="+ruleFile+"/stats")
	doAll(h, "profiler-init 0 2 16 0 \n profiler-init 1 2 16 1 \n play 0 1 3")
	require.Len(t, h.Warnings, 1)
	assert.Contains(t, h.Warnings[0], "without a trace")
}

func TestProfilerOfOneRankHasNoTraceButNumbersGroups(t *testing.T) {
	t.Parallel()
	h := rankOnTrial(t, 0, twoCandidates())
	doAll(h, "comm-id 1 \n profiler-init 1 1 1 0")
	require.Equal(t, harness.Success, h.Init(1, 1, 1))
	assert.Equal(t, eventMask, h.Number("mask"))
	doAll(h, "group-api 1 1 0 \n p2p-api 1 2 1 \n coll-api 0 3 1 AllReduce 1 ncclFloat32 0 0")
	assert.Equal(t, "tree/ll (4 ch)", allreduce(h, 0, 4))
	assert.Len(t, tracesOf(t, h), 1)
}

func TestProfilerIgnoresWhatIsNotOurs(t *testing.T) {
	t.Parallel()
	h := tracingHost(t)
	startRank(t, h, 0, 0)
	doAll(h, `
		foreign-handle 9
		coll-api 0 2 9 AllReduce 1 ncclFloat32 0 0
		launch 0 0 9
		coll 0 3 9 AllReduce 1 ncclFloat32 RING LL 1
		kernel-start 0 4 9 0 10
		kernel-stop 4 20
		kernel-start 0 4 3 0 10
		kernel-stop 4 20
		group-api 0 1 0
		coll-api 0 2 1 AlltoAll 1 - 0 0
		coll-api 0 2 1 - 1 - 0 0
		launch 0 0 1
		coll 0 3 1 AllReduce 1 ncclFloat32 RING LL 1
		kernel-start 0 4 0 255 10
		kernel-stop 1 20`)

	doAll(h, "coll-api 0 2 1 AllGather 2 ncclNew 0 0 \n coll 0 3 2 AllGather 2 ncclInt8 SYMMETRIC - 3")
	file := onlyTrace(t, h)
	assert.Equal(t, []trace.Op{{Group: 1, Collective: config.AllGather, Bytes: 32, Ran: trace.Ran{Channels: 3}}},
		withoutHostTimes(file.Ops))
	assert.Zero(t, file.LaunchedGroups)
}

func TestProfilerAndTunerEndInEitherOrder(t *testing.T) {
	t.Parallel()
	h := steeredHost(t)
	startRank(t, h, 0, 0)
	startRank(t, h, 1, 1)
	doAll(h, "profiler-finalize 0 \n finalize 1 \n play 1 1 2")
	assert.Equal(t, "tree/simple", allreduce(h, 0, 4), "no group is pending")
	doAll(h, "finalize 0 \n profiler-finalize 1")
	files := tracesSoFar(t, h)
	require.Len(t, files, 2)
	assert.True(t, files[0].HasEnded() && files[1].HasEnded(), "the last finalize waits for the files")
}

func TestProfilerInAForkedChild(t *testing.T) {
	t.Parallel()
	harness.SkipUnlessNative(t)
	h := tracingHost(t)
	startRank(t, h, 0, 0)
	doAll(h, "group-api 0 1 0 \n coll-api 0 2 1 AllReduce 1 ncclFloat32 0 0 \n fork")
	assert.Equal(t, harness.InvalidUsage, h.Number("profiler-init 1 2 16 0"))
	doAll(h, "profiler-finalize 0 \n finalize 0")
	assert.Zero(t, h.Number("exit-child"))
	h.Do("launch 0 0 1")
	launched := awaitTrace(t, h, func(file *trace.File) bool { return file.LaunchedGroups == 1 })
	assert.False(t, launched.HasEnded(), "the child left its parent's files alone")
}

func TestRanksThatForkedBeforeLoadingTheLibraryAreToldApart(t *testing.T) {
	t.Parallel()
	harness.SkipUnlessNative(t)
	h := harness.StartHost(t, harness.Library(t), "NCCL_GOTUNER_STATS_DIR="+traceDir, "NCCL_GOTUNER_RULES="+treeRule)
	for rank := range 2 {
		h.Do("fork")
		startRank(t, h.Open(0), 0, rank)
		doAll(h, "finalize 0 \n profiler-finalize 0")
		require.Zero(t, h.Number("exit-child"))
	}
	files := tracesOf(t, h)
	require.Len(t, files, 2)
	assert.NotEqual(t, files[0].Process, files[1].Process)
}

func TestTraceCountsOpsBeyondItsTotals(t *testing.T) {
	t.Parallel()
	const sizes, channelCounts = 40, 32
	h := tracingHost(t)
	startRank(t, h, 0, 0)
	doAll(h, "group-api 0 1 0 \n coll-api 0 2 1 AllReduce 1 ncclInt8 0 1")
	for i := range sizes * channelCounts {
		h.Do("coll 0 3 2 AllReduce %d ncclInt8 RING LL %d", 1<<(i%sizes), 1+i/sizes)
	}
	file := onlyTrace(t, h)
	assert.Positive(t, file.OpsWithoutTotal)
	assert.Equal(t, sizes*channelCounts, len(file.Totals)+int(file.OpsWithoutTotal))
	assert.Len(t, file.Ops, sizes*channelCounts)
}

func TestHooksMakeNoSystemCall(t *testing.T) {
	t.Parallel()
	harness.SkipUnlessNative(t)
	h := rankOnTrial(t, 0, twoCandidates())
	h.Do("play 0 1 1") // which waits for the outcome of the switch
	status := h.Number("play-confined 0 1 1000")
	if status == -1 {
		t.Skip("this kernel has no seccomp filters")
	}
	assert.Zero(t, status)
}
