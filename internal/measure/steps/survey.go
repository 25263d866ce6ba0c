package steps

import (
	"fmt"
	"slices"

	"gotuner/internal/job/trace"
	"gotuner/internal/text/plural"
)

const (
	// NCCL's times are refused once so many are lost, if they are this share of all. When it has lost count, the times
	// that look right are those of other collectives.
	leastLostTimes = 20
	mostLostShare  = 0.1
	// mostOpsAhead is further than CUDA lets a host run ahead of its GPU.
	mostOpsAhead = 4096
)

// A survey sums up the ops of a process.
type survey struct {
	ops, lostTimes       int
	bytes, replayedBytes float64
}

func surveyOf(p *Process) (s survey) {
	for _, comm := range p.Comms {
		s.ops += len(comm.Ops)
		s.lostTimes += countLostTimes(comm)
		for i := range comm.Ops {
			op := &comm.Ops[i]
			s.bytes += float64(op.Bytes)
			if op.Replayed {
				s.replayedBytes += float64(op.Bytes)
			}
		}
	}
	return s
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

func (s survey) checkTimes() error {
	if s.lostTimes >= leastLostTimes && float64(s.lostTimes) > mostLostShare*float64(s.ops) {
		return fmt.Errorf("%w: %d of %d have no time that can be believed", ErrNoTimes, s.lostTimes, s.ops)
	}
	return nil
}

func (s survey) isReplayed() bool { return 2*s.replayedBytes > s.bytes }

func (s survey) lightLimit() uint64 {
	return uint64(min(lightBytes, s.bytes/float64(max(s.ops, 1))/lightDivisor))
}

// CheckCaptures returns an ErrReplayed if the process's graphs hold over half as many bytes as a step moves. A graph is
// taken to be replayed in every step.
func (pattern Pattern) CheckCaptures(p *Process) error {
	if calls, bytes := p.Captured(); pattern.Bytes > 0 && float64(bytes) > pattern.Bytes/2 {
		return fmt.Errorf("%w: it captured %s", ErrReplayed, plural.Count(calls, "collective"))
	}
	return nil
}
