package estimate

import (
	"math"
	"time"
)

// A confirmation runs blocks that grow, and is judged after each. No short test sees an effect that is slower than its
// blocks, or a stall that has not come yet. So rules that it approves are rechecked later, in still longer blocks.

// FirstBlock returns how many steps of some length the first block has.
func FirstBlock(step time.Duration) int {
	return min(max(int(firstBlockTime/max(step, 1)), leastFirstBlock), mostFirstBlock)
}

// BlockAfter returns how many steps a block has, after so many others.
func BlockAfter(first, earlier int) int {
	return int(math.Round(float64(first) * math.Pow(blockGrowth, float64(earlier))))
}

var confirmationLooks = func() Looks {
	var amounts []float64
	total := 0.0
	for block := range MostBlocks {
		if total += math.Pow(blockGrowth, float64(block)); block >= LeastPairs {
			amounts = append(amounts, total)
		}
	}
	return LooksAt(amounts)
}()

// Known is what a job has shown outside a confirmation.
type Known struct {
	// LongestStall is in nanoseconds, and MostWork that of any step.
	LongestStall, MostWork float64
	// JobSteps is how many of the job's own steps a Step holds.
	JobSteps int
}

// Add takes more steps.
func (k *Known) Add(steps Series) {
	for _, s := range findStalls([]block{{steps: steps}}) {
		k.LongestStall = max(k.LongestStall, s.nanos)
	}
	for _, step := range steps {
		k.MostWork = max(k.MostWork, step.Work)
	}
}

// A Confirmation is a comparison as the sequential test sees it. Its effect holds at every look.
type Confirmation struct {
	Comparison
	policy Policy
	known  Known
}

// Confirm judges the blocks so far.
func (p Policy) Confirm(series []Series, known Known) Confirmation {
	c := Confirmation{Compare(series), p, known}
	c.Effect, c.Calm = confirmationLooks.Widen(c.Effect), confirmationLooks.Widen(c.Calm)
	return c
}

// IsSlower reports whether the treatment is proven to lose, by any amount.
func (c Confirmation) IsSlower() bool {
	return len(c.Pairs) >= leastPairsForLoss && Once(0).ProvesLoss(c.Effect)
}

// GainsTooLittle reports whether the minimum gain is ruled out.
func (c Confirmation) GainsTooLittle() bool {
	return c.IsSlower() || len(c.Pairs) >= LeastPairs && c.policy.RulesOutGain(c.Effect)
}

// Gains reports whether the minimum gain is proven, and does not fade.
func (c Confirmation) Gains() bool {
	return len(c.Pairs) >= LeastPairs && c.policy.ProvesGain(c.Effect) && !c.MayFade()
}

// GainsBetweenStalls is Gains for the effect without the stalls that came at random.
func (c Confirmation) GainsBetweenStalls() bool {
	c.Effect = c.Calm
	return c.Gains()
}

// MayFade reports whether the trend within the blocks would take much of the gain.
func (c Confirmation) MayFade() bool {
	return c.Advantage > 0 && c.Fading.Advantage > (1-keptShare)*c.Advantage
}

// MayMeetStalls reports whether a few stalls that have not come yet, by luck, would undo all that was saved.
func (c Confirmation) MayMeetStalls() bool {
	jobStep := c.BaselineNanos / float64(max(c.known.JobSteps, 1))
	stall := min(max(c.LongestStall, c.known.LongestStall), mostUnseenStall*jobStep)
	return c.Gain()*c.BaselineNanos*float64(c.Steps)/2 < unseenStalls*stall
}

// LacksHeavySteps reports whether the job has steps with far more work, which the sides have not both met.
func (c Confirmation) LacksHeavySteps() bool {
	most := max(c.MostWork, c.known.MostWork)
	return most > heavyWork*c.UsualWork && c.MostCompared < (most+c.UsualWork)/2
}

// Doubt returns the margin of the gain. Short of a proven gain, it also covers a trend that has not settled.
func (c Confirmation) Doubt() float64 {
	if trend := c.LateFading; !c.Gains() && (Once(0).ProvesGain(trend) || Once(0).ProvesLoss(trend)) {
		return max(c.Margin(), math.Abs(trend.Advantage))
	}
	return c.Margin()
}

// NextRecheck returns for how many steps the baseline is to run, and after how many under the rules. It takes the
// confirmation's longest block.
func NextRecheck(longestBlock, earlier int) (block, pause int) {
	most := float64(max(mostRecheckBlock, longestBlock))
	steps, pauses := float64(longestBlock), float64(pausePerRecheck)
	for range earlier {
		if steps == most {
			pauses *= pauseGrowth
		}
		steps = min(steps*recheckGrowth, most)
	}
	return int(steps), int(min(steps*pauses, math.MaxInt32))
}

// Recheck takes a series for each recheck, and reports whether the latest show that the treatment loses.
func Recheck(series []Series) (latest Comparison, loses bool) {
	latest = Compare(series[max(0, len(series)-judgedRechecks):])
	return latest, len(latest.Pairs) >= leastPairsForLoss && latest.RulesOut(0)
}
