package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"gotuner/internal/control/desk"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
)

const (
	// The ranks first get leastLead to accept, and leadPerRank, as they listen less often in a large job. They also get
	// a few times as long as their states take to arrive and to be read. Each switch that fails doubles that.
	leastLead   = 150 * time.Millisecond
	leadPerRank = time.Millisecond
	leadPerLook = 4
)

// A Request is a switch that is wanted.
type Request struct {
	// Standing are the rules that decide all calls which are not on trial. They have no lines for the baseline.
	Standing desk.Rules
	// Timed names the processes that are to log their calls.
	Timed []string
	// Step is how long one of the job's takes on its hosts' clocks, or 0 if that is unknown.
	Step time.Duration
	// Place, unless it is nil, gives the targets their clocks, and returns the trial that goes with those.
	Place func(targets []Target) (trial.Plan, error)
	// BeforeCommit, unless it is nil, is told of a switch that all ranks have accepted. It may still be aborted.
	BeforeCommit func(number int) error
}

// Switch proposes a plan to the workers until that is committed, and returns the number of the switch. It proposes
// nothing unless they are proven to agree.
func (c *Controller) Switch(ctx context.Context, wanted Request) (number int, err error) {
	began := c.Clock.Now()
	for leads := time.Duration(1); ; {
		asked := c.Clock.Now()
		if err := c.Prove(ctx, 0); err != nil {
			return 0, err
		}
		obstacle := unsteerable("its ranks do not all see the files that this command writes")
		switch {
		case c.workers.Evidence().hasNamesakes:
			// Ranks that were paired wrongly would get different barriers.
			return 0, unsteerable("several of its communicators have one ID, as under NCCL_COMM_ID")
		case !slices.ContainsFunc(c.workers.Ranks, isDeaf):
			number, outcome, err := c.attempt(ctx, wanted, leads*c.leadAfterRollCall(asked))
			if err != nil || outcome == trial.Commit {
				return number, err
			}
			obstacle, leads = unsteerable(fmt.Sprint("its ranks did not accept a switch within ", c.Patience)), 2*leads
		}
		if c.Clock.Now().Sub(began) >= c.Patience {
			return 0, obstacle
		}
	}
}

// leadAfterRollCall takes the time of one that all ranks have just answered.
func (c *Controller) leadAfterRollCall(asked time.Time) time.Duration {
	now, ranks := c.Clock.Now(), c.workers.Ranks
	// A state that seems older than the roll call is from a host whose clock is behind.
	lateness := min(max(time.Duration(trace.HostTimeOf(now)-oldestState(ranks)), 0), now.Sub(asked))
	return leastLead + leadPerRank*time.Duration(mostRanks(ranks)) + leadPerLook*c.lookTook + 2*lateness
}

func isDeaf(rank *trace.File) bool { return rank.Steering == nil && !rank.HasEnded() }

// Time has only some of the workers' processes log their calls. It rests on no count, and so is always safe.
func (c *Controller) Time(processes ...string) error {
	if _, err := c.Folder.Propose(c.workers.newSwitch(processes, nil)); err != nil {
		return Lost(err)
	}
	return nil
}

func (g *Generation) newSwitch(timed []string, targets []Target) trial.Switch {
	proposed := trial.Switch{Timed: timed, Barriers: map[string][]trial.Barrier{}}
	for _, rank := range g.Ranks {
		proposed.Barriers[rank.Process] = []trial.Barrier{}
	}
	numbers := map[trial.Clock]int{}
	for _, target := range targets {
		barrier := trial.Barrier{At: target.At}
		if clock := target.Clock; clock != nil {
			if numbers[*clock] == 0 {
				proposed.Clocks = append(proposed.Clocks, *clock)
				numbers[*clock] = len(proposed.Clocks)
			}
			barrier.Clock = numbers[*clock]
		}
		for _, rank := range target.Ranks {
			barrier.Comm = rank.Number
			proposed.Barriers[rank.Process] = append(proposed.Barriers[rank.Process], barrier)
		}
	}
	return proposed
}

func (c *Controller) attempt(ctx context.Context, wanted Request, lead time.Duration) (int, trial.Outcome, error) {
	g, now := c.workers, trace.HostTimeOf(c.Clock.Now())
	var targets []Target
	named := map[rankID]uint64{}
	for _, comm := range g.Evidence().openComms() {
		targets = append(targets, Target{Ranks: comm, At: barrierOf(comm, now, lead, wanted.Step)})
		for _, rank := range comm {
			named[idOf(rank)] = targets[len(targets)-1].At
		}
	}

	var plan trial.Plan
	if wanted.Place != nil {
		var err error
		if plan, err = wanted.Place(targets); err != nil {
			return 0, "", err
		}
	}
	if wanted.Standing.Lines != nil {
		plan.Standing = wanted.Standing.Text()
	}
	proposed := g.newSwitch(wanted.Timed, targets)
	proposed.Plan = plan
	number, err := c.Folder.Propose(proposed)
	if err != nil {
		return 0, "", Lost(err)
	}

	isAccepted, err := c.awaitRanks(ctx, number, named, min(2*lead+wanted.Step+longestAnswer, c.Patience))
	if isAccepted && wanted.BeforeCommit != nil {
		err = wanted.BeforeCommit(number)
	}
	outcome := trial.Abort
	if isAccepted && err == nil {
		outcome = trial.Commit
	}
	// An open switch would make the job wait if the folder went away, so it is closed even after an interruption.
	outcome, closingErr := c.decide(context.WithoutCancel(ctx), number, outcome)
	if outcome == trial.Commit {
		g.barriers = named
		c.Desk.NoteInForce(wanted.Standing)
	}
	return number, outcome, cmp.Or(err, closingErr)
}

func (c *Controller) awaitRanks(
	ctx context.Context, number int, named map[rankID]uint64, patience time.Duration,
) (isAccepted bool, err error) {
	g := c.workers
	for began := c.Clock.Now(); c.Clock.Now().Sub(began) < patience && c.Folder.Outcome(number) == ""; {
		if err := c.lookAgain(ctx); err != nil {
			return false, err
		}
		if g.IsOver {
			return false, ErrOver
		}
		if conflict := g.Evidence().Conflict; conflict != nil {
			return false, conflict
		}
		accepted := 0
		for _, rank := range g.Ranks {
			if _, isNamed := named[idOf(rank)]; isNamed && rank.Steering != nil && rank.Steering.Accepted == number {
				accepted++
			}
		}
		if accepted == len(named) {
			return true, nil
		}
	}
	return false, nil
}

// decide tries to give a switch an outcome, and returns the one that it really has.
func (c *Controller) decide(ctx context.Context, number int, wanted trial.Outcome) (trial.Outcome, error) {
	for began := c.Clock.Now(); ; {
		// NFS can repeat the request, and then reports a failure of the link that it made.
		err := c.Folder.Decide(number, wanted)
		if outcome := c.Folder.Outcome(number); outcome != "" {
			return outcome, nil
		}
		if c.Clock.Now().Sub(began) >= c.Patience || errors.Is(err, fs.ErrNotExist) {
			return "", Lost(cmp.Or(err, errors.New("the outcome of a switch cannot be read")))
		}
		if err := c.Clock.Sleep(ctx, retryPause); err != nil {
			return "", err
		}
	}
}
