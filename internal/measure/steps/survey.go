package steps

import (
	"slices"
	"time"

	"gotuner/internal/job/trace"
)

const (
	// surveyedOps bounds the ops of a communicator in which the step is sought. It holds 20 steps of 6,000.
	surveyedOps = 1 << 17

	// A job has had its chance to show a step after so many collectives, or after fewer that took long.
	plentyOps     = 10_000
	plentySlowOps = 300
	plentyTime    = 2 * time.Minute
	// longestCounted caps the time between two collectives, so that loading and compiling do not count as running.
	longestCounted = time.Second

	// NCCL's times are refused once so many are lost, if they are this share of all. When it has lost count, the times
	// that look right are those of other collectives.
	leastLostTimes = 20
	mostLostShare  = 0.1
	// mostOpsAhead is further than CUDA lets a host run ahead of its GPU.
	mostOpsAhead = 4096
)

// A survey is the latest ops of a process, and their sums.
type survey struct {
	comms                []*trace.File
	ops, lostTimes       int
	bytes, replayedBytes float64
	running              time.Duration // of the communicator that ran longest
	settlesForFew        bool
}

func surveyOf(p *Process) (s survey) {
	// All communicators are cut at one group, so that their bytes and calls are those of the same steps.
	var firstGroup uint64
	for _, comm := range p.Comms {
		if len(comm.Ops) > surveyedOps && !comm.Ops[len(comm.Ops)-surveyedOps].Replayed {
			firstGroup = max(firstGroup, comm.Ops[len(comm.Ops)-surveyedOps].Group)
		}
	}
	for _, comm := range p.Comms {
		latest := *comm
		latest.Ops = comm.Ops[max(0, len(comm.Ops)-surveyedOps):]
		for len(latest.Ops) > 0 && latest.Ops[0].Group < firstGroup && !latest.Ops[0].Replayed {
			latest.Ops = latest.Ops[1:]
		}
		s.add(&latest)
	}
	return s
}

func (s *survey) add(comm *trace.File) {
	s.comms = append(s.comms, comm)
	s.ops += len(comm.Ops)
	s.lostTimes += countLostTimes(comm)
	var running time.Duration
	var lastStart uint64
	for _, op := range comm.Ops {
		s.bytes += float64(op.Bytes)
		if op.Replayed {
			s.replayedBytes += float64(op.Bytes)
		}
		if !op.IsTimed() {
			continue
		}
		if lastStart != 0 && op.Start > lastStart {
			running += time.Duration(min(op.Start-lastStart, uint64(longestCounted)))
		}
		lastStart = op.Start
	}
	s.running = max(s.running, running)
}

func (s survey) replayedShare() float64 { return s.replayedBytes / max(s.bytes, 1) }

func (s survey) isReplayed() bool { return s.replayedShare() > 0.5 }

func (s survey) isPlenty() bool {
	return s.ops >= plentyOps || s.ops >= plentySlowOps && s.running >= plentyTime
}

// countLostTimes counts the ops that have no time, although the GPU must have run them.
func countLostTimes(comm *trace.File) (lost int) {
	hasRun := comm.HasEnded() && !comm.HasOwnClock
	for i, op := range slices.Backward(comm.Ops) {
		hasRun = hasRun || op.Ended || len(comm.Ops)-i > mostOpsAhead
		if hasRun && !op.IsTimed() {
			lost++
		}
	}
	return lost
}

func (s survey) lacksTimes() bool {
	return s.lostTimes >= leastLostTimes && float64(s.lostTimes) > mostLostShare*float64(s.ops)
}

// matters reports whether a communicator has real traffic, and has it for most of the survey. One that only spread
// the weights at the start has not.
func (s survey) matters(comm *trace.File) bool {
	if len(comm.Ops) == 0 || bytesOf(comm.Ops) < leastTraffic*s.bytes {
		return false
	}
	if s.isReplayed() {
		return comm.Ops[len(comm.Ops)/2].Replayed
	}
	first, last := comm.Ops[0].Group, comm.Ops[len(comm.Ops)-1].Group
	meanwhile := 0
	for _, other := range s.comms {
		for i := range other.Ops {
			if op := &other.Ops[i]; op.Replayed || first <= op.Group && op.Group <= last {
				meanwhile++
			}
		}
	}
	return 2*meanwhile >= s.ops
}

func (s survey) hasSeveralBusyComms() bool {
	busy := 0
	for _, comm := range s.comms {
		if s.matters(comm) {
			busy++
		}
	}
	return busy > 1
}
