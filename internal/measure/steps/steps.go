// Package steps finds a job's training steps in the traces of its collectives.
//
// [FindPattern] looks at each communicator that has real traffic:
//
//  1. Light calls, such as a loss, are set aside, and the rest are sorted into kinds (kinds.go).
//  2. Each sequence of up to three kinds is tried as a marker. A good marker cuts the calls into rounds, most of which
//     hold the same calls (rounds.go).
//  3. A round of very few calls may be one layer or bucket of the model. If a pause comes every so many rounds on the
//     GPU's clock, that many rounds are a step (pauses.go).
//
// It takes the communicator with the longest step, as another may show only layers, and answers once it has seen
// enough (find.go). [Pattern.Cut] then applies the marker to any launch of the job (cut.go).
package steps

import "errors"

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
	// LightBelow is the size in bytes below which its calls are ignored.
	LightBelow uint64 `json:"light_below"`
	// Round lists its other calls in a usual round.
	Round []Repeated `json:"round"`
	// Marker is the kinds of the calls that lead up to a round, and last that of the round's first call.
	Marker []Kind `json:"marker"`
	// Rounds is the number of rounds in a step.
	Rounds int `json:"rounds"`
	// IsOfPairs says that each Step holds two of the job's, which are long and short in turn and so are timed together.
	IsOfPairs bool `json:"is_of_pairs,omitempty"`
	// FewestCalls and MostCalls bound the calls of a typical step, light or not, over all communicators.
	FewestCalls int `json:"fewest_calls"`
	MostCalls   int `json:"most_calls"`
	// Bytes is about how much the process's collectives move in a step.
	Bytes float64 `json:"bytes,omitempty"`
	// Replayed says that the steps are replays of CUDA graphs. The groups of such steps mean nothing.
	Replayed bool `json:"replayed,omitempty"`
}

// JobSteps returns how many of the job's own steps a Step holds.
func (pattern Pattern) JobSteps() int {
	if pattern.IsOfPairs {
		return 2
	}
	return 1
}

func (pattern Pattern) roundsPerStep() int { return pattern.Rounds * pattern.JobSteps() }

// A Repeated is a kind of call, and how often a round has it.
type Repeated struct {
	Kind
	Times int `json:"times"`
}

// A Step is the calls of a process from one beginning to the next.
type Step struct {
	// FirstGroup and EndGroup bound its trace.Op.Group, the second exclusively.
	FirstGroup, EndGroup uint64
	// Nanos is the time on the GPU's clock to the next step's beginning, or 0 if either has no time.
	Nanos uint64
	// CollectiveNanos is the part of that time in which some collective of the process was running.
	// TransferNanos is the same for its sends, receives and all-to-alls.
	CollectiveNanos, TransferNanos uint64
	// Typical says that it has a time, and the usual collectives. A step with an evaluation in it has not.
	// The first step of a trace is never typical, as it may be the job's warm-up.
	Typical bool
	// Partial says that another communicator's trace no longer reaches back to it. That communicator then has no part
	// in CollectiveNanos, and Typical rests on the communicator that shows the step.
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
