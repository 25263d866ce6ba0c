package trace

// #include "layout.h"
import "C"

import (
	"slices"

	"gotuner/config"
	"gotuner/internal/job/trial"
)

// Steering is what a controller needs of a rank in order to switch its plan.
type Steering struct {
	// Accepted is the number of the latest switch that the rank has accepted, or 0.
	Accepted int
	// Launched counts its collectives, as a trial.Barrier does.
	Launched uint64

	// CountedGroup is the number of the latest group in the counts.
	CountedGroup uint64
	// Only a rank that has totals has its Buckets.
	Buckets []Bucket
}

// A Bucket counts the launched collectives of one kind whose sizes are within an eighth of a power of two.
type Bucket struct {
	Collective config.Collective
	Size       int // as SizeBucket gives it
	Launched   uint64
}

func readSteering(d *decoder, version int) *Steering {
	s := &Steering{Accepted: int(d.number()), Launched: d.number()}
	if version > 2 {
		s.CountedGroup = d.number()
	}
	d.list(func() {
		s.Buckets = append(s.Buckets, Bucket{config.Collective(d.number()), int(d.number()), d.number()})
	})
	return s
}

// SizeBucket returns the bucket of a collective's size.
func SizeBucket(bytes uint64) int { return int(C.traceSizeBucket(C.uint64_t(bytes))) }

// Tally returns the count that a clock of some calls has.
func (s *Steering) Tally(calls trial.Calls) (launched uint64) {
	smallest, largest := SizeBucket(calls.Min), SizeBucket(calls.Max)
	for _, b := range s.Buckets {
		if b.Collective == calls.Collective && smallest <= b.Size && b.Size <= largest {
			launched += b.Launched
		}
	}
	return launched
}

// Count adds a collective, as a rank does once it has launched one.
func (s *Steering) Count(collective config.Collective, bytes uint64) {
	size := SizeBucket(bytes)
	at := slices.IndexFunc(s.Buckets, func(b Bucket) bool { return b.Collective == collective && b.Size == size })
	if at < 0 {
		at, s.Buckets = len(s.Buckets), append(s.Buckets, Bucket{Collective: collective, Size: size})
	}
	s.Buckets[at].Launched++
	s.Launched++
}
