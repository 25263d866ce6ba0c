package report

import (
	"cmp"
	"fmt"
	"slices"

	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report/bytesize"
)

// noticeableGain is the least gain at which a curve is seen above the default's.
const noticeableGain = 0.02

// A missGroup is the candidates that look faster than the baseline, and have no rule for the same cause.
type missGroup struct {
	Cause  optimize.Cause
	misses []optimize.Miss
}

// byGain returns a setup's misses, the largest gain first.
func byGain(s *optimize.SetupResult) []optimize.Miss {
	return slices.SortedStableFunc(slices.Values(s.Misses), func(a, b optimize.Miss) int {
		return cmp.Compare(b.Gain, a.Gain)
	})
}

// missGroups groups the misses that a reader would ask about. Within and among groups, the largest gain is first.
func missGroups(s *optimize.SetupResult) (groups []*missGroup) {
	byCause := map[optimize.Cause]*missGroup{}
	for _, miss := range byGain(s) {
		if miss.Gain < noticeableGain {
			break
		}
		group := byCause[miss.Cause]
		if group == nil {
			group = &missGroup{Cause: miss.Cause}
			byCause[miss.Cause] = group
			groups = append(groups, group)
		}
		group.misses = append(group.misses, miss)
	}
	return groups
}

// Heading says why the group's candidates have no rule.
func (g *missGroup) Heading() string {
	return fmt.Sprintf("A candidate looks faster, but %s:", g.Cause.Explanation())
}

// Examples describes the group's first misses, and counts the rest. Noisy data has misses everywhere.
func (g *missGroup) Examples(most int) (lines []string) {
	shown := min(most, len(g.misses))
	for _, miss := range g.misses[:shown] {
		line := fmt.Sprintf("%s, up to %.1f%% %s", miss.Candidate, 100*miss.Gain, bytesize.Where(miss.From, miss.To))
		if miss.SlowerIn != nil {
			line += fmt.Sprintf(" (slower in %s)", miss.SlowerIn)
		}
		lines = append(lines, line)
	}
	if rest := g.misses[shown:]; len(rest) > 0 {
		lines = append(lines, fmt.Sprintf("and %d more, up to %.1f%%", len(rest), 100*rest[0].Gain))
	}
	return lines
}
