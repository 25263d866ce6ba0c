package steps

import (
	"cmp"
	"slices"

	"gotuner/internal/job/trace"
)

// A span is a stretch of the GPU's clock.
type span struct{ start, end uint64 }

// addCollectiveNanos sets the time of each step in which any collective ran. Overlapping ones count once.
func addCollectiveNanos(steps []Step, p *Process) {
	busy := busySpans(p.Comms)
	for i := range steps {
		step := &steps[i]
		if step.Nanos == 0 {
			continue
		}
		end := step.start + step.Nanos
		first, _ := slices.BinarySearchFunc(busy, step.start, func(s span, time uint64) int {
			return cmp.Compare(s.end, time)
		})
		for _, s := range busy[first:] {
			if s.start >= end {
				break
			}
			step.CollectiveNanos += min(s.end, end) - max(s.start, step.start)
		}
	}
}

// busySpans returns the times at which some collective ran, ascending and disjoint.
func busySpans(comms []*trace.File) []span {
	if len(comms) > 1 {
		half := len(comms) / 2
		return unite(busySpans(comms[:half]), busySpans(comms[half:]))
	}
	var spans []span
	for _, comm := range comms {
		spans = slices.Grow(spans, len(comm.Ops))
		for i := range comm.Ops {
			if op := &comm.Ops[i]; op.End > op.Start {
				spans = append(spans, span{op.Start, op.End})
			}
		}
	}
	// One communicator's ops are nearly in order already, which makes this quick.
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return unite(spans, nil)
}

// unite merges two lists that ascend by their starts.
func unite(a, b []span) []span {
	united := make([]span, 0, len(a)+len(b))
	for len(a)+len(b) > 0 {
		if len(a) == 0 || len(b) > 0 && b[0].start < a[0].start {
			a, b = b, a
		}
		last := len(united) - 1
		if last >= 0 && a[0].start <= united[last].end {
			united[last].end = max(united[last].end, a[0].end)
		} else {
			united = append(united, a[0])
		}
		a = a[1:]
	}
	return united
}
