package estimate

// A Verdict is how a treatment compares with the baseline.
type Verdict string

// The verdicts.
const (
	Faster Verdict = "faster"
	// Neutral says that no gain is proven, and that a loss as large as the minimum gain is ruled out.
	Neutral Verdict = "neutral"
	// Unclear says that such a loss is neither proven nor ruled out.
	Unclear Verdict = "inconclusive"
	Slower  Verdict = "slower"
	// Fails is for a treatment under which launches crash, hang or give wrong values. No effect can show that.
	Fails Verdict = "fails"
)

// A Policy holds the thresholds by which an effect is judged.
type Policy struct {
	// MinAdvantage is the least that matters to the user. Smaller gains and losses need not be ruled out.
	MinAdvantage float64
	// Needed is what an effect must measure to be proven.
	Needed float64
	// FalseAlarmRate is how likely noise may be to explain a proven effect.
	FalseAlarmRate float64
}

// Once is the policy for fresh data whose amount was settled without a look at the effect. At its rate, the margin of a
// proven gain just reaches zero.
func Once(minGain float64) Policy {
	return Policy{MinAdvantage: AdvantageOf(minGain), Needed: AdvantageOf(minGain), FalseAlarmRate: 0.025}
}

// Repeatedly is the policy for fresh data that is judged again after each round. That gives noise several tries, so the
// rate is lower. A few launches measure a true minimum gain too low as often as not, so half of it will do.
func Repeatedly(minGain float64) Policy {
	return Policy{MinAdvantage: AdvantageOf(minGain), Needed: AdvantageOf(minGain) / 2, FalseAlarmRate: 0.01}
}

// Screening is the policy for picking among many treatments, at a rate for all of them that [Policy.Among] shares out.
func Screening(minGain, falseAlarmRate float64) Policy {
	return Policy{MinAdvantage: AdvantageOf(minGain), Needed: AdvantageOf(minGain), FalseAlarmRate: falseAlarmRate}
}

// Among divides the false alarms among some comparisons, which is Bonferroni's correction.
func (p Policy) Among(comparisons int) Policy {
	p.FalseAlarmRate /= float64(comparisons)
	return p
}

// ProvesGain reports whether an effect is large enough, and too large for noise.
func (p Policy) ProvesGain(e Effect) bool {
	return e.Advantage >= p.Needed && e.ChanceOf(e.Advantage) <= p.FalseAlarmRate
}

// ProvesLoss is ProvesGain for the baseline.
func (p Policy) ProvesLoss(e Effect) bool { return p.ProvesGain(e.reversed()) }

// RulesOutGain reports whether more measuring would show no gain that matters.
func (p Policy) RulesOutGain(e Effect) bool { return e.RulesOut(p.MinAdvantage) }

// Judge gives an effect its verdict.
func (p Policy) Judge(e Effect) Verdict {
	switch {
	case p.ProvesGain(e):
		return Faster
	case p.ProvesLoss(e):
		return Slower
	case p.RulesOutGain(e.reversed()):
		return Neutral
	}
	return Unclear
}
