package library_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/control"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/test/harness"
)

func TestARankThatCannotBeSteeredKeepsItsRulesAndSaysWhy(t *testing.T) {
	t.Parallel()
	const startProfiler = "profiler-init 0 2 16 0"
	requireBaseline := func(t *testing.T, h *harness.Host, reason string) {
		mustInit(t, h, 0)
		assert.Contains(t, strings.Join(h.Warnings, ""), reason)
		assert.Equal(t, "tree/simple", allreduce(h, 0, 1))
		doAll(h, "finalize 0 \n profiler-finalize 0")
	}
	for name, c := range map[string]struct{ script, want string }{
		"no profiler":     {"mask", "NCCL_PROFILER_PLUGIN"},
		"another comm's":  {startProfiler + "\n comm-id 5", "NCCL_PROFILER_PLUGIN"},
		"another rank's":  {"on-thread " + startProfiler, "NCCL_PROFILER_PLUGIN"},
		"profiler closed": {startProfiler + "\n profiler-finalize 0", "NCCL_PROFILER_PLUGIN"},
		"ABI v3":          {"open 3", "NCCL 2.28 or later"},
		"ABI v4":          {"open 4", "NCCL 2.28 or later"},
	} {
		t.Run(name, func(t *testing.T) {
			h := steeredHost(t, "NCCL_GOTUNER_OWNER=tag")
			doAll(h, c.script)
			requireBaseline(t, h, c.want)
			assert.Contains(t, control.OpenFolder(h.Dir).Refusal("tag"), c.want)
		})
	}

	t.Run("no mount", func(t *testing.T) {
		h := steeredHost(t, "NCCL_GOTUNER_PLAN=unmounted")
		h.Do(startProfiler)
		requireBaseline(t, h, "no such file")
		assert.NoDirExists(t, filepath.Join(h.Dir, "unmounted"))
	})
	t.Run("full disk", func(t *testing.T) {
		harness.SkipUnlessNative(t)
		h := steeredHost(t)
		h.Do("limit %d 64", syscall.RLIMIT_FSIZE)
		h.Do(startProfiler)
		requireBaseline(t, h, "file too large")
		left, err := trace.List(h.Dir + "/" + traceDir)
		require.NoError(t, err)
		assert.Empty(t, left)
	})
}

func requireRefusal(t *testing.T, h *harness.Host, reason string) {
	t.Helper()
	require.Equal(t, harness.InvalidUsage, h.Init(0, 2, 16))
	assert.Contains(t, h.Warnings[len(h.Warnings)-1], reason)
	doAll(h, "finalize 0 \n profiler-finalize 0")
}

// askInGroup calls, asks about and launches one allreduce, and returns the answer.
func askInGroup(h *harness.Host, slot int, dataType string) string {
	h.Do("group-api %d 1 0", slot)
	h.Do("coll-api %d 2 1 AllReduce 1 %s 0 0", slot, dataType)
	defer h.Do("launch %d 0 1", slot)
	return allreduce(h, slot, 1)
}

func TestTrialOfARival(t *testing.T) {
	t.Parallel()
	const rules = "allreduce,0,max,nvls,simple,8,*,*\n*,0,max,ring,simple,*,*,*\n"
	h := rankOnTrial(t, 0, trial.Plan{Rival: &trial.Rival{Rules: rules, Schedule: trial.Schedule{1, 1, 0}}})
	assert.Equal(t, "nvls/simple (8 ch)", askInGroup(h, 0, "ncclFloat8e4m3"))
	h.Offer(offerAllBut(config.Cell{Algorithm: config.NVLS, Protocol: config.Simple}))
	assert.Equal(t, "tree/simple", askInGroup(h, 0, "ncclFloat8e5m2"))
	assert.Equal(t, ringSimple, askInGroup(h, 0, "ncclInt8"))
	assert.Equal(t, ringSimple, askInGroup(h, 0, "ncclInt8"))
	assert.Equal(t, "tree/simple", askInGroup(h, 0, "ncclInt8"))

	file := onlyTrace(t, h)
	assert.Equal(t, []int{1, 0, 1, 1, 0}, candidatesOf(file))
	assert.Equal(t, trace.NoClass, file.Asks[1].Class, "the rival has no say in that call")
	assert.Equal(t, trial.RivalClass, file.Asks[4].Class)
}

func TestCandidatesAreTriedOverTheStandingRules(t *testing.T) {
	t.Parallel()
	plan := twoCandidates()
	plan.Standing, plan.Classes[0].Schedule = "allreduce,0,max,ring,ll128,*,*,*\n", trial.Schedule{2}
	h := rankOnTrial(t, 0, plan)
	for _, want := range []string{"ring/ll", "ring/ll", "ring/ll128", "ring/ll128"} {
		assert.Equal(t, want, askInGroup(h, 0, "ncclInt8"))
	}
}

func TestTrialOutlivesItsTrace(t *testing.T) {
	t.Parallel()
	h := rankOnTrial(t, 0, twoCandidates())
	h.Do("play 0 1 2")
	require.NoError(t, os.Rename(filepath.Join(h.Dir, traceDir), filepath.Join(h.Dir, "gone")))
	assert.Equal(t, "ring/ll", askInGroup(h, 0, "ncclInt8"))
	h.Do("play 0 3 3")
	assert.Equal(t, "tree/ll (4 ch)", askInGroup(h, 0, "ncclInt8"))
	doAll(h, "finalize 0 \n profiler-finalize 0")
}

func TestTrialWithSeveralRanksInOneProcess(t *testing.T) {
	t.Parallel()
	const ranks = 8
	plan := twoCandidates()
	plan.Classes[0].Nodes, plan.Classes[0].Ranks = 1, ranks
	h := steeredHost(t)
	require.Equal(t, strings.Fields(strings.Repeat("0 ", ranks)), h.Do("init-ranks %d", ranks))
	switchNew(t, h, ranks, plan, everyTwoAllreduces)
	for rank := range ranks {
		h.Do("play %d 1 %d", rank, ranks-rank)
	}

	files := tracesOf(t, h)
	require.Len(t, files, ranks)
	candidates := []int{1, 1, 2, 2, 0, 0, 1, 1}
	assert.True(t, files[0].Leads)
	assert.Equal(t, candidates, candidatesOf(files[0]))
	for _, file := range files[1:] {
		assert.False(t, file.Leads)
		assert.Equal(t, files[0].Process, file.Process)
		assert.EqualValues(t, ranks-file.Rank, file.LaunchedGroups)
		assert.Empty(t, file.Asks, "one rank of a communicator is enough to time")
	}
}

func TestAGroupWithInnerGroupsCountsOnceAndKeepsItsGuard(t *testing.T) {
	t.Parallel()
	plan := twoCandidates()
	plan.Classes[0].Schedule = trial.Schedule{2, 1, 2}
	// The first call is of fp8. Each inner group ends NCCL's event, and the launch names the first.
	const inner = "p2p-api 0 3 1 Send 1 ncclInt8 0 \n stop 1 \n group-api 0 4 0"
	var files []*trace.File
	for rank, between := range []string{inner, "group-api 0 4 0 \n stop 4"} {
		h := rankOnTrial(t, rank, plan)
		doAll(h, "group-api 0 1 0 \n coll-api 0 2 1 AllReduce 4 ncclFloat8e4m3 0 0 \n"+between)
		h.Do("coll-api 0 2 %d AllReduce 4 ncclInt8 0 0", []int{4, 1}[rank])
		assert.Equal(t, "tree/simple", allreduce(h, 0, 8), "Ring is scheduled, and the group reduces fp8")
		h.Do("launch 0 0 1")
		assert.Equal(t, "tree/ll (4 ch)", askInGroup(h, 0, "ncclInt8"), "both calls have advanced the clock")
		files = append(files, onlyTrace(t, h))
	}
	assert.Len(t, hashesOf(files[0]), 2)
	assert.Equal(t, hashesOf(files[0]), hashesOf(files[1]))
}

func TestACallThatBypassedTheTunerGuardsAllRanksAlike(t *testing.T) {
	t.Parallel()
	plan := twoCandidates()
	plan.Classes[0].Schedule = trial.Schedule{2, 2}
	const send = "group-api 0 1 0 \n p2p-api 0 3 1 Send 1 ncclInt8 0 \n launch 0 0 1"
	var files []*trace.File
	for rank, between := range []string{send, ""} {
		h := rankOnTrial(t, rank, plan)
		doAll(h, "group-api 0 1 0 \n coll-api 0 2 1 AllReduce 4 ncclFloat8e4m3 0 0 \n stop 1 \n"+between)
		assert.Equal(t, "tree/simple", askInGroup(h, 0, "ncclInt8"), "rank %d", rank)
		assert.Equal(t, "ring/ll", askInGroup(h, 0, "ncclInt8"), "rank %d", rank)
		files = append(files, onlyTrace(t, h))
	}
	assert.Equal(t, hashesOf(files[0]), hashesOf(files[1]))
}

func TestAGroupOfMoreCallsThanAreHeldCountsThemAll(t *testing.T) {
	t.Parallel()
	const calls = 300
	h := steeredHost(t)
	startRank(t, h, 0, 0)
	switchNew(t, h, 1, twoCandidates(), trial.Clock{Calls: everyAllreduce, CallsPerStep: calls})
	for range calls {
		doAll(h, "group-api 0 1 0 \n coll-api 0 2 1 AllReduce 1 ncclInt8 0 0")
	}
	assert.Equal(t, "tree/ll (4 ch)", allreduce(h, 0, calls))
	h.Do("launch 0 0 1")
	assert.Equal(t, "ring/ll", askInGroup(h, 0, "ncclInt8"))
}

func TestCheckpointsTellSequencesApart(t *testing.T) {
	t.Parallel()
	const first = "group-api 0 1 0 \n coll-api 0 2 1 Reduce 4 ncclInt32 0 0 \n"
	const launch, next = "launch 0 0 1 \n", "launch 0 0 1 \n group-api 0 1 0 \n"
	second := func(call string) string { return "coll-api 0 2 1 " + call + " 0 \n" }
	same := second("Reduce 4 ncclInt32 0")
	h := tracingHost(t)
	scripts := []string{
		first + same + next + same + launch,
		first + next + same + same + launch,
		first + next + same + launch,
		first + next + second("Reduce 8 ncclInt32 0") + launch,
		first + next + second("Reduce 4 ncclFloat32 0") + launch,
		first + next + second("Reduce 4 ncclInt32 1") + launch,
		first + next + second("AllReduce 4 ncclInt32 0") + launch,
	}
	for rank, script := range scripts {
		h.Do("profiler-init 0 2 16 %d", rank)
		doAll(h, script+"profiler-finalize 0")
	}
	hashes := map[uint64]bool{}
	for _, file := range tracesOf(t, h) {
		require.Len(t, file.Checkpoints, 2)
		hashes[file.Checkpoints[1].Hash] = true
	}
	assert.Len(t, hashes, len(scripts))
}
