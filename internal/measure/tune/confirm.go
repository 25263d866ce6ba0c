package tune

import (
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/sample"
)

const (
	// confirmPrecision is how many standard errors of the gain make up the minimum gain. The margin is then about half.
	confirmPrecision  = 4
	leastConfirmSteps = 120
	mostConfirmSteps  = 700
	// maxConfirmFailures is how many launches may fail while the rules run, before the rules are blamed.
	maxConfirmFailures = 2
)

// A proposal is the rules that are to be confirmed.
type proposal struct {
	rules Rules
	// finalists are the candidates behind the first rules. They are nil for rules that the user gave.
	finalists []candidate
}

// propose puts a rule for each finalist before the baseline's. It returns nil if nothing is worth confirming.
func (t *tuner) propose(found *searchFindings) *proposal {
	finalists := t.finalists(found)
	if finalists == nil {
		return nil
	}
	slices.SortFunc(finalists, func(a, b candidate) int { return a.class - b.class })
	var lines []string
	for _, c := range finalists {
		class := t.manifest.Observation.Classes[c.class]
		rule := config.CatchAll()
		rule.Collective = class.Collective
		rule.Min.Bytes, rule.Max.Bytes = class.Min, class.Max
		rule.Choice = t.choiceOfCandidate(c)
		rule.Nodes = config.Range{Min: class.Nodes, Max: class.Nodes}
		rule.Ranks = config.Range{Min: class.Ranks, Max: class.Ranks}
		lines = append(lines, rule.String())
	}
	return &proposal{Rules{Lines: slices.Concat(lines, t.Baseline.Lines)}, finalists}
}

// switches reports whether the rules may decide a class's calls otherwise than the baseline.
func (p *proposal) switches(class int) bool {
	return p.finalists == nil || slices.ContainsFunc(p.finalists, func(c candidate) bool { return c.class == class })
}

// A confirmation is what the launches under a proposal show so far.
type confirmation struct {
	sample.Effect
	steps       []sample.Step
	wantedSteps int
	failures    []*launched // while the rules ran
}

func (t *tuner) confirm(p *proposal, found *searchFindings) (*order, *Result) {
	alternative := p.rules.ruleSet()
	earlier := slices.DeleteFunc(t.launchesOf(confirming), func(l *launched) bool {
		return *l.plan.Alternative != alternative
	})
	c := t.reviewConfirmation(p, earlier)
	switch {
	case len(c.failures) >= maxConfirmFailures:
		last := c.failures[len(c.failures)-1]
		reason := fmt.Sprintf("The job failed in %d launches while the rules were running (%s); see %s.%s",
			len(c.failures), last.Ending.Problem, last.outputPath, last.Ending.quoteTail())
		return t.launchOrStop(nil, &problem{reason, "Do not use these rules until you know why.", true})
	case !t.isWorthALaunch(len(c.steps), c.wantedSteps), t.cutShort[confirming] && c.Known():
		return nil, t.judge(p, c, found)
	}

	plan := t.newPlan(confirming, t.confirmSchedules(p.switches, c.wantedSteps-len(c.steps)))
	plan.Alternative = &alternative
	hasEnough := func(l *launched) (bool, float64) {
		now := t.reviewConfirmation(p, append(slices.Clone(earlier), l))
		progress := float64(len(now.steps)) / float64(now.wantedSteps)
		return progress >= 1 || l.hasRunOut(), progress
	}
	return t.launchOrStop(&order{confirming, plan, hasEnough}, t.findStandstill(confirming))
}

// reviewConfirmation decides how many steps are wanted by the noise alone. If the gain so far had a say in when to
// stop, its margin would not hold.
func (t *tuner) reviewConfirmation(p *proposal, launches []*launched) *confirmation {
	c := &confirmation{}
	for _, l := range launches {
		for _, step := range l.trialSteps() {
			if !step.followsSwitch && step.isPure(p) {
				c.steps = append(c.steps, step.asSample(l.number, func(candidate) int { return 0 }))
			}
		}
		if l.Ending.isFailure() && l.unfinished != nil && l.number > t.manifest.Judged {
			c.failures = append(c.failures, l)
		}
	}
	fit := sample.FitSteps(c.steps, 1, confirmBlockSteps)
	c.Effect = fit.Effects[0]

	scatter := t.manifest.Observation.Scatter
	if len(c.steps) >= leastConfirmSteps/2 {
		scatter = fit.Scatter
	}
	// The difference of two halves of n steps has 4 times the variance of all n steps' mean.
	wanted := min(max(4*t.stepsForPrecision(scatter, confirmPrecision), leastConfirmSteps), mostConfirmSteps)
	c.wantedSteps = int(wanted) * (1 + t.manifest.Retries)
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
