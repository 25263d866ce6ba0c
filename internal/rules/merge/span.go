package merge

import (
	"maps"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/channels"
	"gotuner/internal/rules/explain"
	"gotuner/match"
)

// A scale is a shape that was measured: a rule or an origin names it exactly. Scales are in line if they have equally
// many ranks on each node, or if all are one node. A span joins scales in line that have the same choice for some
// sizes. Its ranges of nodes and ranks also hold shapes that are not in line, so every scale in them must agree.

// interpolatedMark starts the comment above a span's rule. Stored files have it, so it must stay as it is.
const interpolatedMark = "# Interpolated, and not measured, between "

// A claim is a rule without its sizes and shape.
type claim = config.Rule

func claimOf(rule config.Rule, collective config.Collective) claim {
	c := config.CatchAll()
	c.Collective, c.Choice, c.PipeOps, c.RegBuff = collective, rule.Choice, rule.PipeOps, rule.RegBuff
	return c
}

type sizeRange struct{ low, high uint64 }

// A span is a claim that holds for some sizes at each of some scales in line.
type span struct {
	scales []match.Comm // ascending
	sizes  []sizeRange
}

func (m *merger) writeSpans(w *writer) {
	measured := slices.Clone(w.rules)
	for collective := range config.AnyCollective.Each() {
		scales := m.scalesOf(measured, collective)
		proven := provenSizes(measured, collective, scales)
		for _, c := range claimsInOrder(measured, collective) {
			for _, line := range linesOf(scales) {
				for _, s := range spansAlong(line, scales, proven[c]) {
					m.writeSpan(w, c, s)
				}
			}
		}
	}
	for _, in := range m.inputs {
		for _, rule := range in.oldSpans {
			if !w.has(rule) {
				m.warnf("%s:%d was interpolated, and is dropped because the files no longer support it",
					in.Name, rule.Line)
			}
		}
	}
	if len(m.Interpolated) == 0 {
		m.warnf("nothing was interpolated: that takes the same choice for the same sizes at two scales, " +
			"with equally many ranks on each node, and no scale between them that was measured without it")
	}
}

func (m *merger) writeSpan(w *writer, c claim, s span) {
	first, last := s.scales[0], s.scales[len(s.scales)-1]
	var names []string
	for _, scale := range s.scales {
		names = append(names, scale.Describe())
	}
	for _, sizes := range s.sizes {
		rule := c
		rule.Min.Bytes, rule.Max.Bytes = sizes.low, sizes.high
		rule.Nodes = config.Range{Min: first.Nodes, Max: last.Nodes}
		rule.Ranks = config.Range{Min: first.Ranks, Max: last.Ranks}
		switch {
		case w.has(rule):
		case needsKnownChannels(&rule):
			m.warnf("%s was not written, because a communicator between the scales may have fewer channels", rule)
		default:
			w.paragraph(interpolatedMark + strings.Join(names, "; ") + ".")
			w.rule(rule, "")
			m.Interpolated = append(m.Interpolated, rule.String())
		}
	}
}

// needsKnownChannels reports whether NCCL might not clamp the rule's count to the communicator's.
func needsKnownChannels(rule *config.Rule) bool {
	isClamped := rule.Choice.Algorithm == config.Ring || rule.Choice.Algorithm == config.Tree
	return channels.CanCrashBroadcasts(rule) || rule.Choice.Channels > 1 && !isClamped
}

func (m *merger) scalesOf(rules []config.Rule, collective config.Collective) []match.Comm {
	scales := map[match.Comm]bool{}
	for i := range rules {
		if shape, isExact := match.ExactShape(&rules[i]); isExact && rules[i].Collective.Includes(collective) {
			scales[shape] = true
		}
	}
	for _, o := range m.origins() {
		if o.Collective == collective {
			scales[o.Comm] = true
		}
	}
	return slices.SortedFunc(maps.Keys(scales), match.Comm.Compare)
}

func claimsInOrder(rules []config.Rule, collective config.Collective) (claims []claim) {
	for i, rule := range rules {
		_, isExact := match.ExactShape(&rules[i])
		c := claimOf(rule, collective)
		isClaim := isExact && rule.Collective.Includes(collective) && !rule.Choice.AsksNothing()
		if isClaim && !slices.Contains(claims, c) {
			claims = append(claims, c)
		}
	}
	return claims
}

// provenSizes returns, for each claim and scale, the sizes where a rule for just that scale is the first choice.
// The rules are numbered from 1.
func provenSizes(
	rules []config.Rule, collective config.Collective, scales []match.Comm,
) map[claim]map[match.Comm][]sizeRange {
	proven := map[claim]map[match.Comm][]sizeRange{}
	for _, scale := range scales {
		own := slices.DeleteFunc(slices.Clone(rules), func(rule config.Rule) bool { return !match.IsFor(&rule, scale) })
		for _, c := range claimsInOrder(own, collective) {
			if proven[c] == nil {
				proven[c] = map[match.Comm][]sizeRange{}
			}
			situation := explain.Situation{Rules: own, Comm: scale, PipeOps: max(c.PipeOps, 1), RegBuff: c.RegBuff == 1}
			for _, r := range situation.Map(collective) {
				if r.Line == 0 || claimOf(rules[r.Line-1], collective) != c {
					continue
				}
				if _, isExact := match.ExactShape(&rules[r.Line-1]); isExact {
					proven[c][scale] = appendSizes(proven[c][scale], sizeRange{r.Min, r.Max})
				}
			}
		}
	}
	return proven
}

// appendSizes joins a range to the last one if they touch.
func appendSizes(ranges []sizeRange, next sizeRange) []sizeRange {
	if last := len(ranges) - 1; last >= 0 && ranges[last].high+1 == next.low {
		ranges[last].high = next.high
		return ranges
	}
	return append(ranges, next)
}

// linesOf groups ascending scales into those that are in line.
func linesOf(scales []match.Comm) (lines [][]match.Comm) {
	var oneNode []match.Comm
	byRanksPerNode := map[int][]match.Comm{}
	for _, scale := range scales {
		if scale.Nodes == 1 {
			oneNode = append(oneNode, scale)
		}
		if scale.Nodes > 0 && scale.Ranks%scale.Nodes == 0 {
			byRanksPerNode[scale.Ranks/scale.Nodes] = append(byRanksPerNode[scale.Ranks/scale.Nodes], scale)
		}
	}
	for _, ranksPerNode := range slices.Sorted(maps.Keys(byRanksPerNode)) {
		lines = append(lines, byRanksPerNode[ranksPerNode])
	}
	return append(lines, oneNode)
}

// spansAlong makes each span as long as its scales still share a size. The next one starts where it ends.
func spansAlong(line, scales []match.Comm, proven map[match.Comm][]sizeRange) (spans []span) {
	for len(line) > 1 {
		s := span{line[:1], proven[line[0]]}
		for len(s.scales) < len(line) {
			longer := span{line[:len(s.scales)+1], s.sizes}
			for _, scale := range scales {
				if longer.holds(scale) && !s.holds(scale) {
					longer.sizes = intersect(longer.sizes, proven[scale])
				}
			}
			if longer.sizes == nil {
				break
			}
			s = longer
		}
		if s.hasGap() {
			spans = append(spans, s)
		}
		line = line[max(1, len(s.scales)-1):]
	}
	return spans
}

func (s span) holds(shape match.Comm) bool {
	first, last := s.scales[0], s.scales[len(s.scales)-1]
	return first.Nodes <= shape.Nodes && shape.Nodes <= last.Nodes &&
		first.Ranks <= shape.Ranks && shape.Ranks <= last.Ranks
}

// hasGap reports whether some shape in line lies between the scales, and is none of them.
func (s span) hasGap() bool {
	first, last := s.scales[0], s.scales[len(s.scales)-1]
	steps := last.Nodes - first.Nodes
	if steps == 0 {
		steps = last.Ranks - first.Ranks
	}
	return steps >= len(s.scales)
}

// intersect takes two ascending lists.
func intersect(a, b []sizeRange) (shared []sizeRange) {
	for len(a) > 0 && len(b) > 0 {
		if both := (sizeRange{max(a[0].low, b[0].low), min(a[0].high, b[0].high)}); both.low <= both.high {
			shared = append(shared, both)
		}
		if a[0].high < b[0].high {
			a = a[1:]
		} else {
			b = b[1:]
		}
	}
	return shared
}
