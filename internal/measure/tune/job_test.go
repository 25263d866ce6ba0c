package tune_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/tune"
	"gotuner/match"
)

// A job simulates the traces of two communicators of one shape. A step has four small allreduces on the first, and
// an allgather and two large allreduces on the second. NCCL offers ring and tree, and picks ring/simple
// with 16 channels.
type job struct {
	t      *testing.T
	random *rand.Rand

	// effect returns the share of the step that a choice saves if it decides all calls of a size.
	effect               func(bytes uint64, choice string) float64
	noise, drift, stalls float64
	treeStalls           float64       // what tree/simple for the large allreduce adds to the chance of a stall
	clash                float64       // the share that a step loses if tree/simple runs for both sizes of allreduce
	wander               float64       // a deviation that lasts for several steps, as a GPU's clock rate has
	hostStep             time.Duration // how long a step takes on the world's clock
	dataType             trace.DataType
	stepsPerLaunch       int                                 // 0 for no end
	fails                func(choice string) tune.EndingKind // at a call
	stepsAhead           int                                 // that the host asks for after its GPU has failed
	editTraces           func(files []*trace.File) []*trace.File

	// lifetime, unless it is nil, says after how many steps the next launch crashes.
	lifetime func() int
	// afterStep, unless it is nil, can disturb the tuning.
	afterStep func()

	world
	steps    int
	launches int
	parsed   map[string]*config.File
	ran      map[string]bool // the choices
}

const (
	small = 1 << 20
	large = 32 << 20
	// NCCL's choice, as a rule that asks for it says.
	usual          = "ring/simple"
	stepNanos      = 50e6
	simulatedRanks = 4
)

type simulatedCall struct {
	comm       int
	collective config.Collective
	bytes      uint64
	perStep    float64
}

var stepCalls = []simulatedCall{
	{1, config.AllGather, 8 << 20, 1},
	{0, config.AllReduce, small, 4}, {0, config.AllReduce, small, 4},
	{0, config.AllReduce, small, 4}, {1, config.AllReduce, large, 2},
	{0, config.AllReduce, small, 4}, {1, config.AllReduce, large, 2},
}

// gainOf makes one choice gain for the large allreduces. The others lose, apart from a few that change nothing.
func gainOf(gain float64) func(uint64, string) float64 {
	return func(bytes uint64, choice string) float64 {
		switch {
		case bytes == large && choice == "tree/simple":
			return gain
		case choice == usual, strings.HasSuffix(choice, "(8 ch)"), bytes == small && strings.HasPrefix(choice, "ring"):
			return 0
		case bytes == large && strings.HasSuffix(choice, "/ll"):
			return -0.3
		}
		return -0.02
	}
}

const trueRule = "allreduce,27M,38M,tree,simple,*,2,4"

func newJob(t *testing.T, seed uint64) (*job, *tune.Options) {
	j := &job{
		t: t, random: rand.New(rand.NewPCG(seed, 2)), effect: gainOf(0.03), noise: 0.005, dataType: "bfloat16",
		hostStep: 10 * time.Millisecond, ran: map[string]bool{}, parsed: map[string]*config.File{},
	}
	j.now = time.Now()
	return j, &tune.Options{
		Dir: t.TempDir(), Command: []string{"train"}, Plugin: "libgotuner.so", Baseline: tune.NCCLsChoice(),
		MinGain: 0.01, Timeout: time.Minute, Patience: 10 * time.Second, Progress: io.Discard, World: j,
	}
}

func mustTune(t *testing.T, options *tune.Options) *report.Tuning {
	t.Helper()
	result, err := tune.Run(t.Context(), options)
	require.NoError(t, err)
	return result
}

// A run is one launch of a job. All its ranks decide alike, so it plays only the first.
type run struct {
	*job
	variables map[string]string
	exit      context.CancelCauseFunc
	comms     [2]*simulatedComm
	// ending has a kind once the run makes no more steps. Its ranks then write no more after diedAt, unless they hang.
	ending tune.EndingKind
	diedAt time.Time

	made, crashesAfter int // steps
	group              uint64
	gpuNanos           float64
	level              float64 // drifts
	wandered           float64
}

// A simulatedComm has the first rank's calls, and does what the plugin's gate does.
type simulatedComm struct {
	*trace.File
	counts  trace.Steering
	offered []offer
	passed  offer
}

type offer struct {
	number  int
	barrier trial.Barrier
}

func (j *job) newRun(variables []string, exit context.CancelCauseFunc) *run {
	j.launches++
	r := &run{job: j, exit: exit, variables: map[string]string{}, gpuNanos: 1e15, crashesAfter: math.MaxInt}
	for _, variable := range variables {
		key, value, _ := strings.Cut(variable, "=")
		r.variables[key] = value
	}
	if j.lifetime != nil {
		r.crashesAfter = j.lifetime()
	}
	for i := range r.comms {
		file := &trace.File{Format: 3, Number: uint64(i), Leads: true, HasTuner: true, Path: r.pathOf(0)}
		file.Description = trace.Description{
			Host:    "simulated",
			Process: r.processOf(0),
			CommID:  fmt.Sprint(j.launches, "-", i),
			Nodes:   2,
			Ranks:   simulatedRanks,
			Pin:     r.variables["NCCL_GOTUNER_FINGERPRINT"],
			Owner:   r.variables["NCCL_GOTUNER_OWNER"],
			Created: j.now,
		}
		r.comms[i] = &simulatedComm{File: file}
	}
	return r
}

func (r *run) processOf(rank int) string {
	return fmt.Sprint(r.variables["NCCL_GOTUNER_OWNER"], "-", rank)
}

func (r *run) pathOf(rank int) string {
	return filepath.Join(r.variables["NCCL_GOTUNER_PLAN"], "records", r.processOf(rank))
}

// advance makes the next step, and ends the run if that is due.
func (r *run) advance() {
	r.made++
	r.ending = r.step(r.made)
	if r.ending == "" && r.made == r.stepsPerLaunch {
		r.ending = tune.Finished
	}
	if r.ending != "" && r.ending != tune.Hung {
		r.diedAt = r.now
		r.exit(tune.Ending{Kind: r.ending, Problem: string(r.ending)})
	}
	if r.afterStep != nil {
		r.afterStep()
	}
}

// outlines returns the states of all ranks, which answer a roll call at once.
func (r *run) outlines() (files []*trace.File) {
	for _, comm := range r.comms {
		comm.Written = trace.HostTimeOf(cmp.Or(r.diedAt, r.now))
		if r.ending == tune.Finished || r.ending == tune.Enough {
			comm.Written, comm.HasExited = trace.Forever, true
		}
		for rank := range simulatedRanks {
			file := *comm.File
			file.Rank, file.Process, file.Path, file.Leads = rank, r.processOf(rank), r.pathOf(rank), rank == 0
			file.Steering, file.Ops, file.Asks = new(comm.counts), nil, nil
			file.Steering.Buckets = slices.Clone(comm.counts.Buckets)
			file.Checkpoints = []trace.Checkpoint{{Groups: 1, Hash: 1, Time: trace.HostTimeOf(file.Created)}}
			files = append(files, &file)
		}
	}
	if r.editTraces != nil {
		return r.editTraces(files)
	}
	return files
}

func (r *run) step(number int) tune.EndingKind {
	r.steps++
	factor := 1.0
	var ops []*trace.Op
	ranTree := map[uint64]bool{}
	firstOps := [2]int{len(r.comms[0].Ops), len(r.comms[1].Ops)}
	for _, call := range stepCalls {
		choice := r.decide(call)
		r.ran[choice.String()] = true
		if number > r.crashesAfter {
			r.runAhead()
			return tune.Crashed
		}
		if r.fails != nil {
			if kind := r.fails(choice.String()); kind != "" {
				r.runAhead()
				return kind
			}
		}
		factor -= r.effect(call.bytes, choice.String()) / call.perStep
		r.record(call, choice)
		ranTree[call.bytes] = choice.String() == "tree/simple"
	}
	if ranTree[small] && ranTree[large] {
		factor += r.clash
	}
	for _, call := range stepCalls {
		ops = append(ops, &r.comms[call.comm].Ops[firstOps[call.comm]])
		firstOps[call.comm]++
	}

	// The level drifts, and the job also warms up and stalls.
	r.level = 0.995*r.level + 0.1*r.drift*r.random.NormFloat64()
	if r.wander > 0 {
		r.wandered = 0.9*r.wandered + math.Sqrt(1-0.9*0.9)*r.wander*r.random.NormFloat64()
	}
	drifted := r.drift * float64(number) / 1000
	nanos := stepNanos * factor * math.Exp(r.level+r.wandered+drifted+r.noise*r.random.NormFloat64())
	stalls := r.stalls
	if ranTree[large] {
		stalls += r.treeStalls
	}
	if number < 3 || r.random.Float64() < stalls {
		nanos *= 1.5 + 10*r.random.Float64()
	}
	for i, op := range ops {
		op.Start = uint64(r.gpuNanos + float64(i)*stepNanos/20)
		op.End, op.Ended = op.Start+stepNanos/40, true
	}
	r.gpuNanos += nanos
	return ""
}

// runAhead launches steps that the GPU never finishes.
func (r *run) runAhead() {
	for range r.stepsAhead {
		for _, call := range stepCalls {
			r.record(call, r.decide(call))
		}
	}
}

func (r *run) passGate(comm *simulatedComm) {
	for _, next := range slices.Backward(comm.offered) {
		if next.number > comm.passed.number && next.barrier.At <= comm.counts.Launched {
			if _ = r.Decide(next.number, trial.Abort); r.Outcome(next.number) == trial.Commit {
				comm.passed = next
			}
		}
	}
}

// decide does what the plugin does.
func (r *run) decide(call simulatedCall) config.Choice {
	r.group++
	comm := r.comms[call.comm]
	r.passGate(comm)
	ask := trace.Ask{
		Group: r.group, Collective: call.collective, Bytes: call.bytes, Offered: 0x38, Class: trace.NoClass,
		Switch: comm.passed.number, Noted: trace.HostTimeOf(r.now),
	}
	if call.collective == config.AllReduce {
		ask.Offered = 0x3f
	}
	defer func() { comm.Asks = append(comm.Asks, ask) }()

	standing := r.choiceUnder(r.variables["NCCL_GOTUNER_RULES"], call)
	if ask.Switch == 0 {
		return standing
	}
	proposed := &r.switches[ask.Switch-1]
	scheduled := func(schedule trial.Schedule) int {
		clock := proposed.ClockOf(comm.passed.barrier)
		return clock.Entry(schedule, comm.counts.Tally(cmp.Or(clock, &trial.Clock{}).Calls))
	}
	if rival := proposed.Plan.Rival; rival != nil && r.choiceUnder(rival.Rules, call) != standing {
		ask.Class, ask.Candidate = trial.RivalClass, scheduled(rival.Schedule)
		return []config.Choice{standing, r.choiceUnder(rival.Rules, call)}[ask.Candidate]
	}
	for i, class := range slices.Backward(proposed.Plan.Classes) {
		if class.Contains(call.collective, call.bytes) {
			ask.Class, ask.Candidate = i, class.Candidate(scheduled(class.Schedule), comm.counts.Tally(class.Calls))
		}
	}
	if ask.Candidate == trial.StandingCandidate {
		return standing
	}
	tried := proposed.Plan.Classes[ask.Class].Choices[ask.Candidate-1]
	require.NotZero(r.t, ask.Offered>>tried.Cell&1, "the cell is not offered")
	return config.Choice{Cell: config.CellAt(tried.Cell), Channels: tried.Channels}
}

func (j *job) choiceUnder(rules string, call simulatedCall) config.Choice {
	if j.parsed[rules] == nil {
		file, err := config.ParseInline("", rules)
		require.NoError(j.t, err)
		j.parsed[rules] = file
	}
	costs := match.Costs{{-1, -1, -1}, {9, 9, 1}}
	if call.collective == config.AllReduce {
		costs[0] = []float32{9, 9, 9}
	}
	question := match.Call{Collective: call.collective, Bytes: call.bytes, PipeOps: 1}
	choice, _ := match.Decide(j.parsed[rules].Rules, config.FallbackNCCL, match.Comm{Nodes: 2, Ranks: 4}, question,
		costs)
	if choice.Cell == config.LeaveToNCCL() {
		choice.Cell = config.FallbackRingSimple.Cell()
	}
	return choice
}

func (r *run) record(call simulatedCall, choice config.Choice) {
	ran := trace.Ran{Cell: choice.Cell, KnownCell: true, Channels: 16}
	if choice.Channels != 0 {
		ran.Channels = int(choice.Channels)
	}
	comm := r.comms[call.comm]
	op := trace.Op{Group: r.group, Collective: call.collective, Bytes: call.bytes, Type: r.dataType, Ran: ran}
	op.Noted = trace.HostTimeOf(r.now)
	comm.Ops = append(comm.Ops, op)
	if r.made == 1 {
		total := trace.Total{Collective: op.Collective, Type: op.Type, Ran: ran, Smallest: op.Bytes, Largest: op.Bytes}
		comm.Totals = append(comm.Totals, total)
	}
	comm.LaunchedGroups++
	comm.Progress++
	comm.counts.Count(call.collective, call.bytes)
	comm.counts.CountedGroup = r.group
}
