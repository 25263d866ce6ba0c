package library_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/stats"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/test/harness"
)

// eventMask is GroupApi, CollApi, KernelLaunch, Coll and KernelCh.
const eventMask = 0x100 | 0x200 | 0x800 | 0x2 | 0x40

func TestTraceOfATrial(t *testing.T) {
	plan := twoCandidates().Encode()
	h := hostUnder(t, plan)
	startRank(t, h, 0, 0)
	h.Do("play 0 1 10")

	file := onlyTrace(t, h)
	assert.Empty(t, h.Warnings)
	assert.Equal(t, trace.Description{
		Version: file.Version, Host: file.Host, PID: h.PID(), Process: file.Process, Created: file.Created,
		CommID: "0000000000c0ffee", Nodes: 2, Ranks: 16, Pin: trial.Pin(plan),
	}, file.Description)
	assert.True(t, file.Leads)
	assert.True(t, file.HasTuner)
	assert.EqualValues(t, 10, file.LaunchedGroups)
	assert.Len(t, file.Checkpoints, 10)
	assert.Equal(t, []int{1, 1, 2, 2, 0, 0, 1, 1, 0, 0}, candidatesOf(file))
	thirdAsk := trace.Ask{Group: 3, Collective: config.AllReduce, Bytes: 12, Offered: 0x3f, Candidate: 2}
	assert.Equal(t, thirdAsk, file.Asks[2])

	ran := trace.Ran{Cell: config.Cell{Algorithm: config.Ring, Protocol: config.Simple}, KnownCell: true, Channels: 2}
	require.Len(t, file.Ops, 10)
	assert.Equal(t, trace.Op{
		Group: 3, Collective: config.AllReduce, Bytes: 12, Type: "float32", Ran: ran,
		Start: 3000, End: 3500, Ended: true,
	}, file.Ops[2])
	require.Len(t, file.Totals, 4)
	assert.Equal(t, trace.Total{
		Collective: config.AllReduce, Type: "float32", Ran: ran,
		Smallest: 16, Largest: 28, Calls: 4, Bytes: 88, TimedCalls: 4, Nanos: 2000,
	}, file.Totals[2])
}

func TestProfilerAsksForNoEventsUnlessItRecords(t *testing.T) {
	h := hostWith(t, treeRule)
	startRank(t, h, 0, 0)
	assert.Zero(t, h.Number("mask"))
	h.Do("play 0 1 3")
	assert.Equal(t, "tree/ll", allreduce(h, 0, 1))
	assert.Empty(t, tracesOf(t, h))
}

func TestProfilerRecordsBesideTheStats(t *testing.T) {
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
	h := tracingHost(t)
	doAll(h, "profiler-init 0 2 16 0 \n play 0 1 3")
	file := onlyTrace(t, h)
	assert.False(t, file.HasTuner)
	assert.EqualValues(t, 3, file.LaunchedGroups)
}

func TestProfilerOnlyWarnsOfAnUnwritableFolder(t *testing.T) {
	h := hostWith(t, treeRule, "NCCL_GOTUNER_STATS_DIR="+ruleFile+"/stats")
	doAll(h, "profiler-init 0 2 16 0 \n profiler-init 1 2 16 1 \n play 0 1 3")
	require.Len(t, h.Warnings, 1)
	assert.Contains(t, h.Warnings[0], "without a trace")
}

func TestProfilerOfOneRankHasNoTraceButNumbersGroups(t *testing.T) {
	h := hostUnder(t, twoCandidates().Encode())
	startRank(t, h, 0, 0)
	doAll(h, "comm-id 1 \n profiler-init 1 1 1 0")
	require.Equal(t, harness.Success, h.Init(1, 1, 1))
	assert.Equal(t, eventMask, h.Number("mask"))
	doAll(h, "group-api 1 1 0 \n p2p-api 1 2 1 \n coll-api 0 3 1 AllReduce 1 ncclFloat32 0 0")
	assert.Equal(t, "tree/ll (4 ch)", allreduce(h, 0, 4))
	assert.Len(t, tracesOf(t, h), 1)
}

func TestProfilerIgnoresWhatIsNotOurs(t *testing.T) {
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
	file := onlyTrace(t, h)
	assert.Empty(t, file.Ops)
	assert.Zero(t, file.LaunchedGroups)

	doAll(h, "coll-api 0 2 1 AllGather 2 ncclNew 0 0 \n coll 0 3 2 AllGather 2 ncclInt8 SYMMETRIC - 3")
	assert.Equal(t, []trace.Op{{Group: 1, Collective: config.AllGather, Bytes: 32, Ran: trace.Ran{Channels: 3}}},
		onlyTrace(t, h).Ops)
}

func TestProfilerAndTunerEndInEitherOrder(t *testing.T) {
	h := hostUnder(t, twoCandidates().Encode())
	startRank(t, h, 0, 0)
	startRank(t, h, 1, 1)
	doAll(h, "profiler-finalize 0 \n finalize 1 \n play 1 1 2")
	assert.Equal(t, "tree/simple", allreduce(h, 0, 4), "no group is pending")
	doAll(h, "finalize 0 \n profiler-finalize 1")
	assert.Len(t, tracesOf(t, h)[1].Ops, 2)

	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", h.PID()))
	require.NoError(t, err)
	assert.NotContains(t, string(maps), trace.Extension)
}

func TestProfilerInAForkedChild(t *testing.T) {
	harness.SkipUnlessNative(t)
	h := tracingHost(t)
	startRank(t, h, 0, 0)
	doAll(h, "group-api 0 1 0 \n coll-api 0 2 1 AllReduce 1 ncclFloat32 0 0 \n fork")
	assert.Equal(t, harness.InvalidUsage, h.Number("profiler-init 1 2 16 0"))
	doAll(h, "profiler-finalize 0 \n finalize 0")
	assert.Zero(t, h.Number("exit-child"))
	assert.Zero(t, onlyTrace(t, h).UnlaunchedGroups, "the group is still the parent's to launch")
}

func TestRanksThatForkedBeforeLoadingTheLibraryAreToldApart(t *testing.T) {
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

func TestTraceStaysBoundedAndSurvivesSIGKILL(t *testing.T) {
	const ops = 3 * trace.DefaultCapacity
	h := tracingHost(t)
	startRank(t, h, 0, 0)
	path := onlyTrace(t, h).Path
	before, err := os.Stat(path)
	require.NoError(t, err)
	h.Do("play 0 1 %d", ops)
	require.NoError(t, syscall.Kill(h.PID(), syscall.SIGKILL))
	_, err = h.Wait()
	require.Error(t, err)

	after, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, before.Size(), after.Size())
	file := onlyTrace(t, h)
	require.Len(t, file.Ops, trace.DefaultCapacity)
	assert.EqualValues(t, ops, file.Ops[len(file.Ops)-1].Group)
	var timed uint64
	for _, total := range file.Totals {
		timed += total.TimedCalls
	}
	assert.EqualValues(t, ops, timed)
	assert.EqualValues(t, ops, file.Checkpoints[len(file.Checkpoints)-1].Groups, "it has two significant bits")
}

func TestTraceCountsOpsBeyondItsTotals(t *testing.T) {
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

func TestTraceIsWholeWhileTheJobWritesIt(t *testing.T) {
	harness.SkipUnlessNative(t)
	const ops = 2_000_000
	h := tracingHost(t)
	startRank(t, h, 0, 0)
	h.Send("play 0 1 %d", ops)
	var lastProgress uint64
	for launched := uint64(0); launched < ops; {
		file := onlyTrace(t, h)
		for i, op := range file.Ops {
			n := op.Group
			hasOwnTimes := !op.Ended || (op.Start == 1000*n && op.End == 1000*n+500)
			if op.Bytes != 4*n || !hasOwnTimes {
				t.Fatalf("op %d of %d is torn: %+v", i, len(file.Ops), op)
			}
		}
		progress, err := trace.Progress(filepath.Join(h.Dir, traceDir))
		require.NoError(t, err)
		require.GreaterOrEqual(t, progress, max(lastProgress, file.LaunchedGroups))
		launched, lastProgress = file.LaunchedGroups, progress
	}
}

func TestHooksMakeNoSystemCall(t *testing.T) {
	harness.SkipUnlessNative(t)
	h := hostUnder(t, twoCandidates().Encode())
	startRank(t, h, 0, 0)
	status := h.Number("play-confined 0 1 1000")
	if status == -1 {
		t.Skip("this kernel has no seccomp filters")
	}
	assert.Zero(t, status)
	assert.EqualValues(t, 1000, onlyTrace(t, h).LaunchedGroups)
}

// BenchmarkReadFullTrace reads the largest ring that a plan can ask for.
func BenchmarkReadFullTrace(b *testing.B) {
	plan := twoCandidates()
	plan.Capacity = trial.MaxCapacity
	h := hostUnder(b, plan.Encode())
	doAll(h, "profiler-init 0 2 16 0 \n init 0 2 16")
	h.Do("play 0 1 %d", trial.MaxCapacity)
	for b.Loop() {
		files, _, err := trace.ReadAll(h.Dir)
		require.NoError(b, err)
		require.Len(b, files[0].Ops, trial.MaxCapacity/2)
	}
}
