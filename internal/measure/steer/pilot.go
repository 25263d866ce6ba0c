package steer

import (
	"context"
	"fmt"
	"time"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/match"
)

const (
	// The ranks first get leastLead to accept, and leadPerRank, as they listen less often in a large job. They also get
	// a few times as long as it takes to read their states. Each switch that fails doubles that.
	leastLead   = 150 * time.Millisecond
	leadPerRank = time.Millisecond
	leadPerRead = 3
)

// An Obstacle is why a job cannot be steered. Its plan has stayed as it was.
type Obstacle struct{ reason string }

func (o *Obstacle) Error() string { return o.reason }

// A Pilot switches the plan of one launch.
type Pilot struct {
	*Board
	// Patience is for how long one switch is tried.
	Patience time.Duration

	// shapes are those for which some plan has had a class.
	shapes map[match.Comm]bool
}

// NewPilot takes the plan that the job starts with.
func NewPilot(launchDir string, first trial.Plan, patience time.Duration) (*Pilot, error) {
	board, err := NewBoard(launchDir)
	p := &Pilot{Board: board, Patience: patience, shapes: map[match.Comm]bool{}}
	p.addShapes(first)
	return p, err
}

func (p *Pilot) addShapes(plan trial.Plan) {
	for _, class := range plan.Classes {
		p.shapes[match.Comm{Nodes: class.Nodes, Ranks: class.Ranks}] = true
	}
}

// A Request is a switch that is wanted.
type Request struct {
	Plan   trial.Plan
	IsLast bool
	Step   time.Duration // as in Forecast
	// Ranks returns the current states of the ranks that live, or an error if they must not switch.
	Ranks func() ([]*trace.File, error)
	// Place, unless it is nil, lets the plan's schedules begin after the barriers.
	Place func(*trial.Plan, Forecast)
	// BeforeCommit, unless it is nil, is told of a switch that all ranks have accepted. It may still be aborted.
	BeforeCommit func(number int) error
}

// Switch proposes a plan until that is committed, and returns the number of the switch.
func (p *Pilot) Switch(ctx context.Context, wanted Request) (number int, err error) {
	p.addShapes(wanted.Plan)
	start := time.Now()
	for attempt := 0; ; attempt++ {
		number, outcome, err := p.attempt(ctx, wanted, 1<<attempt)
		switch {
		case err != nil || outcome == trial.Commit:
			return number, err
		case attempt > 0 && time.Since(start) > p.Patience:
			return 0, &Obstacle{fmt.Sprint("its ranks did not accept a switch within ", p.Patience)}
		}
	}
}

func (p *Pilot) attempt(ctx context.Context, wanted Request, leads time.Duration) (int, trial.Outcome, error) {
	began := time.Now()
	living, err := wanted.Ranks()
	if err != nil {
		return 0, "", err
	}
	forecast := Forecast{Step: wanted.Step, now: trace.HostTimeOf(time.Now())}
	forecast.Lead = leads * (leastLead + leadPerRank*time.Duration(mostRanks(living)) + leadPerRead*time.Since(began))
	if forecast.Comms, err = concerned(living, p.shapes); err != nil {
		return 0, "", err
	}
	proposed := trial.Switch{Plan: wanted.Plan, IsLast: wanted.IsLast, Barriers: forecast.barriers()}
	proposed.Plan.Baseline.Rules = "" // the job has them
	if wanted.Place != nil {
		wanted.Place(&proposed.Plan, forecast)
	}
	number, err := p.Propose(proposed)
	if err != nil {
		return 0, "", err
	}

	outcome := trial.Abort
	isAccepted, err := p.awaitRanks(ctx, number, proposed, wanted, 2*forecast.Lead+wanted.Step)
	if isAccepted && wanted.BeforeCommit != nil {
		err = wanted.BeforeCommit(number)
	}
	if isAccepted && err == nil {
		outcome = trial.Commit
	}
	// An open switch would make the job wait if the folder went away, so it is closed even after an interruption.
	closing, stop := context.WithTimeout(context.WithoutCancel(ctx), p.Patience)
	defer stop()
	outcome, closingErr := p.Decide(closing, number, outcome)
	if err == nil {
		err = closingErr
	}
	return number, outcome, err
}

func (p *Pilot) awaitRanks(
	ctx context.Context, number int, proposed trial.Switch, wanted Request, patience time.Duration,
) (isAccepted bool, err error) {
	for start := time.Now(); time.Since(start) < patience && p.Outcome(number) == ""; {
		living, err := wanted.Ranks()
		if err != nil {
			return false, err
		}
		if isAcceptedByAll(number, proposed, living) {
			return true, nil
		}
		if err := pause(ctx, retryPause); err != nil {
			return false, err
		}
	}
	return false, nil
}

func isAcceptedByAll(number int, proposed trial.Switch, living []*trace.File) bool {
	type rank struct {
		process string
		comm    uint64
	}
	hasAccepted := map[rank]bool{}
	for _, file := range living {
		hasAccepted[rank{file.Process, file.Number}] = file.Steering != nil && file.Steering.Accepted == number
	}
	for process, barriers := range proposed.Barriers {
		for _, barrier := range barriers {
			if !hasAccepted[rank{process, barrier.Comm}] {
				return false
			}
		}
	}
	return true
}

func mostRanks(files []*trace.File) (most int) {
	for _, file := range files {
		most = max(most, file.Ranks)
	}
	return most
}
