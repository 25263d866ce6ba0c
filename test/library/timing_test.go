package library_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/test/harness"
)

func TestGPUTimes(t *testing.T) {
	t.Parallel()
	type span struct{ start, end uint64 }
	const hour = 3600e9
	dropped := span{}
	for name, c := range map[string]struct {
		channels int
		ops      [][]span // each op's channels
		want     []span
	}{
		"first start to last end": {2, [][]span{{{12, 30}, {10, 20}}}, []span{{10, 30}}},
		"no channel count":        {0, [][]span{{{12, 20}, {10, 30}}, {{40, 50}, {0, 0}}}, []span{{10, 30}, dropped}},
		"zero":                    {2, [][]span{{{0, 20}, {10, 20}}}, []span{dropped}},
		"end before start":        {1, [][]span{{{20, 10}}, {{30, 40}}}, []span{dropped, {30, 40}}},
		"absurd length":           {1, [][]span{{{1, 2 * hour}}, {{30, 40}}}, []span{dropped, {30, 40}}},
		"stale twice": {
			1, [][]span{{{50, 60}}, {{10, 20}}, {{50, 60}}, {{60, 70}}}, []span{{50, 60}, dropped, dropped, {60, 70}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := tracingHost(t)
			startRank(t, h, 0, 0)
			for _, channels := range c.ops {
				doAll(h, "group-api 0 1 0 \n coll-api 0 2 1 AllReduce 1 ncclInt8 0 0 \n launch 0 0 1")
				h.Do("coll 0 3 2 AllReduce 1 ncclInt8 RING LL %d", c.channels)
				for channel, run := range channels {
					h.Do("kernel-start 0 4 3 %d %d", channel, run.start)
					h.Do("kernel-stop 4 %d", run.end)
				}
			}
			file := onlyTrace(t, h)
			require.Len(t, file.Ops, len(c.want))
			var nanos, timed uint64
			for i, want := range c.want {
				assert.True(t, file.Ops[i].Ended)
				assert.Equal(t, want, span{file.Ops[i].Start, file.Ops[i].End})
				if want != dropped {
					nanos += want.end - want.start
					timed++
				}
			}
			assert.Equal(t, []uint64{nanos, timed, uint64(len(c.want)) - timed},
				[]uint64{file.Totals[0].Nanos, file.Totals[0].TimedCalls, file.DroppedTimes})
		})
	}
}

func TestGPUTimesRecoverFromOneInTheFuture(t *testing.T) {
	t.Parallel()
	h := tracingHost(t)
	startRank(t, h, 0, 0)
	doAll(h, "play 0 1000000 1 \n play 0 1 100")
	assert.EqualValues(t, 64, onlyTrace(t, h).DroppedTimes)
}

// A recording is a stream of events from real NCCL, as it is replayed to a host.
type recording struct {
	h         *harness.Host
	slots     map[string]int    // by communicator
	dataTypes map[string]string // by the event of a call
	colls     int
}

// replay takes a line such as "31693450 t1 be4f coll event=5 parent=2 AllReduce seq=0 count=8 RING LL channels=2".
func (r *recording) replay(t *testing.T, line string) {
	fields := strings.Fields(line)
	comm, kind := fields[2], fields[3]
	var words []string
	v := map[string]string{}
	for _, field := range fields[4:] {
		if key, value, isPair := strings.Cut(field, "="); isPair {
			v[key] = value
		} else {
			words = append(words, field)
		}
	}
	if kind == "profiler-init" {
		r.slots[comm] = len(r.slots)
		r.h.Do("comm-id %d", r.slots[comm])
	}
	slot := r.slots[comm]
	event := fmt.Sprint(slot, " ", v["event"], " ", v["parent"])
	switch kind {
	case "profiler-init":
		require.Equal(t, "0", r.h.Line("profiler-init %d %s %s 0", slot, v["nodes"], v["ranks"]))
	case "tuner-init":
		require.Equal(t, "0", r.h.Line("init %d %s %s", slot, v["nodes"], v["ranks"]))
	case "group-api":
		r.h.Do("group-api %d %s 0", slot, v["event"])
	case "group-end":
		r.h.Do("stop %s", v["event"])
	case "coll-api":
		r.dataTypes[v["event"]] = words[1]
		r.h.Do("coll-api %s %s %s %s 0 %s", event, words[0], v["count"], words[1], v["captured"])
	case "p2p-api":
		r.h.Do("p2p-api %s", event)
	case "ask":
		collective := map[string]int{"Broadcast": 0, "Reduce": 1, "AllGather": 2, "ReduceScatter": 3, "AllReduce": 4}
		r.h.Do("ask %d %d %s %s %s", slot, collective[words[0]], v["bytes"], v["pipeops"], v["regbuff"])
	case "launch":
		r.h.Do("launch %d 0 %s", slot, v["parent"])
	case "coll":
		dataType := r.dataTypes[v["parent"]]
		if words[0] == "AllGather" || words[0] == "Broadcast" {
			dataType = "ncclInt8"
		}
		r.colls++
		r.h.Do("coll %s %s %s %s %s %s %s", event, words[0], v["count"], dataType, words[1], words[2], v["channels"])
	case "kernel-start":
		r.h.Do("kernel-start %s %s %s", event, v["channel"], v["gpu"])
	case "kernel-stop":
		r.h.Do("kernel-stop %s %s", v["event"], v["gpu"])
	}
}

// replayRecording returns the traces of a recording, under a plan that changes its candidate with each allreduce.
// It is played as rank 0, so that its calls are logged.
func replayRecording(t *testing.T, name string) []*trace.File {
	text, err := os.ReadFile(harness.Shared(t, filepath.Join("traces", name+".txt")))
	require.NoError(t, err)
	plan := twoCandidates()
	plan.Classes[0].Ranks = 2
	plan.Classes[0].Schedule = trial.Schedule{0, 1, 2, 0, 0, 1, 2}
	// The recordings have every event of their broadcasts.
	h := steeredHost(t, "NCCL_ALLGATHERV_ENABLE=0")
	r := recording{h: h, slots: map[string]int{}, dataTypes: map[string]string{}}
	switched := 0
	for line := range strings.Lines(string(text)) {
		r.replay(t, line)
		if len(r.slots) > switched {
			switched = len(r.slots)
			switchNew(t, h, switched, plan, trial.Clock{Calls: everyAllreduce, CallsPerStep: 1})
		}
	}
	files := tracesOf(t, r.h)
	ops := 0
	for _, file := range files {
		ops += len(file.Ops)
	}
	require.Equal(t, r.colls, ops)
	return files
}

func TestRecordedCorners(t *testing.T) {
	t.Parallel()
	// Under 2.28.9, the three replays and the last allreduce follow an alltoall, and have the times of earlier work.
	for release, dropped := range map[string]int{"2.28.9": 4, "2.32.3": 0} {
		t.Run(release, func(t *testing.T) {
			estimating := replayRecording(t, "corners-"+release+".rank0")[0]
			other := replayRecording(t, "corners-"+release+".rank1")[0]
			assert.Equal(t, []int{0, 1, 1, 2, 2, 0, 1}, candidatesOf(estimating))
			assert.Equal(t, []int{0, 1, 2, 2, 0, 1}, candidatesOf(other))
			assert.Equal(t, []uint64{1, 0}, []uint64{estimating.UnlaunchedGroups, other.UnlaunchedGroups})
			assert.Equal(t, hashesOf(estimating), hashesOf(other))
			for _, file := range []*trace.File{estimating, other} {
				assert.EqualValues(t, 4, file.LaunchedGroups)
				assert.EqualValues(t, dropped, file.DroppedTimes)
				for i, op := range file.Ops {
					assert.True(t, op.Ended)
					assert.Equal(t, i < len(file.Ops)-dropped, op.IsTimed(), "op %d", i)
					assert.Equal(t, op.Type == "bfloat16", op.Replayed)
				}
			}
		})
	}
}

func TestRecordedJobsLoseNoTimes(t *testing.T) {
	harness.SkipIfShort(t, "writes long traces")
	t.Parallel()
	for _, name := range []string{"nonblocking-2.28.9.rank0", "ddp.rank0", "ddp.rank1", "fsdp.rank0", "tp-dp.rank3"} {
		t.Run(name, func(t *testing.T) {
			for _, file := range replayRecording(t, name) {
				assert.Zero(t, file.DroppedTimes)
				assert.Zero(t, file.UnlaunchedGroups)
				asked := map[uint64]uint64{}
				for _, ask := range file.Asks {
					asked[ask.Group] += ask.Bytes
				}
				ran := map[uint64]uint64{}
				for _, op := range file.Ops {
					ran[op.Group] += op.Bytes
					assert.True(t, op.IsTimed(), "%+v", op)
					assert.NotEmpty(t, op.Type)
				}
				assert.Equal(t, asked, ran, "ops have the sizes that the tuner was told")
				assert.Len(t, ran, int(file.LaunchedGroups))
			}
		})
	}
}
