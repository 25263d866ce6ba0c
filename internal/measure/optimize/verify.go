package optimize

import (
	"errors"
	"fmt"
	"slices"

	"gotuner/internal/measure/sample"
)

// maxVerifiedChance is how likely noise may be to explain a rule's gain on fresh launches.
const maxVerifiedChance = 0.05

var errUnmeasured = errors.New("it could not be measured again")

// Verify returns the rules that hold up on fresh launches, with the fresh figures as their evidence, and a warning for
// each of the others. The search picked its winners partly by luck, so its own figures flatter them.
func Verify(rules []Rule, fresh *sample.Set, options Options) (verified []Rule, warnings []string) {
	for _, rule := range rules {
		evidence, err := measureAgain(rule, fresh, options)
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("dropped %s: %v", rule.Text, err))
			continue
		}
		rule.Evidence = evidence
		rule.Verified = true
		verified = append(verified, rule)
	}
	return verified, warnings
}

func measureAgain(rule Rule, fresh *sample.Set, options Options) (Evidence, error) {
	candidate := sample.Forcing(rule.Choice)
	if fresh.Disqualified(rule.Setup.Target(), candidate) {
		return Evidence{}, errors.New("fresh launches gave wrong values")
	}
	table := fresh.Table(rule.Setup)
	if table == nil {
		return Evidence{}, errUnmeasured
	}
	curve := table.Curve(candidate)
	span := sample.Span{First: slices.Index(table.Sizes, rule.From), Last: slices.Index(table.Sizes, rule.To)}
	if curve == nil || span.First < 0 || span.Last < 0 || !curve.Covers(span) {
		return Evidence{}, errUnmeasured
	}
	c := table.Compare(curve, span)
	evidence := evidenceOf(table, span, c)
	switch {
	case min(c.Launches, c.BaselineLaunches) < 2:
		return Evidence{}, errUnmeasured
	case evidence.Gain < options.MinGain/2,
		evidence.LeastGain < -slowerTolerance,
		c.ChanceOf(c.Advantage) > maxVerifiedChance:
		return Evidence{}, fmt.Errorf("it did not hold up on fresh launches, where it was %s", evidence)
	}
	return evidence, nil
}
