package library_test

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/test/harness"
)

const (
	planFile = "plan.json"
	traceDir = trial.RecordsFolder
)

var everyAllreduce = trial.Calls{Collective: config.AllReduce, Max: math.MaxUint64}

// twoArms alternates Tree/LL on 4 channels with Ring/LL, over a baseline of Tree/Simple, for 2 nodes and 16 ranks.
func twoArms() trial.Plan {
	return trial.Plan{
		Baseline: trial.RuleSet{Rules: "allreduce,0,max,tree,simple,-1,-1,-1\n", Fallback: "nccl"},
		Capacity: 100,
		Classes: []trial.Class{{
			Nodes: 2, Ranks: 16, Calls: everyAllreduce,
			Clock:    trial.Clock{Calls: everyAllreduce, CallsPerBlock: 2},
			Choices:  []trial.Choice{{Cell: 0, Channels: 4}, {Cell: 3}},
			Schedule: []int{1, 2, 0, 1},
		}},
	}
}

// hostUnder returns a host that has opened the library, with a pinned plan.
func hostUnder(t *testing.T, plan []byte, env ...string) *harness.Host {
	t.Helper()
	planEnv := []string{"NCCL_GOTUNER_PLAN=" + planFile, "NCCL_GOTUNER_FINGERPRINT=" + trial.Pin(plan)}
	h := harness.StartHost(t, harness.Library(t), append(planEnv, env...)...)
	harness.WriteFile(t, h.Dir, planFile, string(plan))
	return h.Open(0)
}

// startRank starts a profiler and a tuner in a slot, for a rank of 16 on 2 nodes.
func startRank(t *testing.T, h *harness.Host, slot, rank int) {
	t.Helper()
	require.Equal(t, harness.Success, h.Number("profiler-init %d 2 16 %d", slot, rank))
	mustInit(t, h, slot)
}

// tracesOf returns a host's traces, by communicator and rank.
func tracesOf(t *testing.T, h *harness.Host) []*trace.File {
	t.Helper()
	files, skipped, err := trace.ReadAll(filepath.Join(h.Dir, traceDir))
	require.NoError(t, err)
	require.Empty(t, skipped)
	slices.SortFunc(files, func(a, b *trace.File) int {
		return cmp.Or(cmp.Compare(a.CommID, b.CommID), cmp.Compare(a.Rank, b.Rank))
	})
	return files
}

func onlyTrace(t *testing.T, h *harness.Host) *trace.File {
	t.Helper()
	files := tracesOf(t, h)
	require.Len(t, files, 1)
	return files[0]
}

func armsOf(file *trace.File) []int {
	var arms []int
	for _, ask := range file.Asks {
		arms = append(arms, ask.Arm)
	}
	return arms
}

func TestTraceOfATrial(t *testing.T) {
	plan := twoArms().Encode()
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
	assert.Equal(t, []int{1, 1, 2, 2, 0, 0, 1, 1, 0, 0}, armsOf(file))
	assert.Equal(t, trace.Ask{Group: 3, Collective: config.AllReduce, Bytes: 12, Offered: 0x3f, Arm: 2}, file.Asks[2])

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
