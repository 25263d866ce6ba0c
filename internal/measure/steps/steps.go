// Package steps finds a job's training steps in the traces of its collectives.
package steps

import (
	"errors"

	"gotuner/internal/job/trace"
)

// The reasons why a process shows no step. More of the same job could cure only the first.
var (
	ErrTooShort     = errors.New("the job has not run enough steps")
	ErrNoSteadyStep = errors.New("the job's collectives do not repeat in a steady step")
	ErrReplayed     = errors.New("the job replays its collectives from CUDA graphs, for which NCCL asks no tuner")
	ErrNoTimes      = errors.New("NCCL gave no usable GPU times for the job's collectives")
)

// A Process is the traces of one process, with one rank of each of its communicators.
type Process struct {
	Comms []*trace.File
}

// Leaders returns, oldest first, one process of each job that wrote some of the files: the one that saw most.
// Processes belong to one job if communicators connect them.
func Leaders(files []*trace.File) []*Process { panic("todo") }

// A Pattern tells where a job's steps begin, and which are like the others. It holds for later launches of that job.
type Pattern struct{}

// FindPattern finds the step of a process. Its error wraps one of the reasons above.
func FindPattern(p *Process) (Pattern, error) { panic("todo") }

// A Step is the calls of a process from one beginning to the next.
type Step struct {
	// FirstGroup and EndGroup bound its trace.Op.Group, the second exclusively.
	FirstGroup, EndGroup uint64
	// Nanos is the time on the GPU's clock to the next step's beginning, or 0 if either has no time.
	Nanos uint64
	// CollectiveNanos is the part of that time in which some collective of the process was running.
	CollectiveNanos uint64
	// Typical says that it has a time, and the usual collectives. A step with an evaluation in it has not.
	Typical bool
}

// Cut returns the process's whole steps in order. Steps that follow each other share their bound.
func (pattern Pattern) Cut(p *Process) []Step { panic("todo") }
