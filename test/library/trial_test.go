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
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/test/harness"
)

func TestTrialRefusals(t *testing.T) {
	t.Parallel()
	good := twoCandidates().Encode()
	invalid := twoCandidates()
	invalid.Classes[0].Clock.CallsPerBlock = 0
	const startProfiler = "profiler-init 0 2 16 0"
	for name, c := range map[string]struct {
		plan              []byte
		env, script, want string
	}{
		"another plan":    {good, "NCCL_GOTUNER_FINGERPRINT=0123456789abcdef", startProfiler, "pins 0123456789abcdef"},
		"no pin":          {good, "NCCL_GOTUNER_FINGERPRINT=", startProfiler, "must pin the plan"},
		"only the pin":    {good, "NCCL_GOTUNER_PLAN=", startProfiler, "fingerprint mismatch"},
		"no file":         {good, "NCCL_GOTUNER_PLAN=gone", startProfiler, "gone: no such file"},
		"a folder":        {good, "NCCL_GOTUNER_PLAN=.", startProfiler, "not a regular file"},
		"cut short":       {good[:40], "A=", startProfiler, "not a plan"},
		"invalid":         {invalid.Encode(), "A=", startProfiler, "class 0: its clock"},
		"no profiler":     {good, "A=", "mask", "NCCL_PROFILER_PLUGIN"},
		"another comm's":  {good, "A=", startProfiler + "\n comm-id 5", "NCCL_PROFILER_PLUGIN"},
		"another rank's":  {good, "A=", "on-thread " + startProfiler, "NCCL_PROFILER_PLUGIN"},
		"profiler closed": {good, "A=", startProfiler + "\n profiler-finalize 0", "NCCL_PROFILER_PLUGIN"},
		"ABI v3":          {good, "A=", "open 3", "NCCL 2.28 or later"},
		"ABI v4":          {good, "A=", "open 4", "NCCL 2.28 or later"},
	} {
		t.Run(name, func(t *testing.T) {
			h := hostUnder(t, c.plan, c.env)
			doAll(h, c.script)
			requireRefusal(t, h, c.want)
		})
	}
	t.Run("unwritable trace", func(t *testing.T) {
		h := hostUnder(t, good)
		harness.WriteFile(t, h.Dir, traceDir, "in the way")
		h.Do(startProfiler)
		requireRefusal(t, h, "cannot write a trace: mkdir")
	})
	t.Run("full disk", func(t *testing.T) {
		harness.SkipUnlessNative(t)
		h := hostUnder(t, good)
		h.Do("limit %d 64", syscall.RLIMIT_FSIZE)
		h.Do(startProfiler)
		requireRefusal(t, h, "file too large")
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

func TestTrialReplacesTheEnvironmentAndReadsItsPlanOnce(t *testing.T) {
	t.Parallel()
	plan := trial.Plan{Baseline: trial.RuleSet{Fallback: "nccl"}}
	h := hostUnder(t, plan.Encode(), "NCCL_GOTUNER_RULES="+strings.TrimSpace(treeRule), "NCCL_NO_CACHE=ALL")
	startRank(t, h, 0, 0)
	harness.WriteFile(t, h.Dir, planFile, string(twoCandidates().Encode()))
	startRank(t, h, 1, 1)
	assert.Equal(t, untouched, askInGroup(h, 0, "ncclInt8"))
	assert.Equal(t, untouched, askInGroup(h, 1, "ncclInt8"))
	assert.Empty(t, h.Warnings)
}

func TestTrialOfAnAlternative(t *testing.T) {
	t.Parallel()
	plan := twoCandidates()
	plan.Alternative = &trial.RuleSet{Rules: "allreduce,0,max,nvls,simple,8,-1,-1\n", Fallback: "ring-simple"}
	plan.Classes[0].Choices = nil
	plan.Classes[0].Schedule = []int{1, 1}
	h := hostUnder(t, plan.Encode())
	startRank(t, h, 0, 0)
	assert.Equal(t, "nvls/simple (8 ch)", askInGroup(h, 0, "ncclFloat8e4m3"))
	h.Offer(offerAllBut(config.Cell{Algorithm: config.NVLS, Protocol: config.Simple}))
	assert.Equal(t, "tree/simple", askInGroup(h, 0, "ncclFloat8e5m2"))
	assert.Equal(t, ringSimple, askInGroup(h, 0, "ncclInt8"))
	assert.Equal(t, ringSimple, askInGroup(h, 0, "ncclInt8"))
	assert.Equal(t, "tree/simple", askInGroup(h, 0, "ncclInt8"))
	assert.Equal(t, []int{1, 0, 1, 1, 0}, candidatesOf(onlyTrace(t, h)))
}

func TestTrialOutlivesItsTrace(t *testing.T) {
	t.Parallel()
	h := hostUnder(t, twoCandidates().Encode())
	startRank(t, h, 0, 0)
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
	plan.Capacity = 6
	plan.Classes[0].Nodes, plan.Classes[0].Ranks = 1, ranks
	h := hostUnder(t, plan.Encode())
	require.Equal(t, strings.Fields(strings.Repeat("0 ", ranks)), h.Do("init-ranks %d", ranks))
	for rank := range ranks {
		h.Do("play %d 1 %d", rank, ranks-rank)
	}

	files := tracesOf(t, h)
	require.Len(t, files, ranks)
	candidates := []int{1, 1, 2, 2, 0, 0, 1, 1}
	assert.True(t, files[0].Leads)
	assert.Equal(t, candidates[:3], candidatesOf(files[0]), "it keeps the first records that the plan has room for")
	assert.True(t, files[0].IsFull)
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
	plan.Classes[0].Schedule = []int{2, 1, 2}
	// The first call is of fp8. Each inner group ends NCCL's event, and the launch names the first.
	const inner = "p2p-api 0 3 1 Send 1 ncclInt8 0 \n stop 1 \n group-api 0 4 0"
	var files []*trace.File
	for rank, between := range []string{inner, "group-api 0 4 0 \n stop 4"} {
		h := hostUnder(t, plan.Encode())
		startRank(t, h, 0, rank)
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
	plan.Classes[0].Schedule = []int{2, 2}
	const send = "group-api 0 1 0 \n p2p-api 0 3 1 Send 1 ncclInt8 0 \n launch 0 0 1"
	var files []*trace.File
	for rank, between := range []string{send, ""} {
		h := hostUnder(t, plan.Encode())
		startRank(t, h, 0, rank)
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
	plan := twoCandidates()
	plan.Classes[0].Clock.CallsPerBlock = calls
	h := hostUnder(t, plan.Encode())
	startRank(t, h, 0, 0)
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
