package control

import (
	"fmt"
	"slices"
	"time"

	"gotuner/internal/control/desk"
	"gotuner/internal/job/trace"
	"gotuner/internal/lists"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// longestIdleSilence is more than a rank waits between two states that nobody has asked for.
const longestIdleSilence = 90 * time.Second

// reportRanks tells the desk how the workers are.
func (c *Controller) reportRanks() {
	if c.Desk == nil {
		return
	}
	var ranks desk.Ranks
	if g := c.workers; g != nil {
		ranks = c.describeRanks(g)
	}
	c.Desk.Update(func(s *desk.Status) { s.Ranks = ranks })
}

func (c *Controller) describeRanks(g *Generation) (ranks desk.Ranks) {
	var heard, launched trace.HostTime
	for _, rank := range g.Ranks {
		heard, launched = max(heard, lastHeard(rank)), max(launched, lastLaunch(rank))
		ranks.CapturedCalls = max(ranks.CapturedCalls, rank.CapturedCalls)
	}
	ranks.HeardAt, ranks.LaunchedAt = time.Unix(0, int64(heard)), time.Unix(0, int64(launched))
	if missing := g.Evidence().MissingRanks(); missing != nil {
		ranks.Missing = missing.Reason
	}

	var late []int
	var hosts []string
	longAgo := trace.HostTimeOf(c.Clock.Now().Add(-longestIdleSilence))
	for _, own := range trace.ByProcess(g.Ranks) {
		ranks.Processes++
		rank := trace.Outermost(own)
		if !rank.HasEnded() && (!c.isAlive(rank) || rank.Written < longAgo) {
			late, hosts = append(late, rank.Rank), append(hosts, rank.Host)
		}
	}
	if late != nil {
		slices.Sort(late)
		ranks.Late = fmt.Sprintf("The records of %s are late, on %s.",
			nameRanks(late), safetext.Printable(plural.FirstFew(lists.Distinct(hosts), maxRanksNamed, ", ")))
	}
	return ranks
}
