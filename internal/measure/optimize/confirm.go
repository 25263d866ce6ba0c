package optimize

import (
	"slices"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/sample"
)

// A Check is a rule against fresh launches.
type Check struct {
	Rule    Rule // if it held, with the fresh figures as its evidence
	Holds   bool
	IsOpen  bool   // more launches could tell
	Problem string // unless it held
}

// Confirm judges a rule by fresh launches. The search picked its winners partly by luck, so its figures flatter them.
func Confirm(rule Rule, fresh *sample.Set, minGain float64) Check {
	candidate := sample.Forcing(rule.Choice)
	if fresh.Disqualified(rule.Setup.Target(), candidate) {
		return Check{Rule: rule, Problem: "fresh launches gave wrong values"}
	}
	win, measured := measuredAgain(rule, fresh)
	if !measured {
		return Check{Rule: rule, IsOpen: true, Problem: "it could not be measured again"}
	}
	if win.Table.HostsMayExplain(win.Curve) {
		return Check{Rule: rule, IsOpen: true, Problem: "it ran on other hosts than the default"}
	}

	policy := estimate.Repeatedly(minGain)
	win.Span = withoutFailingEnds(win, policy.Needed)
	c := win.Table.Compare(win.Curve, win.Span)
	evidence := evidenceOf(win.Table, win.Span, c)
	if policy.ProvesGain(c.Effect) && c.LeastAdvantage >= -slowerTolerance {
		return Check{Rule: verified(rule, win, evidence), Holds: true}
	}
	problem := "it did not hold up on fresh launches, where it was " + evidence.String()
	return Check{Rule: rule, IsOpen: !c.RulesOut(policy.Needed), Problem: problem}
}

// measuredAgain finds a rule's sizes among the fresh samples. They need two undisturbed launches of each kind.
func measuredAgain(rule Rule, fresh *sample.Set) (win Win, measured bool) {
	table := fresh.Table(rule.Setup)
	if table == nil {
		return Win{}, false
	}
	curve := table.Curve(sample.Forcing(rule.Choice))
	span := sample.Span{First: slices.Index(table.Sizes, rule.From), Last: slices.Index(table.Sizes, rule.To)}
	if curve == nil || span.First < 0 || span.Last < 0 || !curve.Covers(span) {
		return Win{}, false
	}
	c := table.Compare(curve, span)
	return Win{Table: table, Curve: curve, Span: span}, min(c.Launches, c.BaselineLaunches) >= 2
}

// withoutFailingEnds narrows a span, so that a size that the search included by luck does not cost the whole rule.
func withoutFailingEnds(win Win, neededAdvantage float64) sample.Span {
	fails := func(i int) bool {
		c := win.Table.Compare(win.Curve, sample.At(i))
		return c.BestAdvantage() < -slowerTolerance || c.RulesOut(neededAdvantage)
	}
	span := win.Span
	for span.Len() > 1 && fails(span.First) {
		span.First++
	}
	for span.Len() > 1 && fails(span.Last) {
		span.Last--
	}
	return span
}

func verified(rule Rule, win Win, evidence Evidence) Rule {
	low, high := bounds(win.Table.Sizes, win.Span)
	if evidence.From != rule.From {
		rule.Min.Bytes = low
	}
	if evidence.To != rule.To {
		rule.Max.Bytes = high
	}
	rule.Text = rule.Rule.String()
	rule.Evidence = evidence
	rule.Verified = true
	return rule
}
