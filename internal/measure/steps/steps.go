// Package steps finds a job's training steps in the traces of its collectives.
//
// A process's calls are put in order across all its communicators, without light ones such as a loss (calls.go). Each
// kind of call that carries real traffic leaves a sequence of gaps: how many calls lie between one and the next. Its
// period is the shortest lag at which that sequence matches itself (period.go). A layer's calls have a short period and
// the gradients' a long one, and the longest is the step. If that is a call or two, only the clock can show more, by a
// pause that keeps its place (pauses.go). If micro-batches are all alike, a light call shows it (microbatches.go).
//
// [Find] returns the result as a [Pattern]: so many calls of one kind make a step. [Pattern.Cut] applies that to any
// launch of the job (cut.go).
package steps

import (
	"errors"

	"gotuner/internal/measure/estimate"
)

// The reasons why a process shows no step. More of the same job could cure only the first.
var (
	ErrTooShort     = errors.New("the job has not run enough steps")
	ErrNoSteadyStep = errors.New("the job's collectives do not repeat in a steady step")
	ErrReplayed     = errors.New("the job replays its collectives from CUDA graphs, for which NCCL asks no tuner")
	ErrNoTimes      = errors.New("the GPU times of the job's collectives are missing or implausible")
)

// A Pattern tells where a job's steps begin, and which are like the others. It holds for later launches of that job.
type Pattern struct {
	// Nodes and Ranks are the shape of the communicator that shows the step.
	Nodes int `json:"nodes"`
	Ranks int `json:"ranks"`
	// LightBelow is the size in bytes below which calls are ignored.
	LightBelow uint64 `json:"light_below"`
	// A Step has Marks calls of the kind Mark on that communicator.
	Mark  Kind `json:"mark"`
	Marks int  `json:"marks"`
	// JobSteps is how many of the job's own steps a Step holds.
	JobSteps int `json:"job_steps"`
	// IsBlock says that the calls do not tell where the job's steps end. A Step is then only a fixed amount of work.
	IsBlock bool `json:"is_block,omitempty"`
	// FewestCalls and MostCalls bound the calls of a typical step, light or not, over all communicators.
	FewestCalls int `json:"fewest_calls"`
	MostCalls   int `json:"most_calls"`
	// Bytes is about how much the process's collectives move in one of the job's steps.
	Bytes float64 `json:"bytes,omitempty"`
	// Replayed says that the steps are replays of CUDA graphs. The groups of such steps mean nothing.
	Replayed bool `json:"replayed,omitempty"`
}

// A Step is the calls of a process from one beginning to the next.
type Step struct {
	// FirstGroup and EndGroup bound its trace.Op.Group, the second exclusively.
	FirstGroup, EndGroup uint64
	// Nanos is the time on the GPU's clock to the next step's beginning, or 0 if either has no time.
	Nanos uint64
	// Typical says that it has a time, and the usual number of collectives. A step with an evaluation in it has not.
	// The first step of a trace is never typical, as it may be the job's warm-up.
	Typical bool
	// Partial says that another communicator's trace no longer reaches back to it, so that its calls are unknown.
	Partial bool

	start uint64 // on the GPU's clock
}

// TypicalNanos returns the times of the typical steps, in order.
func TypicalNanos(steps []Step) []float64 {
	var nanos []float64
	for _, step := range steps {
		if step.Typical {
			nanos = append(nanos, float64(step.Nanos))
		}
	}
	return nanos
}

// MedianNanos returns the time of a typical step. It goes by pairs, because ranks that wait for each other can make
// steps long and short in turn.
func MedianNanos(steps []Step) float64 {
	nanos := TypicalNanos(steps)
	if len(nanos) < 2 {
		return estimate.Median(nanos)
	}
	return estimate.Median(sumsOfPairs(nanos)) / 2
}

func sumsOfPairs(values []float64) (sums []float64) {
	for i := 1; i < len(values); i += 2 {
		sums = append(sums, values[i-1]+values[i])
	}
	return sums
}
