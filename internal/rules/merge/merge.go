// Package merge joins rule files into one.
//
// A file is a body of rules, and then the catch-all, which says what becomes of all other calls (input.go). The bodies
// follow each other in the result, and one catch-all ends it. A catch-all gives way to any other file's rule, but two
// bodies must not decide the same call differently. Between the bodies and the catch-all stand any rules that
// interpolate between measured scales (span.go).
package merge

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/internal/rules/diff"
	"gotuner/internal/rules/region"
	"gotuner/internal/text/safetext"
)

// Options say how to merge.
type Options struct {
	// Preferred is how many of the first inputs win against those after them.
	Preferred int
	Span      bool
	Fallback  config.Fallback
}

// A Result is a merged file, unless it has conflicts.
type Result struct {
	Text         string     `json:"-"`
	Interpolated []string   `json:"interpolated"`
	Conflicts    []Conflict `json:"conflicts"`
	Overruled    []Conflict `json:"overruled"` // the first file was preferred
	Warnings     []string   `json:"warnings"`

	SettingConflicts []SettingConflict `json:"setting_conflicts,omitempty"`
}

// IsRefused reports whether the files conflict, so that there is no text.
func (r *Result) IsRefused() bool { return len(r.Conflicts)+len(r.SettingConflicts) > 0 }

// A Conflict is two lines that decide the same calls differently.
type Conflict struct {
	Files [2]string `json:"files"`
	Lines [2]int    `json:"lines"`
	// Calls are the first such calls.
	Calls diff.Difference `json:"calls"`
}

// Merge joins files that have no bad lines.
func Merge(inputs []*Input, options Options) (*Result, error) {
	m := &merger{Options: options, inputs: inputs}
	// These are lists in the JSON even when they are empty.
	m.Result = Result{Interpolated: []string{}, Conflicts: []Conflict{}, Overruled: []Conflict{}, Warnings: []string{}}
	if first := slices.IndexFunc(inputs, func(in *Input) bool { return len(in.catchAll) > 0 }); first >= 0 {
		m.catchAll = inputs[first].catchAll
	}
	if options.Span {
		for _, in := range inputs {
			in.dropSpans()
		}
	}
	for i := range inputs {
		for j := range i {
			if err := m.compare(j, i); err != nil {
				return nil, fmt.Errorf("%s and %s: %w", inputs[j].Name, inputs[i].Name, err)
			}
		}
	}
	m.joinSettings()
	if m.IsRefused() {
		return &m.Result, nil
	}
	if err := cmp.Or(m.checkOrigins(), m.checkSettings()); err != nil {
		return nil, err
	}
	m.warnOfInputs()
	m.write()
	return &m.Result, nil
}

type merger struct {
	Options
	Result
	inputs []*Input
	// These two are the result's.
	catchAll []config.Rule
	settings origin.Settings
}

// compare notes the conflicts of an input with a later one.
func (m *merger) compare(earlier, later int) error {
	a, b := m.inputs[earlier], m.inputs[later]
	// Without its line, the common catch-all cannot be taken for a rule of either body.
	var common []config.Rule
	for _, rule := range m.catchAll {
		common = append(common, rule.WithoutLine())
	}
	pairs := [][2][]config.Rule{{slices.Concat(a.body, common), slices.Concat(b.body, common)}}
	if len(a.catchAll) > 0 && len(b.catchAll) > 0 {
		pairs = append(pairs, [2][]config.Rule{a.catchAll, b.catchAll})
	}
	isNoted := map[[2]int]bool{}
	for _, rules := range pairs {
		differences, err := diff.Compare(diff.Files{Rules: rules, Fallback: m.Fallback}, region.Everywhere())
		if err != nil {
			return err
		}
		for _, d := range differences {
			lines := [2]int{lastLine(d, 0), lastLine(d, 1)}
			if lines[0] == 0 || lines[1] == 0 || isNoted[lines] {
				continue
			}
			isNoted[lines] = true
			conflict := Conflict{[2]string{a.Name, b.Name}, lines, d}
			if earlier < m.Preferred {
				m.Overruled = append(m.Overruled, conflict)
			} else {
				m.Conflicts = append(m.Conflicts, conflict)
			}
		}
	}
	return nil
}

// lastLine returns the line that is nearest to a difference on one side, or 0 if that side has no rule for the calls.
func lastLine(d diff.Difference, side int) (line int) {
	for _, option := range d.Options[side] {
		line = cmp.Or(option.Line, line)
	}
	return line
}

func (m *merger) origins() (all []origin.Origin) {
	for _, in := range m.inputs {
		all = append(all, in.origins...)
	}
	return all
}

// checkOrigins warns of files that were measured on different things, which their rules cannot tell apart.
func (m *merger) checkOrigins() error {
	facts := origin.Summarize(m.origins())
	for _, kind := range []struct {
		name   string
		values []string
	}{{"GPUs", facts.GPUs}, {"base tuners", facts.BaseTuners}, {"releases", facts.Libraries}} {
		if len(kind.values) < 2 {
			continue
		}
		text := fmt.Sprintf("the files were measured with different %s (%s)",
			kind.name, safetext.Printable(origin.List(kind.values)))
		if m.Span {
			return errors.New(text + ", so nothing is known of the scales between them; leave out --span")
		}
		m.warnf("%s, and a rule applies with all of them", text)
	}
	return nil
}

func (m *merger) warnOfInputs() {
	for _, in := range m.inputs {
		if len(in.catchAll) == 0 && len(m.catchAll) > 0 {
			m.warnf("%s has no catch-all, so the calls that it left to the fallback now get %s",
				in.Name, m.catchAll[0].Choice)
		}
		if len(in.hidden) > 0 {
			m.warnf("%s:%d and the rules after it are hidden by a catch-all, so they are kept only as comments",
				in.Name, in.hidden[0].Line)
		}
		for _, o := range in.origins {
			if in.rulesFor(o) == nil {
				m.warnOfDoubtedRules(in, o)
			}
		}
	}
}

// warnOfDoubtedRules takes a setup for which a file found no rule. That is no conflict, since it may have measured
// other sizes, but another file's rule may also have aged.
func (m *merger) warnOfDoubtedRules(measured *Input, o origin.Origin) {
	for _, other := range m.inputs {
		if rules := other.rulesFor(o); rules != nil {
			m.warnf("%s measured %s on %s and has no rule there, but %s:%d still applies; remove it if it is outdated",
				measured.Name, o.Collective, o.Comm.Describe(), other.Name, rules[0].Line)
		}
	}
}

func (m *merger) warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(m.Warnings, warning) {
		m.Warnings = append(m.Warnings, warning)
	}
}

func (m *merger) write() {
	var w writer
	w.line("# Merged by gotuner.")
	for _, line := range m.settings.Comments() {
		w.line(line)
	}
	for _, in := range m.inputs {
		w.paragraph(fmt.Sprintf("# From %s:", safetext.Printable(in.Name)))
		in.writeBody(&w)
	}
	if m.Span {
		m.writeSpans(&w)
	}
	w.paragraph("")
	var said []string
	for _, in := range m.inputs {
		for _, comment := range in.commentsOfCatchAll() {
			if config.SameRules(in.catchAll, m.catchAll) && !slices.Contains(said, comment) {
				said = append(said, comment)
				w.line(comment)
			}
		}
	}
	for _, rule := range m.catchAll {
		w.rule(rule, "")
	}
	m.Text = strings.TrimSpace(w.text.String()) + "\n"
}
