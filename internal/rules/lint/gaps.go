package lint

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/text/plural"
	"gotuner/match"
)

// A gap is a range of sizes that no rule matches.
type gap struct {
	low, high uint64
	line      int // of the rule that borders it; 0 if there is none
}

// findGaps warns once per collective that some calls get Ring/Simple for want of a rule.
func (l *linter) findGaps() {
	const advice = "; a last line *,0,max,*,*,*,*,* leaves them to NCCL"
	var unruled []string
	for collective := range config.AnyCollective.Each() {
		var rules []*config.Rule
		for i := range l.file.Rules {
			rule := &l.file.Rules[i]
			if rule.Collective.Includes(collective) && rule.Choice.Availability(collective) != config.Never && l.whyImpossible(rule) == "" {
				rules = append(rules, rule)
			}
		}
		if len(rules) == 0 {
			unruled = append(unruled, collective.String())
		} else if gaps, where := findExample(rules, collective); gaps != nil {
			l.warn(cmp.Or(gaps[0].line, rules[0].Line), "fallback",
				fmt.Sprintf("%s sizes %s fall back to Ring/Simple, for example with %s%s", collective, describeGaps(gaps), where, advice))
		}
	}
	if unruled != nil {
		lastLine := 1
		if n := len(l.file.Rules); n > 0 {
			lastLine = l.file.Rules[n-1].Line
		}
		l.warn(lastLine, "fallback", fmt.Sprintf("all sizes of %s fall back to Ring/Simple%s", strings.Join(unruled, ", "), advice))
	}
}

// findExample looks for gaps in the situation that the first rule is for, and then in any other.
func findExample(rules []*config.Rule, collective config.Collective) (gaps []gap, where string) {
	_, first := absolute.boxes(rules[0])
	first.tighten()
	if gaps, where = gapsAt(rules, collective, &first); gaps != nil {
		return gaps, where
	}
	// Rules for every situation settle the matter for most files, without building an index.
	universal := slices.DeleteFunc(slices.Clone(rules), func(rule *config.Rule) bool {
		return rule.Nodes != config.Range{} || rule.Ranks != config.Range{} || rule.PipeOps != config.Any || rule.RegBuff != config.Any || isPerRank(*rule)
	})
	if gaps, _ = gapsAt(universal, collective, &first); gaps == nil {
		return nil, ""
	}
	boxes := make([]box, len(rules))
	for i, rule := range rules {
		boxes[i], _ = absolute.boxes(rule)
		boxes[i].outcomes = 1
	}
	index := newCoverIndex(boxes)
	for i := range boxes {
		index.switchOn(i)
	}
	all := everything()
	all.outcomes = 1
	if _, missed := index.cover(all); missed != nil {
		return gapsAt(rules, collective, missed)
	}
	return nil, ""
}

// gapsAt returns the gaps in the situation of a box's corner, and describes that situation.
func gapsAt(rules []*config.Rule, collective config.Collective, at *box) ([]gap, string) {
	comm := match.Comm{Nodes: int(at.low[nodesAxis]), Ranks: int(at.low[ranksAxis])}
	call := match.Call{Collective: collective, PipeOps: int(at.low[pipeOpsAxis]), RegBuff: at.low[regBuffAxis] == 1}
	var covered []gap
	for _, rule := range rules {
		low, high, _ := rule.Sizes(comm.Ranks)
		if call.Bytes = low; match.Test(rule, comm, call) == match.Matches {
			covered = append(covered, gap{low, high, rule.Line})
		}
	}
	slices.SortFunc(covered, func(a, b gap) int { return cmp.Compare(a.low, b.low) })

	var gaps []gap
	var reached gap // size 0 needs no rule
	for _, c := range covered {
		if c.low > reached.high && c.low-reached.high > 1 {
			gaps = append(gaps, gap{reached.high + 1, c.low - 1, c.line})
		}
		if c.high > reached.high {
			reached = c
		}
	}
	if reached.high < math.MaxUint64 {
		gaps = append(gaps, gap{reached.high + 1, math.MaxUint64, reached.line})
	}
	where := plural.Count(comm.Nodes, "node") + " and " + plural.Count(comm.Ranks, "rank")
	if call.PipeOps != 1 {
		where += fmt.Sprintf(", numPipeOps %d", call.PipeOps)
	}
	if call.RegBuff {
		where += ", regBuff 1"
	}
	return gaps, where
}

func describeGaps(gaps []gap) string {
	const shown = 3
	var ranges []string
	for _, g := range gaps[:min(len(gaps), shown)] {
		ranges = append(ranges, config.FormatSize(g.low)+" to "+config.FormatSize(g.high))
	}
	if len(gaps) > shown {
		ranges = append(ranges, fmt.Sprintf("and %d more ranges", len(gaps)-shown))
	}
	return strings.Join(ranges, ", ")
}
