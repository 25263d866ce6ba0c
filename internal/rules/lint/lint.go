// Package lint finds rules that parse, but do not do what their author meant.
package lint

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gotuner/config"
)

// A Severity says whether a line is skipped, or only suspect.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// A Finding is one problem. Its Kind is stable; its Message is for people.
type Finding struct {
	File     string   `json:"file"`
	Line     int      `json:"line"`             // 0 for the whole file
	Column   int      `json:"column,omitempty"` // from 1
	Severity Severity `json:"severity"`
	Kind     string   `json:"kind"`
	Message  string   `json:"message"`
}

func (f Finding) String() string {
	place := f.File
	if f.Line > 0 {
		place = fmt.Sprintf("%s:%d", f.File, f.Line)
	}
	return fmt.Sprintf("%s: %s: %s", place, f.Severity, config.Problem{Column: f.Column, Cause: f.Message})
}

// Errors returns the lines that the parser skipped.
func Errors(file *config.File) []Finding {
	var findings []Finding
	for _, p := range file.Problems {
		findings = append(findings, Finding{file.Name, p.Line, p.Column, Error, "syntax", p.Cause})
	}
	if more := file.BadLines - len(findings); more > 0 {
		findings = append(findings, Finding{file.Name, findings[len(findings)-1].Line, 0, Error, "syntax", fmt.Sprintf("%d more bad lines follow", more)})
	}
	return findings
}

// Check returns a file's errors and warnings, by line.
func Check(file *config.File, fallback config.Fallback) []Finding {
	l := linter{file: file, findings: Errors(file), dead: make([]bool, len(file.Rules)), effects: map[effectKey]effect{}}
	l.findImpossible()
	l.findHidden(absolute)
	if slices.ContainsFunc(file.Rules, isPerRank) {
		l.findHidden(perRank)
	}
	l.findRegBuffDependence()
	l.findFourGiBLimits()
	if fallback == config.FallbackRingSimple {
		l.findGaps()
	}
	slices.SortStableFunc(l.findings, func(a, b Finding) int { return a.Line - b.Line })
	return l.findings
}

type linter struct {
	file     *config.File
	findings []Finding
	dead     []bool // per rule: it never applies
	effects  map[effectKey]effect
}

type effectKey struct {
	collective config.Collective
	cell       config.Cell
}

func isPerRank(rule config.Rule) bool { return rule.Min.PerRank || rule.Max.PerRank }

func (l *linter) warn(line int, kind, message string) {
	l.findings = append(l.findings, Finding{l.file.Name, line, 0, Warning, kind, message})
}

func (l *linter) effect(rule *config.Rule) effect {
	key := effectKey{rule.Collective, rule.Choice.Cell}
	e, known := l.effects[key]
	if !known {
		e = effectOf(key.collective, key.cell)
		l.effects[key] = e
	}
	return e
}

func (l *linter) findImpossible() {
	for i := range l.file.Rules {
		rule := &l.file.Rules[i]
		if cause := l.whyImpossible(rule); cause != "" {
			l.dead[i] = true
			l.warn(rule.Line, "never-applies", "this rule never applies: "+cause)
		}
	}
}

func (l *linter) whyImpossible(rule *config.Rule) string {
	fewestNodes, mostNodes := rule.Nodes.Limits()
	_, mostRanks := rule.Ranks.Limits()
	switch {
	case l.effect(rule).reaches == 0 && rule.Collective == config.AnyCollective:
		return fmt.Sprintf("NCCL never offers %s", rule.Choice.Cell)
	case l.effect(rule).reaches == 0:
		return fmt.Sprintf("NCCL never offers %s for %s", rule.Choice.Cell, rule.Collective)
	case rule.Choice.Algorithm == config.NVLSTree && mostNodes == 1:
		return "NCCL never offers nvls_tree on one node"
	case rule.Max.Bytes == 0:
		return "NCCL never tunes an empty collective; write max as max_bytes for no limit"
	case mostRanks == 1:
		return "NCCL never tunes a communicator of one rank"
	case fewestNodes > mostRanks:
		return "it needs more nodes than ranks; nNodes comes before nRanks, and nRanks counts all nodes' ranks"
	case rule.PipeOps == 0:
		return "a collective's numPipeOps is at least 1; write -1 for any"
	}
	return ""
}

func (l *linter) findHidden(scale sizeScale) {
	rules := l.file.Rules
	inner, outer := make([]box, len(rules)), make([]box, len(rules))
	for i := range rules {
		inner[i], outer[i] = scale.boxes(&rules[i])
		e := l.effect(&rules[i])
		inner[i].outcomes, outer[i].outcomes = e.denies, e.reaches
	}
	earlier := newCoverIndex(inner)
	for i := range rules {
		if l.dead[i] || !outer[i].tighten() {
			continue
		}
		by, _ := earlier.cover(outer[i])
		if earlier.exhausted() {
			l.warn(rules[i].Line, "unchecked", "the rules overlap in too many ways; from here on, hidden rules are not looked for")
			return
		}
		if by != nil {
			l.dead[i] = true
			l.warn(rules[i].Line, "hidden", "this rule never applies: it is hidden by "+l.nameLines(by))
		}
		// A rule that several others hide still spares later searches from piecing those together.
		if len(by) != 1 && inner[i].low[sizeAxis] <= inner[i].high[sizeAxis] && scale.suits(&rules[i]) {
			earlier.switchOn(i)
		}
	}
}

func (l *linter) nameLines(rules []int) string {
	const shown = 5
	var lines []string
	for _, i := range rules[:min(len(rules), shown)] {
		lines = append(lines, fmt.Sprint(l.file.Rules[i].Line))
	}
	switch {
	case len(rules) == 1:
		return "line " + lines[0]
	case len(rules) > shown:
		return fmt.Sprintf("lines %s and %d more together", strings.Join(lines, ", "), len(rules)-shown)
	}
	return fmt.Sprintf("lines %s together", strings.Join(lines, ", "))
}

func (l *linter) findRegBuffDependence() {
	rules := l.file.Rules
	// A twin decides the same for the other value, and no rule stands between the two.
	isTwin := func(rule config.Rule, other int) bool {
		if other < 0 || other >= len(rules) || rules[other].RegBuff == rule.RegBuff {
			return false
		}
		rule.Line, rule.RegBuff = rules[other].Line, rules[other].RegBuff
		return rule == rules[other]
	}
	for i, rule := range rules {
		if rule.RegBuff != config.Any && !l.dead[i] && !isTwin(rule, i-1) && !isTwin(rule, i+1) {
			l.warn(rule.Line, "regbuff", "the decision depends on regBuff, which can differ between ranks and then hangs the job; write -1 unless all ranks register alike")
		}
	}
}

func (l *linter) findFourGiBLimits() {
	var continued [config.NumCollectives]bool
	for _, rule := range l.file.Rules {
		if rule.Min == (config.Bound{Bytes: math.MaxUint32 + 1}) {
			for collective := range rule.Collective.Each() {
				continued[collective] = true
			}
		}
	}
	for _, rule := range l.file.Rules {
		if rule.Max == (config.Bound{Bytes: math.MaxUint32}) && !slices.ContainsFunc(slices.Collect(rule.Collective.Each()), func(c config.Collective) bool { return continued[c] }) {
			l.warn(rule.Line, "4gib-limit", "max_bytes 4294967295 leaves out messages of 4 GiB and more; write max for no limit")
		}
	}
}
