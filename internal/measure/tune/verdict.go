package tune

import (
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/estimate"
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

func (o outcome) isProven() bool {
	return o.confirmed != nil && !o.isPartial() && o.confirmed.isApproved()
}

// findDoubt returns nil if the minimum gain is ruled out.
func (o outcome) findDoubt() *estimate.Doubt {
	const measureMore = "Run the same command again to measure more."
	if c := o.confirmed; c != nil && !o.isPartial() && !c.GainsTooLittle() {
		if c.isFinal() {
			return estimate.Doubtf("Compare whole runs with and without the rules.", "%s", c.whatIsOpen())
		}
		return estimate.Doubtf(measureMore, "%s", c.whatIsOpen()).ForWantOfData()
	}

	if f := o.found; f != nil {
		if open := f.openCandidates(o.ruledOut); len(open) > 0 {
			return estimate.Doubtf(measureMore,
				"The steps are too few or too noisy to rule out the minimum gain for %s (%s).",
				f.seen.choiceOf(open[0]), &f.seen.Classes[open[0].class]).ForWantOfData()
		}
		for _, d := range f.blame.Drops {
			if d.MayBeInnocent {
				return estimate.Doubtf("Tune into another --out without --keep-running, which tells suspects apart.",
					"Several candidates were dropped for one failure, such as %s (%s), and one of them may gain.",
					f.seen.choiceOf(d.Candidate), &f.seen.Classes[d.Candidate.class])
			}
		}
	}

	if o.untried != nil {
		return estimate.Doubtf("Measure those calls with gotuner sweep or gotuner verify.",
			"Nothing was tried for calls that could change the result, such as %s: %s.",
			o.untried.Calls, o.untried.Reason)
	}
	return nil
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
	omissions = slices.DeleteFunc(omissions, func(left omission) bool { return seen.mustKeep(left.Target) })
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
