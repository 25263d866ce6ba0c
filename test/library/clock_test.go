package library_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/trace"
	"gotuner/test/harness"
)

const (
	// farAhead is a time that the GPU of these tests is past once it has run everything.
	farAhead = 1 << 60
	oneQueue = "CUDA_DEVICE_MAX_CONNECTIONS=1"
	endRank  = "finalize 0 \n profiler-finalize 0"
)

// clockedRank returns a host with the fake driver, and a rank in slot 0.
func clockedRank(t *testing.T, env ...string) *harness.Host {
	h := withDriver(t, tracingHost(t, env...))
	startRank(t, h, 0, 0)
	return h
}

func finishedTrace(t *testing.T, h *harness.Host) *trace.File {
	h.Do("gpu-passes %d", farAhead)
	doAll(h, endRank)
	assert.Zero(t, h.Number("events"), "the last communicator destroys all events")
	return onlyTrace(t, h)
}

func TestOwnClockStartsEveryLaunchAndEndsFew(t *testing.T) {
	t.Parallel()
	const steps, callsPerStep, callNanos = 400, 21, 1_000_000
	h := clockedRank(t)
	assert.Equal(t, ownClockMask, h.Number("mask"), "NCCL's own times slow a graph down")
	h.Do("play-steps 0 0 %d %d", steps, callsPerStep)
	holdUps := h.Number("hold-ups")
	assert.Less(t, holdUps, steps*callsPerStep/100)

	file := finishedTrace(t, h)
	require.Len(t, file.Ops, steps*callsPerStep)
	sampled := 0
	for n, op := range file.Ops {
		require.EqualValues(t, n*callNanos, op.Start-file.Ops[0].Start)
		require.InDelta(t, callNanos/2, op.End-op.Start, 1, "op %d", n)
		if !op.IsEstimated {
			sampled++
		}
	}
	assert.Equal(t, holdUps, sampled)
	assert.False(t, file.IsPolled)
	require.Len(t, file.Totals, 5)
	for _, total := range file.Totals {
		assert.Equal(t, total.Calls*callNanos/2, total.Nanos, "even the call that comes once a step is sampled")
	}
}

func TestOwnClockStaysExactOverHours(t *testing.T) {
	t.Parallel()
	const hour = 3600e9
	h := clockedRank(t)
	doAll(h, "play 0 1 2")
	h.Do("play 0 %d 2", int(10*hour/1000))
	ops := finishedTrace(t, h).Ops
	assert.InEpsilon(t, 10*hour, ops[2].Start-ops[0].Start, 1e-6)
	assert.EqualValues(t, 1000, ops[3].Start-ops[2].Start, "a float of milliseconds since the start could not tell")
}

func TestOwnClockWaitsForTheGPU(t *testing.T) {
	t.Parallel()
	h := clockedRank(t)
	doAll(h, "play 0 4 4 \n gpu-passes 6000") // all of one size bit, so the third and fourth have no end
	file := awaitTrace(t, h, func(file *trace.File) bool { return len(file.Ops) == 4 && file.Ops[2].IsTimed() })
	var ended []bool
	for _, op := range file.Ops {
		ended = append(ended, op.Ended)
	}
	assert.Equal(t, []bool{true, true, false, false}, ended)
	assert.False(t, file.Ops[3].IsTimed())
}

func TestOwnClockTimesTransfersAndHoldsNothingUpForAReceive(t *testing.T) {
	t.Parallel()
	h := withDriver(t, tracingHost(t))
	h.Do("profiler-init 0 1 2 0")
	const send, receive = "p2p-api 0 2 1 Send 8 ncclFloat32 0 \n", "p2p-api 0 2 1 Recv 4 ncclFloat32 0 \n"
	const first = 10_000 // the GPU begins at 0, and a poll must not find the send running
	for i, calls := range []string{send, receive, send + receive, send + receive + send + receive} {
		doAll(h, "group-api 0 1 0 \n"+calls)
		h.Do("kernel 0 1 %d %d", first+10_000*i, first+10_000*i+1000)
	}
	h.Do("gpu-passes %d", first+10_500) // the receive is running
	running := awaitTrace(t, h, func(f *trace.File) bool { return len(f.Transfers) > 0 && f.Transfers[0].Ended })
	awaitTrace(t, h, func(file *trace.File) bool { return file.Written > running.Written })
	assert.Equal(t, 1, h.Number("hold-ups"), "only the all-to-all, as a receive may wait for a send in the same queue")

	file := finishedTrace(t, h)
	require.Len(t, file.Transfers, 4)
	for i, want := range []trace.Op{
		{Direction: trace.Send, Bytes: 32}, {Direction: trace.Receive, Bytes: 16},
		{Direction: trace.SendAndReceive, Bytes: 32}, {Direction: trace.AllToAll, Bytes: 64},
	} {
		got := file.Transfers[i]
		assert.Equal(t, want, trace.Op{Direction: got.Direction, Bytes: got.Bytes})
		assert.EqualValues(t, 10_000*i, got.Start-file.Transfers[0].Start)
	}
	require.Len(t, file.TransferTotals, 4)
	for _, total := range file.TransferTotals {
		assert.Equal(t, total.Direction == trace.Receive || total.Direction == trace.AllToAll, total.Nanos > 0,
			"the others were never seen running")
	}
	assert.EqualValues(t, 1000, file.Transfers[3].End-file.Transfers[3].Start)
	assert.True(t, file.IsPolled)
	assert.Zero(t, file.LaunchedGroups, "transfers differ between ranks, and do not count")
}

func TestOpsOfAGroupShareItsKernels(t *testing.T) {
	t.Parallel()
	h := clockedRank(t)
	doAll(h, `
		group-api 0 1 0
		coll-api 0 2 1 AllReduce 300 ncclInt8 0 0
		coll-api 0 3 1 AllReduce 100 ncclInt8 0 0
		kernel 0 1 1000 3000
		coll 0 4 2 AllReduce 300 ncclInt8 RING LL 1
		kernel 0 1 3000 5000
		coll 0 4 3 AllReduce 100 ncclInt8 RING LL 1`)
	awaitTrace(
		t,
		h,
		func(file *trace.File) bool { return len(file.Ops) == 2 },
	) // both are queued before one runs
	ops := finishedTrace(t, h).Ops
	require.Len(t, ops, 2)
	assert.Equal(t, []uint64{3000, 3000, 4000},
		[]uint64{ops[0].End - ops[0].Start, ops[1].Start - ops[0].Start, ops[1].End - ops[0].Start})
}

// The fake driver aborts if an event enters the graph, or a query breaks the capture.
func TestOwnClockLeavesAGraphAlone(t *testing.T) {
	t.Parallel()
	h := clockedRank(t)
	doAll(h, `
		play 0 1 3
		capture 0 1
		group-api 0 1 0
		coll-api 0 2 1 AllReduce 1024 ncclInt8 0 1
		kernel 0 1 5000 6000
		coll 0 3 2 AllReduce 1024 ncclInt8 RING LL 1
		group-api 0 1 0
		p2p-api 0 2 1
		kernel 0 1 7000 8000`) // as if NCCL had not said that this one is captured
	h.Do("gpu-passes %d", farAhead)
	awaitTrace(t, h, func(file *trace.File) bool { return len(file.Ops) == 3 && file.Ops[2].IsTimed() })

	file := finishedTrace(t, h) // while the capture is still open
	assert.Len(t, file.Ops, 3)
	assert.Equal(t, []uint64{1, 1024}, []uint64{file.CapturedCalls, file.CapturedBytes})
}

func TestOwnClockHoldsNothingUpWhereStreamsShareAQueue(t *testing.T) {
	t.Parallel()
	h := clockedRank(t, oneQueue)
	doAll(h, "play 0 1 2 \n gpu-passes 2100") // the second kernel is running
	running := awaitTrace(t, h, func(file *trace.File) bool { return len(file.Ops) == 2 && file.Ops[0].Ended })
	awaitTrace(t, h, func(file *trace.File) bool { return file.Written > running.Written })
	assert.Zero(t, h.Number("hold-ups"))

	file := finishedTrace(t, h)
	assert.EqualValues(t, 1000, file.Ops[1].Start-file.Ops[0].Start)
	for _, total := range file.Totals {
		assert.Equal(t, total.Bytes == 8, total.Nanos > 0, "only the second was ever seen running")
	}
}

// The fake driver aborts if an event of the old context is used.
func TestOwnClockSurvivesAResetOfTheDevice(t *testing.T) {
	t.Parallel()
	h := clockedRank(t)
	doAll(h, "play 0 1 3")
	h.Do("gpu-passes %d", farAhead)
	awaitTrace(t, h, func(file *trace.File) bool { return len(file.Ops) == 3 && file.Ops[2].IsTimed() })
	harness.SkipUnlessNative(t) // the fake's events are then lost
	doAll(h, "reset-device \n"+endRank)
	assert.True(t, onlyTrace(t, h).HasEnded())
}

func TestInATrialOnlyTheLeaderCallsTheDriver(t *testing.T) {
	t.Parallel()
	for rank, isTimed := range []bool{true, false} {
		h := withDriver(t, steeredHost(t, "NCCL_GOTUNER_REPLAYS=1"))
		startRank(t, h, 0, rank)
		switchNew(t, h, 1, twoCandidates(), everyTwoAllreduces)
		assert.Equal(t, ownClockMask, h.Number("mask"), "a trial never asks for replays")
		h.Do("play 0 64 8")
		assert.Equal(t, isTimed, h.Number("events") > 0)
		if isTimed {
			assert.Equal(t, 5, h.Number("hold-ups"),
				"three samples, the first use of candidate 2, and one for the waits")
		}
		doAll(h, endRank)
	}
}

func TestReplaysAreSeenOnRequestUntilNCCLLosesCount(t *testing.T) {
	t.Parallel()
	for _, upset := range []string{"p2p-api 0 2 1", "coll-api 0 2 1 Broadcast 1 ncclInt8 0 0"} {
		h := clockedRank(t, "NCCL_GOTUNER_REPLAYS=1")
		assert.Equal(t, eventMask, h.Number("mask"))
		doAll(h, "play 0 1 2 \n group-api 0 1 0 \n"+upset+"\n play 0 3 3")
		assert.Zero(t, h.Number("events"))
		file := onlyTrace(t, h)
		assert.EqualValues(t, 2000, file.Ops[1].Start)
		assert.EqualValues(t, 3, file.DroppedTimes, "these look right, as wrong ones do")
	}
}

func TestRCCLKeepsItsOwnTimesOnAllItsChannels(t *testing.T) {
	t.Parallel()
	const channels = 128
	h := withDriver(t, tracingHost(t))
	h.Do("caller 22803 %s", harness.Fake(t, "librccl.so"))
	h.Do("profiler-init 0 2 16 0")
	doAll(h, "group-api 0 1 0 \n coll-api 0 2 1 AllReduce 1 ncclInt8 0 0 \n launch 0 0 1")
	h.Do("coll 0 3 2 AllReduce 1 ncclInt8 RING LL %d", channels)
	for channel := range channels {
		h.Do("kernel-start 0 4 3 %d 100", channel)
		h.Do("kernel-stop 4 %d", 200+channel)
	}
	doAll(h, `
		group-api 0 1 0
		p2p-api 0 2 1 Send 8 ncclInt8 0
		launch 0 0 1
		p2p 0 3 2
		kernel-start 0 4 3 0 1000
		kernel-stop 4 1500
		kernel-start 0 4 3 127 900
		kernel-stop 4 1400`)
	file := onlyTrace(t, h)
	assert.Equal(t, []uint64{100, 200 + channels - 1}, []uint64{file.Ops[0].Start, file.Ops[0].End})
	assert.Equal(t, []uint64{900, 1500, 600},
		[]uint64{file.Transfers[0].Start, file.Transfers[0].End, file.TransferTotals[0].Nanos})
}
