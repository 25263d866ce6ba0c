package merge

import (
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/match"
)

// An Input is a rule file, taken apart.
type Input struct {
	Name string

	// Together these are its rules, in their order.
	body     []config.Rule
	catchAll []config.Rule // the last rules that can apply, if they match every call
	hidden   []config.Rule // after a catch-all that always wins
	oldSpans []config.Rule // taken out of the body by dropSpans

	comments []string // by the index of their line
	origins  []origin.Origin
	settings origin.Settings
}

// NewInput takes a file without bad lines, its text, and the settings that it records.
func NewInput(file *config.File, lines []string, settings origin.Settings) *Input {
	in := &Input{Name: file.Name, comments: config.Comments(lines, file.Rules), origins: origin.Find(lines)}
	// The result has one list of settings, at its top.
	in.settings = settings
	for i, line := range lines {
		if origin.IsSettingComment(line) {
			in.comments[i] = ""
		}
	}
	alwaysWins := func(rule config.Rule) bool { return rule.IsCatchAll() && rule.Choice.Cell == config.LeaveToNCCL() }
	end := len(file.Rules)
	if last := slices.IndexFunc(file.Rules, alwaysWins); last >= 0 {
		end = last + 1
	}
	start := end
	for start > 0 && file.Rules[start-1].IsCatchAll() {
		start--
	}
	in.body, in.catchAll, in.hidden = file.Rules[:start], file.Rules[start:end], file.Rules[end:]
	return in
}

// dropSpans takes out the rules that an earlier merge interpolated, with their marks.
func (in *Input) dropSpans() {
	var body []config.Rule
	for _, rule := range in.body {
		if above := rule.Line - 2; above >= 0 && strings.HasPrefix(in.comments[above], interpolatedMark) {
			in.comments[above] = ""
			in.oldSpans = append(in.oldSpans, rule)
		} else {
			body = append(body, rule)
		}
	}
	in.body = body
}

// rulesFor returns the rules of the body that ask for something in a setup that some file measured.
func (in *Input) rulesFor(o origin.Origin) (rules []config.Rule) {
	for _, rule := range in.body {
		if rule.Collective.Includes(o.Collective) && match.IsFor(&rule, o.Comm) && !rule.Choice.AsksNothing() {
			rules = append(rules, rule)
		}
	}
	return rules
}

// catchAllLines returns the indexes of the catch-all's lines, with the comments right above it.
func (in *Input) catchAllLines() (start, end int) {
	if len(in.catchAll) == 0 {
		return 0, 0
	}
	start, end = in.catchAll[0].Line-1, in.catchAll[len(in.catchAll)-1].Line
	endOfBody := 0
	if len(in.body) > 0 {
		endOfBody = in.body[len(in.body)-1].Line
	}
	for start > endOfBody && in.comments[start-1] != "" && origin.Find(in.comments[start-1:start]) == nil {
		start--
	}
	return start, end
}

func (in *Input) commentsOfCatchAll() []string {
	start, end := in.catchAllLines()
	return slices.DeleteFunc(slices.Clone(in.comments[start:end]), func(comment string) bool { return comment == "" })
}

// writeBody writes all lines but those of the catch-all. It spells each rule afresh, in the standard order of columns.
func (in *Input) writeBody(w *writer) {
	start, end := in.catchAllLines()
	body, hidden := in.body, in.hidden
	for i, comment := range in.comments {
		switch {
		case start <= i && i < end:
		case len(body) > 0 && body[0].Line == i+1:
			w.rule(body[0], comment)
			body = body[1:]
		case len(hidden) > 0 && hidden[0].Line == i+1:
			w.line("# Hidden by a catch-all: " + hidden[0].String() + " " + comment)
			hidden = hidden[1:]
		case comment == "":
			w.paragraph("")
		default:
			w.line(comment)
		}
	}
}
