package optimize

import (
	"slices"

	"gotuner/internal/measure/sample"
)

// maxVerifiedChance is how likely noise may be to explain a rule's gain on fresh launches. A sweep asks again after
// each further pair of launches, which gives noise several tries, so this is well below the usual 5%.
const maxVerifiedChance = 0.01

// A Status is how a rule stands after some fresh launches.
type Status int

// The statuses.
const (
	Undecided Status = iota // more launches could tell
	Held
	Refuted
)

// A Check is a rule against fresh launches.
type Check struct {
	Rule    Rule // if it held, with the fresh figures as its evidence
	Status  Status
	Problem string // unless it held
}

// Verify judges a rule by fresh launches. The search picked its winners partly by luck, so its figures flatter them.
func Verify(rule Rule, fresh *sample.Set, options Options) Check {
	candidate := sample.Forcing(rule.Choice)
	if fresh.Disqualified(rule.Setup.Target(), candidate) {
		return Check{rule, Refuted, "fresh launches gave wrong values"}
	}
	win, measured := measuredAgain(rule, fresh)
	if !measured {
		return Check{rule, Undecided, "it could not be measured again"}
	}
	if win.Table.HostsMayExplain(win.Curve) {
		return Check{rule, Undecided, "it ran on other hosts than the default"}
	}

	neededAdvantage := sample.AdvantageOf(options.MinGain / 2)
	win.Span = withoutFailingEnds(win, neededAdvantage)
	c := win.Table.Compare(win.Curve, win.Span)
	evidence := evidenceOf(win.Table, win.Span, c)
	problem := "it did not hold up on fresh launches, where it was " + evidence.String()
	switch {
	case c.RulesOut(neededAdvantage):
		return Check{rule, Refuted, problem}
	case c.Advantage < neededAdvantage,
		c.LeastAdvantage < -slowerTolerance,
		c.ChanceOf(c.Advantage) > maxVerifiedChance:
		return Check{rule, Undecided, problem}
	}
	return Check{Rule: verified(rule, win, evidence), Status: Held}
}

// measuredAgain finds a rule's sizes among the fresh samples. They need two calm launches of each kind.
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
		return c.BestAdvantage < -slowerTolerance || c.RulesOut(neededAdvantage)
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
