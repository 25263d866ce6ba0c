package steps

import (
	"cmp"
	"slices"

	"gotuner/internal/job/trace"
	"gotuner/internal/measure/estimate"
)

// A span is a stretch of the GPU's clock.
type span struct{ start, end uint64 }

// BusyShares returns the median share of a typical step in which some collective of the process was running, and the
// same for its sends, receives and all-to-alls. They are unknown if all such steps are Partial.
func BusyShares(steps []Step, p *Process) (ofCollectives, ofTransfers float64, isKnown bool) {
	var ops, transfers [][]trace.Op
	for _, comm := range p.Comms {
		ops, transfers = append(ops, comm.Ops), append(transfers, comm.Transfers)
	}
	whole := slices.DeleteFunc(slices.Clone(steps), func(step Step) bool { return !step.Typical || step.Partial })
	return medianShare(whole, busySpans(ops)), medianShare(whole, busySpans(transfers)), len(whole) > 0
}

func medianShare(steps []Step, busy []span) float64 {
	shares := make([]float64, len(steps))
	for i, step := range steps {
		shares[i] = float64(span{step.start, step.start + step.Nanos}.overlap(busy)) / float64(step.Nanos)
	}
	return estimate.Median(shares)
}

// overlap takes spans that ascend and are disjoint.
func (whole span) overlap(busy []span) (nanos uint64) {
	first, _ := slices.BinarySearchFunc(busy, whole.start, func(s span, time uint64) int {
		return cmp.Compare(s.end, time)
	})
	for _, s := range busy[first:] {
		if s.start >= whole.end {
			break
		}
		nanos += min(s.end, whole.end) - max(s.start, whole.start)
	}
	return nanos
}

// busySpans returns the times at which an op of some communicator ran, ascending and disjoint.
func busySpans(opsByComm [][]trace.Op) []span {
	if len(opsByComm) > 1 {
		half := len(opsByComm) / 2
		return unite(busySpans(opsByComm[:half]), busySpans(opsByComm[half:]))
	}
	var spans []span
	for _, ops := range opsByComm {
		for i := range ops {
			if op := &ops[i]; op.End > op.Start {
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
