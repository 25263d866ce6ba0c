package trace

// #include "layout.h"
import "C"

import (
	"gotuner/config"
	"gotuner/internal/job/trial"
)

// Steering is what a command needs of a rank in order to switch its plan.
type Steering struct {
	// Accepted is the number of the latest switch that the rank has accepted, or 0.
	Accepted int
	// Launched counts its collectives, as a trial.Barrier does.
	Launched uint64

	// Only a rank that has totals has its tally.
	tally []bucket
}

// A bucket counts the launched collectives of one kind whose sizes are within an eighth of a power of two.
type bucket struct {
	collective config.Collective
	size       int
	launched   uint64
}

func readSteering(d *decoder) *Steering {
	s := &Steering{Accepted: int(d.number()), Launched: d.number()}
	d.list(func() { s.tally = append(s.tally, bucket{config.Collective(d.number()), int(d.number()), d.number()}) })
	return s
}

// Tally returns the count at which a clock would begin now.
func (s *Steering) Tally(calls trial.Calls) (launched uint64) {
	smallest, largest := int(C.traceSizeBucket(C.uint64_t(calls.Min))), int(C.traceSizeBucket(C.uint64_t(calls.Max)))
	for _, b := range s.tally {
		if b.collective == calls.Collective && smallest <= b.size && b.size <= largest {
			launched += b.launched
		}
	}
	return launched
}
