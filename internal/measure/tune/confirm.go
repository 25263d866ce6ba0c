package tune

import (
	"context"
	"fmt"
	"slices"
	"time"

	"gotuner/config"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
)

const (
	// confirmPrecision is how many standard errors of the gain make up the minimum gain. The margin is then about half.
	confirmPrecision  = 4
	leastConfirmSteps = 120
	mostConfirmSteps  = 700
)

// A proposal is the rules that are to be confirmed.
type proposal struct {
	rules Rules
	// finalists are the candidates behind the first rules. They are nil for rules that the user gave.
	finalists []candidate
}

// propose returns what is worth confirming, in order: all finalists, and then the best alone, because candidates that
// each gain can lose together.
func propose(found *searchFindings, baseline Rules) []*proposal {
	finalists := found.finalists()
	if finalists == nil {
		return nil
	}
	proposals := []*proposal{newProposal(found.seen, finalists, baseline)}
	open := found.openCandidates(nil)
	best := slices.IndexFunc(open, func(c candidate) bool { return slices.Contains(finalists, c) })
	if len(finalists) > 1 && best >= 0 {
		proposals = append(proposals, newProposal(found.seen, open[best:best+1], baseline))
	}
	return proposals
}

// newProposal puts a rule for each finalist before the baseline's.
func newProposal(seen *observation, finalists []candidate, baseline Rules) *proposal {
	slices.SortFunc(finalists, func(a, b candidate) int { return a.class - b.class })
	var lines []string
	for _, c := range finalists {
		class := seen.Classes[c.class]
		rule := config.CatchAll()
		rule.Collective = class.Collective
		rule.Min.Bytes, rule.Max.Bytes = class.Min, class.Max
		rule.Choice = seen.choiceOf(c)
		rule.Nodes = config.Range{Min: class.Nodes, Max: class.Nodes}
		rule.Ranks = config.Range{Min: class.Ranks, Max: class.Ranks}
		lines = append(lines, rule.String())
	}
	return &proposal{Rules{Lines: slices.Concat(lines, baseline.Lines)}, finalists}
}

// switches reports whether the rules may decide a class's calls otherwise than the baseline.
func (p *proposal) switches(class int) bool {
	return p.finalists == nil || slices.ContainsFunc(p.finalists, func(c candidate) bool { return c.class == class })
}

// A confirmation is what the launches under a proposal show so far.
type confirmation struct {
	study
	*proposal
	estimate.Effect
	steps       []estimate.Timing
	wantedSteps int
	failures    history // while the rules ran
}

// confirm is the design that alternates a proposal with the baseline.
func confirm(ctx context.Context, e *tuning, s study, p *proposal) (c *confirmation, wasCutShort bool, err error) {
	wasCutShort, err = s.runTrials(ctx, e, func(h history) (*order, error) {
		c = reviewConfirmation(s, p, p.launchesIn(h))
		if len(c.failures) >= experiment.MaxStrikes {
			reason := fmt.Sprintf("The job failed in %d launches while the rules were running %s",
				len(c.failures), c.failures[len(c.failures)-1].describeFailure())
			const nextStep = "Do not use these rules until you know why."
			return nil, &problem{reason: reason, nextStep: nextStep, mayResume: true}
		}
		if !s.isWorthALaunch(len(c.steps), c.wantedSteps) {
			return nil, nil
		}
		return c.nextOrder(h), nil
	})
	if err == nil && wasCutShort && !c.Known() {
		err = outOfTime(confirming)
	}
	return c, wasCutShort, err
}

func (p *proposal) launchesIn(h history) history {
	alternative := p.rules.ruleSet()
	return slices.DeleteFunc(h.of(confirming), func(l *launchResult) bool { return *l.plan.Alternative != alternative })
}

func (c *confirmation) nextOrder(h history) *order {
	lacking := c.wantedSteps - len(c.steps)
	plan := c.newPlan(confirming, c.schedules(newRandom(h), lacking))
	plan.Alternative = new(c.rules.ruleSet())
	hasEnough := func(l *launchResult) (bool, float64) {
		now := reviewConfirmation(c.study, c.proposal, append(c.launchesIn(h), l))
		progress := float64(len(now.steps)) / float64(now.wantedSteps)
		return progress >= 1 || l.hasRunOut(), progress
	}
	return c.newOrder(task{confirming, plan, stepsToRun(lacking), hasEnough})
}

// confirmTime estimates how long the confirmation will take, with the job's start.
func (s study) confirmTime(h history) time.Duration {
	wanted := reviewConfirmation(s, &proposal{}, nil).wantedSteps
	return h[0].Ending.Took + time.Duration(float64(stepsToRun(wanted))*s.seen.StepNanos)
}

// reviewConfirmation decides how many steps are wanted by the noise alone. If the gain so far had a say in when to
// stop, its margin would not hold.
func reviewConfirmation(s study, p *proposal, launches history) *confirmation {
	c := &confirmation{study: s, proposal: p}
	for _, l := range launches {
		for _, step := range l.trialSteps() {
			if !step.followsSwitch && step.isPure(p) {
				c.steps = append(c.steps, step.asTiming(l.number, func(candidate) int { return 0 }))
			}
		}
		if l.Ending.isFailure() && l.unfinished != nil && l.number > s.judged {
			c.failures = append(c.failures, l)
		}
	}
	fit := estimate.FitSteps(c.steps, 1, confirmBlockSteps)
	c.Effect = fit.Effects[0]

	scatter := s.seen.Scatter
	if len(c.steps) >= leastConfirmSteps/2 {
		scatter = fit.Scatter
	}
	// The difference of two halves of n steps has 4 times the variance of all n steps' mean.
	wanted := min(max(4*s.stepsForPrecision(scatter, confirmPrecision), leastConfirmSteps), mostConfirmSteps)
	c.wantedSteps = int(wanted) * s.runs
	return c
}

// isPure reports whether a step ran all under the rules, or all under the baseline.
func (s timedStep) isPure(p *proposal) bool {
	hasBaseline, hasRules := false, false
	for c := range s.exposure {
		if p.switches(c.class) {
			hasBaseline = hasBaseline || c.number == trial.BaselineCandidate
			hasRules = hasRules || c.number != trial.BaselineCandidate
		}
	}
	return hasBaseline != hasRules
}
