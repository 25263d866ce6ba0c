package relaunch

import (
	"slices"

	"gotuner/internal/measure/estimate"
)

// The confirmation is a ladder. Its first arm is the baseline, and each further arm adds one rung to the arm before.
// The arms take turns, and are judged after each round. A rung stays only if its arm beats the one below, so a useless
// setting cannot ride on the gain of the others. The top arm against the baseline gives the result.

const (
	firstLook, lastLook = 3, 8 // in rounds
	// usualConfirmation is the launches of one with two rungs.
	usualConfirmation = 3 * firstLook
)

// looks returns the rounds after which a confirmation is first and last judged. Without a search it needs more, as
// nothing has shown the noise.
func looks(isGiven bool) (first, last int) {
	if isGiven {
		return 2 * firstLook, 2 * lastLook
	}
	return firstLook, lastLook
}

// A proposal is what the search found worth confirming.
type proposal struct {
	Rungs []mix `json:"rungs"`
	// After is how many launches came before, which are therefore not fresh.
	After int `json:"after"`
	// StdDev is that of those launches, or 0 without a search.
	StdDev float64 `json:"scatter"`
	// IsHasty says that the budget ended the search.
	IsHasty bool `json:"is_hasty,omitempty"`
}

// A confirmation is a ladder, as far as the launches have taken it.
type confirmation struct {
	rungs    []mix
	stdDev   float64
	launches []*launchResult // those that count for these rungs
	// next is nil once it is over. Any rungs that are left then are proven.
	next *order
	// last is the latest comparison of the top arm with the baseline, if there was one.
	last    *estimate.Contrast
	refused []refusal
}

func (c *confirmation) arms() []mix {
	arms := []mix{nil}
	for i, rung := range c.rungs {
		arms = append(arms, arms[i].with(rung...))
	}
	return arms
}

func (c *confirmation) top() mix { return c.arms()[len(c.rungs)] }

// byArm returns a figure of each launch that ended well.
func (c *confirmation) byArm(figure func(*launchResult) float64) [][]float64 {
	arms := c.arms()
	figures := make([][]float64, len(arms))
	for _, l := range c.launches {
		arm := slices.IndexFunc(arms, func(arm mix) bool { return slices.Equal(arm, l.Mix) })
		if arm >= 0 && l.Time > 0 {
			figures[arm] = append(figures[arm], figure(l))
		}
	}
	return figures
}

func (c *confirmation) times() estimate.Arms {
	return estimate.Arms{
		Times:      c.byArm(func(l *launchResult) float64 { return l.Time }),
		StdDev:     c.stdDev,
		Resolution: finestResolution(c.launches),
	}
}

func finestResolution(launches []*launchResult) float64 {
	finest := 1.0
	for _, l := range launches {
		if l.Time > 0 {
			finest = min(finest, l.Resolution)
		}
	}
	return finest
}

// remove begins the ladder afresh if that changes the arms above, since their launches must take turns with the rest.
func (c *confirmation) remove(rung int) {
	if rung < len(c.rungs)-1 {
		c.launches = nil
	}
	c.rungs = slices.Delete(slices.Clone(c.rungs), rung, rung+1)
}

// confirm is the design that proves a proposal. It goes through the fresh launches as they came.
func (s study) confirm(p *proposal) *confirmation {
	c := &confirmation{stdDev: p.StdDev}
	fresh := s.history[p.After:]
	for _, rung := range p.Rungs {
		if kept := slices.DeleteFunc(slices.Clone(rung), s.blame.IsDropped); len(kept) > 0 {
			c.rungs = append(c.rungs, kept)
		}
	}
	for _, d := range s.blame.Drops {
		fresh = fresh[slices.Index(fresh, d.Launch)+1:]
	}
	for _, l := range fresh {
		c.launches = append(c.launches, l)
		if s.judgeRound(c) {
			return c
		}
	}
	if len(c.rungs) > 0 {
		c.next = s.newOrder(confirming, c.arms()[nextArm(c.times())])
	}
	return c
}

// nextArm goes up the ladder in one round and down in the next, which cancels drift.
func nextArm(arms estimate.Arms) int {
	var behind []int
	for arm, times := range arms.Times {
		if len(times) == arms.Rounds() {
			behind = append(behind, arm)
		}
	}
	if arms.Rounds()%2 == 0 {
		return behind[0]
	}
	return behind[len(behind)-1]
}

// judgeRound removes the rungs that have failed, and reports whether the confirmation is over.
func (s study) judgeRound(c *confirmation) bool {
	first, last := looks(s.isGiven)
	for len(c.rungs) > 0 {
		arms := c.times()
		if arms.Rounds() < first {
			return false
		}
		whole := arms.Contrast(0, len(c.rungs))
		whole.Effect = estimate.LooksAfterEach(first, last).Widen(whole.Effect)
		c.last = &whole
		failed, isOpen := s.weakestRung(arms, whole)
		switch {
		case failed < 0:
			raised, isOpen := c.checkGuards(len(s.guards), arms.Rounds() >= last)
			if raised == nil {
				return !isOpen
			}
			c.refused = append(c.refused, *raised)
			failed = slices.IndexFunc(c.rungs, func(rung mix) bool { return slices.Equal(rung, raised.rung) })
		case isOpen && arms.Rounds() < last:
			return false
		}
		c.remove(failed)
	}
	return true
}

// weakestRung returns -1 if the whole ladder is proven. Otherwise it also says whether more rounds could prove it.
func (s study) weakestRung(arms estimate.Arms, whole estimate.Contrast) (rung int, isOpen bool) {
	ofWhole, ofRung := estimate.Once(s.minGain), estimate.Screening(s.minGain/2, estimate.SearchErrorRate)
	if s.isGiven {
		isOpen = ofWhole.Judge(whole.Effect) == estimate.Unclear || !ofWhole.RulesOutGain(whole.Effect)
	}
	weakest := -1
	for rung := len(arms.Times) - 2; rung >= 0; rung-- {
		switch step := arms.Contrast(rung, rung+1); {
		case ofRung.ProvesGain(step.Effect):
		case step.Advantage < ofRung.Needed && step.RulesOut(2*ofWhole.MinAdvantage):
			return rung, isOpen
		default:
			weakest = max(weakest, rung)
		}
	}
	if weakest < 0 && !ofWhole.ProvesGain(whole.Effect) {
		return len(arms.Times) - 2, !ofWhole.RulesOutGain(whole.Effect)
	}
	return weakest, true
}
