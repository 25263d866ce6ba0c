package tune

import (
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report"
	"gotuner/match"
)

// An outcome is all that a verdict rests on.
type outcome struct {
	// found is nil for rules that the user gave, and confirmed is nil if the search found nothing to confirm.
	found     *searchFindings
	confirmed *confirmation
	// ruledOut are candidates that were confirmed alone, and failed.
	ruledOut []candidate
	// untried is the largest of the calls that were left out, if they could change the verdict. It is nil otherwise.
	untried *report.LeftOut
	// wasCutShort says that the budget ended a phase.
	wasCutShort bool
}

// lacksOnlySearch reports whether the confirmed rules gain nothing, while other candidates still may.
func (o outcome) lacksOnlySearch() bool {
	c := o.confirmed
	return o.found != nil && c != nil && c.GainsTooLittle() && len(o.found.openCandidates(o.ruledOut)) > 0
}

// isPartial reports whether the confirmation measured only a part of what its rules do.
func (o outcome) isPartial() bool {
	return o.found == nil && o.untried != nil
}

// judge also reports whether the verdict is open for want of steps.
func (o outcome) judge() (judgement optimize.Judgement, wantsMore bool) {
	const measureMore = "Run the same command again to measure more."
	inconclusive := func(nextStep, format string, args ...any) optimize.Judgement {
		reason := fmt.Sprintf(format, args...)
		return optimize.Judgement{Verdict: optimize.Inconclusive, Reason: reason, NextStep: nextStep}
	}
	c := o.confirmed
	switch {
	case c == nil, o.isPartial():
	case c.isApproved():
		return optimize.Judgement{Verdict: optimize.FoundRules}, false
	case !c.GainsTooLittle() && c.isFinal():
		return inconclusive("Compare whole runs with and without the rules.", "%s", c.whatIsOpen()), false
	case !c.GainsTooLittle():
		return inconclusive(measureMore, "%s", c.whatIsOpen()), true
	}

	if o.found != nil {
		if open := o.found.openCandidates(o.ruledOut); len(open) > 0 {
			return inconclusive(measureMore,
				"The steps are too few or too noisy to rule out the minimum gain for %s (%s).",
				o.found.seen.choiceOf(open[0]), &o.found.seen.Classes[open[0].class]), true
		}
		if at := slices.IndexFunc(o.found.dropped, func(d drop) bool { return d.mayBeInnocent }); at >= 0 {
			suspect := o.found.dropped[at].candidate
			return inconclusive("Tune into another --out without --keep-running, which tells suspects apart.",
				"Several candidates were dropped for one failure, such as %s (%s), and one of them may gain.",
				o.found.seen.choiceOf(suspect), &o.found.seen.Classes[suspect.class]), false
		}
	}
	if o.untried != nil {
		return inconclusive("Measure those calls with gotuner sweep or gotuner verify.",
			"Nothing was tried for calls that could change the result, such as %s: %s.",
			o.untried.Calls, o.untried.Reason), false
	}
	return optimize.Judgement{Verdict: optimize.NoGain}, false
}

func (c *confirmation) whatIsOpen() string {
	switch {
	case c.Gains():
		return "The job has steps with far more calls, such as evaluations, which have not yet run under both sides."
	case c.policy.ProvesGain(c.Effect):
		return fmt.Sprintf("The gain was still fading %d steps after a switch.", c.LongestBlock*c.seen.Pattern.JobSteps)
	}
	return "The steps neither prove the minimum gain nor rule it out."
}

// findUntried returns the outcome's untried. A search could have found a gain in any calls, and a given file can have a
// loss in those that it decides otherwise than the baseline.
func findUntried(options *Options, seen *observation, h history) *report.LeftOut {
	omissions := seen.omissions(h, options.Given != nil)
	if options.Given != nil {
		omissions = slices.DeleteFunc(omissions, func(left omission) bool {
			return slices.Equal(options.Given.choicesFor(left), options.Baseline.choicesFor(left))
		})
	}
	leftOut, total := seen.describeOmissions(omissions), 0.0
	for _, left := range leftOut {
		if left.Share == nil {
			return &left
		}
		total += *left.Share
	}
	if total > options.MinGain {
		return &leftOut[0]
	}
	return nil
}

// choicesFor returns what the rules ask for that can apply to some of the calls, in order.
func (r Rules) choicesFor(calls omission) (choices []config.Choice) {
	for _, rule := range r.parse() {
		low, high, _ := rule.Sizes(calls.Ranks)
		hasSizes := low <= calls.Max && calls.Min <= high
		if hasSizes && rule.Collective.Includes(calls.Collective) && match.IsFor(&rule, calls.Comm()) {
			choices = append(choices, rule.Choice)
		}
	}
	return choices
}
