package relaunch

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"gotuner/internal/measure/estimate"
)

// The next launch is the one whose time would tell the most about which changes gain. Across the belief's draws, its
// time should rise and fall with those gains, and with little else. So it mixes changes whose effects can be told
// apart, comes back to one that a disturbance may have hidden, and leaves out those that have clearly lost.

const (
	// largeGain is a gain of which it matters only that it is there. A loss of any size counts as no gain.
	largeGain = 0.03
	// A time that is further off than this tells no more.
	// Otherwise a rare, huge loss would keep a change from its trial.
	farOff = 0.2
	// A change has lost once it is this unlikely to gain.
	lostRate = 0.005
	// The mix is built up subject by subject, in shuffled orders. A second pass may undo a choice of the first.
	shuffles, passes = 3, 2
)

func (s study) mostTelling(belief estimate.Belief) (best mix) {
	subjects := s.subjects()
	hasLost := func(change int) bool { return estimate.Quantile(1-lostRate, gainsOf(belief, mix{change})) < 0 }
	for i := range subjects {
		subjects[i] = slices.DeleteFunc(subjects[i], hasLost)
	}
	worthOf := newAppraisal(belief, slices.Concat(subjects...))
	random := rand.New(rand.NewPCG(uint64(len(s.history)), uint64(len(s.changes))))
	for range shuffles {
		var built mix
		for range passes {
			for _, subject := range random.Perm(len(subjects)) {
				built = withBestOf(built, subjects[subject], worthOf)
			}
		}
		if worthOf(built) > worthOf(best) {
			best = built
		}
	}
	return best
}

// withBestOf returns a mix with the one of a subject's changes that is worth the most in it, or with none.
func withBestOf(built mix, changes []int, worthOf func(mix) float64) mix {
	others := built.without(changes)
	best, most := others, worthOf(others)
	for _, change := range changes {
		if worth := worthOf(others.with(change)); worth > most {
			best, most = others.with(change), worth
		}
	}
	return best
}

// newAppraisal returns a function that says how much of the variance in some changes' gains a launch would explain.
func newAppraisal(belief estimate.Belief, changes []int) func(mix) float64 {
	var stakes [][]float64
	for _, change := range changes {
		gains := gainsOf(belief, mix{change})
		for i, gain := range gains {
			gains[i] = min(max(gain, 0), largeGain)
		}
		floats.AddConst(-stat.Mean(gains, nil), gains)
		stakes = append(stakes, gains)
	}
	return func(launched mix) (worth float64) {
		times := floats.SubTo(make([]float64, len(belief.Levels)), belief.Levels, gainsOf(belief, launched))
		middle := estimate.Median(times)
		for i, time := range times {
			times[i] = min(max(time-middle, -farOff), farOff)
		}
		for _, stake := range stakes {
			covariance := floats.Dot(stake, times)
			worth += covariance * covariance
		}
		return worth / (stat.Variance(times, nil) + belief.StdDev*belief.StdDev)
	}
}
