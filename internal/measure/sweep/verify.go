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
	launches []*logged
	faulty   []*logged // under the rules, with wrong values or a second failure
	calm     []*sample.Launch
	fresh    *sample.Set
	checks   []optimize.Check // one per rule
}

// verify returns the verification as far as it got, even with an error.
func (s *sweep) verify(ctx context.Context, rules []optimize.Rule) (*verification, error) {
	v := &verification{sweep: s, rules: rules}
	v.tuned, v.baseline = verificationRules(rules)
	for {
		v.review()
		orders := v.pending()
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
	return order{verifying, benchmark, tunedName, v.tuned}
}

func (v *verification) baselineOrder(benchmark int) order {
	return order{verifying, benchmark, sample.Baseline.String(), v.baseline}
}

func (v *verification) review() {
	texts := []string{inline(v.tuned), inline(v.baseline)}
	v.launches = v.history.where(func(l *logged) bool {
		return l.phase == verifying && v.counts(l) && slices.Contains(texts, l.Rules)
	})
	v.calm = calmRuns(v.launches)
	v.fresh = sample.NewSet(v.calm...)
	v.faulty = nil
	for _, l := range v.launches {
		if l.hasWrongValues() {
			for _, run := range l.runs {
				v.fresh.Add(run)
			}
		}
		if l.Rules == texts[0] && (l.hasWrongValues() || slices.Contains(v.history.failedTwice(), l)) {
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
	return rule.Collective == b.Collective && rule.From <= b.Max && rule.To > b.Min/2
}

// pending returns the launches that are sure to be needed, in their order. The rules and the baseline take turns at
// going first, which cancels a steady drift.
func (v *verification) pending() (orders []order) {
	limits := v.verifyLimits()
	for round := range limits.calm {
		for benchmark := range v.Benchmarks {
			if round >= v.roundsFor(benchmark) {
				continue
			}
			pair := []order{v.baselineOrder(benchmark), v.tunedOrder(benchmark)}
			if round%2 == 1 {
				slices.Reverse(pair)
			}
			for _, o := range pair {
				if calm, attempts := v.count(o); calm <= round && attempts < limits.attempts {
					orders = append(orders, o)
				}
			}
		}
	}
	return orders
}

// roundsFor returns how many calm launches of each kind a benchmark should have: one more while a rule is undecided.
func (v *verification) roundsFor(benchmark int) (rounds int) {
	if slices.ContainsFunc(v.faulty, func(l *logged) bool { return l.benchmark == benchmark }) {
		return 0
	}
	tuned, _ := v.count(v.tunedOrder(benchmark))
	baseline, _ := v.count(v.baselineOrder(benchmark))
	for i, rule := range v.rules {
		if !v.Benchmarks[benchmark].exercises(rule) {
			continue
		}
		rounds = max(rounds, verifyRepeats)
		if v.checks[i].Status == optimize.Undecided {
			rounds = max(rounds, min(tuned, baseline)+1)
		}
	}
	return rounds
}

func (v *verification) count(o order) (calm, attempts int) {
	rules := inline(o.rules)
	isCalm := func(run *sample.Launch) bool { return slices.Contains(v.calm, run) }
	for _, l := range v.launches {
		if l.benchmark != o.benchmark || l.Rules != rules {
			continue
		}
		attempts++
		if slices.ContainsFunc(l.runs, isCalm) {
			calm++
		}
	}
	return calm, attempts
}

// conclude returns the rules that held, and notes why the others did not.
func (v *verification) conclude() (held []optimize.Rule) {
	for _, check := range v.checks {
		if check.Status == optimize.Held {
			held = append(held, check.Rule)
			continue
		}
		v.warnf("dropped %s: %s", check.Rule.Text, check.Problem)
		v.doubtf(check.Rule.Collective, "The rule %s was dropped: %s.", check.Rule.Text, check.Problem)
	}
	return held
}
