package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"gotuner/internal/control"
	"gotuner/internal/control/desk"
	"gotuner/internal/launch"
	"gotuner/internal/measure/gputime"
)

const (
	// The log is read every leastPause, but for at most a fifth of the time: the job may need this host's CPUs.
	leastPause   = 100 * time.Millisecond
	pausePerRead = 4
	longestPause = 10 * time.Second
	// leastHang is how long a job that is not ours must have stood still for that to explain its end.
	leastHang = 30 * time.Second
	// exitDelay is how long a launcher may take to exit after its workers.
	exitDelay = 3 * time.Second
)

// A job is a Job, and how it was launched.
type job struct {
	Job
	owner    string
	launch   int
	settings []string
	output   string // "" for a job that is not ours
	// isUsed says that a generation of its workers has had its number.
	isUsed bool
}

// A watcher reads a job while it runs.
type watcher struct {
	*Options
	control *control.Controller
	job     *job // nil while there is none
	// longestStill, unless it is 0, is when to give up on a job that is not ours.
	longestStill time.Duration
	// logs are those of the present workers, by the path of their traces.
	logs map[string]*processLog

	// These are as of the last look.
	request     desk.Request
	hasAnswered bool
	slowRank    *desk.SlowRank
	slowRankAt  time.Time
}

// slowRankPause is the time between two searches for a slow rank.
const slowRankPause = 5 * time.Second

func (o *Options) newController(launchDir string, rules Rules) *control.Controller {
	return &control.Controller{Folder: o.World.Open(launchDir), Clock: o.World, Pin: o.pinOf(rules)}
}

func (o *Options) newWatcher(c *control.Controller) *watcher {
	c.Patience = o.Patience
	c.OnWait = func(lacking *control.Trouble) {
		fmt.Fprintf(o.Progress, "  %s Waiting up to %s, in case that is only late.\n", lacking.Reason, o.Patience)
	}
	return &watcher{Options: o, control: c, logs: map[string]*processLog{}}
}

func (w *watcher) watch(j *job) {
	if j.owner != w.control.Owner {
		w.releaseWorkers()
	}
	w.job, w.control.Owner = j, j.owner
}

func (w *watcher) releaseWorkers() {
	w.control.Release()
	clear(w.logs)
	w.slowRank = nil
}

// endJob stops the job if it is ours, and returns its last lines.
func (w *watcher) endJob() (tail launch.Tail) {
	if w.job != nil && w.job.Stop != nil {
		tail = w.job.Stop()
		w.job = nil
	}
	return tail
}

// hostStep returns how long a step has lately taken on the host's clock, or 0.
func (w *watcher) hostStep() (step time.Duration) {
	for _, log := range w.logs {
		if log.steps != nil {
			step = max(step, log.steps.hostStep())
		}
	}
	return step
}

// A poll reads on. It returns a number that is 0 before the job's first collective and changes while the job gets on,
// and whether there is enough.
type poll func() (progress uint64, hasEnough bool, err error)

// await polls until there is enough, the workers end, or time runs out. Only a job of ours counts as hung, and it is
// stopped after a failure. An error, such as a *control.Trouble, comes with an ending too.
func (w *watcher) await(budget time.Duration, next poll) (ending Ending, err error) {
	j, began := w.job, w.World.Now()
	var progress uint64
	var tookBefore time.Duration
	changed := began
	// Time in a queue is no hang. Nothing shows when it is over but the first trace.
	mayBeQueued := launch.QueuesEachTime(w.Command)
	for err == nil && ending.Kind == "" {
		now := w.World.Now()
		var latest uint64
		var hasEnough bool
		if err = cmp.Or(context.Cause(j.Running), w.look()); err == nil {
			latest, hasEnough, err = next()
		}
		if latest != progress && err == nil {
			progress, changed = latest, now
		}
		switch {
		case err != nil:
		case hasEnough:
			ending.Kind = Enough
		case w.World.Now().Sub(began) > budget:
			ending.Kind = OutOfTime
		case j.Stop != nil && now.Sub(changed) > w.Timeout && (progress > 0 || !mayBeQueued):
			ending = hung(w.Timeout)
		case w.longestStill > 0 && now.Sub(changed) > w.longestStill:
			err = fmt.Errorf("gave up, because no collective has run for %s", w.longestStill)
		default:
			// One slow turn has only waited for a switch.
			took := w.World.Now().Sub(now)
			err = w.World.Sleep(j.Running, min(max(leastPause, pausePerRead*min(took, tookBefore)), longestPause))
			tookBefore = took
		}
	}

	if err != nil {
		ending, err = w.explain(err, w.World.Now().Sub(changed))
	}
	ending.Took = w.World.Now().Sub(began)
	if ending.Kind == Hung && j.Stop != nil || j.Running.Err() != nil {
		if tail := w.endJob(); ending.isFailure() {
			ending.Tail = tail
		}
	}
	return ending, err
}

func (w *watcher) look() error {
	if r := w.control.Desk.Request(); r.ID != w.request.ID {
		w.request, w.hasAnswered = r, false
	}
	err := w.control.Look()
	g := w.control.Workers()
	switch {
	case w.request.Rules != nil:
		return errApplied
	case g != nil && g.IsOver:
		return control.ErrOver
	case g != nil && !w.control.IsIdle && w.World.Now().Sub(w.slowRankAt) >= slowRankPause:
		w.slowRank, w.slowRankAt = gputime.FindSlowRank(g.Ranks), w.World.Now()
	}
	return err
}

func (w *watcher) isStopped() bool { return w.request.IsStop }

// explain turns what has stopped a wait into an ending, given for how long the job had stood still.
func (w *watcher) explain(cause error, still time.Duration) (Ending, error) {
	j := w.job
	if errors.Is(cause, control.ErrOver) && j.Stop != nil {
		// The launcher's status says more than the records.
		cause = cmp.Or(w.World.Sleep(j.Running, exitDelay), cause)
	}

	ending, hasExited := errors.AsType[Ending](cause)
	switch {
	case hasExited && ending.Kind == NotStarted:
		return ending, errors.New(ending.Problem)
	case hasExited && j.Stop != nil:
		return ending, nil
	case hasExited || errors.Is(cause, control.ErrOver):
		return w.guessEnding(ending, still), nil
	case j.Running.Err() != nil:
		return Ending{Kind: Interrupted}, errInterrupted
	}
	return Ending{Kind: Unproven}, cause
}

// guessEnding is for workers whose status we are not told.
func (w *watcher) guessEnding(known Ending, still time.Duration) Ending {
	if known.Kind == Interrupted {
		return known
	}
	w.control.LookNow()
	g := w.control.Workers()
	if g == nil {
		return Ending{Kind: Ended}
	}
	ending := endingOfRanks(g.Ranks)
	if ending.isFailure() && still > leastHang && !g.WasReplaced {
		return hung(still)
	}
	return ending
}

// awaitLastRecords reads the states that workers which are gone have left. It returns a *control.Trouble if those
// differ.
func (w *watcher) awaitLastRecords(ctx context.Context) error {
	if err := w.control.AwaitLastRecords(ctx); err != nil {
		return cmp.Or(interruption(ctx), err)
	}
	if g := w.control.Workers(); g != nil && g.Evidence().Conflict != nil {
		return g.Evidence().Conflict
	}
	return nil
}

// awaitLastCalls reads the log of a process that is gone, which can arrive later than its state.
func (w *watcher) awaitLastCalls(ctx context.Context, log *processLog) error {
	began := w.World.Now()
	for log.readOn(); log.isBehind() && w.World.Now().Sub(began) < w.Patience; log.readOn() {
		if w.World.Sleep(ctx, leastPause) != nil {
			return errInterrupted
		}
	}
	return nil
}

func interruption(ctx context.Context) error {
	if ctx.Err() != nil {
		return errInterrupted
	}
	return nil
}
