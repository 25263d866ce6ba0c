package gputime

import (
	"errors"

	"gotuner/internal/control/desk"
	"gotuner/internal/job/trace"
	"gotuner/internal/measure/steps"
)

// A Job is the step of one process of a job, on one GPU's clock. It has either a Step or a NoStep.
type Job struct {
	Host string       `json:"host"`
	PID  int          `json:"pid"`
	Step *StepSummary `json:"step,omitempty"`
	// NoStep says why there is none.
	NoStep   string         `json:"no_step,omitempty"`
	SlowRank *desk.SlowRank `json:"slow_rank,omitempty"`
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
	// IsBlock says that the calls are too alike to tell a step, so that this is only a stretch of them.
	IsBlock bool `json:"is_block,omitempty"`
	// MayBeLonger says that the job has not run long enough to rule out that this is a micro-batch.
	MayBeLonger bool `json:"may_be_longer,omitempty"`
}

func (s *Summary) addJobs(outlines []*trace.File) {
	ranksOf := map[string][]*trace.File{} // by each of a job's processes
	for _, ranks := range trace.Jobs(outlines) {
		for _, rank := range ranks {
			ranksOf[rank.Process] = ranks
		}
	}
	for _, leader := range steps.Leaders(outlines) {
		job := Job{Host: leader.Comms[0].Host, PID: leader.Comms[0].PID, SlowRank: FindSlowRank(ranksOf[leader.ID()])}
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
	found, err := steps.Find(process, 0)
	if errors.Is(err, steps.ErrTooShort) && process.Comms[0].Steering != nil {
		return nil, errors.New("its controller reads its calls, so ask gotuner status")
	}
	if err != nil {
		return nil, err
	}
	cut := found.Cut(process)
	step := &StepSummary{
		Count:       len(steps.TypicalNanos(cut)),
		MedianNanos: uint64(steps.MedianNanos(cut)),
		Replayed:    found.Replayed,
		IsBlock:     found.IsBlock,
		MayBeLonger: !found.IsSettled,
	}
	if ofCollectives, ofTransfers, isKnown := steps.BusyShares(cut, process); isKnown {
		step.CollectiveShare, step.TransferShare = &ofCollectives, ofTransfers
	}
	return step, nil
}
