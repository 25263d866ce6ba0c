package tune

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
)

const (
	// confirmPrecision is how many standard errors of the gain make up the minimum gain. The margin is then about half.
	confirmPrecision = 4
	// The noise decides how many pairs of blocks are wanted, within these bounds. No more than the least are wanted
	// if that would take longer than mostConfirmTime.
	leastPairs, mostPairs = 8, 30
	mostConfirmTime       = 30 * time.Minute
	// keptPromise is the part of its advantage in the search that a proposal can be expected to keep.
	keptPromise = 2.0 / 3
)

// A confirmation is what the launches under a proposal show so far.
type confirmation struct {
	study
	*proposal
	estimate.Comparison
	blockSteps  int
	pairs       []estimate.Pair
	wantedPairs int
	failures    history // while the rules ran
	// isFading says that the blocks are too short for the job, and can be no longer. The effect is then unknown.
	isFading bool
	// isOutOfStep says that other ranks switched a finalist at other steps.
	isOutOfStep bool
}

// confirmInTurn goes through proposals for as long as the next may be better than the best so far. It returns that one,
// and the candidates that are ruled out.
func confirmInTurn(
	ctx context.Context, e *tuning, s study, proposals []*proposal,
) (best *confirmation, ruledOut []candidate, wasCutShort bool, err error) {
	for _, next := range proposals {
		if wasCutShort || best != nil && !best.RulesOut(max(s.policy.MinAdvantage, keptPromise*next.promise)) {
			break
		}
		var c *confirmation
		if c, wasCutShort, err = confirm(ctx, e, s, next); err != nil {
			return nil, nil, false, err
		}
		if len(c.finalists) == 1 && s.policy.RulesOutGain(c.Effect) {
			ruledOut = append(ruledOut, c.finalists...)
		}
		if best == nil || !s.policy.ProvesGain(best.Effect) || s.policy.ProvesGain(c.Effect) && c.Gain() > best.Gain() {
			best = c
		}
	}
	if wasCutShort && !best.Known() {
		return nil, nil, false, outOfTime(confirming)
	}
	return best, ruledOut, wasCutShort, nil
}

// confirm is the design that alternates a proposal with the baseline.
func confirm(ctx context.Context, e *tuning, s study, p *proposal) (c *confirmation, wasCutShort bool, err error) {
	wasCutShort, err = s.runTrials(ctx, e, func(h history) (*order, error) {
		if old := s.oldConfirmation(p, h); old != nil {
			c = old
			return nil, nil
		}
		if failures := s.failuresOf(p, h); failures != nil {
			reason := fmt.Sprintf("The job failed in %d launches while the rules were running %s",
				len(failures), failures[len(failures)-1].describeFailure())
			const nextStep = "Do not use these rules until you know why."
			return nil, &problem{reason: reason, nextStep: nextStep, mayResume: true}
		}
		if c = reviewConfirmation(s, p, h); c.hasEnough() {
			return nil, nil
		}
		return c.nextOrder(h), nil
	})
	return c, wasCutShort, err
}

// failuresOf returns the new failures under a proposal's rules, if they are more than the job's own explain.
func (s study) failuresOf(p *proposal, h history) history {
	own := ownFailures(h, s.seen)
	failures := slices.DeleteFunc(p.failuresIn(h), func(l *launchResult) bool {
		return l.number <= s.judged || own.haveEndedLike(l.allSteps)
	})
	// The rules run half of the time, so they meet as many of the job's own failures as the baseline.
	if len(failures) < experiment.MaxStrikes+len(own) {
		return nil
	}
	return failures
}

// reviewConfirmation goes on to longer blocks while the effect of one side outlasts the wash-out.
func reviewConfirmation(s study, p *proposal, h history) *confirmation {
	blockSteps, mostBlockSteps := s.blockLengths(h)
	for ; ; blockSteps *= lengthening {
		c := compareBlocks(s, p, h, blockSteps)
		if !c.hasCarryOver() {
			return c
		}
		if !c.hasEnough() || blockSteps*lengthening > mostBlockSteps {
			c.isFading, c.Noise = true, estimate.Noise{}
			return c
		}
	}
}

// compareBlocks decides how many pairs are wanted by the noise alone. If the gain so far had a say in when to stop, its
// margin would not hold.
func compareBlocks(s study, p *proposal, h history, blockSteps int) *confirmation {
	c := &confirmation{study: s, proposal: p, blockSteps: blockSteps}
	for _, l := range p.launchesIn(h).with(c.purpose()) {
		c.pairs = append(c.pairs, l.pairs()...)
	}
	c.failures = p.failuresIn(h)
	c.isOutOfStep = slices.ContainsFunc(p.finalists, func(f candidate) bool { return h.isOutOfStep(f.class) })
	c.Comparison = estimate.ComparePairs(c.pairs, estimate.WashOut(blockSteps), h.earlierStalls(s.seen))
	wanted := s.countForPrecision(c.StandardError*math.Sqrt(float64(len(c.pairs))), confirmPrecision)
	affordable := float64(mostConfirmTime) / (2 * float64(blockSteps) * s.seen.StepNanos)
	c.wantedPairs = int(math.Ceil(max(min(wanted, affordable, mostPairs), leastPairs))) * s.runs
	return c
}

func (c *confirmation) purpose() purpose {
	return purpose{Phase: confirming, Stage: c.stage, BlockSteps: c.blockSteps}
}

func (c *confirmation) hasEnough() bool { return !c.isWorthALaunch(len(c.pairs), c.wantedPairs) }

// hasCarryOver reports whether the blocks are too short. A gain that seems proven is held to more: it must show no sign
// of fading, in data that would have shown one.
func (c *confirmation) hasCarryOver() bool {
	least := estimate.GainOf(c.policy.MinAdvantage / 2)
	mayFade := estimate.Screening(least, fadingRate).ProvesGain(c.CarryOver) ||
		c.CarryOver.StandardError > c.Advantage/2
	sure := estimate.Screening(least, carryOverRate/2)
	return sure.ProvesGain(c.CarryOver) || sure.ProvesLoss(c.CarryOver) || mayFade && c.policy.ProvesGain(c.Effect)
}

func (c *confirmation) nextOrder(h history) *order {
	plan := c.newPlan(c.purpose(), c.schedules(newRandom(h)))
	plan.Alternative = new(c.rules.ruleSet())
	hasEnough := func(l *launchResult) (bool, float64) {
		now := compareBlocks(c.study, c.proposal, append(slices.Clip(h), l), c.blockSteps)
		progress := float64(len(now.pairs)) / float64(now.wantedPairs)
		return progress >= 1 || l.hasRunOut(), progress
	}
	steps := stepsToRun(2 * c.blockSteps * (c.wantedPairs - len(c.pairs)))
	return c.newOrder(task{purpose: c.purpose(), plan: plan, steps: steps, hasEnough: hasEnough})
}

// confirmTime estimates how long the confirmation will take, with the job's start.
func (s study) confirmTime(h history) time.Duration {
	blockSteps, _ := s.blockLengths(h)
	return h[0].Ending.Took + time.Duration(float64(stepsToRun(2*blockSteps*leastPairs*s.runs))*s.seen.StepNanos)
}
