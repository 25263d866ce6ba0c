package sweep

import (
	"context"
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/optimize"
)

// verifyRounds is how often the finished rules and the default each run afresh.
const verifyRounds = 3

// verify runs the finished rules against the default, in alternating order. It drops the rules under which a launch fails.
func (s *sweeper) verify(ctx context.Context, result *optimize.Result, fresh *optimize.Dataset) error {
	var rules []config.Rule
	for _, rule := range result.Rules {
		rules = append(rules, rule.Rule)
	}
	// The default's launches carry the rules too, hidden by the catch-all. So a resumed sweep
	// never compares new rules with launches of the default from another day.
	leaveAll := []config.Rule{config.CatchAll()}
	arms := [2][]config.Rule{slices.Concat(leaveAll, rules), slices.Concat(rules, leaveAll)}
	var tracks []int
	for i, t := range s.Tracks {
		if slices.ContainsFunc(result.Rules, t.exercises) {
			tracks = append(tracks, i)
		}
	}
	s.toVerify = 2 * verifyRounds * len(tracks)
	for round := range verifyRounds {
		for _, track := range tracks {
			for _, arm := range []int{round % 2, 1 - round%2} {
				s.toVerify--
				o, err := s.measure(ctx, verifying, track, []string{"default", "rules"}[arm], arms[arm])
				switch {
				case err != nil:
					return err
				case o.Failure != "" && arm == 0:
					return o.defaultFails(s.Tracks[track])
				case o.Failure != "":
					result.Rules = slices.DeleteFunc(result.Rules, s.Tracks[track].exercises)
					s.warnings = append(s.warnings, fmt.Sprintf("dropped the rules for %s: %s; see %s", s.Tracks[track], o.Failure, o.path))
				}
				for _, run := range o.runs {
					fresh.Add(run)
				}
			}
		}
	}
	return nil
}

func (t Track) exercises(rule *optimize.Rule) bool {
	return rule.Collective == t.Collective && rule.From <= t.Max && rule.To > t.Min/2
}
