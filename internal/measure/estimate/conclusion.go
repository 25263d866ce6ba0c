package estimate

import "fmt"

// A Conclusion sums up the verdicts on all candidates of an experiment. The commands print it as their own verdict.
type Conclusion string

// The conclusions.
const (
	FoundRules   Conclusion = "rules"
	NoGain       Conclusion = "no-gain" // the data rules out the minimum gain for every candidate
	Inconclusive Conclusion = "inconclusive"
)

// A Judgement is a conclusion. An inconclusive one says why, and what to do, each in a sentence.
type Judgement struct {
	Verdict  Conclusion `json:"verdict,omitempty"`
	Reason   string     `json:"reason,omitempty"`
	NextStep string     `json:"next_step,omitempty"`
}

// A Doubt is why a lack of rules proves nothing, and what the user can do about it. As an error, it ends an experiment.
type Doubt struct {
	Reason, NextStep string
	// NeedsMoreData says that measuring on would settle it.
	NeedsMoreData bool
}

// Doubtf formats a doubt's reason.
func Doubtf(nextStep, format string, args ...any) *Doubt {
	return &Doubt{Reason: fmt.Sprintf(format, args...), NextStep: nextStep}
}

// ForWantOfData marks a doubt that measuring on would settle.
func (d *Doubt) ForWantOfData() *Doubt {
	d.NeedsMoreData = true
	return d
}

func (d *Doubt) Error() string { return d.Reason }

// Conclude gives every command its verdict. Without a proof, it claims no gain only if the doubt is nil.
func Conclude(isProven bool, doubt *Doubt) Judgement {
	switch {
	case isProven:
		return Judgement{Verdict: FoundRules}
	case doubt != nil:
		return Judgement{Inconclusive, doubt.Reason, doubt.NextStep}
	}
	return Judgement{Verdict: NoGain}
}
