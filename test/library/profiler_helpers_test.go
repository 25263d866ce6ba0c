package library_test

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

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

func candidatesOf(file *trace.File) []int {
	var candidates []int
	for _, ask := range file.Asks {
		candidates = append(candidates, ask.Candidate)
	}
	return candidates
}

// tracingHost returns a host that records without a plan.
func tracingHost(t *testing.T) *harness.Host {
	t.Helper()
	return hostWith(t, treeRule, "NCCL_GOTUNER_STATS_DIR="+traceDir)
}

// doAll gives a host each line of a script.
func doAll(h *harness.Host, script string) {
	for line := range strings.Lines(strings.TrimSpace(script)) {
		h.Do("%s", strings.TrimSpace(line))
	}
}
