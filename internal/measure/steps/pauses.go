package steps

import (
	"slices"
	"time"

	"gotuner/internal/measure/estimate"
)

const (
	// mostRounds is the most rounds in a step that only pauses can show.
	mostRounds = 256
	// layerRounds is the most rounds of one layer, whose own pauses can hide a longer step.
	layerRounds = 12
	// layerNanos is the longest that a layer or a bucket is taken to last.
	layerNanos = float64(500 * time.Millisecond)
	// A round below shortNanos may be one of very many in a step. If the process has more kinds of calls, it needs to
	// be below shortMixedNanos, because real layers with several kinds differ between the forward and backward pass.
	shortNanos      = float64(10 * time.Millisecond)
	shortMixedNanos = float64(2 * time.Millisecond)

	// A round holds a pause if it lasts this many times the mean of those before it. With a light call in it, it needs
	// the second ratio, since a job that reads its loss every few steps also waits a little.
	pauseRatio     = 1.2
	lossPauseRatio = 2.0
	// Among short rounds less is enough, and among calm ones the second ratio. On an H200, synchronising made a round
	// of 0.5 ms as little as 1.08 times as long, where the others scattered by 1%.
	shortPauseRatio, calmPauseRatio = 1.1, 1.04

	// Pauses are regular if this share of at least so many are followed by another at the same distance.
	regularShare = 0.8
	leastPauses  = 3
	// searchedRounds bounds the search for that distance. It holds 32 of the longest steps.
	searchedRounds = 32 * mostRounds

	// Steps move to another place among the rounds when the pause has been there for so many steps in a row.
	stepsToMove = 4
)

// A round is the calls from one marker to the next.
type round struct {
	first    call
	nanos    float64 // 0 if unknown
	isUsual  bool
	hasLight bool
}

// roundsPerStep returns the number of rounds from one regular pause to the next, or 1 if there are none.
// It also returns how many rounds a step could still have, of which a longer trace might show the pause.
//
// Many rounds make one step only if each is as short as a layer. Otherwise a rare pause is a checkpoint.
func roundsPerStep(rounds []round, shortNanos float64) (count, mayHave int) {
	rounds = rounds[max(0, len(rounds)-searchedRounds):]
	count = 1
	for count <= layerRounds && medianNanos(rounds) < layerNanos {
		most, ratio := layerRounds, pauseRatio
		if medianNanos(rounds) < shortNanos {
			most, ratio = mostRounds, shortPauseRatio
			if 1+2*estimate.SuccessiveScatter(knownNanos(rounds)) <= calmPauseRatio {
				ratio = calmPauseRatio
			}
		}
		distance := pauseDistance(rounds, most/count, ratio)
		if distance == 0 {
			return count, most
		}
		count *= distance
		rounds = joinRounds(rounds, distance)
	}
	return count, 0
}

func medianNanos(rounds []round) float64 { return estimate.Median(knownNanos(rounds)) }

func knownNanos(rounds []round) (nanos []float64) {
	for _, r := range rounds {
		if r.nanos > 0 {
			nanos = append(nanos, r.nanos)
		}
	}
	return nanos
}

// pauseDistance returns the least distance at which pauses are regular, or 0.
func pauseDistance(rounds []round, most int, ratio float64) int {
	for distance := 2; distance <= most; distance++ {
		tried, followed := 0, 0
		for from := 0; from+2*distance <= len(rounds); from += distance {
			pause := from + longest(rounds[from:from+distance])
			if rounds[pause+distance].nanos == 0 {
				continue
			}
			tried++
			if endsInPause(rounds[pause+1:pause+distance+1], ratio) {
				followed++
			}
		}
		if followed >= leastPauses && float64(followed) >= regularShare*float64(tried) {
			return distance
		}
	}
	return 0
}

func longest(rounds []round) (index int) {
	for i := range rounds {
		if rounds[i].nanos > rounds[index].nanos {
			index = i
		}
	}
	return index
}

func endsInPause(rounds []round, ratio float64) bool {
	var sum, timed float64
	for i := range len(rounds) - 1 {
		if rounds[i].nanos > 0 {
			sum += rounds[i].nanos
			timed++
		}
	}
	last := rounds[len(rounds)-1]
	if last.hasLight {
		ratio = lossPauseRatio
	}
	return timed > 0 && last.nanos >= ratio*sum/timed
}

// joinRounds makes one round of every so many.
func joinRounds(rounds []round, count int) (joined []round) {
	for chunk := range slices.Chunk(rounds[:len(rounds)-len(rounds)%count], count) {
		var whole round
		for _, r := range chunk {
			whole.nanos += r.nanos
			whole.hasLight = whole.hasLight || r.hasLight
		}
		if slices.ContainsFunc(chunk, func(r round) bool { return r.nanos == 0 }) {
			whole.nanos = 0
		}
		joined = append(joined, whole)
	}
	return joined
}

// beginnings returns the rounds at which steps of so many rounds begin: those after the pauses. It counts rounds, so
// that a stall or a missing time moves nothing, and follows the pause only when it has moved for good.
func beginnings(rounds []round, perStep int) (firsts []int) {
	place := -1 // of the pause, in each stretch of perStep rounds
	for from := 0; from+perStep <= len(rounds); from += perStep {
		if moved, has := movedPause(rounds[from:], perStep, place); has {
			place = moved
		}
		if place >= 0 && from+place+1 < len(rounds) {
			firsts = append(firsts, from+place+1)
		}
	}
	return firsts
}

// movedPause returns the place of the longest round in the first stretch, if that place is clearly longer than the
// old one in several stretches in a row. Without an old place, it need only be near the longest.
func movedPause(rounds []round, perStep, oldPlace int) (place int, hasMoved bool) {
	place = longest(rounds[:perStep])
	if place == oldPlace || len(rounds) < stepsToMove*perStep {
		return 0, false
	}
	for stretch := range slices.Chunk(rounds[:stepsToMove*perStep], perStep) {
		rival := stretch[longest(stretch)].nanos / pauseRatio
		if oldPlace >= 0 {
			rival = stretch[oldPlace].nanos * pauseRatio
		}
		if stretch[place].nanos <= rival {
			return 0, false
		}
	}
	return place, true
}
