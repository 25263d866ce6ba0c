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

// Suspicion blames the candidates of launches that each try many, and show which were running when they failed.
// The zero value is ready.
type Suspicion[Candidate comparable] struct {
	worked  map[Candidate]bool
	strikes map[Candidate]int
}

// Clear notes that a candidate was seen to work. If that is news, its first use was not to blame for any failure.
func (s *Suspicion[Candidate]) Clear(c Candidate) {
	if s.worked == nil {
		s.worked = map[Candidate]bool{}
	}
	if !s.worked[c] && s.strikes[c] < MaxStrikes {
		delete(s.strikes, c)
	}
	s.worked[c] = true
}

// Accuse gives a candidate a strike, or all of them if nothing else can be the cause. It reports whether the candidate
// is blamed from now on.
func (s *Suspicion[Candidate]) Accuse(c Candidate, isCertain bool) bool {
	if s.strikes == nil {
		s.strikes = map[Candidate]int{}
	}
	before := s.strikes[c]
	s.strikes[c]++
	if isCertain {
		s.strikes[c] = MaxStrikes
	}
	return before < MaxStrikes && s.strikes[c] >= MaxStrikes
}

// HasWorked reports whether a candidate was ever cleared.
func (s *Suspicion[Candidate]) HasWorked(c Candidate) bool { return s.worked[c] }

// Doubts reports whether a candidate has a strike, and was never seen to work.
func (s *Suspicion[Candidate]) Doubts(c Candidate) bool { return s.strikes[c] > 0 && !s.worked[c] }
