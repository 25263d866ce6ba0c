// Package tune finds rules by the step time of the user's own job, and proves them on fresh steps.
//
// It is an experiment (package experiment) whose launcher runs the job under a plan (package trial), and reads the
// traces that the ranks write (launcher.go). There are three designs, which run in turn (phases.go):
//
//  1. Observe changes no decision. It checks that all ranks agree (agreement.go), and finds the step and the
//     classes of calls (observe.go, observation.go, classes.go), on each stage of a pipeline (stages.go).
//  2. Search tries every class's candidates at once, in short shuffled blocks of steps (search.go, schedule.go), for as
//     long as they are in contention (contenders.go, kernels.go), and proposes rules (proposal.go).
//  3. Confirm alternates those with the baseline, in long blocks (confirm.go, blocks.go). Only its figure is reported.
//
// Calls that the observation does not explain start it again (strays.go), or are named as left out (omission.go).
//
// Each order of a design joins the job that is running, by a switch of its plan (steering.go), or else gets a launch of
// its own. A real run is launched once, whatever happens (realrun.go).
//
// While a job runs, only the process that is timed is read (monitor.go, logbook.go, steplog.go). Its steps count as far
// as the records of all ranks prove that they agreed, and those can be late (late.go).
//
// Each next order follows from the folder alone (folder.go), so a run can resume, and need not launch the job itself.
package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/internal/job/settings"
	"gotuner/internal/launch"
	"gotuner/internal/text/safetext"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/lease"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/steer"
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
	// Settings are variables that are proven already, and so belong to every launch and to the result.
	Settings map[string]string
	// Inherited are the settings that the baseline's file or the given one records, and that the environment has.
	Inherited origin.Settings

	MinGain  float64
	StepTime time.Duration // roughly, or 0 if the user did not say
	Timeout  time.Duration // how long a launch may make no progress
	Patience time.Duration // how long to wait for a record
	Budget   time.Duration // for this run; 0 for none
	Progress io.Writer
	// ObserveOnly ends the run before anything is tried.
	ObserveOnly bool
	// Steers lets one launch serve all orders, if the folder and the job allow it. KeepsRunning is set by [Accompany].
	Steers, KeepsRunning bool

	// Launch and OpenRecords are Watch and OpenRecords of this package, or a simulation of them.
	Launch      func(ctx context.Context, job *Job) Ending
	OpenRecords func(dir string, timed []trial.Seat) Records
}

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

// errObserved ends a run that is only to observe.
var errObserved = errors.New("the job has been observed")

// Run goes on from what the folder holds. Without a command it returns as soon as a launch is needed.
func Run(ctx context.Context, options *Options) (*report.Tuning, error) {
	source := &launcher{Options: new(*options)}
	if err := source.checkSetup(); errors.Is(err, steer.ErrNoLinks) {
		source.stopSteering(fmt.Errorf("in %s, %w", options.Dir, err))
	} else if err != nil {
		return nil, err
	}
	if err := source.openFolder(); err != nil {
		return nil, err
	}
	defer source.folder.Close()
	if lease.IsHeld(options.Dir) {
		return nil, fmt.Errorf("another gotuner is running in %s", options.Dir)
	}
	defer source.endJob()
	e, err := source.resume(ctx)
	if err != nil {
		return nil, err
	}
	return source.tune(ctx, e)
}

// checkSetup tries in the folder what the ranks will do there.
func (o *Options) checkSetup() error {
	if err := cmp.Or(o.Check(), os.MkdirAll(o.Dir, 0o777)); err != nil {
		return err
	}
	if err := trace.CheckFolder(o.Dir); err != nil {
		return fmt.Errorf("the ranks could not keep their records in %s: %w; choose an --out on a shared file "+
			"system such as NFS, Lustre or GPFS, with room to spare", o.Dir, err)
	}
	if o.Steers = o.Steers && o.Command != nil; o.Steers {
		return steer.CheckFolder(o.Dir)
	}
	return nil
}

func (s *launcher) resume(ctx context.Context) (*tuning, error) {
	budget := s.Budget
	if s.Command == nil {
		budget = 0 // the user's own launches take none of it
	}
	return experiment.Resume(ctx, s, experiment.NewBudget(budget, time.Now))
}

// tune runs the designs, and stores what they lead to.
func (s *launcher) tune(ctx context.Context, e *tuning) (*report.Tuning, error) {
	m := &s.manifest
	result, err := s.runAfresh(ctx, e)
	if next, ok := errors.AsType[*handOver](err); ok {
		result = describe(s.Options, m.Observation, next.earlier)
		result.NextLaunch = &next.NextLaunch
		return result, nil
	}
	if errors.Is(err, errObserved) {
		result = describe(s.Options, m.Observation, e.History)
		result.IsObservation, result.Forecast = true, newStudy(s.Options, m).forecast(s.Options, e.History)
		return result, s.folder.Save()
	}
	stop, isStopped := errors.AsType[*problem](err)
	if isStopped {
		result = describe(s.Options, m.Observation, e.History)
		result.Judgement, result.Incomplete = stop.judgement(s.Options), true
	} else if err != nil {
		return nil, err
	}
	for _, earlier := range m.Reopenings {
		result.Launches, result.Steps = result.Launches+earlier.Launches, result.Steps+earlier.Steps
	}
	if result.RuleFile == "" && len(s.Settings) > 0 {
		AddRules(result, s.Baseline.Lines, 0) // the settings need a rule file to be deployed with
	}
	if !s.KeepsRunning {
		s.endJob()
		if left, ok := errors.AsType[*leftoverError](s.awaitLastJob(ctx)); ok {
			result.Warnings = append(result.Warnings, left.Error())
		}
	}
	return result, s.save(result, isStopped && !stop.mayResume)
}

// runAfresh does not let a stored verdict pass for a new one. Given rules are measured again, because the reason to ask
// is usually that something has changed. A real run asks only for its rules.
func (s *launcher) runAfresh(ctx context.Context, e *tuning) (*report.Tuning, error) {
	m := &s.manifest
	result, err := s.runReopening(ctx, e)
	switch {
	case err != nil, m.hasNewLaunches(), result.WantsMore, result.Incomplete:
		return result, err
	case s.Given == nil || s.KeepsRunning:
		result.StoredAt = m.JudgedAt
		return result, nil
	}
	fmt.Fprintln(s.Progress, "This folder already has a verdict, so the rules are measured afresh.")
	m.startOver()
	e.History = nil
	return s.runReopening(ctx, e)
}

// runReopening observes the job again whenever a trial shows that its step is longer than it seemed.
func (s *launcher) runReopening(ctx context.Context, e *tuning) (*report.Tuning, error) {
	for {
		result, err := runPhases(ctx, e, s.Options, &s.manifest)
		surprise, isSurprised := errors.AsType[*reopening](err)
		if !isSurprised {
			return result, err
		}
		fmt.Fprintf(s.Progress, "  %s The job is observed again, for longer.\n", sentence(surprise))
		s.manifest.reopen(surprise, e.History, s.running != nil)
		e.History = nil
	}
}
