package library_test

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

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

// twoCandidates alternates Tree/LL on 4 channels with Ring/LL, over a baseline of Tree/Simple, for 2 nodes and 16
// ranks.
func twoCandidates() trial.Plan {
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
func hostUnder(t testing.TB, plan []byte, env ...string) *harness.Host {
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

// tracesOf has a host exit, which writes all that it has recorded, and returns its files by communicator and rank.
func tracesOf(t *testing.T, h *harness.Host) []*trace.File {
	t.Helper()
	h.End()
	return tracesSoFar(t, h)
}

// awaitTrace returns the only file of a host that is still running, once that meets a condition.
func awaitTrace(t *testing.T, h *harness.Host, isReady func(*trace.File) bool) *trace.File {
	t.Helper()
	// The limit only turns a hang into a failure.
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(5 * time.Millisecond) {
		if files := tracesSoFar(t, h); len(files) == 1 && isReady(files[0]) {
			return files[0]
		}
	}
	require.FailNow(t, "the trace never showed it")
	return nil
}

func tracesSoFar(t *testing.T, h *harness.Host) []*trace.File {
	t.Helper()
	files, skipped, err := trace.ReadAll(filepath.Join(h.Dir, traceDir), trace.Read)
	require.NoError(t, err)
	require.Empty(t, skipped)
	slices.SortStableFunc(files, func(a, b *trace.File) int {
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

func candidatesOf(file *trace.File) []int {
	var candidates []int
	for _, ask := range file.Asks {
		candidates = append(candidates, ask.Candidate)
	}
	return candidates
}

// tracingHost returns a host that records without a plan.
func tracingHost(t *testing.T, env ...string) *harness.Host {
	t.Helper()
	return hostWith(t, treeRule, append(env, "NCCL_GOTUNER_STATS_DIR="+traceDir)...)
}

// withDriver loads the fake CUDA driver.
func withDriver(t *testing.T, h *harness.Host) *harness.Host {
	t.Helper()
	require.Empty(t, h.Do("load %s", harness.Fake(t, "libcuda.so.1")))
	return h
}

// withoutHostTimes returns ops that can be compared with what a test expects.
func withoutHostTimes(ops []trace.Op) []trace.Op {
	for i := range ops {
		ops[i].Noted = 0
	}
	return ops
}

func hashesOf(file *trace.File) map[uint64]uint64 {
	hashes := map[uint64]uint64{}
	for _, checkpoint := range file.Checkpoints {
		hashes[checkpoint.Groups] = checkpoint.Hash
	}
	return hashes
}

// doAll gives a host each line of a script.
func doAll(h *harness.Host, script string) {
	for line := range strings.Lines(strings.TrimSpace(script)) {
		h.Do("%s", strings.TrimSpace(line))
	}
}
