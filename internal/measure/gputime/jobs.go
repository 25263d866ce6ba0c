package gputime

import (
	"fmt"

	"gotuner/internal/job/trace"
	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/steps"
)

// A Job is the step of one process of a job, on one GPU's clock. It has either a Step or a NoStep.
type Job struct {
	Host string `json:"host"`
	PID  int    `json:"pid"`
	Step *Step  `json:"step,omitempty"`
	// NoStep says why there is none.
	NoStep string `json:"no_step,omitempty"`
}

// A Step describes the typical steps that a process's traces still hold.
type Step struct {
	Count       int    `json:"count"`
	MedianNanos uint64 `json:"median_nanos"`
	// CollectiveShare is the median share of a step in which some collective was running. It is absent if no typical
	// step is still in the traces of all the communicators.
	CollectiveShare *float64 `json:"collective_share,omitempty"`
	// Replayed says that most of the traffic came from CUDA graphs.
	Replayed bool `json:"replayed"`
}

// outlineOf returns as much of a file as it takes to choose among processes.
func outlineOf(file *trace.File) *trace.File {
	return &trace.File{
		Path: file.Path, Description: file.Description, Leads: file.Leads, LaunchedGroups: file.LaunchedGroups,
	}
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

// stepOf reads the files of a process again, and describes its step.
func stepOf(outline *steps.Process) (*Step, error) {
	var process steps.Process
	for _, comm := range outline.Comms {
		file, err := trace.Read(comm.Path)
		if err != nil {
			return nil, fmt.Errorf("a trace changed while it was read: %w", err)
		}
		process.Comms = append(process.Comms, file)
	}
	pattern, err := steps.FindAnyPattern(&process)
	if err != nil {
		return nil, err
	}
	all := pattern.Cut(&process)
	nanos := steps.TypicalNanos(all)
	step := &Step{Count: len(nanos), MedianNanos: uint64(sample.Median(nanos)), Replayed: pattern.Replayed}
	var shares []float64
	for _, each := range all {
		if each.Typical && !each.Partial {
			shares = append(shares, float64(each.CollectiveNanos)/float64(each.Nanos))
		}
	}
	if shares != nil {
		step.CollectiveShare = new(sample.Median(shares))
	}
	return step, nil
}
