// Package lint finds rules that parse, but do not do what their author meant.
//
// To find hidden rules it sees each rule as a box: a region of calls, paired with the answers that the rule can give.
// A rule is hidden if the boxes of earlier rules cover its own.
package lint

import (
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/rules/region"
	"gotuner/internal/text/plural"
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
		lastLine := findings[len(findings)-1].Line
		message := fmt.Sprintf("%d more bad lines follow", more)
		findings = append(findings, Finding{file.Name, lastLine, 0, Error, "syntax", message})
	}
	return findings
}

// Check returns a file's errors and warnings, by line.
func Check(file *config.File, fallback config.Fallback) []Finding {
	l := linter{
		file:     file,
		findings: Errors(file),
		dead:     make([]bool, len(file.Rules)),
		effects:  map[effectKey]effect{},
	}
	l.findImpossible()
	l.findHidden(absolute)
	if slices.ContainsFunc(file.Rules, isPerRank) {
		l.findHidden(perRank)
	}
	l.findRegBuffDependence()
	l.findFourGiBLimits()
	l.findUnsafeChannels()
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

func (l *linter) warn(line int, kind, format string, args ...any) {
	l.findings = append(l.findings, Finding{l.file.Name, line, 0, Warning, kind, fmt.Sprintf(format, args...)})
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
			l.warn(rule.Line, "never-applies", "this rule never applies: %s", cause)
		}
	}
}

// whyImpossible returns why a rule could not apply even if it were the only one, or "".
func (l *linter) whyImpossible(rule *config.Rule) string {
	fewestNodes, mostNodes := rule.Nodes.Limits()
	_, mostRanks := rule.Ranks.Limits()
	neverOffered := l.effect(rule).gives.isEmpty()
	switch {
	case neverOffered && rule.Collective == config.AnyCollective:
		return fmt.Sprintf("NCCL never offers %s", rule.Choice.Cell)
	case neverOffered:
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
	// To be safe, a rule hides with a box within its calls, and is hidden only if a box around them is covered.
	inner := make([]box, len(rules))
	outer := make([]box, len(rules))
	for i := range rules {
		inner[i].calls, outer[i].calls = scale.regions(&rules[i])
		e := l.effect(&rules[i])
		inner[i].answers = e.denies
		outer[i].answers = e.gives
	}
	earlier := newCoverIndex(inner)
	for i := range rules {
		if l.dead[i] || !outer[i].tighten() {
			continue
		}
		by, _ := earlier.cover(outer[i])
		if earlier.exhausted() {
			l.warn(rules[i].Line, "unchecked",
				"the rules overlap in too many ways; from here on, hidden rules are not looked for")
			return
		}
		if by != nil {
			l.dead[i] = true
			l.warn(rules[i].Line, "hidden", "this rule never applies: it is hidden by %s", l.nameLines(by))
		}
		// A rule that one other hides adds nothing. One that several hide spares later searches from finding them all.
		hasSizes := inner[i].calls[region.Size].Low <= inner[i].calls[region.Size].High
		if len(by) != 1 && hasSizes && scale.suits(&rules[i]) {
			earlier.switchOn(i)
		}
	}
}

func (l *linter) nameLines(rules []int) string {
	const shown = 5
	var lines []int
	for _, i := range rules {
		lines = append(lines, l.file.Rules[i].Line)
	}
	if len(lines) == 1 {
		return fmt.Sprint("line ", lines[0])
	}
	return fmt.Sprintf("lines %s together", plural.FirstFew(lines, shown, ", "))
}

func (l *linter) findRegBuffDependence() {
	rules := l.file.Rules
	for i, rule := range rules {
		if rule.RegBuff == config.Any || l.dead[i] {
			continue
		}
		twinAbove := i > 0 && areTwins(rule, rules[i-1])
		twinBelow := i+1 < len(rules) && areTwins(rule, rules[i+1])
		if !twinAbove && !twinBelow {
			l.warn(rule.Line, "regbuff", "the decision depends on regBuff, which can differ between ranks and then "+
				"hangs the job; write -1 unless all ranks register alike")
		}
	}
}

// areTwins reports whether two rules differ only in regBuff. Next to each other, they decide alike for both values.
func areTwins(a, b config.Rule) bool {
	if a.RegBuff == b.RegBuff {
		return false
	}
	a.Line = b.Line
	a.RegBuff = b.RegBuff
	return a == b
}

// findFourGiBLimits looks for the largest 32-bit number, which files often use to mean "no limit".
func (l *linter) findFourGiBLimits() {
	const fourGiB = 1 << 32
	continued := map[config.Collective]bool{} // a rule starts where such a limit ends
	for _, rule := range l.file.Rules {
		if rule.Min != (config.Bound{Bytes: fourGiB}) {
			continue
		}
		continued[config.AnyCollective] = true
		for collective := range rule.Collective.Each() {
			continued[collective] = true
		}
	}
	for _, rule := range l.file.Rules {
		if rule.Max == (config.Bound{Bytes: fourGiB - 1}) && !continued[rule.Collective] {
			l.warn(rule.Line, "4gib-limit",
				"max_bytes 4294967295 leaves out messages of 4 GiB and more; write max for no limit")
		}
	}
}
