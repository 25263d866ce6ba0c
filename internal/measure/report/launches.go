package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"gotuner/internal/launch"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// WholeLaunches is what comparing whole launches showed.
type WholeLaunches struct {
	// Metric is "" if the figure is the step time, in seconds.
	Metric   string `json:"metric,omitempty"`
	Maximize bool   `json:"maximize,omitempty"`
	Launches int    `json:"launches"`

	// Confirmed counts the fresh launches behind the gain.
	// Figures are their means, of the baseline and then the changes.
	Confirmed int        `json:"confirmed_launches,omitempty"`
	Figures   [2]float64 `json:"figures,omitzero"`
	Gain      *float64   `json:"gain,omitempty"`
	Margin    *float64   `json:"margin,omitempty"`
	Disturbed *Disturbed `json:"disturbed,omitempty"`

	Changes []Change `json:"changes,omitempty"`

	// Guards are those of a proven result. Refused has a sentence for each winner that raised one.
	Guards  []Guard  `json:"guards,omitempty"`
	Refused []string `json:"refused,omitempty"`

	// Runs are the launches that ended well, and GuardPatterns name the further figures of each.
	Runs          []Run    `json:"-"`
	GuardPatterns []string `json:"-"`
}

// A Run is one whole launch.
type Run struct {
	Number int
	Side   Side
	// Changes are indexes. Figures has the job's own, and then those of the guards.
	Changes []int
	Figures []float64
}

// Label describes it for people.
func (r Run) Label() string { return fmt.Sprintf("Launch %d: %s", r.Number, Figure(r.Figures[0])) }

// A Guard is a figure that must not rise.
type Guard struct {
	Pattern string     `json:"pattern"`
	Figures [2]float64 `json:"figures"` // the means of the baseline, and then of the result
	Margin  float64    `json:"margin"`  // of their ratio
}

func (g Guard) sentence() string {
	return fmt.Sprintf("The figure of --guard '%s' is %s against %s (+/- %s).", safetext.Printable(g.Pattern),
		Figure(g.Figures[estimate.Treated]), Figure(g.Figures[estimate.Baseline]), percent(g.Margin))
}

// caveats returns what a verdict must say beside its gain.
func (w *WholeLaunches) caveats() (sentences []string) {
	if w.Disturbed != nil {
		sentences = append(sentences, w.Disturbed.sentence())
	}
	for _, guard := range w.Guards {
		sentences = append(sentences, guard.sentence())
	}
	for _, refusal := range w.Refused {
		sentences = append(sentences, refusal+".")
	}
	return sentences
}

// Disturbed counts the fresh launches that were set aside as outliers.
type Disturbed struct {
	Baseline int `json:"baseline"`
	Changed  int `json:"changed"`
	// Gain and Margin are with them.
	Gain   float64 `json:"gain_with_them"`
	Margin float64 `json:"margin_with_them"`
}

// A Change is a rule or a setting that was to be tried.
type Change struct {
	Name     string `json:"name"`
	Launches int    `json:"launches"`
	IsKept   bool   `json:"kept,omitempty"`
	Failure  string `json:"failure,omitempty"` // if it was dropped
	// Gain is the estimate from all launches. The highest tend to be too high, so it is no part of the result.
	Gain float64 `json:"-"`
}

// Outcome says how a change fared.
func (c Change) Outcome() string {
	switch {
	case c.Failure != "":
		return "dropped"
	case c.Launches == 0:
		return "not measured, as the search ended before its turn"
	case c.Gain < 0:
		return percent(-c.Gain) + " slower"
	}
	return percent(c.Gain) + " faster"
}

// LaunchFigure says what one launch showed.
func LaunchFigure(figure float64, isStep bool) string {
	if isStep {
		return "A step takes " + spellFigure(figure, true) + "."
	}
	return "Its figure is " + spellFigure(figure, false) + "."
}

// Figure spells a number that the job printed.
func Figure(figure float64) string { return spellFigure(figure, false) }

func spellFigure(figure float64, isStep bool) string {
	const digits = 5
	if isStep {
		unit := unitFor(figure)
		return rounded(figure/unit.seconds, digits) + " " + unit.name
	}
	return rounded(figure, digits)
}

// SettingsFile returns a tuning's settings as NAME=value lines that a shell can read.
func SettingsFile(result *Tuning) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(result.Settings)) {
		fmt.Fprintf(&text, "%s=%s\n", name, launch.Quote([]string{result.Settings[name]}))
	}
	return text.String()
}

// SettingList returns the settings in order, as NAME=value.
func (t *Tuning) SettingList() (list []string) {
	for _, key := range slices.Sorted(maps.Keys(t.Settings)) {
		list = append(list, key+"="+t.Settings[key])
	}
	return list
}

// nameChanges names what a result of whole launches has found.
func nameChanges(result *Tuning) string {
	names := result.SettingList()
	if len(result.Rules) > 0 {
		names = append(names, plural.Count(len(result.Rules), "new rule"))
	}
	return safetext.Printable(strings.Join(names, " and "))
}

func gainOfLaunches(result *Tuning) string {
	whole := result.Whole
	figure := func(side int) string { return spellFigure(whole.Figures[side], whole.Metric == "") }
	return fmt.Sprintf("the job is %s than with %s, over %d fresh launches: %s against %s",
		GainWithMargin(*whole.Gain, *whole.Margin), safetext.Printable(result.Baseline), whole.Confirmed,
		figure(estimate.Treated), figure(estimate.Baseline))
}

func (d *Disturbed) sentence() string {
	return fmt.Sprintf("Disturbed launches were set aside: %d of the baseline, and %d with the changes. "+
		"With them, it is %s.", d.Baseline, d.Changed, GainWithMargin(d.Gain, d.Margin))
}

// verdictOfParts is for settings, and then rules that were searched under them.
func verdictOfParts(result *Tuning) []string {
	bySettings, byRules := result.Parts[0], result.Parts[1]
	lines := slices.Concat([]string{"Of the settings:"}, indented(TuneVerdict(bySettings)),
		[]string{"Of the rules, under those:"}, indented(TuneVerdict(byRules)))
	if bySettings.Verdict == estimate.FoundRules && byRules.Verdict == estimate.FoundRules {
		lines = append(lines, fmt.Sprintf("Together, the job is %s.", GainWithMargin(*result.Gain, *result.Margin)))
	}
	return lines
}

func indented(lines []string) []string {
	for i := range lines {
		lines[i] = "  " + lines[i]
	}
	return lines
}

func printChanges(w io.Writer, result *Tuning) {
	fmt.Fprintf(w, "\nAfter %s, these are rough estimates, which tend to overrate the winners. "+
		"The result below rests on fresh launches alone.\n",
		plural.Count(result.Whole.Launches, "launch"))
	fmt.Fprintln(w, "  CHANGE\tLAUNCHES\tESTIMATE")
	for _, c := range result.Whole.Changes {
		fmt.Fprintf(w, "  %s\t%d\t%s\n", safetext.Printable(c.Name), c.Launches, c.Outcome())
	}
}
