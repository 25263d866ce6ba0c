package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gotuner/config"
	"gotuner/internal/job/text/plural"
	"gotuner/internal/measure/launch"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/outdir"
	"gotuner/internal/measure/sweep"
	"gotuner/internal/preflight/ncclconf"
	"gotuner/internal/preflight/probe"
)

func sweepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sweep --out DIR [flags] [-- LAUNCHER...]",
		Short: "Measure a cluster with nccl-tests, and write verified rules",
		Long: `Run your nccl-tests binaries through your launcher, forcing candidates through the plugin. Then
verify the rules on fresh launches, and leave nccl_tuner.conf, report.html and the logs in DIR.
After Ctrl-C, the same command resumes. If the result is inconclusive, the exit status is 1, and the
same command measures more.`,
		Example: `  gotuner sweep --tests ~/nccl-tests/build --out h100-2n -- srun -N 2 --ntasks-per-node 8
  gotuner sweep --tests ~/nccl-tests/build --out one-node --test-args '-g 8' --collectives allreduce --channels 8,16
  gotuner sweep --tests ~/nccl-tests/build --out for-my-job --workload stats --budget 20m -- mpirun -np 16`,
		Args: launcherArgs,
	}
	flags := addSweepFlags(cmd)
	return withAction(cmd, func(c console, launcher []string) error {
		options, err := flags.resolve(c, launcher)
		if err != nil {
			return err
		}
		if !cmd.Flags().Changed("repeats") {
			options.Repeats = 0
		}
		if flags.dryRun {
			return printCommands(c, options)
		}
		return runSweep(c, options)
	})
}

type sweepFlags struct {
	request  sweep.Request
	options  sweep.Options
	testArgs []string
	workload string
	dryRun   bool
}

func addSweepFlags(cmd *cobra.Command) *sweepFlags {
	f := &sweepFlags{}
	request, options, flags := &f.request, &f.options, cmd.Flags()
	flags.StringVarP(&options.Dir, "out", "o", "", "the `folder` for the rules, the report and the logs (required)")
	flags.StringVar(&request.Tests, "tests", "", "the `folder` of the nccl-tests binaries (default: PATH)")
	flags.StringVar(&request.Plugin, "plugin", "",
		"the plugin's `path` on the ranks (default: the one installed with this command)")
	flags.StringArrayVar(&f.testArgs, "test-args", nil,
		"more `arguments` for nccl-tests, split at spaces, such as '-g 8 -d half'")

	addFlag(cmd, &request.Collectives, listOf(config.ParseCollective), "collectives", "list", "",
		"what to sweep (default: allreduce,allgather,reducescatter)")
	addFlag(cmd, &request.MinSize, config.ParseSize, "min-size", "size", "1K", "the smallest message")
	addFlag(cmd, &request.MaxSize, config.ParseSize, "max-size", "size", "1G", "the largest message")
	flags.Uint64Var(&request.Factor, "factor", 2, "the ratio between one size and the next")
	flags.StringVar(&f.workload, "workload", "", "sweep only the collectives and sizes in this stats `folder`")
	addFlag(cmd, &options.Channels, listOf(config.ParseChannels), "channels", "list", "",
		"channel counts to try besides NCCL's own, such as 8,16")

	flags.IntVar(&options.Repeats, "repeats", sweep.DefaultRepeats,
		"the most launches that count for one candidate; unless this is given, up to 15 while the verdict is open")
	addMinGainFlag(cmd, &options.MinGain)
	addFlag(cmd, &options.Timeout, parseDuration, "timeout", "duration", "10m", "when to end a launch that hangs")
	addFlag(cmd, &options.Budget, parseDuration, "budget", "duration", "",
		"stop searching in time to finish within this")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the commands of the first round, and run nothing")

	completeWith(cmd, "collectives", collectiveNames()...)
	must(cmd.MarkFlagRequired("out"))
	for _, sizeFlag := range []string{"min-size", "max-size", "factor"} {
		cmd.MarkFlagsMutuallyExclusive("workload", sizeFlag)
	}
	return f
}

func (f *sweepFlags) resolve(c console, launcher []string) (options *sweep.Options, err error) {
	f.request.Launcher = launcher
	f.request.TestArgs = strings.Fields(strings.Join(f.testArgs, " "))
	if err := f.request.Check(); err != nil {
		return nil, misuse{err}
	}
	options = &f.options
	if options.Repeats < 1 {
		return nil, misusef("--repeats must be at least 1")
	}
	options.Channels = slices.DeleteFunc(options.Channels, func(count uint8) bool { return count == 0 })
	options.Progress = c.err
	options.Run = launch.RunAfterQueue
	options.Now = time.Now
	if f.workload != "" {
		if options.Workload, err = readStats(c, f.workload); err != nil {
			return nil, err
		}
	}
	options.Plan, err = f.request.Plan(options.Workload)
	return options, err
}

func printCommands(c console, options *sweep.Options) error {
	commands := sweep.Commands(options)
	return c.print(map[string]any{"commands": commands}, func(w io.Writer) {
		for _, argv := range commands {
			fmt.Fprintln(w, launch.Quote(argv))
		}
		fmt.Fprintln(w, "# Candidates that NCCL does not offer are left out. Later launches depend on the results.")
	})
}

func runSweep(c console, options *sweep.Options) error {
	missing, err := options.DropMissingBenchmarks()
	if err != nil {
		return err
	}
	if missing != nil {
		printWarnings(c, []string{"not swept, because the benchmark is missing: " + strings.Join(missing, ", ")})
	}
	ncclconf.Apply()
	for _, key := range probe.NCCLKeys {
		if os.Getenv(key) != "" {
			printWarnings(c, []string{key + " is set, so NCCL's default and the candidates are limited to it"})
		}
	}
	ctx, stop := untilInterrupted()
	defer stop()
	outcome, err := sweep.Run(ctx, options)
	if err != nil {
		return err
	}
	fmt.Fprintf(c.err, "%s to search, where the full grid takes %d, and %d to verify.\n",
		plural.Count(outcome.SearchLaunches, "launch"), outcome.GridLaunches, outcome.VerifyLaunches)
	reportPath := filepath.Join(options.Dir, outdir.ReportName)
	if err := deliver(c, outcome.Result, outcome.Inventory, outcome.RulesPath, reportPath); err != nil {
		return err
	}
	if outcome.Verdict == optimize.Inconclusive {
		return errReported
	}
	return nil
}
