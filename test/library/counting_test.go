package library_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/test/harness"
)

const ringLLForGood = "allreduce,0,max,ring,ll,*,*,*\n"

// ask returns NCCL's result of a call to the tuner.
func ask(h *harness.Host, collective config.Collective, bytes int) string {
	return strings.Fields(h.Line("ask 0 %d %d 1 0", collective, bytes))[0]
}

func TestRanksCountAlikeIfOnlyOneReportsTheLaunchOfABroadcast(t *testing.T) {
	t.Parallel()
	var files []*trace.File
	for rank, send := range []string{"p2p-api 0 3 1 Send 1 ncclInt8 0", "mask"} {
		h := steeredHost(t)
		h.Do("caller 23203 %s", harness.Fake(t, "libnccl.so"))
		startRank(t, h, 0, rank)
		switchNew(t, h, 1, twoCandidates(), everyTwoAllreduces)
		for _, want := range []string{"tree/ll (4 ch)", "tree/ll (4 ch)", "ring/ll"} {
			doAll(h, "group-api 0 1 0 \n coll-api 0 2 1 Broadcast 4 ncclInt8 0 0 \n"+send)
			require.Equal(t, "0", ask(h, config.Broadcast, 4))
			if rank == 0 {
				h.Do("launch 0 0 1")
			}
			assert.Equal(t, want, askInGroup(h, 0, "ncclInt8"))
		}
		files = append(files, awaitTrace(t, h, func(file *trace.File) bool { return file.LaunchedGroups == 3 }))
	}
	assert.Equal(t, hashesOf(files[0]), hashesOf(files[1]))
	assert.Equal(t, files[0].Steering.Launched, files[1].Steering.Launched)
	assert.Zero(t, files[1].UnlaunchedGroups, "a broadcast is no estimate")
	assert.Equal(t, config.Broadcast, files[0].Totals[0].Collective)
}

func TestBroadcastsCountWhereTheirLaunchIsReported(t *testing.T) {
	t.Parallel()
	for release, variable := range map[int]string{22809: "A=", 23203: "NCCL_ALLGATHERV_ENABLE=0"} {
		h := steeredHost(t, variable)
		h.Do("caller %d %s", release, harness.Fake(t, "libnccl.so"))
		startRank(t, h, 0, 0)
		doAll(h, "group-api 0 1 0 \n coll-api 0 2 1 Broadcast 4 ncclInt8 0 0")
		ask(h, config.Broadcast, 4)
		h.Do("launch 0 0 1")
		assert.EqualValues(t, 1, onlyTrace(t, h).LaunchedGroups)
	}
}

func TestSwitchedRulesLeaveGroupedBroadcastsAloneWhereThoseCouldCrash(t *testing.T) {
	t.Parallel()
	h := steeredHost(t)
	h.Do("caller %d %s", affectedRelease, harness.Fake(t, "libnccl.so"))
	startRank(t, h, 0, 0)
	switchNew(t, h, 1, trial.Plan{Standing: "allgather,0,max,ring,simple,16,*,*\n"})
	for called, channels := range map[string]uint8{"Broadcast": 0, "AllGather": 16} {
		doAll(h, "group-api 0 1 0 \n coll-api 0 2 1 "+called+" 4 ncclInt8 0 0")
		assert.Equal(t, channels, h.ParseAnswer(h.Line("ask 0 %d 64 1 0", config.AllGather)).Channels, called)
		h.Do("launch 0 0 1")
	}
}

// loseEvents has the ways in which a rank can learn that NCCL no longer reports its calls.
var loseEvents = map[string]string{
	"the mask is changed": "set-mask 0 \n group-api 0 1 0 \n coll-api 0 2 1 AllReduce 1 ncclInt8 0 0",
	"the calls only stop": "mask",
}

func TestARankWhoseEventsStopNeverChoosesFromAStaleCount(t *testing.T) {
	t.Parallel()
	for name, script := range loseEvents {
		t.Run(name, func(t *testing.T) {
			h := rankOnTrial(t, 0, twoCandidates())
			askInGroup(h, 0, "ncclInt8")
			doAll(h, script)
			assert.NotEqual(t, "0", ask(h, config.AllReduce, 1))
			assert.Contains(t, h.Warnings[len(h.Warnings)-1], "stopped reporting its events")
		})
	}
}

func TestARankWhoseEventsStopKeepsRulesThatNeedNoCountAndDeclinesAllSwitches(t *testing.T) {
	t.Parallel()
	for name, script := range loseEvents {
		t.Run(name, func(t *testing.T) {
			r := startSteeredRank(t)
			r.commit(r.accept(2))
			askInGroup(r.Host, 0, "ncclInt8")
			doAll(r.Host, script)
			assert.Equal(t, switchedAnswer, allreduce(r.Host, 0, 1))

			number := r.propose(1000)
			awaitTrace(t, r.Host, func(file *trace.File) bool {
				return file.HasLostEvents && r.folder.Outcome(number) == trial.Abort
			})
		})
	}
}

func TestARankWhoseEventsStopBeforeItsBarrierFails(t *testing.T) {
	r := startSteeredRank(t)
	r.commit(r.accept(10))
	r.Do("set-mask 0")
	assert.NotEqual(t, "0", ask(r.Host, config.AllReduce, 1))
}

func TestNCCLMayAskTwiceAboutOneCall(t *testing.T) {
	t.Parallel()
	h := rankOnTrial(t, 0, twoCandidates())
	doAll(h, "group-api 0 1 0 \n coll-api 0 2 1 AllReduce 4 ncclInt8 0 0")
	assert.Equal(t, allreduce(h, 0, 4), allreduce(h, 0, 4))
}
