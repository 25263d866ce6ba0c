package tune_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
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
	clash                float64 // the share that a step loses if tree/simple runs for both sizes of allreduce
	wander               float64 // a deviation that lasts for several steps, as a GPU's clock rate has
	lateSteps            int     // that the job still makes after it was told to end
	dataType             trace.DataType
	stepsPerLaunch       int                                 // 0 for no end
	fails                func(choice string) tune.EndingKind // at a call
	stepsAhead           int                                 // that the host asks for after its GPU has failed
	editTraces           func(files []*trace.File) []*trace.File

	traces   map[string][]*trace.File // by folder
	steps    int
	launches int
	ran      map[string]bool // the choices
}

const (
	small = 1 << 20
	large = 32 << 20
	// NCCL's choice, as a rule that asks for it says.
	usual     = "ring/simple"
	stepNanos = 50e6
	pollSteps = 50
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
		traces: map[string][]*trace.File{}, ran: map[string]bool{},
	}
	return j, &tune.Options{
		Dir: t.TempDir(), Command: []string{"train"}, Plugin: "libgotuner.so", Baseline: tune.NCCLsChoice(),
		MinGain: 0.01, Timeout: time.Minute, Progress: io.Discard, Launch: j.launch,
		OpenRecords: func(dir string, _ []trial.Seat) tune.Records { return records{j, dir} },
	}
}

// records are those of one launch of a job.
type records struct {
	*job
	dir string
}

func (r records) Outlines() ([]*trace.File, error) { return r.traces[r.dir], nil }

func (r records) Next() (timed []*trace.File, hasMore bool) {
	return slices.DeleteFunc(slices.Clone(r.traces[r.dir]), func(file *trace.File) bool { return !file.Leads }), false
}

func mustTune(t *testing.T, options *tune.Options) *report.Tuning {
	t.Helper()
	result, err := tune.Run(t.Context(), options)
	require.NoError(t, err)
	return result
}

// A run is one launch of a job.
type run struct {
	*job
	plan     trial.Plan
	tables   [2][]config.Rule // the baseline's and the alternative's
	comms    [2]*trace.File   // rank 0's
	clocks   [2][]uint64      // by class
	group    uint64
	gpuNanos float64
	level    float64 // drifts
	wandered float64
}

func (j *job) newRun(variables []string) *run {
	values := map[string]string{}
	for _, variable := range variables {
		key, value, _ := strings.Cut(variable, "=")
		values[key] = value
	}
	text, err := os.ReadFile(values["NCCL_GOTUNER_PLAN"])
	require.NoError(j.t, err)
	require.Equal(j.t, trial.Pin(text), values["NCCL_GOTUNER_FINGERPRINT"])
	r := &run{job: j, gpuNanos: 1e15}
	require.NoError(j.t, json.Unmarshal(text, &r.plan))
	for i, set := range []*trial.RuleSet{&r.plan.Baseline, r.plan.Alternative} {
		if set != nil {
			file, err := config.Parse("", []byte(set.Rules))
			require.NoError(j.t, err)
			r.tables[i] = file.Rules
		}
	}
	j.launches++
	for i := range r.comms {
		r.comms[i] = &trace.File{Format: 2, Written: trace.Forever, Leads: true, HasTuner: true}
		r.comms[i].Description = trace.Description{
			Host: "node0", Process: "0", CommID: fmt.Sprint(j.launches, "-", i), Nodes: 2, Ranks: 4,
			Pin: trial.Pin(text), Created: time.Unix(1, 0),
		}
		r.clocks[i] = make([]uint64, len(r.plan.Classes))
	}
	return r
}

func (j *job) launch(_ context.Context, launch *tune.Job) tune.Ending {
	r := j.newRun(launch.Variables)
	for step := 1; ; step++ {
		kind := r.step(step)
		if kind == tune.Unknown && step == j.stepsPerLaunch {
			kind = tune.Finished
		}
		if kind == tune.Unknown && step%(pollSteps*(1+step/2000)) != 0 {
			continue
		}
		j.traces[launch.Records] = r.files()
		if kind != tune.Unknown {
			return tune.Ending{Kind: kind, Problem: string(kind)}
		}
		if _, mayEnd := launch.Poll(); mayEnd {
			for late := range j.lateSteps {
				r.step(step + 1 + late)
			}
			j.traces[launch.Records] = r.files()
			return tune.Ending{Kind: tune.Enough}
		}
		require.Less(j.t, step, 100_000, "the launch is never ended")
	}
}

// launchByHand runs the job as a user does, with nothing to watch it.
func (j *job) launchByHand(next *report.NextLaunch) {
	plan := strings.TrimPrefix(next.Variables[2], "NCCL_GOTUNER_PLAN=")
	j.launch(j.t.Context(), &tune.Job{
		Variables: next.Variables,
		Records:   filepath.Join(filepath.Dir(plan), "records"),
		Poll:      func() (uint64, bool) { return 1, false },
	})
}

func (r *run) files() (files []*trace.File) {
	for _, comm := range r.comms {
		comm.Checkpoints = []trace.Checkpoint{{Groups: 1, Hash: 1}, {Groups: 8, Hash: 8}}
		comm.Totals = nil
		for _, op := range comm.Ops[:min(len(comm.Ops), len(stepCalls))] {
			total := trace.Total{Collective: op.Collective, Type: op.Type, Ran: op.Ran}
			total.Smallest, total.Largest = op.Bytes, op.Bytes
			comm.Totals = append(comm.Totals, total)
		}
		files = append(files, comm)
		for rank := 1; rank < comm.Ranks; rank++ {
			other := *comm
			other.Rank, other.Process, other.Leads, other.Ops, other.Asks = rank, fmt.Sprint(rank), false, nil, nil
			files = append(files, &other)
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
		if r.fails != nil {
			if kind := r.fails(choice.String()); kind != tune.Unknown {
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
	if number < 3 || r.random.Float64() < r.stalls {
		nanos *= 1.5 + 10*r.random.Float64()
	}
	for i, op := range ops {
		op.Start = uint64(r.gpuNanos + float64(i)*stepNanos/20)
		op.End, op.Ended = op.Start+stepNanos/40, true
	}
	r.gpuNanos += nanos
	return tune.Unknown
}

// runAhead launches steps that the GPU never finishes.
func (r *run) runAhead() {
	for range r.stepsAhead {
		for _, call := range stepCalls {
			r.record(call, r.decide(call))
		}
	}
}

// decide does what the plugin does.
func (r *run) decide(call simulatedCall) config.Choice {
	r.group++
	ask := trace.Ask{
		Group: r.group, Collective: call.collective, Bytes: call.bytes, Offered: 0x38, Class: trace.NoClass,
	}
	costs := match.Costs{{-1, -1, -1}, {9, 9, 1}}
	if call.collective == config.AllReduce {
		ask.Offered, costs[0] = 0x3f, []float32{9, 9, 9}
	}
	for i := len(r.plan.Classes) - 1; i >= 0; i-- {
		if class := &r.plan.Classes[i]; class.Contains(call.collective, call.bytes) {
			ask.Class, ask.Candidate = i, class.Candidate(r.clocks[call.comm][i])
		}
	}
	r.comms[call.comm].Asks = append(r.comms[call.comm].Asks, ask)

	if ask.Candidate != trial.BaselineCandidate && r.plan.Alternative == nil {
		tried := r.plan.Classes[ask.Class].Choices[ask.Candidate-1]
		require.NotZero(r.t, ask.Offered>>tried.Cell&1, "the cell is not offered")
		return config.Choice{Cell: config.CellAt(tried.Cell), Channels: tried.Channels}
	}
	question := match.Call{Collective: call.collective, Bytes: call.bytes, PipeOps: 1}
	comm := match.Comm{Nodes: 2, Ranks: 4}
	choice, _ := match.Decide(r.tables[ask.Candidate], config.FallbackNCCL, comm, question, costs)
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
	comm.Ops = append(comm.Ops, op)
	comm.LaunchedGroups++
	for i, class := range r.plan.Classes {
		if class.Clock.Contains(call.collective, call.bytes) {
			r.clocks[call.comm][i]++
		}
	}
}
