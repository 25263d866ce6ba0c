package sweep

import (
	"context"
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
)

// tunedName stands for a launch under the rules in a progress line.
const tunedName = "rules"

// confirmationRules returns what the two kinds of launch run under.
//
// The baseline's launches carry the rules too, hidden by the catch-all. So a resumed sweep never compares new rules
// with launches of the baseline from another day.
func confirmationRules(rules []optimize.Rule) (tuned, baseline []config.Rule) {
	var tried []config.Rule
	for _, rule := range rules {
		tried = append(tried, rule.Rule)
	}
	catchAll := []config.Rule{config.CatchAll()}
	return slices.Concat(tried, catchAll), slices.Concat(catchAll, tried)
}

// A confirmation is the design that runs the rules against the baseline, on launches that had no part in finding them.
type confirmation struct {
	scope
	tuned, baseline []config.Rule

	// These follow from the history.
	scoreboard
	faulty history // under the rules, with wrong values or a second failure
	fresh  *sample.Set
	checks []optimize.Check // one per rule
}

// confirm returns the confirmation as far as it got, even with an error.
func confirm(ctx context.Context, e *benchmarking, s scope, rules []optimize.Rule) (*confirmation, error) {
	err := e.Run(ctx, func(h []*launchLog) (*order, error) {
		c := reviewConfirmation(s, rules, h)
		return c.next(c.contests(), s.contestLimits()), nil
	})
	return reviewConfirmation(s, rules, e.History), err
}

func reviewConfirmation(s scope, rules []optimize.Rule, h history) *confirmation {
	c := &confirmation{scope: s}
	c.tuned, c.baseline = confirmationRules(rules)
	texts := []string{inline(c.tuned), inline(c.baseline)}
	isOwn := func(l *launchLog) bool { return s.counts(l) && slices.Contains(texts, l.Rules) }
	c.scoreboard = newScoreboard(h.of(verifying).where(isOwn))
	c.fresh = c.samples()
	c.faulty = c.launches.where(func(l *launchLog) bool { return l.Rules == texts[0] && h.isToBlame(l) })
	for _, rule := range rules {
		c.checks = append(c.checks, c.check(rule))
	}
	return c
}

func (c *confirmation) check(rule optimize.Rule) optimize.Check {
	// A launch does not show which of its rules made it fail.
	for _, l := range slices.Backward(c.faulty) {
		if c.Benchmarks[l.benchmark].exercises(rule) {
			problem := fmt.Sprintf("launches under the rules failed (%s); see %s", l.Failure, l.path)
			return optimize.Check{Rule: rule, Problem: problem}
		}
	}
	return optimize.Confirm(rule, c.fresh, c.MinGain)
}

func (b Benchmark) exercises(rule optimize.Rule) bool {
	return b.reaches(rule.Setup.Target(), rule.From, rule.To)
}

// contests returns one for each benchmark that exercises a rule, unless the rules have failed there.
func (c *confirmation) contests() (contests []contest) {
	for i, b := range c.Benchmarks {
		isExercised := func(check optimize.Check) bool { return b.exercises(check.Rule) }
		isOpen := func(check optimize.Check) bool { return isExercised(check) && check.IsOpen }
		hasFailed := slices.ContainsFunc(c.faulty, func(l *launchLog) bool { return l.benchmark == i })
		if !hasFailed && slices.ContainsFunc(c.checks, isExercised) {
			kinds := []order{
				c.newOrder(verifying, i, sample.Baseline.String(), c.baseline),
				c.newOrder(verifying, i, tunedName, c.tuned),
			}
			contests = append(contests, contest{kinds, confirmRepeats, slices.ContainsFunc(c.checks, isOpen)})
		}
	}
	return contests
}

// conclude returns the rules that held, and notes why the others did not.
func (c *confirmation) conclude(notes *caveats) (held []optimize.Rule) {
	for _, check := range c.checks {
		if check.Holds {
			held = append(held, check.Rule)
			continue
		}
		notes.warnf("dropped %s: %s", check.Rule.Text, check.Problem)
		notes.doubtf(check.Rule.Setup.Target(), "The rule %s was dropped: %s.", check.Rule.Text, check.Problem)
	}
	return held
}
