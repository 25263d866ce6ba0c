package trace

// #include "layout.h"
import "C"

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"slices"
)

// A logPlace is a place in a process's log.
type logPlace struct {
	segment uint64
	offset  int64
}

func (p logPlace) isBefore(other logPlace) bool {
	return cmp.Or(cmp.Compare(p.segment, other.segment), cmp.Compare(p.offset, other.offset)) < 0
}

// A logReader adds the entries of a process's log to its communicators, and can go on later from where it stopped.
type logReader struct {
	comms      map[uint64]*loggedComm
	knownComms uint64 // all with a lower number are there
	place      logPlace
	history
	isAtEndOfSegment bool
	// gaps counts those that have been passed. A gap is the last of the calls in its frame.
	gaps                 int
	stopsAtGaps, isAtGap bool
}

// A history is what the entries of a segment refer to.
type history struct {
	slots                    [C.traceSlots]slot
	group, gpuTime, hostTime uint64
}

type slot struct {
	comm           *loggedComm
	traits         traits
	bytes, offered uint64
}

// A loggedComm is a communicator, and the numbers by which times find its ops and transfers.
type loggedComm struct {
	*File
	latest uint64
	// These line up with the ends of the file's lists, whose starts its user may cut off.
	opNumbers, transferNumbers []uint64
}

// read adds whole frames until it has added so many calls, and reports whether it stopped for that reason.
func (r *logReader) read(paths Paths, mostCalls int) (hasMore bool, err error) {
	if r.isAtGap {
		r.passGap()
	}
	for _, segment := range findSegments(paths) {
		if segment.number < r.place.segment {
			continue
		}
		if segment.number > r.place.segment || r.place.offset == 0 {
			r.beginSegment(segment)
		}
		err := withFile(segment.path, func(source *io.SectionReader) (err error) {
			mostCalls, err = r.readFrames(source, mostCalls)
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) || mostCalls <= 0 || r.isAtGap {
			return err == nil, err
		}
	}
	return false, nil
}

type segment struct {
	path    string
	number  uint64
	entries int64 // their offset
}

// findSegments returns those that have arrived, oldest first.
func findSegments(paths Paths) (segments []segment) {
	for _, path := range paths.Logs {
		// A file that cannot be read counts as one that is late.
		_ = withFile(path, func(source *io.SectionReader) error {
			var offset int64
			if frame := readFrame(source, &offset); frame != nil {
				segments = append(segments, segment{path, frame.number(), offset})
			}
			return nil
		})
	}
	slices.SortFunc(segments, func(a, b segment) int { return cmp.Compare(a.number, b.number) })
	return segments
}

func (r *logReader) beginSegment(next segment) {
	if !r.isAtEndOfSegment || next.number != r.place.segment+1 {
		r.forgetAll()
	}
	r.place, r.history, r.isAtEndOfSegment = logPlace{next.number, next.entries}, history{}, false
}

// readFrames returns how many calls may still be added.
func (r *logReader) readFrames(source *io.SectionReader, mostCalls int) (int, error) {
	for mostCalls > 0 && !r.isAtGap {
		end := r.place.offset
		frame := readFrame(source, &end)
		if frame == nil || !r.knowsComms(frame.number()) {
			break
		}
		for len(frame.rest) > 0 {
			if r.addEntry(frame) {
				mostCalls--
			}
		}
		if frame.err != nil {
			return 0, frame.err
		}
		r.place.offset = end
	}
	return mostCalls, nil
}

// knowsComms reports whether the states of the first communicators have arrived.
func (r *logReader) knowsComms(count uint64) bool {
	for r.knownComms < count && r.comms[r.knownComms] != nil {
		r.knownComms++
	}
	return r.knownComms >= count
}

// addEntry reports whether the entry was a call.
func (r *logReader) addEntry(d *decoder) bool {
	switch entry := d.take(1)[0]; entry {
	case C.traceEntrySlot:
		r.fillSlot(d)
	case C.traceEntryStart, C.traceEntrySpan, C.traceEntryDropped, C.traceEntryPolled:
		r.addTimes(d, entry)
	case C.traceEntryHostTime:
		d.advance(&r.hostTime)
	case C.traceEntryGap:
		r.history, r.isAtGap = history{}, true
		if !r.stopsAtGaps {
			r.passGap()
		}
	case C.traceEntryEnd:
		r.isAtEndOfSegment = true
	default:
		r.addCall(d, int(entry))
		return true
	}
	return false
}

func (r *logReader) fillSlot(d *decoder) {
	index := d.number()
	filled := slot{comm: r.comms[d.number()], traits: traitsOf(d.number()), bytes: d.number(), offered: d.number()}
	if index >= C.traceSlots || filled.comm == nil || !filled.traits.isValid() {
		d.fail("a call of an unknown kind")
		return
	}
	r.slots[index] = filled
}

func (r *logReader) addCall(d *decoder, index int) {
	if index >= len(r.slots) || r.slots[index].comm == nil {
		d.fail("an entry of an unknown kind")
		return
	}
	call, group := &r.slots[index], d.advance(&r.group)
	comm := call.comm
	if call.traits.isAsk() {
		ask := call.traits.ask(group, call.bytes, call.offered)
		ask.Noted = HostTime(r.hostTime)
		comm.Asks = append(comm.Asks, ask)
		return
	}
	op := call.traits.op(group, call.bytes)
	op.Noted = HostTime(r.hostTime)
	ops, numbers := &comm.Ops, &comm.opNumbers
	if call.traits.isTransfer() {
		ops, numbers = &comm.Transfers, &comm.transferNumbers
	}
	*numbers = append((*numbers)[len(*numbers)-len(*ops):], d.advance(&comm.latest))
	*ops = append(*ops, op)
}

func (r *logReader) addTimes(d *decoder, entry byte) {
	comm, back := r.comms[d.number()], d.number()
	var start, end, polled uint64
	if entry != C.traceEntryDropped {
		start = d.advance(&r.gpuTime)
	}
	switch entry {
	case C.traceEntrySpan:
		end = start + d.number()
	case C.traceEntryPolled:
		polled = d.number()
	}
	if comm == nil {
		d.fail("times of an unknown communicator")
		return
	}
	op := comm.find(comm.latest - back)
	if op == nil {
		return // it has been forgotten
	}
	op.Start, op.End, op.Ended = start, end, entry != C.traceEntryStart
	op.Polled, op.IsPolled = polled, entry == C.traceEntryPolled
}

func (c *loggedComm) find(number uint64) *Op {
	return cmp.Or(findOp(c.Ops, c.opNumbers, number), findOp(c.Transfers, c.transferNumbers, number))
}

func findOp(ops []Op, numbers []uint64, number uint64) *Op {
	// Numbers begin anywhere, so they are compared by their difference.
	index, found := slices.BinarySearchFunc(numbers[len(numbers)-len(ops):], number, func(a, b uint64) int {
		return int(a - b)
	})
	if !found {
		return nil
	}
	return &ops[index]
}

// passGap keeps only the later side of a gap, because a step that spans it would look like a long one.
func (r *logReader) passGap() {
	r.gaps, r.isAtGap = r.gaps+1, false
	r.forgetAll()
}

func (r *logReader) forgetAll() {
	for _, comm := range r.comms {
		comm.Ops, comm.Transfers, comm.Asks = nil, nil, nil
	}
}
