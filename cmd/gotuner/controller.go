package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"gotuner/internal/control"
	"gotuner/internal/control/desk"
	"gotuner/internal/launch"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/tune"
)

// longestFarewell is how long a controller may outlive its job, even if the folder stands still.
const longestFarewell = 3 * time.Second

// A controllerTask is what a controller's own process is told on its stdin.
type controllerTask struct {
	// Options are nil for a job that is not tuned.
	Options *tune.Options
	// Invocation is the command line that began it.
	Invocation []string
	// JobPID and Companion are those of a real run. Otherwise it waits for the user's launch, for at most LongestWait.
	JobPID      int
	Companion   *control.Companion
	LongestWait time.Duration
	// IsDetached says that its parent has gone, so that it is no child of the job.
	IsDetached bool
}

func (t controllerTask) start(stderr *os.File) error {
	input, err := json.Marshal(t)
	if err != nil {
		return err
	}
	// Beside a job it gets the same signals, which tell it why the job has ended.
	attributes := &syscall.SysProcAttr{Setsid: t.JobPID == 0}
	cmd, err := launch.StartBeside([]string{"controller"}, input, stderr, attributes)
	if err != nil || t.IsDetached {
		return err
	}
	return cmd.Wait()
}

func controllerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:    "controller",
		Short:  "Steer a job for gotuner tune or run --live",
		Hidden: true,
		Args:   cobra.NoArgs,
	}
	return withAction(cmd, func(c console, _ []string) error {
		var task controllerTask
		if err := json.NewDecoder(os.Stdin).Decode(&task); err != nil {
			return err
		}
		if !task.IsDetached {
			task.IsDetached = true
			return task.start(os.Stderr)
		}

		reportReady := func() { os.Stdout.Close() }
		if task.JobPID != 0 {
			reportReady()
			task.accompany(c)
			return nil
		}
		ctx, stop := untilInterrupted()
		defer stop()
		showProgress(task.Options, c.err, task.Invocation)
		return tune.AwaitLaunch(ctx, task.Options, task.LongestWait, reportReady)
	})
}

// markedLines tells our lines from a real run's own.
func markedLines(to io.Writer) io.Writer {
	return &launch.Lines{Each: func(line []byte) { fmt.Fprintf(to, "gotuner: %s\n", line) }}
}

func (t controllerTask) accompany(c console) {
	running, end := context.WithCancelCause(context.Background())
	go func() {
		ending := tune.Ending{Kind: tune.Ended}
		if launch.AwaitExit(t.JobPID) {
			ending.Kind = tune.Interrupted
		}
		end(ending)
		time.Sleep(longestFarewell)
		os.Exit(exitFailure)
	}()

	marked := markedLines(c.err)
	if t.Options == nil {
		t.Companion.Progress = marked
		t.Companion.Accompany(running, func(ctx context.Context, controller *control.Controller) error {
			return controller.KeepApplied(ctx, marked, func(desk.Request) bool { return false })
		})
		return
	}

	// The job has the terminal, so no line is updated in place.
	progress := showProgress(t.Options, marked, t.Invocation)
	deliver := func(result *report.Tuning) error {
		err := deliverTuning(console{out: progress, err: progress}, result, t.Options, t.Invocation)
		if errors.Is(err, errReported) {
			return nil
		}
		return err
	}
	t.Companion.Progress, t.Companion.OnStatus = progress, t.Options.OnStatus
	t.Companion.Accompany(running, func(ctx context.Context, controller *control.Controller) error {
		return t.Options.SteerRealRun(ctx, controller, deliver)
	})
}

// becomeRealRun leaves a controller beside the job. It returns only if the job cannot be started.
func becomeRealRun(c console, options *tune.Options, environment []string) error {
	if err := options.Check(); err != nil {
		return err
	}
	options.Progress = markedLines(c.err)
	variables, companion := options.PrepareRealRun()
	leaveCompanion(c, companion, options)
	return launch.Become(options.Command, environment, variables)
}

// leaveCompanion starts the controller of the job that this process is about to become, unless the companion is nil.
func leaveCompanion(c console, companion *control.Companion, options *tune.Options) {
	if companion == nil {
		return
	}
	if info, err := os.Stat(companion.Dir); err == nil && info.Mode()&0o002 != 0 {
		fmt.Fprintf(markedLines(c.err), "warning: anyone can write to %s, and so can steer this job\n", companion.Dir)
	}
	task := controllerTask{Options: options, Invocation: os.Args, JobPID: os.Getpid(), Companion: companion}
	if err := task.start(os.Stderr); err != nil {
		fmt.Fprintln(markedLines(c.err), "The job keeps its rules, because its controller did not start:", err)
	}
}

// leaveController starts one that waits for the user's launch.
func leaveController(options *tune.Options, longestWait time.Duration) error {
	log, err := os.OpenFile(filepath.Join(options.Dir, "controller.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer log.Close()
	return controllerTask{Options: options, Invocation: os.Args, LongestWait: longestWait, IsDetached: true}.start(log)
}
