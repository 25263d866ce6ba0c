package tune

import (
	"context"
	"fmt"
	"slices"
	"time"

	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
)

const (
	// The verdict is looked at after each pair of blocks, from leastPairs on. The last look comes after mostPairs, or
	// sooner if it would take both more than mostConfirmTime and the whole tuning more than mostTuningSteps.
	leastPairs, mostPairs            = 8, 30
	mostConfirmTime, mostTuningSteps = 30 * time.Minute, 380
	// So many of a thing can be due in a time in which it was never seen, at 95% confidence.
	unseenStalls = 3
	// Given rules that do not gain are measured until the minimum gain is so many standard errors, in case they lose.
	lossPrecision = 4
	// keptPromise is the part of its advantage in the search that a proposal can be expected to keep.
	keptPromise = 2.0 / 3
)

// A confirmation is what the launches under a proposal show so far.
type confirmation struct {
	study
	*proposal
	estimate.Comparison
	blockSteps int
	// pairs go up to the first look at which the verdict was clear, and lastPair is the last look that there can be.
	pairs    []estimate.Pair
	lastPair int
	isClear  bool
	failures history // while the rules ran
	// isFading says that the blocks are too short for the job, and can be no longer. The effect is then unknown.
	isFading bool
}

// confirmInTurn goes through proposals for as long as the next may be better than the best so far. It returns that one,
// and the candidates that are ruled out.
func confirmInTurn(
	ctx context.Context, e *loop, s study, proposals []*proposal,
) (best *confirmation, ruledOut []candidate, wasCutShort bool, err error) {
	for _, next := range proposals {
		if wasCutShort || best != nil && !best.RulesOut(max(s.policy.MinAdvantage, keptPromise*next.promise)) {
			break
		}
		var c *confirmation
		if c, wasCutShort, err = confirm(ctx, e, s, next); err != nil {
			return nil, nil, false, err
		}
		// Each proposal is another try for luck, so it may not stop sooner than those before it.
		s.pairsToMatch = max(s.pairsToMatch, len(c.pairs))
		if len(c.finalists) == 1 && s.policy.RulesOutGain(c.Effect) {
			ruledOut = append(ruledOut, c.finalists...)
		}
		if best == nil || c.isBetterThan(best) {
			best = c
		}
	}
	if wasCutShort && !best.Known() {
		return nil, nil, false, outOfTime(confirming)
	}
	return best, ruledOut, wasCutShort, nil
}

// isBetterThan puts a proven gain first, and one that is ruled out last. Between equals, the larger gain wins.
func (c *confirmation) isBetterThan(other *confirmation) bool {
	isProven, isRuledOut := c.policy.ProvesGain(c.Effect), c.policy.RulesOutGain(c.Effect)
	switch {
	case isProven != c.policy.ProvesGain(other.Effect):
		return isProven
	case isRuledOut != c.policy.RulesOutGain(other.Effect):
		return !isRuledOut
	}
	return c.Gain() > other.Gain()
}

// confirm is the design that alternates a proposal with the baseline.
func confirm(ctx context.Context, e *loop, s study, p *proposal) (c *confirmation, wasCutShort bool, err error) {
	wasCutShort, err = s.runTrials(ctx, e, func(h history) (*order, error) {
		if failures := s.failuresOf(p, h); failures != nil {
			reason := fmt.Sprintf("The job failed in %d launches while the rules were running %s",
				len(failures), failures[len(failures)-1].describeFailure())
			const nextStep = "Do not use these rules until you know why."
			return nil, &problem{reason: reason, nextStep: nextStep}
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
	own := ownFailures(h)
	failures := slices.DeleteFunc(p.failuresIn(h), func(l *segment) bool {
		return l.number <= s.judged && !s.isRealRun || own.haveEndedLike(l.AllSteps)
	})
	// The rules run half of the time, so they meet as many of the job's own failures as the baseline.
	// Real runs restart for many reasons.
	strikes := experiment.MaxStrikes + len(own)
	if s.isRealRun {
		strikes++
	}
	if len(failures) < strikes {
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

func (s study) lastPairFor(blockSteps int, h history) int {
	stepsLeft := mostTuningSteps - s.seen.Steps
	for _, l := range h.of(searching) {
		stepsLeft -= l.OwnSteps
	}
	affordable := max(s.seen.stepsIn(mostConfirmTime), stepsLeft) / (2 * blockSteps)
	return min(max(affordable, leastPairs), mostPairs) * s.runs
}

// compareBlocks goes through the looks in order, so that later pairs cannot change a verdict.
func compareBlocks(s study, p *proposal, h history, blockSteps int) *confirmation {
	c := &confirmation{study: s, proposal: p, blockSteps: blockSteps, lastPair: s.lastPairFor(blockSteps, h)}
	var all []estimate.Pair
	for _, l := range p.launchesIn(h).with(c.purpose()) {
		all = append(all, l.pairs()...)
	}
	c.failures = p.failuresIn(h)
	earlier := h.earlierStalls(s.seen)
	for look := min(leastPairs, len(all)); look <= min(c.lastPair, len(all)) && !c.isClear; look++ {
		c.pairs = all[:look]
		c.Comparison = estimate.ComparePairs(c.pairs, estimate.WashOut(blockSteps), earlier)
		c.Noise = c.AtLooks(leastPairs, c.lastPair)
		c.isClear = look >= max(leastPairs, s.pairsToMatch) && c.hasClearVerdict(earlier)
	}
	return c
}

func (c *confirmation) hasClearVerdict(earlier []estimate.Stall) bool {
	if c.policy.ProvesGain(c.Effect) {
		return (c.hasShortBlocks() || c.wouldShowFading()) && c.outweighsUnseenStalls(earlier)
	}
	isPrecise := lossPrecision*c.StandardError <= c.policy.MinAdvantage
	return c.policy.RulesOutGain(c.Effect) && (c.finalists != nil || c.isSlower() || isPrecise)
}

// outweighsUnseenStalls reports whether the rules would still gain if they caused a few stalls, as long as the job's
// longest, which have not come yet only by luck.
func (c *confirmation) outweighsUnseenStalls(earlier []estimate.Stall) bool {
	longest := estimate.LongestStall(c.pairs)
	for _, stall := range earlier {
		if stall.Index >= warmUpSteps {
			longest = max(longest, stall.Nanos)
		}
	}
	saved := c.Gain() * c.Means[estimate.Baseline] * float64(c.Steps) / 2
	return saved >= unseenStalls*longest
}

// isSlower counts a loss of any size, because the minimum gain says only what is worth a change.
func (c *confirmation) isSlower() bool {
	anySize := c.policy
	anySize.Needed = 0
	return anySize.ProvesLoss(c.Effect)
}

func (c *confirmation) purpose() purpose {
	return purpose{Phase: confirming, Stage: c.stage, BlockSteps: c.blockSteps}
}

// hasEnough does without the last fifth of the pairs that one run of the command takes, as a launch may just lack them.
func (c *confirmation) hasEnough() bool {
	return c.isClear || c.lastPair-len(c.pairs) <= c.lastPair/c.runs/5
}

func (c *confirmation) nextOrder(h history) *order {
	t := task{purpose: c.purpose(), rival: c.rules.digest()}
	t.plan.Rival = &trial.Rival{Rules: c.rules.text(), Schedule: c.schedule(newRandom(h))}
	likelyPairs := c.lastPair
	if len(c.pairs) < leastPairs {
		likelyPairs = leastPairs
	}
	t.steps = stepsToRun(2 * c.blockSteps * (likelyPairs - len(c.pairs)))
	t.hasEnough = func(l *segment) bool {
		now := compareBlocks(c.study, c.proposal, append(slices.Clip(h), l), c.blockSteps)
		return now.isClear || len(now.pairs) == now.lastPair
	}
	return c.newOrder(t)
}

// confirmTime estimates how long the confirmation will take, with the job's start.
func (s study) confirmTime(h history) time.Duration {
	blockSteps, _ := s.blockLengths(h)
	return h[0].Ending.Took + time.Duration(float64(stepsToRun(2*blockSteps*leastPairs*s.runs))*s.seen.StepNanos)
}
