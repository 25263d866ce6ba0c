package loader

import (
	"fmt"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/cenv"
	"gotuner/internal/job/origin"
	"gotuner/internal/job/record"
	"gotuner/internal/job/settings"
)

// MeasuredOn returns what the comments of some rules say of their origin. It takes their source, as a Policy names it,
// and the value of the variable that can hold rules.
func MeasuredOn(source, inline string) origin.Facts {
	return origin.Summarize(origin.Find(LinesOf(source, inline)))
}

// LinesOf returns the text of some rules, for what its comments say. Its arguments are those of MeasuredOn.
func LinesOf(source, inline string) []string {
	if source == settings.Rules.Key {
		return strings.FieldsFunc(inline, func(r rune) bool { return r == ';' || r == '\n' })
	}
	lines, _ := config.ReadLines(source) // rules that cannot be read again have no comments
	return lines
}

// warnOfSettings speaks up for a file that is loaded without gotuner run, which would have set its settings.
func (l *Loader) warnOfSettings(file *config.File, lines []string) {
	recorded, _ := origin.FindSettings(lines) // the commands report a malformed comment
	for _, name := range recorded.Names() {
		if value, _ := cenv.Lookup(name); value != recorded[name] {
			l.Warn(record.AboutSettings, fmt.Sprintf("the rules were measured with %s=%s, which this process does not "+
				"have; gotuner run sets it from %s", name, recorded[name], file.Name))
		}
	}
}

// measuredUnder returns the releases behind a file's rules. A file that asks nothing cannot age.
func measuredUnder(file *config.File, lines []string) []string {
	if !slices.ContainsFunc(file.Rules, func(rule config.Rule) bool { return !rule.Choice.AsksNothing() }) {
		return nil
	}
	return origin.Summarize(origin.Find(lines)).Libraries
}

// WarnOfRelease takes the name and release of the library that runs, or "".
func (l *Loader) WarnOfRelease(policy *Policy, library string) {
	if others := origin.OtherLibraries(policy.MeasuredUnder, library); others != nil {
		l.Warn(record.AboutRelease, fmt.Sprintf("the rules were measured under %s, and this is %s; "+
			"they still apply, but may no longer help, so measure %s again",
			origin.List(others), library, policy.Source()))
	}
}
