package tune

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"gotuner/internal/control/desk"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
)

const (
	// One run of the command gives a confirmation as many blocks as fit into confirmationTime, within these numbers.
	// Each further run adds blocksPerRetry, which about doubles its steps.
	confirmationTime                                    = 30 * time.Minute
	leastBlocksPerRun, mostBlocksPerRun, blocksPerRetry = 19, 28, 4
	// A job that ends by itself gets blocks of which a launch holds this many.
	blocksPerShortLaunch, shortestBlock = 4, 3
	// Given rules that do not gain are measured until the minimum gain is so many standard errors, in case they lose.
	lossPrecision = 4
	// keptPromise is the part of its advantage in the search that a proposal can be expected to keep.
	keptPromise = 2.0 / 3
)

// A confirmation is what the segments under a proposal show so far.
type confirmation struct {
	study
	*proposal
	estimate.Confirmation
	blocks blockPlan
	// stepsRun is how far along its blocks it is.
	stepsRun int
	failures history // while the rules ran
}

// A blockPlan says how long a confirmation's blocks are, in steps, and how many this run of the command allows.
type blockPlan struct{ first, longest, count int }

func (s study) planBlocks(leastFirst int, h history) blockPlan {
	plan := blockPlan{
		first: max(estimate.FirstBlock(time.Duration(s.seen.StepNanos)), leastFirst),
		count: leastBlocksPerRun,
	}
	plan.longest = max(h.lifetime()/blocksPerShortLaunch, shortestBlock, leastFirst)
	for plan.count < mostBlocksPerRun && plan.stepsIn(plan.count+1) <= s.seen.stepsIn(confirmationTime) {
		plan.count++
	}
	plan.count = min(plan.count+blocksPerRetry*(s.runs-1), estimate.MostBlocks)
	return plan
}

// stepsIn returns the steps of the first few blocks.
func (p blockPlan) stepsIn(blocks int) (steps int) {
	for block := range blocks {
		steps += estimate.BlockAfter(p.first, block)
	}
	return steps
}

// blocksWithin returns how many are done after some steps.
func (p blockPlan) blocksWithin(steps int) (blocks int) {
	for p.stepsIn(blocks+1) <= steps {
		blocks++
	}
	return blocks
}

// lifetime returns after how many steps the job ends by itself, as far as that is known.
func (h history) lifetime() int {
	for _, l := range h {
		isShort := l.Ending.Kind == Ended && l.AllSteps < blocksPerShortLaunch*l.BlockSteps
		if l.Phase != observing && l.AllSteps > 0 && (l.Ending.Kind == Finished || isShort) {
			return l.AllSteps
		}
	}
	if own := ownFailures(h); len(own) > 1 {
		return max(own[0].steps, own[1].steps)
	}
	return math.MaxInt
}

// confirmInTurn goes through proposals for as long as the next may be better than the best so far. It returns that one,
// and the candidates that are ruled out.
func confirmInTurn(
	ctx context.Context, e *loop, s study, proposals []*proposal,
) (best *confirmation, ruledOut []candidate, wasCutShort bool, err error) {
	for _, next := range proposals {
		if wasCutShort || best != nil && !best.isOutdoneBy(next) {
			break
		}
		var c *confirmation
		if c, wasCutShort, err = confirm(ctx, e, s, next); err != nil {
			return nil, nil, false, err
		}
		if len(c.finalists) == 1 && c.GainsTooLittle() {
			ruledOut = append(ruledOut, c.finalists...)
		}
		if best == nil || c.isBetterThan(best) {
			best = c
		}
	}
	if wasCutShort && !best.isApproved() {
		return nil, nil, false, outOfTime(confirming)
	}
	return best, ruledOut, wasCutShort, nil
}

// isOutdoneBy reports whether a proposal has promised clearly more than this one has shown.
func (c *confirmation) isOutdoneBy(next *proposal) bool {
	return c.GainsTooLittle() || c.MayFade() || c.RulesOut(max(c.policy.MinAdvantage, keptPromise*next.promise))
}

// isBetterThan puts a proven gain first, and one that is ruled out last. Between equals, the larger gain wins.
func (c *confirmation) isBetterThan(other *confirmation) bool {
	switch {
	case c.isApproved() != other.isApproved():
		return c.isApproved()
	case c.GainsTooLittle() != other.GainsTooLittle():
		return !c.GainsTooLittle()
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
		p.writeRules(s.seen)
		if c = reviewConfirmation(s, p, h); c.isOver() {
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

// reviewConfirmation counts no blocks that are shorter than those by which such rules were once withdrawn.
func reviewConfirmation(s study, p *proposal, h history) *confirmation {
	leastFirst := s.withdrawals.longestBlockAgainst(p.rules)
	c := &confirmation{study: s, proposal: p, blocks: s.planBlocks(leastFirst, h), failures: p.failuresIn(h)}
	var series []estimate.Series
	for _, l := range p.segmentsIn(h) {
		if l.BlockSteps >= leastFirst {
			series, c.stepsRun = append(series, l.series()), c.stepsRun+len(l.Steps)
		}
	}
	c.Confirmation = s.policy.Confirm(series, s.knownFrom(h, p.stage))
	return c
}

// knownFrom returns what the observation and the search have shown of a stage. Other stages have other work.
func (s study) knownFrom(h history, stage int) estimate.Known {
	known := estimate.Known{LongestStall: s.seen.LongestStall, JobSteps: s.seen.Pattern.JobSteps}
	if stage == 0 {
		known.MostWork = s.seen.MostWork
	}
	for _, l := range h.of(searching) {
		if l.Stage == stage {
			known.Add(l.series())
		}
	}
	return known
}

// series returns a segment's steps, with the share of each that ran the rules. In a recheck, the baseline is the rival.
func (l *segment) series() (series estimate.Series) {
	share := 0.0
	for _, step := range l.Steps {
		rival := step.Exposure[candidate{trial.RivalClass, trial.RivalCandidate}]
		if all := rival + step.Exposure[candidate{trial.RivalClass, trial.StandingCandidate}]; all > 0 {
			share = rival / all
		} else {
			share = math.Round(share) // it has no call that switches, and so stays in its block
		}
		own := estimate.Step{Index: step.Index, Nanos: step.Nanos, Work: step.Work, Share: share}
		if l.Phase == rechecking {
			own.Share = 1 - share
		}
		series = append(series, own)
	}
	return series
}

func (c *confirmation) isSpent() bool { return c.stepsRun >= c.blocks.stepsIn(c.blocks.count) }

func (c *confirmation) isFinal() bool { return c.isSpent() && c.blocks.count == estimate.MostBlocks }

func (c *confirmation) awaitsHeavySteps() bool { return c.LacksHeavySteps() && !c.isFinal() }

func (c *confirmation) isApproved() bool {
	return c.Gains() && !c.awaitsHeavySteps() && (c.isSpent() || !c.MayMeetStalls())
}

// needsOnlySteps says that a gain waits for stalls to come, or to even out. Longer blocks would only let the job's
// drift in.
func (c *confirmation) needsOnlySteps() bool {
	return (c.Gains() || c.GainsBetweenStalls()) && !c.awaitsHeavySteps()
}

func (c *confirmation) isOver() bool {
	isPrecise := lossPrecision*c.StandardError <= c.policy.MinAdvantage
	isRuledOut := c.GainsTooLittle() && !c.awaitsHeavySteps() && (c.finalists != nil || isPrecise)
	return c.isApproved() || isRuledOut || c.IsSlower() || c.isSpent()
}

func (c *confirmation) nextOrder(h history) *order {
	t := task{purpose: purpose{Phase: confirming, Stage: c.stage, BlockSteps: c.blocks.first}, rival: c.name()}
	t.plan.Rival = &trial.Rival{Rules: c.rules.text(), Schedule: c.schedule(newRandom(h))}
	likelyBlocks := max(estimate.LeastPairs+1, c.blocks.blocksWithin(c.stepsRun)+blocksPerRetry)
	t.steps = stepsToRun(c.blocks.stepsIn(likelyBlocks) - c.stepsRun)
	now := c
	t.progress = func(*segment) desk.Progress { return now.progress() }
	t.hasEnough = func(l *segment) bool {
		now = reviewConfirmation(c.study, c.proposal, append(slices.Clip(h), l))
		return now.isOver() || now.needsOnlySteps() != c.needsOnlySteps()
	}
	return c.newOrder(t)
}

// schedule alternates the sides. Its blocks differ in length, so no rhythm of the job can favour one.
func (c *confirmation) schedule(random *rand.Rand) (schedule trial.Schedule) {
	// Not all steps can be used, and an evaluation can put the clocks ahead.
	wanted := 2 * (c.blocks.stepsIn(c.blocks.count+1) - c.stepsRun)
	for side := random.IntN(2); len(schedule) < wanted; side = 1 - side {
		steps := estimate.BlockAfter(c.blocks.first, c.blocks.blocksWithin(c.stepsRun+len(schedule)))
		if c.needsOnlySteps() {
			steps = c.blocks.first + random.IntN(c.blocks.first)
		}
		schedule = append(schedule, scheduleOf([]int{side}, min(steps, c.blocks.longest))...)
	}
	return schedule
}

// confirmTime estimates how long the confirmation will take, with the job's start.
func (s study) confirmTime(h history) time.Duration {
	steps := stepsToRun(s.planBlocks(0, h).stepsIn(estimate.LeastPairs + 1))
	return h[0].Ending.Took + time.Duration(float64(steps)*s.seen.StepNanos)
}
