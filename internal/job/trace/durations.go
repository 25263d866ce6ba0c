package trace

import (
	"math/bits"
	"slices"

	"gotuner/config"
)

// A likeness is what ops that take about as long have in common.
type likeness struct {
	collective config.Collective
	direction  Direction
	sizeBits   int
}

func (o *Op) likeness() likeness { return likeness{o.Collective, o.Direction, bits.Len64(o.Bytes)} }

// completeTimes works out what our own clock does not measure. A communicator's kernels run in order, so an op has
// ended when a later one has started. And an op outside the sample takes as long as those like it.
func (f *File) completeTimes() {
	if !f.HasOwnClock {
		return
	}
	usual := f.usualNanosPerByte()
	var latestStarted uint64
	for _, ops := range [][]Op{f.Ops, f.Transfers} {
		for i := range ops {
			if ops[i].IsTimed() {
				latestStarted = max(latestStarted, ops[i].Group)
			}
		}
	}
	for _, ops := range [][]Op{f.Ops, f.Transfers} {
		for i := range ops {
			op := &ops[i]
			op.Ended = op.Ended || op.Group < latestStarted
			if op.IsTimed() && (op.End == 0 || op.IsEstimated) {
				estimateEnd(ops, i, uint64(usual.of(op.likeness())*float64(max(op.Bytes, 1))))
			}
		}
	}
}

// estimateEnd lets an op follow the one before it in its group, and end before the next group starts.
func estimateEnd(ops []Op, i int, nanos uint64) {
	op := &ops[i]
	if i > 0 && ops[i-1].Group == op.Group {
		op.Start = max(ops[i-1].Start, ops[i-1].End)
	}
	op.End, op.IsEstimated = op.Start+nanos, true
	if i+1 < len(ops) && ops[i+1].Group != op.Group && ops[i+1].Start >= op.Start {
		op.End = min(op.End, ops[i+1].Start)
	}
}

// rates are nanoseconds per byte.
type rates map[likeness]float64

func rateOf(nanos, bytes uint64) float64 { return float64(nanos) / float64(max(bytes, 1)) }

// of returns the rate of ops that are alike. Groups are sampled as a whole, so some ops can have no sample yet. They
// get the highest rate of their neighbours in size, which errs towards taking them seriously. A transfer has no
// neighbours among the collectives, because polling passes over it when it is short.
func (r rates) of(alike likeness) float64 {
	if rate, isKnown := r[alike]; isKnown {
		return rate
	}
	const neighbourBits = 4
	var highest float64
	for other, rate := range r {
		distance := max(other.sizeBits-alike.sizeBits, alike.sizeBits-other.sizeBits)
		if other.direction == alike.direction && distance <= neighbourBits {
			highest = max(highest, rate)
		}
	}
	return highest
}

// usualNanosPerByte takes the mean of the samples at hand, because a few long calls can take most of the time. It
// leaves out the first, as a job's first calls are slow. Without any it takes the totals.
func (f *File) usualNanosPerByte() rates {
	usual := rates{}
	for _, t := range slices.Concat(f.Totals, f.TransferTotals) {
		if t.TimedCalls > 0 {
			usual[likeness{t.Collective, t.Direction, bits.Len64(t.Largest)}] = rateOf(t.Nanos, t.Bytes)
		}
	}
	samples := map[likeness][]float64{}
	for _, ops := range [][]Op{f.Ops, f.Transfers} {
		for i := range ops {
			if op := &ops[i]; op.End != 0 && !op.IsEstimated {
				samples[op.likeness()] = append(samples[op.likeness()], rateOf(op.End-op.Start, op.Bytes))
			}
		}
	}
	for alike, own := range samples {
		own, usual[alike] = own[min(1, len(own)-1):], 0
		for _, rate := range own {
			usual[alike] += rate / float64(len(own))
		}
	}
	return usual
}
