package tune

import (
	"slices"

	"gotuner/internal/job/trace"
	"gotuner/internal/measure/estimate"
)

// A class that saves a few tenths of a percent is lost in the noise of whole steps, and a job can have several such.
// Its slots show it better. A call's slot is the time from its start to that of the next call. Most noise stretches all
// slots of a step alike, and so leaves the ratio of one class's slots to the others' as it is.
//
// That ratio also falls if a candidate slows the rest of the step. So it only ever adds a finalist whose whole steps
// were faster too, and no verdict rests on it.

// slotRate is the chance allowed for the slots to favour some candidate that gains nothing.
const slotRate = 0.01

// slotsOf returns the time of each class's slots in a step, or nil if a call has no time.
func slotsOf(asks []placedAsk, stepNanos float64) map[int]float64 {
	slots := map[int]float64{}
	for i, ask := range asks {
		if ask.start == 0 {
			return nil
		}
		next := asks[0].start + uint64(stepNanos)
		if i+1 < len(asks) {
			next = asks[i+1].start
		}
		if ask.Class != trace.NoClass {
			slots[ask.Class] += float64(int64(next - ask.start)) // a call on another stream can start earlier
		}
	}
	return slots
}

// winnerBySlots returns the candidate that surely shortens a class's slots most, of those that whole steps favour too.
func (f *searchFindings) winnerBySlots(class int) (winner candidate, has bool) {
	var ratios []estimate.Timing
	for _, l := range f.launches {
		for _, step := range l.trialSteps() {
			if own := step.slots[class]; 0 < own && own < step.nanos {
				ratio := step.asTiming(l.number, func(c candidate) int { return slices.Index(f.fitted, c) })
				ratio.Nanos = own / (step.nanos - own)
				ratios = append(ratios, ratio)
			}
		}
	}
	policy, best := estimate.Screening(0, slotRate).Among(len(f.candidates)), 0.0
	for i, effect := range estimate.FitSteps(ratios, len(f.fitted), searchBlockSteps).Effects {
		c := f.fitted[i]
		isFavoured := c.class == class && !f.isDropped(c) && f.effects[c].Advantage > 0
		if isFavoured && policy.ProvesGain(effect) && effect.Advantage > best {
			winner, best = c, effect.Advantage
		}
	}
	return winner, best > 0
}
