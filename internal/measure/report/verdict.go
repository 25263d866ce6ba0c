package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gotuner/internal/job/settings"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report/bytesize"
	"gotuner/internal/measure/sample"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// maxListed is how many setups or hosts a sentence names.
const maxListed = 8

// Verdict sums a result up. The first line has the verdict and the gain, and the others qualify it.
func Verdict(result *optimize.Result) (lines []string) {
	switch {
	case len(result.Setups) == 0 && result.Settings != nil:
		lines = []string{"No rule follows, because the runs differ only in their settings."}
	case result.Verdict == estimate.FoundRules:
		lines = foundRules(result)
	case result.Verdict == estimate.NoGain:
		lines = []string{"The default is already best: " + ruledOut(result.MinGain, result.Setups...)}
	default:
		const headline = "Inconclusive: no rule was proven, and a gain is not ruled out."
		lines = []string{headline, safetext.Printable(result.Reason), nextStep(result.Judgement)}
	}
	for _, c := range result.Settings[:min(len(result.Settings), maxListed)] {
		lines = append(lines, comparedSettings(c))
	}
	if len(result.Settings) > maxListed {
		lines = append(lines, "--json has more comparisons of settings.")
	}
	if result.BaseTuner != "" {
		lines = append(lines, defaultIsBaseTuners(result.BaseTuner),
			keepBaseTuner(result.BaseTuner, result.BaseTunerSetting))
	}
	// An inconclusive run's reason already names one setup.
	if open := inconclusiveSetups(result); len(open) > 1 || (len(open) == 1 && len(result.Rules) > 0) {
		lines = append(lines, fmt.Sprintf("Inconclusive for %d of %s: %s.",
			len(open), plural.Count(len(result.Setups), "setup"), plural.FirstFew(open, maxListed, "; ")))
	}
	if result.MissingBenchmarks != nil {
		missing := safetext.Printable(strings.Join(result.MissingBenchmarks, ", "))
		lines = append(lines, "That leaves out the benchmarks that are missing: "+missing+".")
	}
	for _, shape := range result.Unswept {
		lines = append(lines, shape.Sentences()...)
	}
	if result.Unswept != nil {
		lines = append(lines, "Then join the rule files with gotuner merge.")
	}
	if result.Incomplete {
		lines = append(lines, "The sweep was cut short, so there may be more to find.")
	}
	if result.HasWrongValues {
		lines = append(lines, "Some runs gave WRONG VALUES; see the warnings.")
	}
	return lines
}

func foundRules(result *optimize.Result) []string {
	best := slices.MaxFunc(result.Rules, func(a, b optimize.Rule) int { return cmp.Compare(a.Gain, b.Gain) })
	noun := "rule"
	if best.Verified {
		noun = "verified rule"
	}
	found := "Found " + plural.Count(len(result.Rules), noun)
	if len(result.Rules) > 1 {
		found += ". The largest gain"
	}
	lines := []string{
		fmt.Sprintf("%s: %s is %.1f%% faster than the default %s (%s).",
			found, best.Choice, 100*best.Gain, bytesize.Where(best.From, best.To), best.Setup.Target()),
		fmt.Sprintf("Everything else stays %s.", defaultChoice(result)),
	}
	if result.WorkloadGain != nil {
		lines = append(lines, fmt.Sprintf(
			"Weighted by the job's calls, time in the measured collectives falls by %.1f%%, "+
				"unless it replays CUDA graphs.",
			100**result.WorkloadGain))
	}
	return lines
}

func comparedSettings(c optimize.SettingsComparison) string {
	faster := cmp.Or(c.Faster, "Leaving out "+c.Slower)
	slower := cmp.Or(c.Slower, "the runs without it")
	if c.Faster == "" {
		slower = "setting it"
	}
	gain := percent(c.Gain) + " faster"
	if c.Margin > 0 {
		gain = GainWithMargin(c.Gain, c.Margin)
	}
	text := fmt.Sprintf("%s was %s than %s (%s, %s).", faster, gain, slower, c.Target, c.Candidate)
	if c.Least.Bytes != c.Most.Bytes {
		text += fmt.Sprintf(" That is the mean of the sizes, from %s %s to %s %s.",
			percent(c.Least.Gain), bytesize.Where(c.Least.Bytes, c.Least.Bytes),
			percent(c.Most.Gain), bytesize.Where(c.Most.Bytes, c.Most.Bytes))
	}
	if c.Doubt != "" {
		text += " It is not proven, because " + c.Doubt + "."
	}
	return safetext.Printable(text)
}

func defaultChoice(result *optimize.Result) string {
	if result.BaseTuner != "" {
		return "the base tuner's choice"
	}
	return "NCCL's choice"
}

func defaultIsBaseTuners(name string) string {
	return fmt.Sprintf("The default is the choice of %s.", optimize.NameBaseTuner(name))
}

// keepBaseTuner takes the value that loaded the tuner, or "" if that is unknown.
func keepBaseTuner(name, value string) string {
	setting := settings.BaseTuner.Key
	if value != "" {
		setting += "=" + value
	}
	return safetext.Printable(
		fmt.Sprintf("Set %s wherever you use these rules, or the tuning of %s is lost.", setting, name))
}

// setupVerdict says why a setup has no rule. It is empty for one that has.
func setupVerdict(s *optimize.SetupResult, minGain float64) []string {
	switch s.Verdict {
	case estimate.FoundRules:
		return nil
	case estimate.NoGain:
		return []string{"No gain: " + ruledOut(minGain, s)}
	}
	return inconclusive(s.Judgement)
}

func inconclusive(j estimate.Judgement) []string {
	return []string{"Inconclusive: " + safetext.Printable(j.Reason), nextStep(j)}
}

func nextStep(j estimate.Judgement) string { return "Next step: " + safetext.Printable(j.NextStep) }

func ruledOut(minGain float64, setups ...*optimize.SetupResult) string {
	candidates := "the candidates that were measured"
	if slices.ContainsFunc(setups, hasUnusableGain) {
		candidates += " and are safe to use"
	}
	return fmt.Sprintf("a gain of %s or more is ruled out for %s.", share(minGain), candidates)
}

func hasUnusableGain(s *optimize.SetupResult) bool {
	return slices.ContainsFunc(s.Misses, func(m optimize.Miss) bool {
		return m.Cause == optimize.GaveWrongValues || m.Cause == optimize.TooManyChannels ||
			m.Cause == optimize.NotOffered
	})
}

// inconclusiveSetups names each by its target, or in full where another setup has the same target.
func inconclusiveSetups(result *optimize.Result) (names []string) {
	setupsOf := map[sample.Target]int{}
	for _, s := range result.Setups {
		setupsOf[s.Setup.Target()]++
	}
	for _, s := range result.Setups {
		switch {
		case s.Verdict != estimate.Inconclusive:
		case setupsOf[s.Setup.Target()] > 1:
			names = append(names, s.Setup.String())
		default:
			names = append(names, s.Setup.Target().String())
		}
	}
	return names
}

// rulesFirst orders the setups for a reader: those with rules, the inconclusive ones, and the rest.
func rulesFirst(result *optimize.Result) []*optimize.SetupResult {
	order := []estimate.Conclusion{estimate.FoundRules, estimate.Inconclusive, estimate.NoGain}
	return slices.SortedStableFunc(slices.Values(result.Setups), func(a, b *optimize.SetupResult) int {
		return cmp.Compare(slices.Index(order, a.Verdict), slices.Index(order, b.Verdict))
	})
}

// share writes a setting such as 0.05 as the user gave it: 5%.
func share(value float64) string { return fmt.Sprintf("%.4g%%", 100*value) }
