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

	"gotuner/internal/launch"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/tune"
)

// longestFarewell is how long a controller may outlive its job, even if the folder stands still.
const longestFarewell = 3 * time.Second

// A controllerTask is what a controller's own process is told on its stdin.
type controllerTask struct {
	Options *tune.Options
	// Invocation is the command line that began it.
	Invocation []string
	// JobPID and Owner are those of a real run. Otherwise it waits for the user's launch, for at most LongestWait.
	JobPID      int
	Owner       string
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
	cmd := &cobra.Command{Use: "controller", Short: "Steer a job for gotuner tune", Hidden: true, Args: cobra.NoArgs}
	return withAction(cmd, func(c console, _ []string) error {
		var task controllerTask
		if err := json.NewDecoder(os.Stdin).Decode(&task); err != nil {
			return err
		}
		if !task.IsDetached {
			task.IsDetached = true
			return task.start(os.Stderr)
		}

		task.Options.World, task.Options.Progress = tune.RealWorld{}, c.err
		reportReady := func() { os.Stdout.Close() }
		if task.JobPID != 0 {
			reportReady()
			task.accompany(c)
			return nil
		}
		ctx, stop := untilInterrupted()
		defer stop()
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
	t.Options.Progress = marked
	tune.Accompany(running, t.Options, t.Owner, func(result *report.Tuning) error {
		err := deliverTuning(console{out: marked, err: marked}, result, t.Options, t.Invocation)
		if errors.Is(err, errReported) {
			return nil
		}
		return err
	})
}

// becomeRealRun leaves a controller beside the job. It returns only if the job cannot be started.
func becomeRealRun(c console, options *tune.Options, environment []string) error {
	if err := options.Check(); err != nil {
		return err
	}
	options.Progress = markedLines(c.err)
	variables, owner := options.PrepareRealRun()
	if owner != "" {
		task := controllerTask{Options: options, Invocation: os.Args, JobPID: os.Getpid(), Owner: owner}
		if err := task.start(os.Stderr); err != nil {
			fmt.Fprintln(options.Progress, "The job runs untuned, because its controller did not start:", err)
		}
	}
	return launch.Become(options.Command, environment, variables)
}

// leaveController starts one that waits for the user's launch.
func leaveController(options *tune.Options, longestWait time.Duration) error {
	log, err := os.OpenFile(filepath.Join(options.Dir, "controller.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer log.Close()
	return controllerTask{Options: options, LongestWait: longestWait, IsDetached: true}.start(log)
}
