package relaunch

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"gotuner/internal/job/origin"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/tune"
	"gotuner/internal/text/safetext"
)

// describe returns a result without a verdict.
func (s *launcher) describe() *report.Tuning {
	m := &s.manifest
	result := s.NewResult()
	whole := &report.WholeLaunches{Metric: m.Request.Metric, Maximize: m.Request.Maximize, Launches: len(m.Launches)}
	result.Whole, result.Launches = whole, len(m.Launches)
	seen := m.Survey
	if seen == nil {
		return result
	}
	s.NameBaseTuner(result, seen.BaseTuner)
	result.GPUs, result.Library = seen.GPUs, seen.Library
	// What the user names to try is not ours to vouch for.
	result.IsExact = seen.IsExact && s.Given == nil && s.Tries == nil
	result.Hosts, result.Origins = optimize.NameHosts(seen.Hosts), origin.Find(seen.Origins)
	if warning := seen.hardlyAsked(); warning != "" && len(seen.Changes) > 0 {
		result.Warnings = append(result.Warnings, warning)
	}
	for _, c := range seen.Changes {
		whole.Changes = append(whole.Changes, report.Change{Name: c.Name})
	}
	whole.Runs, whole.GuardPatterns = s.describeRuns(), m.Request.Guards
	result.Forecast = s.forecast()
	return result
}

func (s *launcher) describeRuns() (runs []report.Run) {
	for _, l := range s.manifest.Launches {
		run := report.Run{Number: l.Number, Changes: l.Mix, Figures: append([]float64{s.figureOf(l.Time)}, l.Guards...)}
		if l.Mix != nil {
			run.Side = map[phase]report.Side{searching: report.UnderCandidates, confirming: report.UnderRules}[l.Phase]
		}
		if l.Time > 0 {
			runs = append(runs, run)
		}
	}
	return runs
}

func (s *launcher) forecast() *report.Forecast {
	seen, first := s.manifest.Survey, s.manifest.Launches[0]
	fewest, most := looks(true)
	f := &report.Forecast{Launches: []int{2 * fewest, 2 * most}}
	if s.Given == nil {
		f.Launches = []int{len(seen.Changes), searchSize(len(seen.Changes)) + usualConfirmation + firstLook}
	}
	for i, launches := range f.Launches {
		f.Seconds[i] = float64(launches) * first.Took.Seconds()
		f.GPUHours[i] = f.Seconds[i] * float64(seen.GPUs) / time.Hour.Seconds()
	}
	return f
}

// conclude gives the verdict of a finished confirmation, and notes in the manifest what the next run is to do.
func (s *launcher) conclude(st study) *report.Tuning {
	m := &s.manifest
	c, belief, result := st.confirm(m.Proposal), st.believe(), s.describe()
	doubt := st.findDoubt(c, belief)
	result.Conclude(len(c.rungs) > 0 && doubt == nil, doubt)
	result.Incomplete, result.StoredAt = m.Proposal.IsHasty, m.JudgedAt
	var kept mix
	if result.Verdict == estimate.FoundRules {
		kept, result.Whole.Guards = c.top(), st.describeGuards(c)
	}
	for _, refused := range c.refused {
		result.Whole.Refused = append(result.Whole.Refused, safetext.Printable(st.explainRefusal(refused)))
	}
	st.addChanges(result, belief, kept)
	if c.last != nil {
		s.addContrast(result, *c.last)
	}
	treatment := treatmentOf(st.changes, kept)
	for _, setting := range treatment.Settings {
		key, value := splitSetting(setting)
		result.Settings[key] = value
	}
	lines, own := s.policyOf(treatment)
	tune.AddRules(result, lines, own)

	m.JudgedAt = cmp.Or(m.JudgedAt, time.Now().Round(time.Second))
	if result.WantsMore && !result.Incomplete {
		m.Retries++
	}
	// Given rules are measured afresh each time, because the reason to ask is usually that something has changed.
	if result.WantsMore || result.Incomplete || s.Given != nil {
		m.Proposal = nil
	}
	return result
}

// findDoubt returns nil if the ladder is proven, or else if the minimum gain is ruled out.
func (s study) findDoubt(c *confirmation, belief estimate.Belief) *estimate.Doubt {
	const measureMore = "Run the same command again to measure more, or raise --min-gain."
	isRuledOut := s.rulesOutBetter(belief, nil, s.minGain)
	if s.isGiven {
		isRuledOut = c.last == nil || estimate.Once(s.minGain).RulesOutGain(c.last.Effect)
	}

	// Disturbed launches are set aside, which must not hide that a change disturbs them.
	stalls := func(rung mix) bool { return belief.ExtraDelay(rung) > estimate.Median(gainsOf(belief, rung)) }
	switch suspect := slices.IndexFunc(c.rungs, stalls); {
	case suspect >= 0:
		return estimate.Doubtf(measureMore,
			"Launches with %s lost more to disturbances than the others, and more than it gains.",
			nameMix(s.changes, c.rungs[suspect][:1])).ForWantOfData()
	case len(c.rungs) > 0:
		return nil
	case len(c.refused) > 0:
		return estimate.Doubtf("Try other values, or leave that --guard out.",
			"Every gain that was proven raises a guard.")
	case s.isCoarse():
		return s.tooCoarse()
	case !isRuledOut:
		return estimate.Doubtf(measureMore, "The launches neither prove the minimum gain nor rule it out. "+
			"Their standard deviation is %.1f%%.", 100*belief.StdDev).ForWantOfData()
	}

	for _, d := range s.blame.Drops {
		if d.MayBeInnocent || s.isGiven {
			return estimate.Doubtf("Fix that, and tune into another --out.", "%s could not be measured: %s.",
				nameMix(s.changes, mix{d.Candidate}), safetext.Printable(explainDrop(d)))
		}
	}
	return nil
}

// isCoarse reports whether the minimum gain could hide in the figure's last digit.
func (s study) isCoarse() bool { return finestResolution(s.history) > s.minGain }

func (s study) tooCoarse() *estimate.Doubt {
	return estimate.Doubtf("Have the job print more digits, and tune into another --out.",
		"The figure is too coarse to show a gain of %.3g%%: its last digit is %.3g%% of it.",
		100*s.minGain, 100*finestResolution(s.history))
}

func explainDrop(d drop) string {
	if slices.Contains(d.Launch.Overridden, d.Candidate) {
		return "it did not reach the ranks, as the job sets that variable itself or its launcher does not forward it"
	}
	return fmt.Sprintf("%s in launch %d", d.Launch.Failure, d.Launch.Number)
}

func (s study) addChanges(result *report.Tuning, belief estimate.Belief, kept mix) {
	for i := range result.Whole.Changes {
		c, gains := &result.Whole.Changes[i], gainsOf(belief, mix{i})
		c.Launches, c.IsKept = s.countLaunches(i).good, slices.Contains(kept, i)
		// The belief's gains are shares of the usual launch, which may well have had this change.
		floats.Div(gains, belief.Levels)
		c.Gain = estimate.Median(gains)
	}
	for _, d := range s.blame.Drops {
		c := &result.Whole.Changes[d.Candidate]
		c.Failure = explainDrop(d)
		result.Warnings = append(result.Warnings, fmt.Sprintf("dropped %s: %s", c.Name, c.Failure))
	}
	for _, l := range s.history {
		if l.Failure != "" && l.Phase == confirming && len(kept) > 0 && kept.without(l.Mix) == nil {
			const format = "launch %d had the result's changes and failed, which was not held against them: %s"
			result.Warnings = append(result.Warnings, fmt.Sprintf(format, l.Number, l.Failure))
		}
	}
}

func (s *launcher) addContrast(result *report.Tuning, c estimate.Contrast) {
	whole := result.Whole
	result.Gain, result.Margin = new(c.Gain()), new(c.Margin())
	whole.Gain, whole.Margin = result.Gain, result.Margin
	result.IsSlower = s.Given != nil && estimate.Once(0).ProvesLoss(c.Effect)
	if result.IsSlower {
		result.Conclude(false, nil)
	}
	for side, times := range c.Undisturbed {
		whole.Figures[side] = s.figureOf(stat.GeometricMean(times, nil))
		whole.Confirmed += len(times) + c.SetAside[side]
	}
	if c.SetAside != [2]int{} {
		whole.Disturbed = &report.Disturbed{
			Baseline: c.SetAside[estimate.Baseline], Changed: c.SetAside[estimate.Treated],
			Gain: c.Unadjusted.Gain(), Margin: c.Unadjusted.Margin(),
		}
	}
}

// join returns the result of rules that were searched under the settings of another result.
func join(bySettings, byRules *report.Tuning) *report.Tuning {
	both := *byRules
	both.Whole, both.SettingsPath = bySettings.Whole, bySettings.SettingsPath
	both.Parts = []*report.Tuning{bySettings, byRules}
	both.Launches += bySettings.Launches
	both.Warnings = append(both.Warnings, bySettings.Warnings...)
	if bySettings.StoredAt.IsZero() {
		both.StoredAt = time.Time{}
	}
	hasSettings, hasRules := bySettings.Verdict == estimate.FoundRules, byRules.Verdict == estimate.FoundRules
	switch {
	case hasSettings && hasRules:
		left, leftOfThat := 1-*bySettings.Gain, 1-*byRules.Gain
		both.Gain = new(1 - left*leftOfThat)
		both.Margin = new(math.Hypot(*bySettings.Margin*leftOfThat, *byRules.Margin*left))
	case hasSettings:
		both.Judgement, both.Gain, both.Margin = bySettings.Judgement, bySettings.Gain, bySettings.Margin
	case byRules.Verdict == estimate.NoGain:
		both.Judgement = bySettings.Judgement
	}
	return &both
}
