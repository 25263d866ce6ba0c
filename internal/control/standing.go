package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"gotuner/internal/control/desk"
	"gotuner/internal/job/trace"
	"gotuner/internal/text/safetext"
)

const (
	// IdlePause is the time between two looks of a controller that measures nothing.
	IdlePause = 200 * time.Millisecond
	// rareCallPatience is how long a communicator may take to reach its barrier after the busiest has.
	rareCallPatience = 10 * time.Second
)

// Leave gives the workers some rules without trials, and ends their timing. The step is as in a Request.
func (c *Controller) Leave(ctx context.Context, rules desk.Rules, step time.Duration) error {
	c.Hold(c.workers.Ranks)
	if rules.Lines == nil && !c.workers.WasSwitched() {
		return c.Time()
	}
	_, err := c.Switch(ctx, Request{Standing: rules, Step: step})
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrOver) {
		_ = c.Time() // if that fails too, the timing ends once the ranks hear no more
	}
	return err
}

// AwaitBarriers returns once the latest switch decides every rank's next collective. It does not wait long for a
// communicator that is seldom used, and not at all once the user asks for something else.
func (c *Controller) AwaitBarriers(ctx context.Context) error {
	g, request := c.workers, c.Desk.Request()
	isBeforeBarrier := func(rank *trace.File) bool {
		// The counts lack the latest collective.
		return rank.Steering != nil && !rank.HasEnded() && rank.Steering.Launched+1 < g.barriers[idOf(rank)]
	}
	for busiestPassed := c.Clock.Now(); slices.ContainsFunc(g.Ranks, isBeforeBarrier); {
		if isBeforeBarrier(slices.MaxFunc(g.Ranks, byLaunches)) {
			busiestPassed = c.Clock.Now()
		}
		if c.Clock.Now().Sub(busiestPassed) > rareCallPatience || c.Desk.Request().ID != request.ID {
			break
		}
		if err := cmp.Or(c.Clock.Sleep(ctx, IdlePause), c.Prove(ctx, 0)); err != nil {
			return err
		}
	}
	return nil
}

// KeepApplied keeps every generation of workers on the rules that the user has applied, or else on the baseline. It
// returns once isOver accepts the desk's request, or with an error if the job or its folder is gone.
func (c *Controller) KeepApplied(ctx context.Context, progress io.Writer, isOver func(desk.Request) bool) error {
	c.IsIdle = true
	defer func() { c.IsIdle = false }()
	var served *Generation
	var given desk.Request
	for wanted := c.Desk.Request(); !isOver(wanted); wanted = c.Desk.Request() {
		activity := "Nothing is measured"
		if wanted.Rules != nil {
			activity = "The rules of gotuner apply hold until gotuner stop, and nothing is tuned or rechecked"
		}
		c.Desk.Report(desk.Progress{Phase: desk.Idle, Activity: activity})
		err := c.Look()
		if trouble, ok := errors.AsType[*Trouble](err); ok && trouble.Kind == LostFolder {
			return err
		}

		switch g := c.workers; {
		case g != nil && g.IsOver:
			c.Release()
		case err != nil:
			c.Desk.Answer(wanted, err)
		case g == nil || wanted.ID == "" && !g.WasSwitched():
		case g != served || wanted.ID != given.ID:
			served, given = g, wanted
			if err = c.apply(ctx, wanted, progress); errors.Is(err, ErrOver) {
				served = nil // the next generation answers
			}
		case wanted.Rules != nil && wanted.Rules.Lines != nil && g.HasNewCommunicators():
			_ = c.Leave(ctx, *wanted.Rules, 0) // the next turn tries again
		}
		if err := c.Clock.Sleep(ctx, IdlePause); err != nil {
			return err
		}
	}
	return nil
}

func (c *Controller) apply(ctx context.Context, wanted desk.Request, progress io.Writer) error {
	var rules desk.Rules
	name := "the baseline"
	if wanted.Rules != nil && wanted.Rules.Lines != nil {
		rules, name = *wanted.Rules, safetext.Printable(wanted.Rules.Name)
	}
	err := c.Leave(ctx, rules, 0)
	if err == nil {
		err = c.AwaitBarriers(ctx)
	}
	switch {
	case ctx.Err() != nil || errors.Is(err, ErrOver):
		return err
	case err != nil:
		fmt.Fprintf(progress, "The job was not switched to %s. %v\n", name, err)
	case wanted.Rules != nil:
		fmt.Fprintf(progress, "The job runs under %s, as gotuner apply has asked. gotuner stop takes that back.\n",
			name)
	default:
		fmt.Fprintln(progress, "The job runs under the baseline.")
	}
	c.Desk.Answer(wanted, err)
	return err
}
