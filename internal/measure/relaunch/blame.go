package relaunch

import (
	"cmp"
	"slices"

	"gotuner/internal/measure/experiment"
)

// A launch with several new changes does not show which one made it fail. Those changes are then in doubt, and each
// comes back in a launch whose other changes have all worked. If that fails twice, and the baseline does not, the
// change is dropped. So is one under which the job is only sometimes broken (health.go), since that is never chance.

type (
	blame = experiment.Blame[int, *launchResult]
	drop  = experiment.Drop[int, *launchResult]
)

// A tally counts the launches that had a change.
type tally struct{ good, failed int }

func (t tally) failedShare() float64 { return float64(t.failed) / float64(t.good+t.failed) }

func (s study) countLaunches(change int) (t tally) {
	for _, l := range s.history {
		switch {
		case !slices.Contains(l.Mix, change):
		case l.Failure == "":
			t.good++
		default:
			t.failed++
		}
	}
	return t
}

func isGoodBaseline(l *launchResult) bool { return l.Mix == nil && l.Failure == "" }

// suspectOfLast returns the change of the last launch that fails most often. If all have worked, they fail only
// together.
func suspectOfLast(h []*launchResult) drop {
	s, l := study{history: h}, h[len(h)-1]
	change := slices.MaxFunc(l.Mix, func(a, b int) int {
		return cmp.Compare(s.countLaunches(a).failedShare(), s.countLaunches(b).failedShare())
	})
	return drop{Candidate: change, Launch: l, MayBeInnocent: s.countLaunches(change).good > 0 && len(l.Mix) > 1}
}

func findBlame(h []*launchResult) (found blame) {
	failedTwice := experiment.FailedTwice(h, func(a, b *launchResult) bool { return slices.Equal(a.Mix, b.Mix) })
	for i, l := range h {
		for _, change := range l.Overridden {
			found.Accuse(drop{Candidate: change, Launch: l, MayBeInnocent: true}, true)
		}
		controls := h[i+1 : min(len(h), i+1+experiment.MaxStrikes)]
		isConvicted := l.Mix != nil && slices.Contains(failedTwice, l) && slices.ContainsFunc(controls, isGoodBaseline)
		if isConvicted || l.IsBroken {
			// A confirmation has few launches, so one that is broken there must be enough.
			found.Accuse(suspectOfLast(h[:i+1]), isConvicted || l.Phase == confirming)
		}
	}
	return found
}

func (s study) neverWorked(changes mix) mix {
	return slices.DeleteFunc(slices.Clone(changes), func(change int) bool { return s.countLaunches(change).good > 0 })
}

// withClearBlame returns a search's order for a mix, without the other new changes if one is in doubt.
func (s study) withClearBlame(changes mix) *order {
	fresh := s.neverWorked(changes)
	if at := slices.IndexFunc(fresh, func(change int) bool { return s.countLaunches(change).failed > 0 }); at >= 0 {
		changes = changes.without(fresh).with(fresh[at])
	}
	next := s.newOrder(searching, changes)
	if len(s.neverWorked(changes)) > 1 {
		next.Control = nil
	}
	return next
}
