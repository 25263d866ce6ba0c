// Package tune finds rules by the step time of the user's own job, and proves them on fresh steps.
//
// It launches the job under a plan (package trial), and reads the traces that the ranks write. There are three phases:
//
//  1. Observe changes no decision. It checks that all ranks agree (agreement.go), and finds the step and the
//     classes of calls (observe.go, classes.go).
//  2. Search tries every class's candidates at once, in shuffled blocks of steps (schedule.go), and picks the
//     finalists (search.go).
//  3. Confirm alternates the finished rules with the baseline (confirm.go). Only its figure is reported.
//
// While a job runs, only the process that is timed is read (monitor.go, logbook.go, history.go). Its steps count as far
// as the records of all ranks prove that they agreed, and those can be late (late.go).
//
// Each next launch follows from the folder alone (folder.go), so a run can resume, and need not launch the job itself.
package tune

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/outdir"
)

// Options say what to tune. Command, BaseTuner, Baseline and Given must stay the same when a run resumes.
type Options struct {
	Dir       string
	Command   []string // nil if the user launches the job
	Plugin    string
	BaseTuner string // "" for none
	// Baseline is what the job runs today. Given, unless it is nil, is compared with it in place of a search.
	Baseline Rules
	Given    *Rules

	MinGain  float64
	Timeout  time.Duration // how long a launch may make no progress
	Patience time.Duration // how long to wait for a record
	Budget   time.Duration // for this run; 0 for none
	Progress io.Writer

	// Launch and OpenRecords are Watch and OpenRecords of this package, or a simulation of them.
	Launch      func(ctx context.Context, job *Job) Ending
	OpenRecords func(dir string) Records
}

// A tuner is the state of one call of Run.
type tuner struct {
	*Options
	manifest manifest
	launches []*launched // those that count, oldest first
	deadline time.Time   // zero without a budget

	cutShort  map[phase]bool // by the budget
	hasWarned bool           // of what launching does to a job
}

// An order is a launch that is to be made.
type order struct {
	phase phase
	plan  trial.Plan
	// hasEnough says whether the launch may end, and how far it has come, from 0 to 1.
	hasEnough func(l *launched) (enough bool, progress float64)
}

// Run goes on from what the folder holds. Without a command it returns as soon as a launch is needed.
func Run(ctx context.Context, options *Options) (*Result, error) {
	lock, err := outdir.Lock(options.Dir)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := trace.CheckFolder(options.Dir); err != nil {
		return nil, fmt.Errorf("the ranks could not keep their records in %s: %w; choose an --out on a shared file "+
			"system such as NFS, Lustre or GPFS, with room to spare", options.Dir, err)
	}
	t := &tuner{Options: options, cutShort: map[phase]bool{}}
	if options.Budget > 0 {
		t.deadline = time.Now().Add(options.Budget)
	}
	if err := t.resume(ctx); err != nil {
		return nil, err
	}
	for {
		next, result := t.decide()
		switch {
		case result != nil:
			return result, t.conclude(result)
		case t.Command == nil:
			return t.handOver(next)
		}
		if err := t.launch(ctx, next); err != nil {
			return nil, err
		}
	}
}

// decide returns either the next launch or the result.
func (t *tuner) decide() (*order, *Result) {
	if t.manifest.Observation == nil {
		if next, problem := t.observe(); t.manifest.Observation == nil {
			return t.launchOrStop(next, problem)
		}
	}
	if problem := t.findLaterDisagreement(); problem != nil {
		return t.launchOrStop(nil, problem)
	}
	if l := t.launches[len(t.launches)-1]; l.captures != nil {
		return t.launchOrStop(nil, t.explainObservation(l, l.captures))
	}
	if t.Given != nil {
		return t.confirm(&proposal{rules: *t.Given}, nil)
	}
	found := t.reviewSearch()
	if t.isWorthALaunch(found.steps, found.wantedSteps) && !t.cutShort[searching] {
		return t.launchOrStop(t.searchOrder(found), t.findStandstill(searching))
	}
	if proposed := t.propose(found); proposed != nil {
		return t.confirm(proposed, found)
	}
	return nil, t.judge(nil, nil, found)
}

// isWorthALaunch reports whether a phase lacks more than a fifth of the steps that one run of the command takes. A job
// makes a few more steps while it is being ended, and those can raise the number that is wanted.
func (t *tuner) isWorthALaunch(steps, wantedSteps int) bool {
	return wantedSteps-steps > wantedSteps/(1+t.manifest.Retries)/5
}

// A problem is why tuning cannot go on, and what the user can do about it.
type problem struct {
	reason, nextStep string
	// mayResume says that the launches so far stay valid.
	mayResume bool
}

func (t *tuner) launchOrStop(next *order, p *problem) (*order, *Result) {
	if p == nil {
		return next, nil
	}
	result := t.newResult(nil)
	result.Judgement = optimize.Judgement{Verdict: optimize.Inconclusive, Reason: p.reason, NextStep: p.nextStep}
	result.Incomplete = true
	result.mustStartOver = !p.mayResume
	return nil, result
}

func outOfTime(during phase) *problem {
	reason := fmt.Sprintf("The time budget ran out during the %s.", during.noun())
	return &problem{reason, "Run the same command again, which goes on from here.", true}
}

var errInterrupted = errors.New("interrupted; the same command goes on from here")
