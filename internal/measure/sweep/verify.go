package sweep

import (
	"context"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
)

// verifyRounds is how often the finished rules and the baseline each run afresh.
const verifyRounds = 3

// measureAfresh runs the rules against the baseline, in alternating order. It returns the rules under which no launch
// failed, and the samples, even with an error.
func (s *sweep) measureAfresh(ctx context.Context, rules []optimize.Rule) ([]optimize.Rule, *sample.Set, error) {
	var tried []config.Rule
	for _, rule := range rules {
		tried = append(tried, rule.Rule)
	}
	// The baseline's launches carry the rules too, hidden by the catch-all. So a resumed sweep
	// never compares new rules with launches of the baseline from another day.
	catchAll := []config.Rule{config.CatchAll()}
	ruleSets := map[bool][]config.Rule{false: slices.Concat(catchAll, tried), true: slices.Concat(tried, catchAll)}
	names := map[bool]string{false: sample.Baseline.String(), true: "rules"}

	var benchmarks []int
	for i, b := range s.Benchmarks {
		if slices.ContainsFunc(rules, b.exercises) {
			benchmarks = append(benchmarks, i)
		}
	}
	s.toVerify = 2 * verifyRounds * len(benchmarks)
	fresh := &sample.Set{}
	for round := range verifyRounds {
		rulesFirst := round%2 == 1
		for _, i := range benchmarks {
			for _, tuned := range []bool{rulesFirst, !rulesFirst} {
				s.toVerify--
				launch, err := s.measure(ctx, verifying, i, names[tuned], ruleSets[tuned])
				switch {
				case err != nil:
					return rules, fresh, err
				case launch.failure != nil && !tuned:
					return rules, fresh, launch.baselineFails(s.Benchmarks[i])
				case launch.failure != nil:
					rules = slices.DeleteFunc(rules, s.Benchmarks[i].exercises)
					s.warnf("dropped the rules for %s: %s; see %s", s.Benchmarks[i], launch.failure, launch.path)
				}
				for _, run := range launch.runs {
					fresh.Add(run)
				}
			}
		}
	}
	return rules, fresh, nil
}

func (b Benchmark) exercises(rule optimize.Rule) bool {
	return rule.Collective == b.Collective && rule.From <= b.Max && rule.To > b.Min/2
}
