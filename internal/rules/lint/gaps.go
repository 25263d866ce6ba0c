package lint

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/text/plural"
	"gotuner/match"
)

// A sizeRange is the sizes that a rule matches, or a gap that none does.
type sizeRange struct {
	low, high uint64
	line      int // of the rule, or of one that borders the gap; 0 if there is none
}

// A situation is a communicator and a call of any size.
type situation struct {
	comm match.Comm
	call match.Call
}

func (s situation) String() string {
	text := plural.Count(s.comm.Nodes, "node") + " and " + plural.Count(s.comm.Ranks, "rank")
	if s.call.PipeOps != 1 {
		text += fmt.Sprintf(", numPipeOps %d", s.call.PipeOps)
	}
	if s.call.RegBuff {
		text += ", regBuff 1"
	}
	return text
}

// findGaps warns once per collective that some calls get Ring/Simple for want of a rule.
func (l *linter) findGaps() {
	advice := fmt.Sprintf("a last line %s leaves them to NCCL", config.CatchAll())
	var unruled []string
	for collective := range config.AnyCollective.Each() {
		rules := l.usableRules(collective)
		if len(rules) == 0 {
			unruled = append(unruled, collective.String())
			continue
		}
		if gaps, where := findExample(rules, collective); gaps != nil {
			l.warn(cmp.Or(gaps[0].line, rules[0].Line), "fallback",
				"%s sizes %s fall back to Ring/Simple, for example with %s; %s",
				collective, describeGaps(gaps), where, advice)
		}
	}
	if unruled == nil {
		return
	}
	lastLine := 1
	if n := len(l.file.Rules); n > 0 {
		lastLine = l.file.Rules[n-1].Line
	}
	l.warn(lastLine, "fallback", "all sizes of %s fall back to Ring/Simple; %s", strings.Join(unruled, ", "), advice)
}

// usableRules returns the rules that could decide some call of a collective.
func (l *linter) usableRules(collective config.Collective) []*config.Rule {
	var rules []*config.Rule
	for i := range l.file.Rules {
		rule := &l.file.Rules[i]
		if !rule.Collective.Includes(collective) || rule.Choice.Availability(collective) == config.Never {
			continue
		}
		if l.whyImpossible(rule) == "" {
			rules = append(rules, rule)
		}
	}
	return rules
}

// findExample looks for gaps in the situation that the first rule is for, and then in any other.
func findExample(rules []*config.Rule, collective config.Collective) ([]sizeRange, situation) {
	var where situation
	where.comm, where.call = everyCall().Matching(rules[0]).First(collective)
	if gaps := gapsIn(rules, where); gaps != nil {
		return gaps, where
	}
	// Rules for every situation settle the matter for most files, without building an index.
	universal := slices.DeleteFunc(slices.Clone(rules), dependsOnSituation)
	if gapsIn(universal, where) == nil {
		return nil, where
	}
	missed := findMissedCall(rules)
	if missed == nil {
		return nil, where
	}
	where.comm, where.call = missed.calls.First(collective)
	return gapsIn(rules, where), where
}

func dependsOnSituation(rule *config.Rule) bool {
	return rule.Nodes != config.Range{} || rule.Ranks != config.Range{} ||
		rule.PipeOps != config.Any || rule.RegBuff != config.Any || isPerRank(*rule)
}

// findMissedCall returns a call that the rules may all miss, or nil if there is none.
func findMissedCall(rules []*config.Rule) *box {
	// Which answer a call gets does not matter here, so all boxes have the same one.
	var anyAnswer answerSet
	anyAnswer.add(0)
	boxes := make([]box, len(rules))
	for i, rule := range rules {
		boxes[i].calls, _ = absolute.regions(rule)
		boxes[i].answers = anyAnswer
	}
	index := newCoverIndex(boxes)
	for i := range boxes {
		index.switchOn(i)
	}
	_, missed := index.cover(box{everyCall(), anyAnswer})
	return missed
}

// gapsIn returns the sizes that no rule matches in a situation.
func gapsIn(rules []*config.Rule, where situation) []sizeRange {
	var matched []sizeRange
	for _, rule := range rules {
		low, high, _ := rule.Sizes(where.comm.Ranks)
		call := where.call
		call.Bytes = low
		if match.Test(rule, where.comm, call) == match.Matches {
			matched = append(matched, sizeRange{low, high, rule.Line})
		}
	}
	slices.SortFunc(matched, func(a, b sizeRange) int { return cmp.Compare(a.low, b.low) })

	var gaps []sizeRange
	var furthest sizeRange // it starts as size 0, which needs no rule
	for _, next := range matched {
		if next.low > furthest.high && next.low-furthest.high > 1 {
			gaps = append(gaps, sizeRange{furthest.high + 1, next.low - 1, next.line})
		}
		if next.high > furthest.high {
			furthest = next
		}
	}
	if furthest.high < math.MaxUint64 {
		gaps = append(gaps, sizeRange{furthest.high + 1, math.MaxUint64, furthest.line})
	}
	return gaps
}

func describeGaps(gaps []sizeRange) string {
	const shown = 3
	var ranges []string
	for _, gap := range gaps {
		ranges = append(ranges, config.FormatEdge(gap.low)+" to "+config.FormatEdge(gap.high))
	}
	return plural.FirstFew(ranges, shown, ", ")
}
