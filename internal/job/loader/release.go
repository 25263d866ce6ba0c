package loader

import (
	"fmt"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/internal/job/record"
	"gotuner/internal/job/settings"
)

// MeasuredOn returns what the comments of some rules say of their origin. It takes their source, as a Policy names it,
// and the value of the variable that can hold rules.
func MeasuredOn(source, inline string) origin.Facts {
	if source == settings.Rules.Key {
		lines := strings.FieldsFunc(inline, func(r rune) bool { return r == ';' || r == '\n' })
		return origin.Summarize(origin.Find(lines))
	}
	lines, _ := config.ReadLines(source) // rules that cannot be read again have no origin
	return origin.Summarize(origin.Find(lines))
}

// measuredUnder returns the releases behind a file's rules. A file that asks nothing cannot age.
func (l *Loader) measuredUnder(file *config.File) []string {
	if !slices.ContainsFunc(file.Rules, func(rule config.Rule) bool { return !rule.Choice.AsksNothing() }) {
		return nil
	}
	return MeasuredOn(file.Name, l.Settings.Read(settings.Rules).Text).Libraries
}

// WarnOfRelease takes the name and release of the library that runs, or "".
func (l *Loader) WarnOfRelease(policy *Policy, library string) {
	if others := origin.OtherLibraries(policy.MeasuredUnder, library); others != nil {
		l.Warn(record.AboutRelease, fmt.Sprintf("the rules were measured under %s, and this is %s; "+
			"they still apply, but may no longer help, so measure %s again",
			origin.List(others), library, policy.Source()))
	}
}
