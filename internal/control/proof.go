package control

import (
	"context"
	"slices"
	"time"

	"gotuner/internal/job/trace"
)

const (
	// endSlack is how long before a job's end its ranks may have written their last state.
	endSlack = 5 * time.Second
	// quietTime is how long records must have stayed as they are before no more are expected.
	quietTime = 2 * time.Second
)

// Prove waits until the records of all workers show that they agreed beyond a time on their hosts' clocks, and beyond
// all that they were known to have launched. Every rank has then answered a roll call.
func (c *Controller) Prove(ctx context.Context, beyond trace.HostTime) error {
	g := c.workers
	for _, rank := range g.Ranks {
		beyond = max(beyond, lastHeard(rank))
	}
	for began := c.Clock.Now(); ; {
		if err := c.callRoll(); err != nil {
			return err
		}
		if err := c.lookAgain(ctx); err != nil {
			return err
		}
		if g.IsOver {
			return ErrOver
		}
		if err := c.findTrouble(); err != nil {
			return err
		}
		if g.Evidence().Until() > beyond {
			return nil
		}
		if err := c.endure(g.Evidence().Shortfall(), began); err != nil {
			return err
		}
	}
}

// AwaitLastRecords is for a job that has just ended. It waits until no record is known to be missing and none changes
// any more, or else for as long as it has patience.
func (c *Controller) AwaitLastRecords(ctx context.Context) error {
	ended := c.Clock.Now()
	var earlier []*trace.File
	changed := ended
	for err := c.look(); ; err = c.lookAgain(ctx) {
		g, now := c.workers, c.Clock.Now()
		if err != nil {
			return err
		}
		if g == nil {
			if now.Sub(ended) >= min(c.Patience, quietTime) {
				return nil
			}
			continue
		}

		if !slices.EqualFunc(g.Ranks, earlier, func(a, b *trace.File) bool { return a.Written == b.Written }) {
			earlier, changed = g.Ranks, now
		}
		isWhole := g.Evidence().MissingRanks() == nil && !slices.ContainsFunc(g.Ranks, isBehind)
		isRecent := func(rank *trace.File) bool { return rank.Written >= trace.HostTimeOf(ended.Add(-endSlack)) }
		hasSettled := slices.ContainsFunc(g.Ranks, isRecent) && now.Sub(changed) >= quietTime
		if g.WasReplaced || isWhole && (g.IsOver || hasSettled) || now.Sub(ended) >= c.Patience {
			return nil
		}
	}
}

func isBehind(rank *trace.File) bool { return rank.IsBehind }
