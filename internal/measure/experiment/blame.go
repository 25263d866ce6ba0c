package experiment

import (
	"context"
	"slices"
)

// MaxStrikes is how many failures a treatment may be running at before it is blamed. One can be the cluster's.
const MaxStrikes = 2

// Try launches one order. If that has a control and keeps failing, it launches the control to see whether the cluster
// still works, since blaming every treatment in turn would pass for a result. Wrong values need no second opinion.
func (e *Experiment[Task, L]) Try(ctx context.Context, order Order[Task]) error {
	var failure *Failure
	for strikes := 0; strikes < MaxStrikes && (failure == nil || !failure.HasWrongValues); strikes++ {
		order.IsRetry = strikes > 0
		var err error
		if failure, err = e.launch(ctx, order); failure == nil || order.Control == nil {
			return err
		}
	}
	control := *order.Control
	switch {
	case order.Equal(control.Treatment):
		return &BaselineError{failure}
	case failure.HasWrongValues:
		return nil
	}
	control.Control, control.Reserve = order.Control, order.Reserve
	return e.Try(ctx, control)
}

// FailedTwice returns the launches that Try has blamed: they failed twice in a row, and others then ran well.
func FailedTwice[L Launch](history []L, isSameOrder func(a, b L) bool) (launches []L) {
	endedWell := func(l L) bool { return l.Exit().Failure == nil }
	for i := 1; i < len(history); i++ {
		first, second := history[i-1], history[i]
		hasFailedTwice := !endedWell(first) && !endedWell(second) && isSameOrder(first, second)
		if hasFailedTwice && slices.ContainsFunc(history[i+1:], endedWell) {
			launches = append(launches, second)
		}
	}
	return launches
}

// A Drop is a candidate that is blamed for a launch's failure, and does not run again.
type Drop[Candidate, L any] struct {
	Candidate Candidate
	Launch    L
	// MayBeInnocent says that something else can have been the cause, so that the candidate may yet gain.
	MayBeInnocent bool
}

// Blame decides for every design which candidates are dropped. A design only says which were seen to work, and which
// can be the cause of a failure. The zero value is ready.
type Blame[Candidate comparable, L any] struct {
	Drops   []Drop[Candidate, L]
	worked  map[Candidate]bool
	strikes map[Candidate]int
}

// Clear notes that a candidate was seen to work. If that is news, its first use was not to blame for any failure.
func (b *Blame[Candidate, L]) Clear(c Candidate) {
	if b.worked == nil {
		b.worked = map[Candidate]bool{}
	}
	if !b.worked[c] && !b.IsDropped(c) {
		delete(b.strikes, c)
	}
	b.worked[c] = true
}

// Accuse gives a candidate a strike, and drops it at the last. A failure that is decisive counts for all strikes.
func (b *Blame[Candidate, L]) Accuse(suspect Drop[Candidate, L], isDecisive bool) {
	c := suspect.Candidate
	if b.IsDropped(c) {
		return
	}
	if b.strikes == nil {
		b.strikes = map[Candidate]int{}
	}
	if b.strikes[c]++; isDecisive || b.IsDropped(c) {
		b.strikes[c], b.Drops = MaxStrikes, append(b.Drops, suspect)
	}
}

// IsDropped reports whether a candidate must not run again.
func (b *Blame[Candidate, L]) IsDropped(c Candidate) bool { return b.strikes[c] >= MaxStrikes }

// HasWorked reports whether a candidate was ever cleared.
func (b *Blame[Candidate, L]) HasWorked(c Candidate) bool { return b.worked[c] }

// Doubts reports whether a candidate has a strike, and was never seen to work.
func (b *Blame[Candidate, L]) Doubts(c Candidate) bool { return b.strikes[c] > 0 && !b.worked[c] }
