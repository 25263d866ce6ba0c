// Package control steers a running job through a folder that its ranks share. It knows no statistic and no candidate.
//
// A [Controller] reads the ranks' records (presence.go), and finds in them the generation of workers that its own
// command started (generation.go). It compares what those ranks have launched (agreement.go, conflict.go), and only
// while they agree does it give them another plan.
//
// That is a two-phase commit. Package trial defines its files, and plugin/switching is the ranks' side. The controller
// proposes a switch, with a barrier for each communicator that lies a little ahead of it (barrier.go). Each rank
// accepts in its trace, unless it is past its barrier. Once all have accepted, the controller tries to make the outcome
// a commit (switch.go). A rank that reaches its barrier first tries to make it an abort. Only one of them can succeed,
// and all go by what they then read (board.go).
//
// So a slow folder or a dead controller costs only a switch. No time limit here has any bearing on whether ranks agree.
//
// A [Companion] is a controller's life beside a real run (companion.go), which starts with certain variables and a
// prepared folder (setup.go). The user can see its status (roster.go), and apply rules (standing.go).
package control

import (
	"context"
	"errors"
	"slices"
	"time"

	"gotuner/internal/control/desk"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
)

const (
	// LongestLateness is how late a record can be. NFS may remember for a minute that a file did not exist.
	LongestLateness = 75 * time.Second

	// The roll is called, and all ranks are read, after rollPause. That takes at most a tenth of the time, and far less
	// while the controller is idle.
	rollPause                      = time.Second
	pausePerLook, pausePerIdleLook = 9, 99
	// retryPause is the least time between two looks at something that is awaited.
	retryPause = 20 * time.Millisecond
	// alertTime is how long a new process keeps a controller from being idle.
	alertTime = 30 * time.Second
	// mentionAfter is how long records may be missing before the user is told.
	mentionAfter = 5 * time.Second
)

// A Clock is all the time that a controller knows.
type Clock interface {
	Now() time.Time
	// Sleep returns the context's cause if that ends first.
	Sleep(ctx context.Context, length time.Duration) error
}

// WallClock is the real one.
type WallClock struct{}

// Now is time.Now.
func (WallClock) Now() time.Time { return time.Now() }

// Sleep waits in real time.
func (WallClock) Sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return context.Cause(ctx)
}

// A Folder is what a controller shares with the ranks. [OpenFolder] returns the real one.
type Folder interface {
	// Traces returns a path for each process. Outline reads its files without their calls, and Follow with them.
	Traces() ([]string, error)
	Outline(path string) []*trace.File
	Follow(path string) Log
	// Refusal returns why a rank of an owner cannot be steered, or "".
	Refusal(owner string) string

	// CallRoll has every rank write its state.
	CallRoll() error
	// Propose publishes a switch, and returns its number.
	Propose(proposed trial.Switch) (number int, err error)
	// Outcome returns what became of a switch, or "" if that cannot be read yet.
	Outcome(number int) trial.Outcome
	// Decide tries once to give a switch an outcome. Only Outcome tells whether that has worked.
	Decide(number int, wanted trial.Outcome) error
}

// A Log is the calls of a process that is timed, as a trace.Follower gives them.
type Log interface {
	Next() (files []*trace.File, hasMore bool)
}

// A Controller steers the workers of one owner. It is not safe for concurrent use.
type Controller struct {
	Folder Folder
	Clock  Clock
	// Owner is the tag in its job's environment, and Pin the fingerprint of the rules that the job starts under.
	Owner, Pin string
	// Patience is for how long it waits for a record, and tries one switch.
	Patience time.Duration
	// OnWait, unless it is nil, is told once of records that are taking a while.
	OnWait func(lacking *Trouble)
	// OnOwners, unless it is nil, is told the tags of the commands that started the workers, whenever those change.
	OnOwners func(owners []string)
	// Desk, unless it is nil, is told of the ranks and their rules.
	Desk *desk.Desk
	// IsIdle says that nothing is being measured, so that the ranks are left in peace.
	IsIdle bool

	processes            map[string]*presence // by the path of their traces
	workers              *Generation
	released             map[rankID]bool
	lookedAt, newcomerAt time.Time
	lookTook             time.Duration
	toldOwners           []string
}

// ErrOver says that the generation of workers has ended, or has been replaced.
var ErrOver = errors.New("the workers have ended")

// Look brings the workers up to date if that is due. It returns a *Trouble if they must not be steered.
func (c *Controller) Look() error {
	paths, err := c.Folder.Traces()
	if err != nil {
		return Lost(err)
	}
	pause, now := max(rollPause, pausePerLook*c.lookTook), c.Clock.Now()
	if len(paths) != len(c.processes) {
		pause, c.newcomerAt = pausePerLook*c.lookTook, now
	}
	// New processes may be taking the place of the workers, which only a roll call shows.
	isIdle := c.IsIdle && now.Sub(c.newcomerAt) > alertTime
	if isIdle {
		pause = max(rollPause, pausePerIdleLook*c.lookTook)
	}
	if c.workers == nil {
		pause = pausePerLook * c.lookTook
	}
	if now.Sub(c.lookedAt) < pause {
		return nil
	}

	if err := c.look(); err != nil {
		return err
	}
	if !isIdle {
		if err := c.callRoll(); err != nil {
			return err
		}
	}
	return c.findTrouble()
}

// LookNow brings the workers up to date as far as it can, and judges nothing.
func (c *Controller) LookNow() { _ = c.look() }

func (c *Controller) look() error {
	began := c.Clock.Now()
	if err := c.readProcesses(); err != nil {
		return Lost(err)
	}
	c.findWorkers()
	if g := c.workers; g != nil && c.OnOwners != nil && !slices.Equal(g.owners(), c.toldOwners) {
		c.toldOwners = g.owners()
		c.OnOwners(c.toldOwners)
	}
	c.reportRanks()
	c.lookedAt = c.Clock.Now()
	c.lookTook = c.lookedAt.Sub(began)
	return nil
}

// lookAgain is for a wait. It leaves the ranks as much time as it takes to read them.
func (c *Controller) lookAgain(ctx context.Context) error {
	if err := c.Clock.Sleep(ctx, max(retryPause, c.lookTook)); err != nil {
		return err
	}
	return c.look()
}

func (c *Controller) findTrouble() error {
	if reason := c.Folder.Refusal(c.Owner); reason != "" {
		return Refused(reason)
	}
	g := c.workers
	if g == nil {
		return nil
	}

	missing := g.Evidence().MissingRanks()
	if missing == nil {
		g.wholeAt = c.lookedAt
		return asError(g.Evidence().Conflict)
	}
	return c.endure(missing, g.wholeAt)
}

// endure returns a lack of records once it has lasted too long.
func (c *Controller) endure(lacking *Trouble, since time.Time) error {
	waited := c.Clock.Now().Sub(since)
	if waited >= c.Patience {
		return lacking
	}
	if waited >= mentionAfter && !c.workers.wasMentioned && c.OnWait != nil {
		c.workers.wasMentioned = true
		c.OnWait(lacking)
	}
	return nil
}
