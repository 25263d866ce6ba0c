package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"gotuner/internal/launch"
	"gotuner/internal/preflight/probe"
	"gotuner/internal/preflight/selftest"
)

func selftestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "selftest [flags] [-- LAUNCHER...]",
		Short: "Check that every rank would load the same tuner and rules",
		Long: "Start a worker on every rank through your launcher. " +
			"Each reads nccl.conf, loads the plugin as NCCL would,\n" +
			"and reports back on its output. No GPU is needed. Forward variables exactly as your job does.\n" +
			"Every rank must have this shell's pin, or else the rules and fallback that this shell names.",
		Example: "  gotuner selftest\n" +
			"  gotuner run tuned -- gotuner selftest -- mpirun -np 16\n" +
			"  gotuner selftest --filter=Rules -- srun -N 64\n" +
			"  gotuner selftest -- torchrun --nproc-per-node 8 --no-python",
		Args: launcherArgs,
	}
	var selection selftest.Selection
	flags := cmd.Flags()
	flags.StringVar(&selection.Filter, "filter", "", "run the checks whose name contains `Text`; -A,B excludes")
	flags.BoolVar(&selection.ExcludePerf, "exclude-perf-tests", false, "leave out the Perf checks")
	flags.BoolVar(&selection.OnlyPerf, "only-perf-tests", false, "run only the Perf checks")
	timeout := addDurationFlag(cmd, "timeout", "2m", "how long to wait for all ranks")
	ranks := flags.Uint("ranks", 0, "how many ranks must report (default: as the launcher says)")
	worker := flags.String("worker", "", "the `path` of gotuner on the ranks (default: this program's)")

	return withAction(cmd, func(c console, launcher []string) error {
		checks, err := selftest.Select(selection)
		if err != nil {
			return misuse{err}
		}
		if *worker == "" {
			*worker, err = os.Executable()
			if err != nil {
				return err
			}
		}
		argv := workerArgv(launcher, *worker, checks, *timeout)
		ctx, stop := untilInterrupted()
		defer stop()
		job, err := selftest.Gather(ctx, selftest.ReadShell(launcher), argv, int(*ranks), *timeout)
		if err != nil {
			return err
		}
		summary := selftest.Summarize(job, selftest.Judge(job, checks))
		return c.report(summary, summary.Failed > 0, summary.Print)
	})
}

const workerName = "selftest-worker"

// workerArgv returns the command that starts a worker on each rank.
func workerArgv(launcher []string, program string, checks []selftest.Check, timeout time.Duration) []string {
	timeCalls := slices.ContainsFunc(checks, func(check selftest.Check) bool { return check.Perf })
	// The probe gives up first, so that its worker can still say so.
	probeTimeout := timeout * 3 / 4
	return launch.Through(launcher, []string{
		program, workerName,
		fmt.Sprint("--alone=", len(launcher) == 0),
		fmt.Sprint("--time-calls=", timeCalls),
		fmt.Sprint("--timeout=", probeTimeout),
	})
}

// workerCommand runs on each rank. Given the job's size, it is the child that loads the library.
func workerCommand() *cobra.Command {
	cmd := &cobra.Command{Use: workerName, Hidden: true, Args: cobra.MaximumNArgs(1)}
	alone := cmd.Flags().Bool("alone", false, "there is no launcher")
	timeCalls := cmd.Flags().Bool("time-calls", true, "measure the time per call")
	timeout := cmd.Flags().Duration("timeout", time.Minute, "how long the library may take")
	return withAction(cmd, func(c console, args []string) error {
		if len(args) == 1 {
			return printFindings(c, args[0], *timeCalls)
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		probeCommand := []string{self, workerName, fmt.Sprint("--time-calls=", *timeCalls)}
		return selftest.Work(cmd.Context(), c.out, probeCommand, *alone, *timeout)
	})
}

func printFindings(c console, jobSize string, timeCalls bool) error {
	ranks, err := strconv.Atoi(jobSize)
	if err != nil {
		return misuse{err}
	}
	findings := probe.Run(ranks, timeCalls)
	fmt.Fprintln(c.out) // a foreign library may have left a line unfinished
	return json.NewEncoder(c.out).Encode(findings)
}
