package library_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/match"
	"gotuner/test/harness"
)

// The job of TestRanksAgree has two communicators of one shape, and one of another.
var jobShapes = []match.Comm{{Nodes: 2, Ranks: 16}, {Nodes: 2, Ranks: 16}, {Nodes: 1, Ranks: 4}}

var (
	jobCollectives = []config.Collective{config.AllReduce, config.AllGather}
	ncclNames      = map[config.Collective]string{config.AllReduce: "AllReduce", config.AllGather: "AllGather"}
	jobBaseline    = config.Choice{Cell: config.Cell{Algorithm: config.PAT, Protocol: config.Simple}}
	neverOffered   = config.CellAt(1)
)

// largestCount is the most elements in a call. Each has one byte.
const largestCount = 64

type jobCall struct {
	comm       int
	collective config.Collective
	count      uint64
	isFP8      bool
}

func (c jobCall) bytes() uint64 {
	if c.collective == config.AllGather {
		return c.count * uint64(jobShapes[c.comm].Ranks)
	}
	return c.count
}

func (c jobCall) String() string {
	dataType := "ncclInt8"
	if c.isFP8 {
		dataType = "ncclFloat8e4m3"
	}
	return fmt.Sprint(ncclNames[c.collective], " ", c.count, " ", dataType)
}

type jobGroup struct {
	calls      []jobCall
	isCaptured bool
}

func pick[T any](random *rand.Rand, values []T) T { return values[random.IntN(len(values))] }

func randomGroup(random *rand.Rand) jobGroup {
	group := jobGroup{isCaptured: random.IntN(10) == 0}
	for range pick(random, []int{1, 1, 2, 5}) {
		group.calls = append(group.calls, jobCall{
			comm:       random.IntN(len(jobShapes)),
			collective: pick(random, jobCollectives),
			count:      1 + random.Uint64N(largestCount),
			isFP8:      random.IntN(8) == 0,
		})
	}
	return group
}

// randomPlan also returns a clock for each communicator.
func randomPlan(random *rand.Rand) (plan trial.Plan, clocks []trial.Clock) {
	randomCalls := func() trial.Calls {
		smallest := random.Uint64N(largestCount / 2)
		return trial.Calls{Collective: pick(random, jobCollectives), Min: smallest, Max: smallest << random.IntN(8)}
	}
	for range jobShapes {
		calls := trial.Calls{Collective: pick(random, jobCollectives), Min: random.Uint64N(largestCount / 2), Max: 700}
		clocks = append(clocks,
			trial.Clock{Calls: calls, Offset: random.Uint64N(3), CallsPerStep: 1 + 2*random.Float64()})
	}
	for range 12 {
		shape := pick(random, jobShapes)
		class := trial.Class{Nodes: shape.Nodes, Ranks: shape.Ranks, Calls: randomCalls()}
		for cell := range 6 {
			class.Choices = append(class.Choices, trial.Choice{Cell: cell, Channels: uint8(random.IntN(65))})
		}
		for range 5 + random.IntN(20) {
			class.Schedule = append(class.Schedule, uint8(random.IntN(1+len(class.Choices))+trial.Pilot*random.IntN(2)))
			class.PilotSkips = 1 << 15
		}
		plan.Classes = append(plan.Classes, class)
	}
	return plan, clocks
}

// wantedAnswer follows the definitions in package trial.
func wantedAnswer(plan trial.Plan, clock trial.Clock, earlier []jobGroup, group jobGroup, asked jobCall) config.Choice {
	index := slices.IndexFunc(plan.Classes, func(class trial.Class) bool {
		hasShape := match.Comm{Nodes: class.Nodes, Ranks: class.Ranks} == jobShapes[asked.comm]
		return hasShape && class.Contains(asked.collective, asked.bytes())
	})
	if index < 0 || group.isCaptured {
		return jobBaseline
	}
	class := plan.Classes[index]
	var launched trace.Steering
	for _, before := range earlier {
		for _, c := range before.calls {
			if !before.isCaptured && c.comm == asked.comm {
				launched.Count(c.collective, c.bytes())
			}
		}
	}
	candidate := class.Candidate(clock.Entry(class.Schedule, launched.Tally(clock.Calls)), launched.Tally(class.Calls))
	if candidate == trial.StandingCandidate {
		return jobBaseline
	}
	choice := class.Choices[candidate-1]
	cell := config.CellAt(choice.Cell)
	reducesFP8 := slices.ContainsFunc(group.calls, func(c jobCall) bool {
		return c.comm == asked.comm && c.isFP8 && c.collective == config.AllReduce
	})
	if cell == neverOffered || (cell.Algorithm == config.Ring && reducesFP8) {
		return jobBaseline
	}
	return config.Choice{Cell: cell, Channels: choice.Channels}
}

// A jobRank plays the job's groups, among events that only it has.
type jobRank struct {
	h          *harness.Host
	random     *rand.Rand
	lastHandle int
	lateEvents []string // of collectives that were launched
	replays    []string
	estimates  bool
}

func (r *jobRank) sometimes() bool { return r.random.IntN(4) == 0 }

func (r *jobRank) start(kind string, comm, parent int, details string) (handle int) {
	r.lastHandle++
	r.h.Do("%s %d %d %d %s", kind, comm, r.lastHandle, parent, details)
	return r.lastHandle
}

// disturb does what may happen at any time.
func (r *jobRank) disturb() {
	if r.sometimes() {
		r.h.Do("ask %d %d %d 0 0", r.random.IntN(len(jobShapes)), config.AllReduce, 1+r.random.IntN(largestCount))
	}
	if r.sometimes() && len(r.replays) > 0 {
		r.h.Do("on-thread %s", pick(r.random, r.replays))
	}
	for len(r.lateEvents) > 0 && r.random.IntN(2) == 0 {
		r.h.Do("%s", r.lateEvents[0])
		r.lateEvents = r.lateEvents[1:]
	}
}

// betweenGroups plays groups that launch no collective.
func (r *jobRank) betweenGroups() {
	if r.estimates && r.sometimes() {
		r.play(randomGroup(r.random), false)
	}
	if r.sometimes() {
		comm := r.random.IntN(len(jobShapes))
		group := r.start("group-api", comm, 0, "")
		r.start("p2p-api", comm, group, "")
		if r.sometimes() {
			// The copy engines run this one, so NCCL neither asks about it nor reports its launch.
			r.start("coll-api", comm, group, "AllGather 4 ncclInt8 0 0")
		}
		r.start("launch", comm, group, "")
	}
}

// play returns the answer to each of a group's calls.
func (r *jobRank) play(group jobGroup, launches bool) []config.Choice {
	first := group.calls[0].comm
	if r.sometimes() {
		first = r.random.IntN(len(jobShapes))
	}
	handle := r.start("group-api", first, 0, "")
	captured := map[bool]int{true: 1}[group.isCaptured]
	r.start("p2p-api", first, handle, fmt.Sprint("Send 1 ncclInt8 ", captured))
	var ops []string
	handles := make([]int, len(group.calls)) // of their group events
	firstHandle := handle
	for i, c := range group.calls {
		if r.sometimes() {
			// An inner group ends the event, and the next call begins another.
			r.start("p2p-api", c.comm, handle, fmt.Sprint("Send 1 ncclInt8 ", captured))
			r.h.Do("stop %d", handle)
			handle = r.start("group-api", c.comm, 0, "")
		}
		handles[i] = handle
		called := r.start("coll-api", c.comm, handle, fmt.Sprint(c, " 0 ", captured))
		ops = append(ops, fmt.Sprintf("coll %d 0 %d %s RING LL 1", c.comm, called, c))
		r.disturb()
	}

	thread := ""
	if r.sometimes() {
		r.h.Do("stop %d", handle)
		thread = "on-thread "
	}
	answers := make([]config.Choice, len(group.calls))
	for _, i := range r.random.Perm(len(group.calls)) {
		c := group.calls[i]
		answers[i] = r.h.ParseAnswer(r.h.Line("%sask %d %d %d 1 0", thread, c.comm, c.collective, c.bytes()))
		r.disturb()
		if launches {
			r.h.Do("%slaunch %d 0 %d", thread, c.comm, handles[i])
		}
	}
	if launches {
		r.h.Do("%slaunch %d 0 %d", thread, first, firstHandle)
		if group.isCaptured {
			r.replays = append(r.replays, ops...)
		} else {
			r.lateEvents = append(r.lateEvents, ops...)
		}
	}
	return answers
}

func TestRanksAgree(t *testing.T) {
	t.Parallel()
	const ranks, groups = 3, 100
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, ranks))
			plan, clocks := randomPlan(random)
			var job []jobGroup
			for range groups {
				job = append(job, randomGroup(random))
			}

			var hosts []*harness.Host
			distinct := map[config.Choice]bool{}
			for rank := range ranks {
				h := steeredHost(t, "NCCL_GOTUNER_RULES=*,0,max,pat,simple,*,*,*")
				hosts = append(hosts, h)
				h.Offer(offerAllBut(neverOffered))
				for comm, shape := range jobShapes {
					h.Do("comm-id %d", comm)
					h.Do("profiler-init %d %d %d %d", comm, shape.Nodes, shape.Ranks, rank)
					require.Equal(t, harness.Success, h.Init(comm, shape.Nodes, shape.Ranks), h.Warnings)
				}
				switchNew(t, h, len(jobShapes), plan, clocks...)

				r := jobRank{h: h, random: rand.New(rand.NewPCG(seed, uint64(rank))), estimates: rank == 0}
				for i, group := range job {
					r.betweenGroups()
					for j, answer := range r.play(group, true) {
						want := wantedAnswer(plan, clocks[group.calls[j].comm], job[:i], group, group.calls[j])
						require.Equal(t, want, answer, "rank %d, group %d, call %d", rank, i, j)
						distinct[answer] = true
					}
				}
			}
			assert.Greater(t, len(distinct), 4, "the job must try several candidates")
			for comm, first := range tracesOf(t, hosts[0]) {
				require.NotEmpty(t, first.Checkpoints)
				for _, h := range hosts[1:] {
					other := tracesOf(t, h)[comm]
					assert.Equal(t, hashesOf(first), hashesOf(other))
					assert.Equal(t, first.LaunchedGroups, other.LaunchedGroups)
				}
			}
		})
	}
}
