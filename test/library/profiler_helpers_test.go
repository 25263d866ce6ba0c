package library_test

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/control"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/test/harness"
)

const traceDir = trial.RecordsFolder

var everyAllreduce = trial.Calls{Collective: config.AllReduce, Max: math.MaxUint64}

// everyTwoAllreduces is the clock of twoCandidates.
var everyTwoAllreduces = trial.Clock{Calls: everyAllreduce, CallsPerStep: 2}

// twoCandidates alternates Tree/LL on 4 channels with Ring/LL, for 2 nodes and 16 ranks.
func twoCandidates() trial.Plan {
	return trial.Plan{Classes: []trial.Class{{
		Nodes: 2, Ranks: 16, Calls: everyAllreduce,
		Choices:  []trial.Choice{{Cell: 0, Channels: 4}, {Cell: 3}},
		Schedule: trial.Schedule{1, 2, 0, 1},
	}}}
}

// steeredHost returns a host that has opened the library, and whose own folder is that of its controller.
// Its allreduces start under Tree/Simple, unless it is given other rules.
func steeredHost(t testing.TB, env ...string) *harness.Host {
	t.Helper()
	const baseline = "allreduce,0,max,tree,simple,*,*,*"
	own := []string{"NCCL_GOTUNER_PLAN=.", "NCCL_GOTUNER_RULES=" + baseline, "NCCL_GOTUNER_FALLBACK=nccl"}
	h := harness.StartHost(t, harness.Library(t), append(own, env...)...)
	require.NoError(t, control.MakeFolder(h.Dir))
	return h.Open(0)
}

// switchNew gives a plan to those of a host's communicators that have had none, before their first collective.
// It takes how many the host has had in all, and a clock for each of the new ones or one for all.
func switchNew(t *testing.T, h *harness.Host, comms int, plan trial.Plan, clocks ...trial.Clock) {
	t.Helper()
	isDeaf := func(file *trace.File) bool { return file.Steering == nil && !file.HasEnded() }
	files := awaitTraces(t, h,
		func(files []*trace.File) bool { return len(files) == comms && !slices.ContainsFunc(files, isDeaf) })

	process := files[0].Process
	proposed := trial.Switch{Plan: plan, Clocks: clocks, Barriers: map[string][]trial.Barrier{}}
	for _, file := range files {
		if !file.HasEnded() && file.Steering.Accepted == 0 {
			barrier := trial.Barrier{Comm: file.Number, Clock: min(1+len(proposed.Barriers[process]), len(clocks))}
			proposed.Barriers[process] = append(proposed.Barriers[process], barrier)
		}
		if file.Leads {
			proposed.Timed = []string{process}
		}
	}

	folder := control.OpenFolder(h.Dir)
	number, err := folder.Propose(proposed)
	require.NoError(t, err)
	isPending := func(file *trace.File) bool { return !file.HasEnded() && file.Steering.Accepted == 0 }
	awaitTraces(t, h, func(files []*trace.File) bool { return !slices.ContainsFunc(files, isPending) })
	require.NoError(t, folder.Decide(number, trial.Commit))
}

// rankOnTrial returns a host with one rank in slot 0, which follows a plan by everyTwoAllreduces.
func rankOnTrial(t *testing.T, rank int, plan trial.Plan, env ...string) *harness.Host {
	t.Helper()
	h := steeredHost(t, env...)
	startRank(t, h, 0, rank)
	switchNew(t, h, 1, plan, everyTwoAllreduces)
	return h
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
	return awaitTraces(t, h, func(files []*trace.File) bool { return len(files) == 1 && isReady(files[0]) })[0]
}

// awaitTraces calls the roll of a host that is steered, as such a rank hardly writes unasked.
func awaitTraces(t *testing.T, h *harness.Host, areReady func([]*trace.File) bool) []*trace.File {
	t.Helper()
	latest := filepath.Join(h.Dir, trial.SwitchesFolder, trial.LatestName)
	// The limit only turns a hang into a failure.
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(5 * time.Millisecond) {
		if files := tracesSoFar(t, h); areReady(files) {
			return files
		}
		if text, err := os.ReadFile(latest); err == nil && len(text) > 5 {
			require.NoError(t, os.WriteFile(latest, fmt.Appendf(text[:5], " %d\n", time.Now().UnixNano()), 0o666))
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
