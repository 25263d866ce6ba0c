package relaunch

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/report"
)

// A guard is a further figure of the job that must not rise, such as the p99 latency. A ladder whose gain is proven
// goes on until each guard is shown to hold or to rise, or until its last round.

// A guardChange compares a guard's figure in two arms.
type guardChange struct {
	guard int
	estimate.Effect
	means [2]float64 // by side
}

// A refusal is a rung that was taken out for raising a guard.
type refusal struct {
	rung mix
	guardChange
}

// compareGuard sets no launch aside, because a guard is often about the outliers.
func (c *confirmation) compareGuard(guard, arm int) guardChange {
	figures := c.byArm(func(l *launchResult) float64 { return l.Guards[guard] })
	change := guardChange{guard: guard, means: [2]float64{stat.Mean(figures[0], nil), stat.Mean(figures[arm], nil)}}
	// A count of failures can be 0, which has no logarithm.
	if all := slices.Concat(figures...); slices.Contains(all, 0) {
		for _, own := range figures {
			floats.AddConst(max(stat.Mean(all, nil), 1e-9), own)
		}
	}
	speeds := estimate.Speeds(figures)
	change.Effect = speeds[arm].Over(speeds[0])
	return change
}

// checkGuards returns the lowest rung with which a guard rises, if the whole ladder raises it. Otherwise it returns
// nil, and says whether more rounds could still show a rise.
func (c *confirmation) checkGuards(guards int, isLastRound bool) (raised *refusal, isOpen bool) {
	policy := estimate.Once(estimate.GuardTolerance)
	if isLastRound {
		policy.FalseAlarmRate = estimate.LastGuardRate
	}
	for guard := range guards {
		whole := c.compareGuard(guard, len(c.rungs))
		if !policy.ProvesLoss(whole.Effect) {
			isOpen = isOpen || policy.Judge(whole.Effect) == estimate.Unclear
			continue
		}
		for i, rung := range c.rungs {
			if change := c.compareGuard(guard, i+1); policy.ProvesLoss(change.Effect) {
				return &refusal{rung, change}, false
			}
		}
	}
	return nil, isOpen && !isLastRound
}

func (s study) explainRefusal(r refusal) string {
	return fmt.Sprintf("%s is faster, but was not written, because it raises the figure of --guard '%s' from %s to %s",
		nameMix(s.changes, r.rung), s.guards[r.guard],
		report.Figure(r.means[estimate.Baseline]), report.Figure(r.means[estimate.Treated]))
}

// describeGuards says what became of each guard under a ladder that is proven.
func (s study) describeGuards(c *confirmation) (guards []report.Guard) {
	for guard, pattern := range s.guards {
		change := c.compareGuard(guard, len(c.rungs))
		guards = append(guards, report.Guard{Pattern: pattern, Figures: change.means, Margin: change.Margin()})
	}
	return guards
}
