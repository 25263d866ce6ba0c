package library_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/trace"
	"gotuner/test/harness"
)

// sizeOfRecords returns the number of a host's files of records, and their bytes.
func sizeOfRecords(t *testing.T, h *harness.Host) (files int, bytes int64) {
	err := filepath.WalkDir(filepath.Join(h.Dir, traceDir), func(path string, entry fs.DirEntry, err error) error {
		if info, statErr := os.Stat(path); statErr == nil && trace.IsTraceName(path) {
			files, bytes = files+1, bytes+info.Size()
		}
		return err
	})
	require.NoError(t, err)
	return files, bytes
}

// playLongSteps lets the recorder catch up after each step, as a GPU's pace would.
func playLongSteps(t *testing.T, h *harness.Host, first, steps int) {
	const callsPerStep = 20_000
	for step := first; step < first+steps; step++ {
		h.Do("play-steps 0 %d 1 %d", step, callsPerStep)
		time.Sleep(20 * time.Millisecond)
	}
	awaitOutline(t, h, uint64((first+steps)*callsPerStep))
}

func awaitOutline(t *testing.T, h *harness.Host, groups uint64) {
	require.Eventually(t, func() bool {
		files, _, _ := trace.ReadAll(filepath.Join(h.Dir, traceDir), trace.ReadOutline)
		return len(files) == 1 && files[0].LaunchedGroups == groups
	}, time.Minute, 5*time.Millisecond)
}

func TestASteeredRankMapsNoFile(t *testing.T) {
	t.Parallel()
	harness.SkipUnlessNative(t)
	h := steeredHost(t)
	startRank(t, h, 0, 0)
	h.Do("play 0 1 3")
	awaitTrace(t, h, func(file *trace.File) bool { return len(file.Ops) == 3 })
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", h.PID()))
	require.NoError(t, err)
	assert.NotContains(t, string(maps), h.Dir)
}

func TestRecordsSurviveSIGKILL(t *testing.T) {
	t.Parallel()
	h := tracingHost(t)
	startRank(t, h, 0, 0)
	h.Do("play 0 1 100")
	awaitTrace(t, h, func(file *trace.File) bool { return file.LaunchedGroups == 100 && len(file.Ops) == 100 })
	require.NoError(t, syscall.Kill(h.PID(), syscall.SIGKILL))
	_, err := h.Wait()
	require.Error(t, err)
	file := onlyTrace(t, h)
	assert.Len(t, file.Ops, 100)
	assert.False(t, file.HasEnded())
}

func TestAFileSystemThatFailsAndRecoversLosesNothing(t *testing.T) {
	t.Parallel()
	h := steeredHost(t)
	startRank(t, h, 0, 0)
	h.Do("play 0 1 3")
	awaitTrace(t, h, func(file *trace.File) bool { return len(file.Ops) == 3 })
	records, away := filepath.Join(h.Dir, traceDir), filepath.Join(h.Dir, "away")
	require.NoError(t, os.Rename(records, away))
	h.Do("play 0 4 3")
	time.Sleep(100 * time.Millisecond) // for a few writes to fail
	h.Do("play 0 7 3")
	require.NoError(t, os.Rename(away, records))
	file := awaitTrace(t, h, func(file *trace.File) bool { return len(file.Ops) == 9 && file.LaunchedGroups == 9 })
	assert.Zero(t, file.Gaps)
}

// It runs alone, because the recorder must keep up.
func TestTheLogOfAStatsJobKeepsItsLatestStepsInBoundedRoom(t *testing.T) {
	harness.SkipIfShort(t, "writes long traces")
	harness.SkipUnlessNative(t)
	const steps = 30
	h := tracingHost(t)
	startRank(t, h, 0, 0)
	for step := range steps {
		playLongSteps(t, h, step, 1)
	}
	file := onlyTrace(t, h)
	_, bytes := sizeOfRecords(t, h)
	assert.Less(t, bytes, int64(4<<20))
	assert.GreaterOrEqual(t, len(file.Ops), 4*20_000)
	assert.Less(t, len(file.Ops), steps*20_000)
	for i, op := range file.Ops {
		require.EqualValues(t, steps*20_000-len(file.Ops)+i+1, op.Group, "there is no gap")
	}
}

// It runs alone, because the recorder must keep up.
func TestALongTrialIsRecordedWholeInBoundedMemory(t *testing.T) {
	harness.SkipIfShort(t, "writes long traces")
	harness.SkipUnlessNative(t)
	const steps, callsPerStep = 120, 20_000 // more than version 1 could hold
	h := steeredHost(t)
	startRank(t, h, 0, 0)
	playLongSteps(t, h, 0, 10)
	early := hostStatus(t, h, "VmRSS")
	playLongSteps(t, h, 10, steps-10)
	assert.Less(t, hostStatus(t, h, "VmRSS"), early+5000)
	h.End()
	_, bytes := sizeOfRecords(t, h)
	assert.Less(t, bytes, int64(20*steps*callsPerStep))

	paths, err := trace.List(filepath.Join(h.Dir, traceDir))
	require.NoError(t, err)
	follower, ops := trace.Follow(paths[0]), 0
	for hasMore := true; hasMore; {
		var files []*trace.File
		files, hasMore = follower.Next()
		require.Less(t, len(files[0].Ops), 10*callsPerStep)
		require.Zero(t, files[0].Gaps)
		ops += len(files[0].Ops)
		files[0].Forget(farAhead)
	}
	assert.Equal(t, steps*callsPerStep, ops)
}

// A host that plays without a pause outruns the recorder.
func TestRecordsAreWholeWhileTheJobWritesAndLosesThem(t *testing.T) {
	harness.SkipIfShort(t, "writes long traces")
	t.Parallel()
	harness.SkipUnlessNative(t)
	const ops = 2_000_000
	for _, h := range []*harness.Host{tracingHost(t), steeredHost(t)} {
		startRank(t, h, 0, 0)
		h.Send("play 0 1 %d", ops)
		awaitTrace(t, h, func(file *trace.File) bool {
			for i, op := range file.Ops {
				n := op.Group
				hasOwnTimes := !op.Ended || (op.Start == 1000*n && op.End == 1000*n+500)
				if op.Bytes != 4*n || !hasOwnTimes || n != file.Ops[0].Group+uint64(i) {
					t.Fatalf("op %d of %d is torn, or follows a gap: %+v", i, len(file.Ops), op)
				}
			}
			return file.LaunchedGroups == ops
		})
	}
}

func TestBriefCommunicatorsCostKilobytes(t *testing.T) {
	t.Parallel()
	const comms = 100
	h := withDriver(t, steeredHost(t))
	startRank(t, h, 0, 0)
	for comm := range comms {
		h.Do("comm-id %d", comm)
		startRank(t, h, 1, 0)
		doAll(h, "play 1 1 5 \n finalize 1 \n profiler-finalize 1")
	}
	assert.Zero(t, h.Number("events"))
	assert.Len(t, tracesOf(t, h), 1+comms)
	files, bytes := sizeOfRecords(t, h)
	assert.Equal(t, 4, files)
	assert.Less(t, bytes, int64(comms*1024))
}

func TestAProcessThatStopsLeadingRemovesItsLog(t *testing.T) {
	t.Parallel()
	h := steeredHost(t)
	doAll(h, "profiler-init 0 1 8 0 \n init 0 1 8 \n play 0 1 3")
	awaitTrace(t, h, func(file *trace.File) bool { return len(file.Ops) == 3 })
	doAll(h, "comm-id 1 \n profiler-init 1 2 16 8 \n init 1 2 16 \n play 0 4 3")
	for _, file := range tracesOf(t, h) {
		assert.False(t, file.Leads)
	}
	logs, err := os.ReadDir(filepath.Join(h.Dir, traceDir, "calls"))
	require.NoError(t, err)
	assert.Empty(t, logs)
}

// It runs alone, because Go starts more threads on a busy machine.
func TestRecorderThreadsTakeNoSignalsAndLetTheHostExit(t *testing.T) {
	h := nativeHost(t, treeRule, "NCCL_GOTUNER_STATS_DIR="+traceDir).Open(0)
	mustInit(t, h, 1)
	before := hostStatus(t, h, "Threads")
	startRank(t, withDriver(t, h), 0, 0)
	startRank(t, h, 2, 1)
	h.Do("play 0 1 3") // which the GPU never runs
	assert.LessOrEqual(t, hostStatus(t, h, "Threads"), before+3, "two of ours, and perhaps one more of Go's")
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGALRM} {
		assert.EqualValues(t, signal, h.Number("sigwait %d", signal))
	}
	for _, file := range tracesOf(t, h) {
		assert.True(t, file.HasEnded())
	}
}

func TestForkWhileTheRecorderIsAtWork(t *testing.T) {
	t.Parallel()
	harness.SkipUnlessNative(t)
	h := clockedRank(t, oneQueue)
	for round := range 50 {
		h.Do("play 0 %d 200", 1+200*round)
		doAll(h, "fork \n"+endRank)
		require.Zero(t, h.Number("exit-child"))
	}
	assert.EqualValues(t, 50*200, finishedTrace(t, h).LaunchedGroups)
}
