package selftest

import (
	"fmt"
	"slices"
	"strings"

	"gotuner/internal/text/plural"
)

// These keep the report on ten thousand ranks within a screen; the JSON has everything.
const (
	shownGroups     = 3
	shownRankRanges = 6
	shownHosts      = 3
)

// A Group is the ranks that have the same answer or fault.
type Group struct {
	Value string   `json:"value"`
	Ranks []int    `json:"ranks"` // -1 where the launcher names none
	Hosts []string `json:"hosts"`
}

// groupBy groups reports by a value, the largest group first. It leaves out those whose value is "".
func groupBy(reports []*Report, value func(*Report) string) []Group {
	var groups []Group
	position := map[string]int{}
	for _, report := range reports {
		v := value(report)
		if v == "" {
			continue
		}
		if _, known := position[v]; !known {
			position[v] = len(groups)
			groups = append(groups, Group{Value: v})
		}
		g := &groups[position[v]]
		g.Ranks = append(g.Ranks, report.Rank)
		g.Hosts = append(g.Hosts, report.Host)
	}
	for i := range groups {
		slices.Sort(groups[i].Hosts)
		groups[i].Hosts = slices.Compact(groups[i].Hosts)
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return len(b.Ranks) - len(a.Ranks) })
	return groups
}

// RequireNone fails the check for each rank that has a fault, which is any text but "".
func (t *T) RequireNone(fault func(*Report) string) { t.blame(groupBy(t.Ranks, fault)) }

// RequireSame fails the check unless all ranks have the same value. detail, if not nil, says more about an odd rank.
func (t *T) RequireSame(what string, value, detail func(*Report) string) {
	describe := func(r *Report) string {
		if v := value(r); v != "" {
			return what + " is " + v
		}
		return what + " is unset"
	}
	groups := groupBy(t.Ranks, describe)
	if len(groups) < 2 {
		return
	}
	usual := groups[0]
	t.RequireNone(func(r *Report) string {
		switch {
		case describe(r) == usual.Value:
			return ""
		case detail != nil:
			return describe(r) + detail(r)
		}
		return describe(r)
	})
	t.Logf("whereas on %s, %s", plural.Count(len(usual.Ranks), "other rank"), usual.Value)
}

func (t *T) blame(groups []Group) {
	t.result.Groups = append(t.result.Groups, groups...)
	for i, group := range groups {
		if i == shownGroups {
			t.Failf("and %s of ranks; --json lists all", plural.Count(len(groups)-i, "more group"))
			break
		}
		t.Failf("%s: %s", group.who(), group.Value)
	}
}

// who names the group: ranks 3, 8-15 on node1, node2.
func (g Group) who() string {
	ranges := rankRanges(g.Ranks)
	var who string
	switch {
	case g.Ranks[0] == unknownRank:
		who = plural.Count(len(g.Ranks), "worker")
	case g.Ranks[0] == g.Ranks[len(g.Ranks)-1]:
		who = "rank " + ranges[0]
	case len(ranges) > shownRankRanges:
		who = fmt.Sprintf("%d ranks (%s, ...)", len(g.Ranks), strings.Join(ranges[:shownRankRanges], ", "))
	default:
		who = "ranks " + strings.Join(ranges, ", ")
	}
	if len(g.Hosts) > 0 {
		who += " on " + strings.Join(g.Hosts[:min(len(g.Hosts), shownHosts)], ", ")
	}
	if len(g.Hosts) > shownHosts {
		who += " and " + plural.Count(len(g.Hosts)-shownHosts, "more host")
	}
	return who
}

// rankRanges writes ascending ranks as runs of neighbours: 3, 8-15. A rank may be repeated.
func rankRanges(ranks []int) []string {
	var ranges []string
	for len(ranks) > 0 {
		length := 1
		for length < len(ranks) && ranks[length] <= ranks[length-1]+1 {
			length++
		}
		first := ranks[0]
		last := ranks[length-1]
		if first == last {
			ranges = append(ranges, fmt.Sprint(first))
		} else {
			ranges = append(ranges, fmt.Sprintf("%d-%d", first, last))
		}
		ranks = ranks[length:]
	}
	return ranges
}
