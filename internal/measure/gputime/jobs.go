package gputime

import (
	"errors"

	"gotuner/internal/job/trace"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/steps"
)

// A Job is the step of one process of a job, on one GPU's clock. It has either a Step or a NoStep.
type Job struct {
	Host string       `json:"host"`
	PID  int          `json:"pid"`
	Step *StepSummary `json:"step,omitempty"`
	// NoStep says why there is none.
	NoStep string `json:"no_step,omitempty"`
}

// A StepSummary describes the typical steps that a process's traces still hold.
type StepSummary struct {
	Count       int    `json:"count"`
	MedianNanos uint64 `json:"median_nanos"`
	// CollectiveShare is the median share of a step in which some collective was running. It is absent if no typical
	// step is still in the traces of all the communicators.
	CollectiveShare *float64 `json:"collective_share,omitempty"`
	// TransferShare is the same for sends, receives and all-to-alls.
	TransferShare float64 `json:"transfer_share,omitempty"`
	// Replayed says that most of the traffic came from CUDA graphs.
	Replayed bool `json:"replayed"`
}

func (s *Summary) addJobs(outlines []*trace.File) {
	for _, leader := range steps.Leaders(outlines) {
		job := Job{Host: leader.Comms[0].Host, PID: leader.Comms[0].PID}
		step, err := stepOf(leader)
		if err != nil {
			job.NoStep = err.Error()
		}
		job.Step = step
		s.Jobs = append(s.Jobs, job)
	}
}

// withCalls reads the traces of a process again. In version 1 it has one for each communicator.
func withCalls(outline *steps.Process) (*steps.Process, error) {
	var files []*trace.File
	isRead := map[string]bool{}
	for _, comm := range outline.Comms {
		if isRead[comm.Path] {
			continue
		}
		isRead[comm.Path] = true
		own, err := trace.Read(comm.Path)
		if err != nil {
			return nil, err
		}
		files = append(files, own...)
	}
	if files == nil {
		return nil, errors.New("its trace changed while it was read")
	}
	return steps.Leaders(files)[0], nil
}

func stepOf(outline *steps.Process) (*StepSummary, error) {
	process, err := withCalls(outline)
	if err != nil {
		return nil, err
	}
	pattern, err := steps.FindAnyPattern(process)
	if err != nil {
		return nil, err
	}
	all := pattern.Cut(process)
	nanos := steps.TypicalNanos(all)
	step := &StepSummary{
		Count:       len(nanos) * pattern.JobSteps(),
		MedianNanos: uint64(estimate.Median(nanos)) / uint64(pattern.JobSteps()),
		Replayed:    pattern.Replayed,
	}
	var inCollectives, inTransfers []float64
	for _, each := range all {
		if each.Typical && !each.Partial {
			inCollectives = append(inCollectives, float64(each.CollectiveNanos)/float64(each.Nanos))
			inTransfers = append(inTransfers, float64(each.TransferNanos)/float64(each.Nanos))
		}
	}
	if inCollectives != nil {
		step.CollectiveShare, step.TransferShare = new(estimate.Median(inCollectives)), estimate.Median(inTransfers)
	}
	return step, nil
}
