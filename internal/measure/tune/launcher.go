package tune

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"gotuner/internal/job/settings"
	"gotuner/internal/job/trial"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/launch"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
)

// A task is the plan that an order launches the job under.
type task struct {
	purpose
	plan trial.Plan
	// steps is about how many the job must make, from its start.
	steps int
	// seconds is how long an observation must run at least, or 0 if that is unknown.
	seconds float64
	// hasEnough says whether the launch may end.
	hasEnough func(l *launchResult) bool
	// revise, unless it is nil, returns a plan for a job that can be steered, by what hasEnough saw last. Unless one is
	// due, it returns nil while the present one will do. Such a plan is short, in case this command dies.
	revise func(isDue bool) *trial.Plan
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
	// running is the job that the next order can join, or nil.
	running *runningJob
}

// A handOver ends a run of the command that has no job to launch.
type handOver struct {
	report.NextLaunch
	earlier history
}

func (*handOver) Error() string { return "the user is to launch the job" }

// Launch runs the job under an order until it has enough steps. If it can, it gives the order to the job that is
// running, and leaves that running for the next.
func (s *launcher) Launch(
	ctx context.Context, next order, allowed experiment.Allowance, earlier []*launchResult,
) (*launchResult, error) {
	if s.Command == nil {
		return nil, s.handOver(next, earlier)
	}
	if s.running != nil {
		if l, err := s.join(ctx, next, allowed); !errors.Is(err, errCannotJoin) {
			return l, err
		}
		s.endJob()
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
	watching := s.newMonitor(book, next)
	if next.Task.Phase != observing {
		watching.lastStep = s.manifest.Observation.plannedSteps(book.blank.plan)
	}
	dir := s.launchDir(book.blank.Launch)
	job := &Job{Command: s.Command, Timeout: s.Timeout, Budget: allowed.Left, Poll: watching.poll}
	job.Records, job.Output = filepath.Join(dir, trial.RecordsFolder), book.blank.outputPath
	if job.Variables, err = s.variables(dir, book.blank.pin, next.Settings); err != nil {
		return nil, err
	}
	s.announce(book.blank.entry)
	if !s.Steers {
		return s.conclude(ctx, book, watching.complete(s.Options.Launch(ctx, job)))
	}
	if s.running, err = s.newRunningJob(book.blank.Launch, book.blank.plan, next.Settings); err != nil {
		return nil, err
	}
	s.running.process = start(ctx, job)
	return s.follow(ctx, watching, next, allowed)
}

func (s *launcher) newMonitor(book *logbook, next order) *monitor {
	return &monitor{book: book, hasEnough: s.watcher(next), waiting: s.waiting()}
}

// conclude stores how an entry ended, and reads the rest of its records.
func (s *launcher) conclude(ctx context.Context, book *logbook, ending Ending) (*launchResult, error) {
	stored := &s.manifest.Launches[book.blank.number-1].Ending
	*stored = ending
	if err := s.folder.Save(); err != nil {
		return nil, err
	}
	switch {
	case s.KeepsRunning && s.running.hasExited():
		return nil, errJobEnded
	case ending.Kind == Interrupted:
		return nil, errInterrupted
	case ending.Kind == NotStarted:
		return nil, errors.New(ending.Problem)
	case ending.isFailure():
		fmt.Fprintf(s.Progress, "  It FAILED: %s; see %s\n", ending.Problem, book.blank.outputPath)
	case ending.Kind == Finished:
		fmt.Fprintln(s.Progress, "  The job ended by itself.")
	}
	l, err := book.finish(ctx, ending, s.waiting(), true)
	if err != nil || s.running == nil || ending.isFailure() || l.Phase == observing {
		return l, err
	}
	l.allSteps = 1
	if l.steps != nil {
		l.allSteps += l.steps[len(l.steps)-1].index
	}
	stored.Steps, l.Ending.Steps = l.allSteps, l.allSteps
	return l, s.folder.Save()
}

// handOver prepares a launch for the user to make. If the last one has left no trace yet, that is still the next.
func (s *launcher) handOver(next order, earlier history) error {
	var l *launchResult
	if last := len(earlier) - 1; last >= 0 && earlier[last].Ending.Kind == Unknown && !earlier[last].hasTraces {
		// Its folder stays as it is, because its traces may only be late.
		fmt.Fprintln(s.Progress, "The last launch has written no trace yet. If it has run:", forwardAndShare)
		l, earlier = earlier[last], earlier[:last]
	} else {
		number, err := s.prepare(next.Task)
		if err != nil {
			return err
		}
		if l, err = s.readEntry(number); err != nil {
			return err
		}
	}
	s.announce(l.entry)
	variables, err := s.variables(s.launchDir(l.Launch), l.pin, next.Settings)
	if err != nil {
		return err
	}
	wanted := report.NextLaunch{Phase: string(l.Phase), Variables: variables, Steps: next.Task.steps}
	wanted.Seconds = math.Ceil(next.Task.seconds)
	if seen := s.manifest.Observation; seen != nil {
		wanted.Seconds = math.Ceil(float64(wanted.Steps) * seen.StepNanos / 1e9)
		wanted.Steps *= seen.Pattern.JobSteps
	}
	return &handOver{wanted, earlier}
}

func (s *launcher) announce(e entry) {
	if !s.hasWarned && !s.KeepsRunning {
		fmt.Fprint(s.Progress, caution)
		s.hasWarned = true
	}
	if e.Joins {
		fmt.Fprintf(s.Progress, "Launch %d goes on with the %s.\n", e.Launch, e.describe())
	} else {
		fmt.Fprintf(s.Progress, "Launch %d: the %s.\n", e.Launch, e.describe())
	}
}

// VariableKeys names the variables without which a rank cannot take part.
func (o *Options) VariableKeys() []string {
	keys := []string{tunerlib.Key, tunerlib.ProfilerKey, settings.Plan.Key, settings.Fingerprint.Key}
	if o.BaseTuner != "" {
		keys = append(keys, settings.BaseTuner.Key)
	}
	return keys
}

// variables returns what a launch needs in its environment.
func (o *Options) variables(launchDir, pin string, settings []string) ([]string, error) {
	planPath, err := filepath.Abs(filepath.Join(launchDir, planName))
	if err != nil {
		return nil, err
	}
	var variables []string
	values := []string{o.Plugin, o.Plugin, planPath, pin, o.BaseTuner}
	for i, key := range o.VariableKeys() {
		variables = append(variables, key+"="+values[i])
	}
	for _, key := range slices.Sorted(maps.Keys(o.Settings)) {
		variables = append(variables, key+"="+o.Settings[key])
	}
	return append(variables, settings...), nil
}

// DisplacedProfiler returns a warning if the environment names a profiler that ours will take the place of.
func DisplacedProfiler() []string {
	value := os.Getenv(tunerlib.ProfilerKey)
	if value == "" || value == "none" || launch.IsOurs(value) {
		return nil
	}
	return []string{fmt.Sprintf("%s=%s is not loaded while tuning", tunerlib.ProfilerKey, value)}
}
