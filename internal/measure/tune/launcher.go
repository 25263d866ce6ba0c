package tune

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"gotuner/internal/job/settings"
	"gotuner/internal/job/trial"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/launch"
	"gotuner/internal/text/plural"
)

const (
	profilerKey = "NCCL_PROFILER_PLUGIN"
	// connectAtInit makes NCCL connect every algorithm at the start. Otherwise an estimate on one rank could be an
	// algorithm's first use, and wait for ranks that never join it.
	connectAtInit = "NCCL_RUNTIME_CONNECT=0"

	// progressPause is the least time between two lines about the same launch.
	progressPause = 5 * time.Second
)

const caution = `The job will be started and stopped several times, so keep its checkpoints and logs apart from a
real run's. Other algorithms round differently, and can take more GPU memory.
`

// A NextLaunch is a launch that the user is to make.
type NextLaunch struct {
	Phase     string   `json:"phase"`
	Variables []string `json:"variables"` // KEY=value
}

// variableKeys names the variables without which a rank cannot take part.
func (t *tuner) variableKeys() []string {
	keys := []string{tunerlib.Key, profilerKey, settings.Plan.Key, settings.Fingerprint.Key}
	if t.BaseTuner != "" {
		keys = append(keys, settings.BaseTuner.Key)
	}
	return keys
}

// variables returns what a launch needs in its environment.
func (t *tuner) variables(number int, next *order) ([]string, error) {
	planPath, err := filepath.Abs(filepath.Join(t.launchDir(number), planName))
	if err != nil {
		return nil, err
	}
	var variables []string
	values := []string{t.Plugin, t.Plugin, planPath, trial.Pin(next.plan.Encode()), t.BaseTuner}
	for i, key := range t.variableKeys() {
		variables = append(variables, key+"="+values[i])
	}
	if next.phase != observing && t.manifest.Observation.HasEstimates {
		variables = append(variables, connectAtInit)
	}
	return variables, nil
}

func (t *tuner) announce(number int, next *order) {
	if !t.hasWarned {
		fmt.Fprint(t.Progress, caution)
		t.hasWarned = true
	}
	fmt.Fprintf(t.Progress, "Launch %d: the %s.\n", number, next.phase.noun())
}

// handOver prepares a launch for the user to make. If the last one has left no trace yet, that is still the next.
func (t *tuner) handOver(next *order) (result *Result, err error) {
	var number int
	last := len(t.launches) - 1
	if last >= 0 && t.launches[last].Ending.Kind == Unknown && !t.launches[last].hasTraces {
		// Its folder stays as it is, because its traces may only be late.
		fmt.Fprintln(t.Progress, "The last launch has written no trace yet. If it has run:", forwardAndShare)
		number, next = t.launches[last].number, &order{phase: t.launches[last].Phase, plan: t.launches[last].plan}
		t.launches = t.launches[:last]
	} else if number, err = t.prepare(next); err != nil {
		return nil, err
	}
	t.announce(number, next)
	result = t.newResult(nil)
	result.NextLaunch = &NextLaunch{Phase: string(next.phase)}
	result.NextLaunch.Variables, err = t.variables(number, next)
	return result, err
}

// launch runs the job until it has enough steps, and adds what it did to the launches.
func (t *tuner) launch(ctx context.Context, next *order) error {
	left := t.timeFor(next.phase)
	if left <= 0 {
		t.cutShort[next.phase] = true
		return nil
	}
	number, err := t.prepare(next)
	if err != nil {
		return err
	}
	dir := t.launchDir(number)
	book, err := t.openLogbook(number)
	if err != nil {
		return err
	}
	watching := &monitor{book: book, hasEnough: t.watcher(next), waiting: t.waiting()}
	job := &Job{Command: t.Command, Timeout: t.Timeout, Budget: left, Poll: watching.poll}
	job.Records, job.Output = filepath.Join(dir, trial.RecordsFolder), filepath.Join(dir, outputName)
	if job.Variables, err = t.variables(number, next); err != nil {
		return err
	}
	t.announce(number, next)

	ending := t.Launch(ctx, job)
	ending.ProvenUntil = watching.provenUntil
	if watching.hasGivenUp && ending.Kind == Enough {
		ending.Kind = Unproven
	}
	t.manifest.Launches[number-1].Ending = ending
	if err := t.saveManifest(); err != nil {
		return err
	}
	switch ending.Kind {
	case Interrupted:
		return errInterrupted
	case NotStarted:
		return errors.New(ending.Problem)
	case OutOfTime:
		t.cutShort[next.phase] = true
	case Crashed, Hung:
		fmt.Fprintf(t.Progress, "  It FAILED: %s; see %s\n", ending.Problem, job.Output)
	case Finished:
		fmt.Fprintln(t.Progress, "  The job ended by itself.")
	}
	return t.addLaunch(ctx, book, ending, true)
}

func (t *tuner) waiting() waiting { return waiting{patience: t.Patience, progress: t.Progress} }

// addLaunch reads the rest of a launch's records. It waits for late ones only where they could change the result.
func (t *tuner) addLaunch(ctx context.Context, book *logbook, ending Ending, hasJustEnded bool) error {
	wait := t.waiting()
	switch ending.Kind {
	case Enough, Unproven, OutOfTime, Interrupted, NotStarted:
		wait.patience = 0
	case Crashed, Hung:
		// An observation that failed has no candidate to blame.
		hasJustEnded = hasJustEnded && book.blank.Phase != observing
	}
	files, err := wait.awaitRecords(ctx, book, hasJustEnded)
	if err != nil {
		return err
	}
	t.launches = append(t.launches, book.conclude(files, ending))
	return nil
}

// timeFor returns how long a phase may still take. The search leaves the confirmation up to half of the budget.
func (t *tuner) timeFor(p phase) time.Duration {
	if t.deadline.IsZero() {
		return noLimit
	}
	left := time.Until(t.deadline)
	if p != searching {
		return left
	}
	return left - min(t.Budget/2, t.confirmTime())
}

// confirmTime estimates how long the confirmation will take, with the job's start.
func (t *tuner) confirmTime() time.Duration {
	// About a third of its steps are lost at the switches.
	const stepsPerUsed = 1.5
	wanted := t.reviewConfirmation(&proposal{}, nil).wantedSteps
	start := t.manifest.Launches[t.manifest.Discarded].Ending.Took
	return start + time.Duration(stepsPerUsed*float64(wanted)*t.manifest.Observation.StepNanos)
}

// watcher returns the test of whether a running launch has enough steps. It also shows the progress.
func (t *tuner) watcher(next *order) func(*launched) bool {
	var first, shown time.Time
	var firstProgress float64
	return func(l *launched) bool {
		enough, progress := next.hasEnough(l)
		if first.IsZero() || l.steps == nil {
			first, shown, firstProgress = time.Now(), time.Now(), progress
		}
		if !enough && progress > firstProgress && time.Since(shown) >= max(progressPause, time.Since(first)/10) {
			shown = time.Now()
			left := time.Duration(float64(time.Since(first)) * (1 - progress) / (progress - firstProgress))
			fmt.Fprintf(t.Progress, "  %s, %.0f%%; about %s left\n", plural.Count(l.allSteps, "step"), 100*progress,
				t.withLaterPhases(next.phase, left).Round(time.Second))
		}
		return enough || l.captures != nil
	}
}

func (t *tuner) withLaterPhases(p phase, left time.Duration) time.Duration {
	if p == searching {
		left += t.confirmTime()
	}
	return min(left, t.timeFor(confirming))
}

func (t *tuner) showObservation(seen *observation) {
	step := time.Duration(seen.StepNanos)
	fmt.Fprintf(t.Progress, "  All ranks agree. A step takes %.1f ms, with collectives running in %.0f%% of it.\n",
		seen.stepMillis(), 100*seen.CollectiveShare)
	searchSteps := 0
	if t.Given == nil {
		searchSteps = t.wantedSearchSteps(t.allCandidates(), seen.Scatter)
	}
	left := t.withLaterPhases(searching, step*time.Duration(searchSteps))
	fmt.Fprintf(t.Progress, "  Steps vary by %.1f%%; about %s left.\n", 100*seen.Scatter, left.Round(time.Second))
}

// DisplacedProfiler returns a warning if the environment names a profiler that ours will take the place of.
func DisplacedProfiler() []string {
	value := os.Getenv(profilerKey)
	if value == "" || value == "none" || launch.IsOurs(value) {
		return nil
	}
	return []string{fmt.Sprintf("%s=%s is not loaded while tuning", profilerKey, value)}
}
