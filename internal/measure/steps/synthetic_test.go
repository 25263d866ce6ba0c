package steps_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/measure/steps"
)

const mebibyte = 1 << 20

// A job makes up the traces of one process.
type job struct {
	steps.Process
	random *rand.Rand
	noise  float64 // the deviation of each time's logarithm
	now    uint64
	group  uint64
	// firstGroups has the group with which each step began.
	firstGroups []uint64
}

// newJob returns a job with so many communicators, all of one shape.
func newJob(seed uint64, comms int) *job {
	j := &job{random: rand.New(rand.NewPCG(seed, 0)), noise: 0.02, now: 1e15}
	for range comms {
		id := fmt.Sprintf("%x", j.random.Uint64())
		j.Comms = append(j.Comms, &trace.File{Description: trace.Description{CommID: id, Nodes: 1, Ranks: 4}})
	}
	return j
}

func (j *job) compute(d time.Duration) {
	j.now += uint64(float64(d) * math.Exp(j.noise*j.random.NormFloat64()))
}

// call runs a collective and waits for it.
func (j *job) call(comm int, collective config.Collective, bytes uint64, d time.Duration) {
	j.group++
	op := trace.Op{Group: j.group, Collective: collective, Bytes: bytes, Type: "bfloat16", Start: j.now, Ended: true}
	j.compute(d)
	op.End = j.now
	j.Comms[comm].Ops = append(j.Comms[comm].Ops, op)
}

func (j *job) allreduce(comm int, bytes uint64) {
	j.call(comm, config.AllReduce, bytes, 100*time.Microsecond)
}

func (j *job) run(count int, step func(j *job, number int)) *job {
	for range count {
		j.firstGroups = append(j.firstGroups, j.group+1)
		step(j, len(j.firstGroups))
	}
	return j
}

// buckets is a step of identical allreduces, 1 ms apart, after a forward pass.
func buckets(count int, forward time.Duration) func(*job, int) {
	return func(j *job, _ int) {
		j.compute(forward)
		for range count {
			j.compute(900 * time.Microsecond)
			j.allreduce(0, 16*mebibyte)
		}
	}
}

// sharded is a step whose layers are all alike, so that only its turning points show it.
func sharded(layers int) func(*job, int) {
	return func(j *job, _ int) {
		for range layers {
			j.call(0, config.AllGather, 8*mebibyte, time.Millisecond)
		}
		for range layers {
			j.call(0, config.AllGather, 8*mebibyte, time.Millisecond)
			j.call(0, config.ReduceScatter, 16*mebibyte, time.Millisecond)
		}
	}
}

// tensorAndData has layers of a varying size on communicator 1, and then four buckets on communicator 0.
func tensorAndData(j *job, _ int) {
	activations := uint64(4*mebibyte + 4096*j.random.IntN(1000))
	for range 12 {
		j.compute(time.Millisecond)
		j.allreduce(1, activations)
	}
	for _, mebibytes := range []uint64{1, 25, 25, 9} {
		j.allreduce(0, mebibytes*mebibyte)
	}
}

// accumulating is a step of micro-batches, and then what the optimizer does.
func accumulating(count int, microBatch, finish func(*job, int)) func(*job, int) {
	return func(j *job, number int) {
		for range count {
			microBatch(j, number)
		}
		finish(j, number)
	}
}

// every adds something to each nth step.
func every(n int, step func(*job, int), extra func(*job)) func(*job, int) {
	return func(j *job, number int) {
		step(j, number)
		if number%n == 0 {
			extra(j)
		}
	}
}

func loss(j *job) {
	j.allreduce(0, 4)
	j.compute(300 * time.Microsecond)
}

func checkpoint(j *job) { j.compute(2 * time.Second) }

// keepLatest makes a communicator's trace lose all but its latest ops.
func (j *job) keepLatest(comm, ops int) {
	file := j.Comms[comm]
	file.Totals = []trace.Total{{Calls: uint64(len(file.Ops))}}
	file.Ops = file.Ops[len(file.Ops)-ops:]
}
