package trace

import "slices"

// callsAtATime bounds the memory that reading on takes.
const callsAtATime = 1 << 16

// A Follower reads one process's trace while it is written, and reads each call once.
type Follower struct{ reader }

// Follow returns a follower of the trace whose main file has a path. It has read nothing yet.
func Follow(path string) *Follower {
	return &Follower{reader{path: path, log: logReader{stopsAtGaps: true}}}
}

// Next returns the process's files with some more of their calls, and whether to ask again at once. The caller may
// drop the oldest calls with Forget. It gets all calls before a gap before they make way for those after it.
func (f *Follower) Next() (files []*File, hasMore bool) {
	hasMore, _ = f.update(callsAtATime) // a trace that cannot be read has no files
	return f.files, hasMore
}

// Forget drops the calls before a group.
func (f *File) Forget(before uint64) {
	isKept := func(op Op) bool { return op.Group >= before }
	f.Ops, f.Transfers = from(f.Ops, isKept), from(f.Transfers, isKept)
	f.Asks = from(f.Asks, func(ask Ask) bool { return ask.Group >= before })
}

// from moves a list's values from the first kept one on to its start, so that its memory serves again.
func from[T any](list []T, isKept func(T) bool) []T {
	first := slices.IndexFunc(list, isKept)
	if first < 0 {
		return list[:0]
	}
	return slices.Delete(list, 0, first)
}

// Before returns a copy of the file that has only the calls before a group. The two share their memory.
func (f *File) Before(group uint64) *File {
	isLate := func(op Op) bool { return op.Group >= group }
	early := *f
	early.Ops, early.Transfers = upTo(f.Ops, isLate), upTo(f.Transfers, isLate)
	early.Asks = upTo(f.Asks, func(ask Ask) bool { return ask.Group >= group })
	return &early
}

func upTo[T any](list []T, isLate func(T) bool) []T {
	if end := slices.IndexFunc(list, isLate); end >= 0 {
		return list[:end]
	}
	return list
}
