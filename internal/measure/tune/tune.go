// Package tune finds rules by the step time of the user's own job, and proves them on fresh steps.
//
// It is an experiment (package experiment) whose launcher starts the job under a plan (package trial), and reads the
// traces that the ranks write (launcher.go). There are three designs:
//
//  1. Observe changes no decision. It checks that all ranks agree (agreement.go), and finds the step and the
//     classes of calls (observe.go, observation.go, classes.go), on each stage of a pipeline (stages.go).
//  2. Search tries every class's candidates at once, in short shuffled blocks of steps (search.go, schedule.go), and
//     proposes rules (proposal.go).
//  3. Confirm alternates those with the baseline, in long blocks (confirm.go, blocks.go). Only its figure is reported.
//
// Calls that the observation does not explain start it again (strays.go), or are named as left out (omission.go).
//
// While a job runs, only the process that is timed is read (monitor.go, logbook.go, steplog.go). Its steps count as far
// as the records of all ranks prove that they agreed, and those can be late (late.go).
//
// Each next launch follows from the folder alone (folder.go), so a run can resume, and need not launch the job itself.
package tune

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"gotuner/config"
	"gotuner/internal/job/settings"
	"gotuner/internal/launch"
	"gotuner/internal/text/safetext"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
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
	StepTime time.Duration // roughly, or 0 if the user did not say
	Timeout  time.Duration // how long a launch may make no progress
	Patience time.Duration // how long to wait for a record
	Budget   time.Duration // for this run; 0 for none
	Progress io.Writer
	// ObserveOnly ends the run before anything is tried.
	ObserveOnly bool

	// Launch and OpenRecords are Watch and OpenRecords of this package, or a simulation of them.
	Launch      func(ctx context.Context, job *Job) Ending
	OpenRecords func(dir string) Records
}

func (o *Options) check() error {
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

// A study is what the search and the confirmation go by, besides the history.
type study struct {
	seen     *observation
	baseline trial.Plan // which changes nothing
	policy   estimate.Policy
	// runs is how many runs of the command have asked for steps. Each wants as many again.
	runs int
	// judged is the number of the last launch before the latest result. Failures up to there do not stop this run.
	judged int
	// roughStep is Options.StepTime. keepsOldVerdict is manifest.HasOldVerdict.
	roughStep                  time.Duration
	mayReopen, keepsOldVerdict bool
}

func newStudy(options *Options, m *manifest) study {
	return study{
		seen: m.Observation, baseline: options.baselinePlan(), policy: estimate.Once(options.MinGain),
		runs: 1 + m.Retries, judged: m.Judged, roughStep: options.StepTime,
		mayReopen: len(m.Reopenings) < mostReopenings && !m.HasOldVerdict, keepsOldVerdict: m.HasOldVerdict,
	}
}

// errObserved ends a run that is only to observe.
var errObserved = errors.New("the job has been observed")

// Run goes on from what the folder holds. Without a command it returns as soon as a launch is needed.
func Run(ctx context.Context, options *Options) (*report.Tuning, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	source := &launcher{Options: options}
	var err error
	if source.folder, err = experiment.OpenFolder(options.Dir, format, &source.manifest); err != nil {
		return nil, err
	}
	defer source.folder.Close()
	if err := trace.CheckFolder(options.Dir); err != nil {
		return nil, fmt.Errorf("the ranks could not keep their records in %s: %w; choose an --out on a shared file "+
			"system such as NFS, Lustre or GPFS, with room to spare", options.Dir, err)
	}
	budget := options.Budget
	if options.Command == nil {
		budget = 0 // the user's own launches take none of it
	}
	e, err := experiment.Resume(ctx, source, experiment.NewBudget(budget, time.Now))
	if err != nil {
		return nil, err
	}
	result, err := runAfresh(ctx, e, options, &source.manifest)
	if next, ok := errors.AsType[*handOver](err); ok {
		result = describe(options, source.manifest.Observation, next.earlier)
		result.NextLaunch = &next.NextLaunch
		return result, nil
	}
	if errors.Is(err, errObserved) {
		result = describe(options, source.manifest.Observation, e.History)
		result.IsObservation = true
		return result, source.folder.Save()
	}
	stop, isStopped := errors.AsType[*problem](err)
	if isStopped {
		result = describe(options, source.manifest.Observation, e.History)
		result.Judgement, result.Incomplete = stop.judgement(options), true
	} else if err != nil {
		return nil, err
	}
	for _, earlier := range source.manifest.Reopenings {
		result.Launches, result.Steps = result.Launches+earlier.Launches, result.Steps+earlier.Steps
	}
	if left, ok := errors.AsType[*leftoverError](source.awaitLastJob(ctx)); ok {
		result.Warnings = append(result.Warnings, left.Error())
	}
	return result, source.save(result, isStopped && !stop.mayResume)
}

// runAfresh does not let a stored verdict pass for a new one. Given rules are measured again, because the reason to ask
// is usually that something has changed.
func runAfresh(ctx context.Context, e *tuning, options *Options, m *manifest) (*report.Tuning, error) {
	result, err := runReopening(ctx, e, options, m)
	switch {
	case err != nil, m.hasNewLaunches(), result.WantsMore, result.Incomplete:
		return result, err
	case options.Given == nil:
		result.StoredAt = m.JudgedAt
		return result, nil
	}
	fmt.Fprintln(options.Progress, "This folder already has a verdict, so the rules are measured afresh.")
	m.startOver()
	e.History = nil
	return runReopening(ctx, e, options, m)
}

// runReopening observes the job again whenever a trial shows that its step is longer than it seemed.
func runReopening(ctx context.Context, e *tuning, options *Options, m *manifest) (*report.Tuning, error) {
	for {
		result, err := runPhases(ctx, e, options, m)
		surprise, isSurprised := errors.AsType[*reopening](err)
		if !isSurprised {
			return result, err
		}
		fmt.Fprintf(options.Progress, "  %s The job is observed again, for longer.\n", sentence(surprise))
		m.reopen(surprise, e.History)
		e.History = nil
	}
}

func runPhases(ctx context.Context, e *tuning, options *Options, m *manifest) (result *report.Tuning, err error) {
	if m.Observation == nil {
		sought := lookout{roughStep: options.StepTime, leastTime: m.timeToWatch()}
		if m.Observation, err = observe(ctx, e, options, sought); err != nil {
			return nil, err
		}
		options.showObservation(newStudy(options, m), e)
	}
	if err := observeOtherStages(ctx, e, options, m.Observation); err != nil {
		return nil, err
	}
	if options.ObserveOnly {
		return nil, errObserved
	}

	s := newStudy(options, m)
	var o outcome
	var proposals []*proposal
	var searchWasCut, confirmationWasCut bool
	if options.Given != nil {
		proposals = []*proposal{{rules: *options.Given}}
	} else {
		if o.found, searchWasCut, err = search(ctx, e, s); err != nil {
			return nil, err
		}
		proposals = o.found.propose(options.Baseline)
	}
	if o.confirmed, o.ruledOut, confirmationWasCut, err = confirmInTurn(ctx, e, s, proposals); err != nil {
		return nil, err
	}
	result = describe(options, s.seen, e.History)
	o.untried = findUntried(options, s.seen, e.History)
	result.Judgement, result.WantsMore = o.judge(s.policy)
	result.Incomplete = searchWasCut || confirmationWasCut
	o.addEvidence(result, options.Baseline)
	return result, nil
}

// runTrials runs a design that switches candidates, for as long as that is safe and teaches something.
func (s study) runTrials(
	ctx context.Context, e *tuning, design func(history) (*order, error),
) (wasCutShort bool, err error) {
	before := len(e.History)
	err = e.Run(ctx, func(h []*launchResult) (*order, error) {
		if err := s.checkTrials(h); err != nil {
			return nil, err
		}
		next, err := design(h)
		if next == nil {
			return nil, err
		}
		return next, s.findStandstill(next.Task.Phase, h)
	})
	if errors.Is(err, experiment.ErrOutOfTime) {
		return true, nil
	}
	return slices.ContainsFunc(e.History[before:], func(l *launchResult) bool { return l.Exit().WasCutShort }), err
}

// isWorthALaunch reports whether a phase lacks more than a fifth of the steps that one run of the command takes. A job
// makes a few more steps while it is being ended, and those can raise the number that is wanted.
func (s study) isWorthALaunch(steps, wantedSteps int) bool {
	return wantedSteps-steps > wantedSteps/s.runs/5
}

// countForPrecision returns how many measurements make the standard error of their mean a part of the minimum gain.
func (s study) countForPrecision(scatter, parts float64) float64 {
	ratio := scatter * parts / max(s.policy.MinAdvantage, math.SmallestNonzeroFloat32)
	return ratio * ratio
}
