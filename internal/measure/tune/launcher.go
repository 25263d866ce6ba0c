package tune

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"gotuner/internal/job/settings"
	"gotuner/internal/job/trial"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/launch"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
)

const profilerKey = "NCCL_PROFILER_PLUGIN"

// A task is the plan that an order launches the job under.
type task struct {
	purpose
	plan trial.Plan
	// steps is about how many the job must make, from its start.
	steps int
	// seconds is how long an observation must run at least, or 0 if that is unknown.
	seconds float64
	// hasEnough says whether the launch may end, and how far it has come, from 0 to 1.
	hasEnough func(l *launchResult) (enough bool, progress float64)
}

type (
	order  = experiment.Order[task]
	tuning = experiment.Experiment[task, *launchResult]
)

// A launcher starts the job, and keeps its plans and traces.
type launcher struct {
	*Options
	folder    *experiment.Folder
	manifest  manifest
	hasWarned bool // of what launching does to a job
}

// A handOver ends a run of the command that has no job to launch.
type handOver struct {
	report.NextLaunch
	earlier history
}

func (*handOver) Error() string { return "the user is to launch the job" }

// Launch runs the job until it has enough steps.
func (s *launcher) Launch(
	ctx context.Context, next order, allowed experiment.Allowance, earlier []*launchResult,
) (*launchResult, error) {
	if s.Command == nil {
		return nil, s.handOver(next, earlier)
	}
	if err := s.awaitLastJob(ctx); err != nil {
		return nil, err
	}
	number, err := s.prepare(next.Task)
	if err != nil {
		return nil, err
	}
	book, err := s.openLogbook(number)
	if err != nil {
		return nil, err
	}
	watching := &monitor{book: book, hasEnough: s.watcher(next, allowed), waiting: s.waiting()}
	job := &Job{Command: s.Command, Timeout: s.Timeout, Budget: allowed.Left, Poll: watching.poll}
	job.Records, job.Output = filepath.Join(s.launchDir(number), trial.RecordsFolder), book.blank.outputPath
	if job.Variables, err = s.variables(number, next); err != nil {
		return nil, err
	}
	s.announce(number, next.Task.purpose)

	ending := s.Options.Launch(ctx, job)
	ending.ProvenUntil = watching.provenUntil
	if watching.hasGivenUp && ending.Kind == Enough {
		ending.Kind = Unproven
	}
	s.manifest.Launches[number-1].Ending = ending
	if err := s.folder.Save(); err != nil {
		return nil, err
	}
	switch ending.Kind {
	case Interrupted:
		return nil, errInterrupted
	case NotStarted:
		return nil, errors.New(ending.Problem)
	case Crashed, Hung:
		fmt.Fprintf(s.Progress, "  It FAILED: %s; see %s\n", ending.Problem, job.Output)
	case Finished:
		fmt.Fprintln(s.Progress, "  The job ended by itself.")
	}
	return book.finish(ctx, ending, s.waiting(), true)
}

// handOver prepares a launch for the user to make. If the last one has left no trace yet, that is still the next.
func (s *launcher) handOver(next order, earlier history) (err error) {
	var number int
	if last := len(earlier) - 1; last >= 0 && earlier[last].Ending.Kind == Unknown && !earlier[last].hasTraces {
		// Its folder stays as it is, because its traces may only be late.
		fmt.Fprintln(s.Progress, "The last launch has written no trace yet. If it has run:", forwardAndShare)
		number, next.Task.purpose, next.Task.plan = earlier[last].number, earlier[last].purpose, earlier[last].plan
		earlier = earlier[:last]
	} else if number, err = s.prepare(next.Task); err != nil {
		return err
	}
	s.announce(number, next.Task.purpose)
	variables, err := s.variables(number, next)
	if err != nil {
		return err
	}
	wanted := report.NextLaunch{Phase: string(next.Task.Phase), Variables: variables, Steps: next.Task.steps}
	wanted.Seconds = math.Ceil(next.Task.seconds)
	if seen := s.manifest.Observation; seen != nil {
		wanted.Seconds = math.Ceil(float64(wanted.Steps) * seen.StepNanos / 1e9)
		wanted.Steps *= seen.Pattern.JobSteps
	}
	return &handOver{wanted, earlier}
}

func (s *launcher) announce(number int, p purpose) {
	if !s.hasWarned {
		fmt.Fprint(s.Progress, caution)
		s.hasWarned = true
	}
	fmt.Fprintf(s.Progress, "Launch %d: the %s.\n", number, p.describe())
}

// variableKeys names the variables without which a rank cannot take part.
func (o *Options) variableKeys() []string {
	keys := []string{tunerlib.Key, profilerKey, settings.Plan.Key, settings.Fingerprint.Key}
	if o.BaseTuner != "" {
		keys = append(keys, settings.BaseTuner.Key)
	}
	return keys
}

// variables returns what a launch needs in its environment.
func (s *launcher) variables(number int, next order) ([]string, error) {
	planPath, err := filepath.Abs(filepath.Join(s.launchDir(number), planName))
	if err != nil {
		return nil, err
	}
	var variables []string
	values := []string{s.Plugin, s.Plugin, planPath, trial.Pin(next.Task.plan.Encode()), s.BaseTuner}
	for i, key := range s.variableKeys() {
		variables = append(variables, key+"="+values[i])
	}
	return append(variables, next.Settings...), nil
}

// DisplacedProfiler returns a warning if the environment names a profiler that ours will take the place of.
func DisplacedProfiler() []string {
	value := os.Getenv(profilerKey)
	if value == "" || value == "none" || launch.IsOurs(value) {
		return nil
	}
	return []string{fmt.Sprintf("%s=%s is not loaded while tuning", profilerKey, value)}
}
