// Package tune finds rules by the step time of the user's own job, and proves them on fresh steps.
//
// The job starts under its baseline (variables.go), and a controller (package control) gives it all else by switches.
// A session (session.go) takes each generation of its workers in turn:
//
//  1. It observes them, and changes no decision (observe.go). That finds the step and the classes of calls
//     (observation.go, classes.go) on each stage of a pipeline (stages.go), or a job that the folder knows
//     (recognize.go).
//  2. The search tries every class's candidates at once, in short shuffled blocks of steps (search.go, schedule.go),
//     for as long as they are in contention (contenders.go, kernels.go), and proposes rules (proposal.go).
//  3. The confirmation alternates those with the baseline, in blocks that grow (confirm.go). Only its figure is
//     reported.
//  4. A real run goes on under the result, and is rechecked ever more rarely (recheck.go).
//
// Calls that the observation does not explain extend a class or start it again (changes.go), or are named as left out
// (omission.go).
//
// The search and the confirmation are designs of package experiment. Each of their orders becomes a segment of the
// job's run (trial.go, segment.go), whose schedules follow a clock on each communicator (clocks.go). The folder keeps
// every job's segments (folder.go), so a tuning can resume.
//
// The modes differ only in where a job comes from. [Run] launches it and ends it (job.go), [Options.SteerRealRun] stays
// beside the user's real run (realrun.go), and [AwaitLaunch] waits for the user to launch it (byhand.go).
package tune

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"gotuner/config"
	"gotuner/internal/control"
	"gotuner/internal/control/desk"
	"gotuner/internal/control/lease"
	"gotuner/internal/job/origin"
	"gotuner/internal/job/settings"
	"gotuner/internal/launch"
	"gotuner/internal/measure/report"
	"gotuner/internal/text/safetext"
)

// Options say what to tune. They pass to a controller's own process as JSON.
type Options struct {
	Dir       string
	Command   []string // nil if the user launches the job
	Plugin    string
	BaseTuner string // "" for none

	// Baseline is what the job runs today. Given, unless it is nil, is compared with it in place of a search.
	Baseline Rules
	Given    *Rules
	// Fallback is the environment's, which rules that the user applies get too.
	Fallback config.Fallback
	// StatsDir, unless it is empty, is where the ranks count their calls.
	StatsDir string
	// Settings are variables that are proven already, and so belong to every launch and to the result.
	Settings map[string]string
	// Inherited are the settings that the baseline's file or the given one records, and that the environment has.
	Inherited origin.Settings

	MinGain  float64
	StepTime time.Duration // roughly, or 0 if the user did not say
	Timeout  time.Duration // how long a launch may make no progress
	Patience time.Duration // how long to wait for a record
	Budget   time.Duration // for this run; 0 for none

	// ObserveOnly ends the run before anything is tried. KeepsRunning says that the job is the user's real run.
	ObserveOnly, KeepsRunning bool
	// Rechecks says that a real run is measured on after its verdict.
	Rechecks bool
	// Exact keeps the order of every sum. If it is nil, that holds for a job whose ranks ask for determinism.
	Exact *bool

	Progress io.Writer `json:"-"`
	World    World     `json:"-"`
	// OnStatus is as for desk.Open. OnReport gets a result for the report while a tuning goes on. Both may be nil.
	OnStatus func(desk.Status)    `json:"-"`
	OnReport func(*report.Tuning) `json:"-"`
}

// A World is the real one, or a simulation.
type World interface {
	control.Clock
	// Start launches a command with some variables, and leaves what it prints in a file.
	Start(ctx context.Context, command, variables []string, output string) Job
	// Open returns the folder that a launch's ranks share with their controller.
	Open(dir string) control.Folder
}

// RealWorld has the wall clock, processes and files.
type RealWorld struct{ control.WallClock }

// Open is control.OpenFolder.
func (RealWorld) Open(dir string) control.Folder { return control.OpenFolder(dir) }

// Check refuses what no launch could tune.
func (o *Options) Check() error {
	switch {
	case o.Given != nil && slices.Equal(o.Given.Lines, o.Baseline.Lines):
		return fmt.Errorf("%s has the same rules as the baseline, which is %s; "+
			"name the file to compare it with in %s, or set %s='%s' to compare it with NCCL's choice",
			safetext.Printable(o.Given.Name), safetext.Printable(o.Baseline.Name),
			settings.ConfigFile.Key, settings.Rules.Key, config.CatchAll())
	case launch.Recognize(o.Command).Submits:
		return errors.New("a job that sbatch submits would keep its nodes when tune ends a launch; " +
			"run gotuner tune -- srun ... in the batch script, or submit each launch yourself with --next")
	}
	return nil
}

// An UnsteerableError says that the job can be timed, but that only whole launches of it can be compared.
type UnsteerableError struct{ Reason string }

func (e *UnsteerableError) Error() string { return e.Reason }

// Run goes on from what the folder holds. Without a command it returns as soon as a launch is needed.
func Run(ctx context.Context, options *Options) (*report.Tuning, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	if err := control.PrepareFolder(options.Dir); errors.Is(err, control.ErrNoLinks) {
		return nil, &UnsteerableError{sentence(err)}
	} else if err != nil {
		return nil, err
	}

	held, _, err := lease.Contend(options.Dir, false)
	if err != nil {
		return nil, err
	}
	if held == nil {
		return nil, fmt.Errorf("another gotuner is running in %s", options.Dir)
	}
	defer held.Release()
	c := options.newController(options.liveDir(), options.Baseline)
	c.Desk = options.OpenDesk()
	defer c.Desk.Close("The tuning has ended")
	s, err := openSession(options, c)
	if err != nil {
		return nil, err
	}
	defer s.close()

	if err := s.resumeOwnTuning(); err != nil {
		return nil, err
	}
	if options.Command == nil {
		return s.goOnByHand(ctx)
	}
	s.nextJob, s.manifest.Awaited = s.launchJob, nil
	result, err := s.tune(ctx)
	if err == nil && s.hasLaunched {
		s.endJob()
		if left, ok := errors.AsType[*leftoverError](s.awaitEarlierJobs(ctx)); ok {
			result.Warnings = append(result.Warnings, left.Error())
		}
	}
	return result, err
}
