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

// verificationRules returns what the two kinds of launch run under.
//
// The baseline's launches carry the rules too, hidden by the catch-all. So a resumed sweep never compares new rules
// with launches of the baseline from another day.
func verificationRules(rules []optimize.Rule) (tuned, baseline []config.Rule) {
	var tried []config.Rule
	for _, rule := range rules {
		tried = append(tried, rule.Rule)
	}
	catchAll := []config.Rule{config.CatchAll()}
	return slices.Concat(tried, catchAll), slices.Concat(catchAll, tried)
}

// A verification runs the rules against the baseline, on launches that had no part in finding them.
type verification struct {
	*sweep
	rules           []optimize.Rule
	tuned, baseline []config.Rule

	// These follow from the history.
	scoreboard
	faulty []*logged // under the rules, with wrong values or a second failure
	fresh  *sample.Set
	checks []optimize.Check // one per rule
}

// verify returns the verification as far as it got, even with an error.
func (s *sweep) verify(ctx context.Context, rules []optimize.Rule) (*verification, error) {
	v := &verification{sweep: s, rules: rules}
	v.tuned, v.baseline = verificationRules(rules)
	for {
		v.review()
		orders := v.pending(v.contests(), s.verifyLimits())
		if orders == nil {
			return v, nil
		}
		s.launchesLeft = len(orders)
		next := orders[0]
		if err := s.measure(ctx, next, v.baselineOrder(next.benchmark)); err != nil {
			v.review()
			return v, err
		}
	}
}

func (v *verification) tunedOrder(benchmark int) order {
	return v.newOrder(verifying, benchmark, tunedName, v.tuned)
}

func (v *verification) baselineOrder(benchmark int) order {
	return v.newOrder(verifying, benchmark, sample.Baseline.String(), v.baseline)
}

func (v *verification) review() {
	texts := []string{inline(v.tuned), inline(v.baseline)}
	v.scoreboard = newScoreboard(v.history.where(func(l *logged) bool {
		return l.phase == verifying && v.counts(l) && slices.Contains(texts, l.Rules)
	}))
	v.fresh = v.samples()
	v.faulty = nil
	for _, l := range v.launches {
		if l.Rules == texts[0] && v.history.isToBlame(l) {
			v.faulty = append(v.faulty, l)
		}
	}

	v.checks = nil
	for _, rule := range v.rules {
		check := optimize.Verify(rule, v.fresh, v.optimizeOptions())
		// The launch does not show which of its rules made it fail.
		for _, l := range v.faulty {
			if v.Benchmarks[l.benchmark].exercises(rule) {
				problem := fmt.Sprintf("launches under the rules failed (%s); see %s", l.Failure, l.path)
				check = optimize.Check{Rule: rule, Status: optimize.Refuted, Problem: problem}
			}
		}
		v.checks = append(v.checks, check)
	}
}

func (b Benchmark) exercises(rule optimize.Rule) bool {
	return b.reaches(rule.Setup.Target(), rule.From, rule.To)
}

// contests returns one for each benchmark that exercises a rule, unless the rules have failed there.
func (v *verification) contests() (contests []contest) {
	for i, b := range v.Benchmarks {
		isExercised := func(c optimize.Check) bool { return b.exercises(c.Rule) }
		isUndecided := func(c optimize.Check) bool { return isExercised(c) && c.Status == optimize.Undecided }
		hasFailed := slices.ContainsFunc(v.faulty, func(l *logged) bool { return l.benchmark == i })
		if !hasFailed && slices.ContainsFunc(v.checks, isExercised) {
			kinds := []order{v.baselineOrder(i), v.tunedOrder(i)}
			contests = append(contests, contest{kinds, verifyRepeats, slices.ContainsFunc(v.checks, isUndecided)})
		}
	}
	return contests
}

// conclude returns the rules that held, and notes why the others did not.
func (v *verification) conclude() (held []optimize.Rule) {
	for _, check := range v.checks {
		if check.Status == optimize.Held {
			held = append(held, check.Rule)
			continue
		}
		v.warnf("dropped %s: %s", check.Rule.Text, check.Problem)
		v.doubtf(check.Rule.Setup.Target(), "The rule %s was dropped: %s.", check.Rule.Text, check.Problem)
	}
	return held
}
