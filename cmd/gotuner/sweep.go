package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"gotuner/internal/launch"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/sweep"
	"gotuner/internal/preflight/probe"
	"gotuner/internal/text/plural"
)

func sweepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sweep --out DIR [flags] [-- LAUNCHER...]",
		Short: "Measure a cluster with nccl-tests, and write verified rules",
		Long: `Run your nccl-tests binaries through your launcher, forcing candidates through the plugin. Then
verify the rules on fresh launches, and leave nccl_tuner.conf, report.html and the logs in DIR.
After Ctrl-C, the same command resumes. If the result is inconclusive, the exit status is 1, and the
same command measures more. With --workload, it sweeps each of the job's communicator shapes that
can be cut from the launcher's nodes, and writes one file for them all.`,
		Example: `  gotuner sweep --tests ~/nccl-tests/build --out h100-2n -- srun -N 2 --ntasks-per-node 8
  gotuner sweep --tests ~/nccl-tests/build --out one-node --test-args '-g 8' --collectives allreduce --channels 8,16
  gotuner sweep --tests ~/nccl-tests/build --out for-my-job --workload stats --budget 20m -- mpirun -np 16`,
		Args: launcherArgs,
	}
	flags := addSweepFlags(cmd)
	must(cmd.MarkFlagRequired("out"))
	return withAction(cmd, func(c console, launcher []string) error {
		options, err := flags.resolve(c, launcher)
		if err != nil {
			return err
		}
		if flags.dryRun {
			return printCommands(c, sweep.Commands(options),
				"Candidates that NCCL does not offer are left out. Later launches depend on the results.")
		}
		return runSweep(c, options)
	})
}

func printCommands(c console, commands [][]string, note string) error {
	return c.print(map[string]any{"commands": commands}, func(w io.Writer) {
		for _, argv := range commands {
			fmt.Fprintln(w, launch.Quote(argv))
		}
		fmt.Fprintln(w, "#", note)
	})
}

// checkBeforeLaunching drops the benchmarks that are missing, and warns of what limits the others.
func checkBeforeLaunching(c console, options *sweep.Options) error {
	if err := options.DropMissingBenchmarks(); err != nil {
		return err
	}
	if missing := options.Missing; missing != nil {
		printWarnings(c, []string{"not measured, because the benchmark is missing: " + strings.Join(missing, ", ")})
	}
	for _, key := range probe.NCCLKeys {
		if os.Getenv(key) != "" {
			printWarnings(c, []string{key + " is set, so NCCL's default and the candidates are limited to it"})
		}
	}
	return nil
}

func runSweep(c console, options *sweep.Options) error {
	if err := checkBeforeLaunching(c, options); err != nil {
		return err
	}
	ctx, stop := untilInterrupted()
	defer stop()
	outcome, err := sweep.Run(ctx, options)
	if err != nil {
		return err
	}
	fmt.Fprintf(c.err, "%s to search, where the full grid takes %d, and %d to verify.\n",
		plural.Count(outcome.SearchLaunches, "launch"), outcome.GridLaunches, outcome.VerifyLaunches)
	reportPath := filepath.Join(options.Dir, experiment.ReportName)
	if err := deliver(c, outcome.Result, outcome.Inventory, outcome.RulesPath, reportPath); err != nil {
		return err
	}
	if outcome.Verdict == estimate.Inconclusive {
		return errReported
	}
	return nil
}
