package relaunch

import (
	"cmp"
	"slices"

	"gotuner/internal/measure/estimate"
)

const (
	// A search takes at most a launch for each change, and some spare ones, which show what was only a disturbance.
	spareLaunches = 15
	// Once there is a gain, the search seeks only what would add this part of it, if that is above the minimum.
	worthwhilePart = 1.0 / 3
	// A change is proposed if it gains with sureChance. The best one needs only leastChance.
	sureChance, leastChance = 0.85, 0.3
)

// searchSize is the most launches that one run of the command gives to the search.
func searchSize(changes int) int { return changes + min(spareLaunches, 2*changes+2) }

// search is the design that finds the best changes.
func (s study) search() *order {
	good, all := 0, 0
	for _, l := range s.history {
		if l.Phase == searching {
			all++
			if l.Failure == "" {
				good++
			}
		}
	}
	size, subjects := s.runs*searchSize(len(s.changes)), s.subjects()
	if s.isGiven || subjects == nil || good >= size || all >= 2*size {
		return nil
	}
	belief := s.believe()
	if s.isSettled(belief) {
		return nil
	}
	return s.withClearBlame(s.mostTelling(belief))
}

// isSettled reports whether the favourites gain, and no other change would add much to them.
func (s study) isSettled(belief estimate.Belief) bool {
	favourites := s.favourites(belief)
	sought := max(s.minGain, worthwhilePart*estimate.Median(gainsOf(belief, favourites)))
	isUnsure := func(change int) bool { return s.chanceToGain(belief, change) < 1-estimate.SearchErrorRate }
	return !slices.ContainsFunc(favourites, isUnsure) && s.rulesOutBetter(belief, favourites, sought)
}

// favourites returns the changes that are most likely the best of their subjects, and have the minimum gain.
func (s study) favourites(belief estimate.Belief) (favourites mix) {
	for _, changes := range s.subjects() {
		wins := make([]int, 1+len(changes)) // the first are the baseline's
		for _, gains := range belief.Draws {
			winner, best := 0, s.minGain
			for i, change := range changes {
				if gains[change] > best {
					winner, best = 1+i, gains[change]
				}
			}
			wins[winner]++
		}
		if winner := slices.Index(wins, slices.Max(wins)); winner > 0 {
			favourites = favourites.with(changes[winner-1])
		}
	}
	return favourites
}

// rulesOutBetter reports whether no change beats what a mix has of its subject by so much.
func (s study) rulesOutBetter(belief estimate.Belief, chosen mix, gain float64) bool {
	subjects, beaten := s.subjects(), 0
	for _, gains := range belief.Draws {
		isBeaten := func(changes []int) bool {
			own, best := 0.0, 0.0
			for _, change := range changes {
				best = max(best, gains[change])
				if slices.Contains(chosen, change) {
					own = gains[change]
				}
			}
			return best-own >= gain
		}
		if slices.ContainsFunc(subjects, isBeaten) {
			beaten++
		}
	}
	return float64(beaten) <= estimate.SearchErrorRate*float64(len(belief.Draws))
}

// gainsOf returns the gain of a mix in each draw.
func gainsOf(belief estimate.Belief, changes mix) []float64 {
	sums := make([]float64, len(belief.Draws))
	for i, gains := range belief.Draws {
		for _, change := range changes {
			sums[i] += gains[change]
		}
	}
	return sums
}

// chanceToGain is that of half the minimum gain, which makes a change worth keeping beside others.
func (s study) chanceToGain(belief estimate.Belief, change int) float64 {
	gains := slices.DeleteFunc(gainsOf(belief, mix{change}), func(gain float64) bool { return gain < s.minGain/2 })
	return float64(len(gains)) / float64(len(belief.Draws))
}

// propose returns what is worth confirming, the surest first: each setting alone, and all the rules together.
func (s study) propose() *proposal {
	if s.isGiven {
		return &proposal{Rungs: []mix{{0}}}
	}
	belief := s.believe()
	chance := func(change int) float64 { return s.chanceToGain(belief, change) }
	promise := func(change int) float64 {
		return estimate.Quantile(estimate.SearchErrorRate, gainsOf(belief, mix{change}))
	}
	bestFirst := func(a, b int) int { return cmp.Compare(promise(b), promise(a)) }

	var finalists []int
	for _, changes := range s.subjects() {
		finalists = append(finalists, slices.MinFunc(changes, bestFirst))
	}
	slices.SortStableFunc(finalists, bestFirst)
	var rungs []mix
	ofRules := -1
	for _, change := range finalists {
		isRule := s.changes[change].Rules != nil
		switch {
		case chance(change) < sureChance && (rungs != nil || chance(change) < leastChance):
		case isRule && ofRules >= 0:
			rungs[ofRules] = rungs[ofRules].with(change)
		case isRule:
			ofRules = len(rungs)
			fallthrough
		default:
			rungs = append(rungs, mix{change})
		}
	}
	return &proposal{Rungs: rungs, StdDev: belief.StdDev}
}
