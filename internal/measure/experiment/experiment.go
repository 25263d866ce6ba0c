// Package experiment is the loop behind every command that measures: ask a design what to try next, launch it, and add
// what it showed to the history.
//
// A design keeps nothing of its own. It is given the history, which the launcher can read again from the folder, so
// every experiment can resume. The loop keeps to the budget (budget.go), and finds out whether a treatment or the
// cluster made a launch fail (blame.go). It does not know what is launched, or what is timed.
package experiment

import (
	"context"
	"slices"
	"time"

	"gotuner/config"
)

// A Treatment is what a launch runs under.
type Treatment struct {
	Rules    []config.Rule
	Settings []string // NAME=value
}

// Equal reports whether two treatments are the same.
func (t Treatment) Equal(other Treatment) bool {
	return slices.Equal(t.Rules, other.Rules) && slices.Equal(t.Settings, other.Settings)
}

// An Order is a launch that a design asks for. Its task is whatever else the launcher needs to know.
type Order[Task any] struct {
	Treatment
	Task Task
	// Control is the same launch under the baseline, by which a failure is blamed. It is nil if the launch itself will
	// show what was running when it failed.
	Control *Order[Task]
	// Reserve is the time that later phases need.
	Reserve time.Duration
	// MayBeCutShort says that a part of the launch is of use too.
	MayBeCutShort bool
	// IsRetry is set by the loop.
	IsRetry bool
}

// A Launch is what one start of a command showed.
type Launch interface {
	Exit() Exit
}

// An Exit is how a launch ended.
type Exit struct {
	Took        time.Duration // 0 if that is unknown
	Failure     *Failure      // nil if it ended well
	WasCutShort bool          // by the budget
}

// A Launcher runs orders, and keeps their results in the folder.
type Launcher[Task any, L Launch] interface {
	// Stored reads the earlier launches that still count, oldest first.
	Stored(ctx context.Context) ([]L, error)
	// Launch returns an error if there is nothing to add to the history.
	Launch(ctx context.Context, order Order[Task], allowed Allowance, history []L) (L, error)
}

// A Design returns the next launch, or nil if it wants no more.
type Design[Task any, L Launch] func(history []L) (*Order[Task], error)

// An Experiment is one run of a command. Its designs follow each other, and share its history and budget.
type Experiment[Task any, L Launch] struct {
	History []L
	Budget  *Budget
	// OnLaunch, unless it is nil, is called when a launch has joined the history.
	OnLaunch func(order Order[Task], launch L)

	launcher Launcher[Task, L]
}

// Resume begins with the launches that are stored.
func Resume[Task any, L Launch](
	ctx context.Context, launcher Launcher[Task, L], budget *Budget,
) (*Experiment[Task, L], error) {
	history, err := launcher.Stored(ctx)
	if err != nil {
		return nil, err
	}
	for _, l := range history {
		budget.learnFrom(l.Exit())
	}
	return &Experiment[Task, L]{History: history, Budget: budget, launcher: launcher}, nil
}

// Run launches what a design asks for. It returns ErrOutOfTime if the design wants more than the budget allows.
func (e *Experiment[Task, L]) Run(ctx context.Context, design Design[Task, L]) error {
	for isOutOfTime := false; ; {
		order, err := design(e.History)
		if order == nil || err != nil {
			return err
		}
		if isOutOfTime {
			return ErrOutOfTime
		}
		if err := e.Try(ctx, *order); err != nil {
			return err
		}
		isOutOfTime = e.History[len(e.History)-1].Exit().WasCutShort
	}
}

func (e *Experiment[Task, L]) launch(ctx context.Context, order Order[Task]) (*Failure, error) {
	allowed := e.Budget.allowance(order.Reserve)
	if allowed.Left <= 0 || !order.MayBeCutShort && allowed.Left <= e.Budget.Estimate(1) {
		return nil, ErrOutOfTime
	}
	l, err := e.launcher.Launch(ctx, order, allowed, e.History)
	if err != nil {
		return nil, err
	}
	e.History = append(e.History, l)
	e.Budget.learnFrom(l.Exit())
	if e.OnLaunch != nil {
		e.OnLaunch(order, l)
	}
	return l.Exit().Failure, nil
}
