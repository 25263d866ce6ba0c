package merge

import (
	"strings"

	"gotuner/config"
)

// A writer builds the merged file.
type writer struct {
	text      strings.Builder
	rules     []config.Rule // numbered from 1
	isWritten map[config.Rule]bool
	wantsGap  bool
}

// paragraph puts one empty line before whatever comes next, and then a heading unless that is "".
func (w *writer) paragraph(heading string) {
	w.wantsGap = true
	if heading != "" {
		w.line(heading)
	}
}

func (w *writer) line(line string) {
	if w.wantsGap {
		w.text.WriteString("\n")
	}
	w.wantsGap = false
	w.text.WriteString(strings.TrimSpace(line) + "\n")
}

// rule writes a repeated rule as a comment, which keeps its evidence in its place.
func (w *writer) rule(rule config.Rule, comment string) {
	if w.has(rule) {
		w.line("# Already above: " + rule.String() + " " + comment)
		return
	}
	if w.isWritten == nil {
		w.isWritten = map[config.Rule]bool{}
	}
	w.isWritten[rule.WithoutLine()] = true
	w.line(rule.String() + " " + comment)
	rule.Line = len(w.rules) + 1
	w.rules = append(w.rules, rule)
}

func (w *writer) has(rule config.Rule) bool { return w.isWritten[rule.WithoutLine()] }
