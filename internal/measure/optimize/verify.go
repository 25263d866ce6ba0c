package optimize

import (
	"fmt"
	"slices"
)

// maxVerifiedChance is how likely noise may be to explain a rule's gain on fresh launches.
const maxVerifiedChance = 0.05

// Verify keeps the rules that hold up on fresh launches, and replaces their evidence by the fresh figures.
// The search picked its winners partly by luck, so its own figures flatter them.
func (r *Result) Verify(fresh *Dataset, options Options) {
	r.Warnings = append(r.Warnings, fresh.WrongValues()...)
	r.Rules = slices.DeleteFunc(r.Rules, func(rule *Rule) bool {
		cause := rule.verify(fresh, options)
		if cause != "" {
			r.Warnings = append(r.Warnings, fmt.Sprintf("dropped %s: %s", rule.Text, cause))
		}
		return cause != ""
	})
	r.annotate()
	for _, c := range r.Comparisons {
		if g := fresh.newGrid(c.Setup); g != nil {
			for _, row := range r.rows(g.comparison()) {
				if at := slices.IndexFunc(c.Rows, func(old Row) bool { return old.Bytes == row.Bytes }); at >= 0 {
					c.Rows[at] = row
				}
			}
		}
	}
}

// verify returns why the rule does not hold up, or "".
func (rule *Rule) verify(fresh *Dataset, options Options) string {
	const unmeasured = "it could not be measured again"
	g := fresh.newGrid(rule.Setup)
	if g == nil {
		return unmeasured
	}
	at := slices.IndexFunc(g.candidates, func(a *arm) bool { return a.choice == rule.Choice })
	first, last := slices.Index(g.sizes, rule.From), slices.Index(g.sizes, rule.To)
	switch {
	case fresh.Disqualified(rule.Setup, rule.Choice):
		return "fresh launches gave wrong values"
	case at < 0 || first < 0 || last < 0 || slices.Contains(g.candidates[at].at[first:last+1], nil):
		return unmeasured
	}
	evidence, chance := g.evidence(g.candidates[at], first, last)
	if min(evidence.Launches, evidence.DefaultLaunches) < 2 {
		return unmeasured
	}
	if evidence.Gain < options.MinGain/2 || evidence.LeastGain < -slowerTolerance || chance > maxVerifiedChance {
		return "it did not hold up on fresh launches, where it was " + evidence.String()
	}
	rule.Evidence, rule.Verified = evidence, true
	return ""
}
