package relaunch

import (
	"cmp"
	"slices"

	"gotuner/internal/measure/experiment"
)

// A launch with several new changes does not show which one made it fail. Those changes are then in doubt, and each
// comes back in a launch whose other changes have all worked. If that fails twice, and the baseline does not, the
// change is dropped. So is one under which the job is only sometimes broken (health.go), since that is never chance.

// A drop is why a change is no longer tried.
type drop struct {
	launch *launchResult
	// isSure says that the job cannot run under it. Otherwise it may yet gain.
	isSure bool
}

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

// blame returns the change of a failed launch that fails most often. If all have worked, they fail only together.
func (s study) blame(l *launchResult) (change int, cause drop) {
	change = slices.MaxFunc(l.Mix, func(a, b int) int {
		return cmp.Compare(s.countLaunches(a).failedShare(), s.countLaunches(b).failedShare())
	})
	return change, drop{l, s.countLaunches(change).good == 0 || len(l.Mix) == 1}
}

func findDropped(h []*launchResult) map[int]drop {
	dropped := map[int]drop{}
	isSame := func(a, b *launchResult) bool { return slices.Equal(a.Mix, b.Mix) }
	for _, l := range experiment.FailedTwice(h, isSame) {
		end := slices.Index(h, l) + 1
		until, controls := study{history: h[:end]}, h[end:min(len(h), end+experiment.MaxStrikes)]
		if l.Mix == nil || !slices.ContainsFunc(controls, isGoodBaseline) {
			continue
		}
		worst, cause := until.blame(l)
		dropped[worst] = cause
	}
	strikes := map[int]int{}
	for i, l := range h {
		if !l.IsBroken {
			continue
		}
		worst, cause := study{history: h[:i+1]}.blame(l)
		_, isDropped := dropped[worst]
		// A confirmation has few launches, so one that is broken there must be enough.
		if strikes[worst]++; !isDropped && (strikes[worst] >= experiment.MaxStrikes || l.Phase == confirming) {
			dropped[worst] = cause
		}
	}
	for _, l := range h {
		for _, change := range l.Overridden {
			dropped[change] = drop{launch: l}
		}
	}
	return dropped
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
