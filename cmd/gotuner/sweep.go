package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gotuner/config"
	"gotuner/internal/job/text/plural"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/measure/launch"
	"gotuner/internal/measure/sweep"
	"gotuner/internal/preflight/ncclconf"
	"gotuner/internal/preflight/probe"
)

// sweepFlags holds what must be worked out before it becomes part of the sweep's options.
type sweepFlags struct {
	collectives []config.Collective
	track       sweep.Track
	workload    string
}

func sweepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sweep --out DIR [flags] [-- LAUNCHER...]",
		Short: "Measure a cluster with nccl-tests, and write verified rules",
		Long: "Run your nccl-tests binaries through your launcher, forcing candidates through the plugin. Then optimize, verify\n" +
			"the rules on fresh launches, and leave " + sweep.RuleFileName + ", " + sweep.ReportName + " and the logs in DIR.\n" +
			"After Ctrl-C, the same command resumes.",
		Example: "  gotuner sweep --tests ~/nccl-tests/build --out h100-2n -- srun -N 2 --ntasks-per-node 8\n" +
			"  gotuner sweep --tests ~/nccl-tests/build --out one-node --test-args '-g 8' --collectives allreduce --channels 8,16\n" +
			"  gotuner sweep --tests ~/nccl-tests/build --out for-my-job --workload stats --budget 20m -- mpirun -np 16",
		Args: launcherArgs,
	}
	options, f, flags := &sweep.Options{Run: launch.Run}, &sweepFlags{}, cmd.Flags()
	flags.StringVarP(&options.Dir, "out", "o", "", "the `folder` for the rules, the report and the logs (required)")
	flags.StringVar(&options.Tests, "tests", "", "the `folder` of the nccl-tests binaries (default: PATH)")
	flags.StringVar(&options.Plugin, "plugin", "", "the plugin's `path` on the ranks (default: the one installed with this command)")
	flags.StringVar(&f.workload, "workload", "", "sweep only the collectives and sizes in this stats `folder`")
	flags.IntVar(&options.Repeats, "repeats", 5, "the most launches for one candidate")
	flags.Uint64Var(&f.track.Factor, "factor", 2, "the ratio between one size and the next")
	addFlag(cmd, &f.track.Min, config.ParseSize, "min-size", "size", "1K", "the smallest message")
	addFlag(cmd, &f.track.Max, config.ParseSize, "max-size", "size", "1G", "the largest message")
	addFlag(cmd, &f.collectives, listOf(config.ParseCollective), "collectives", "list", "", "what to sweep (default: allreduce,allgather,reducescatter)")
	addFlag(cmd, &options.Channels, listOf(config.ParseChannels), "channels", "list", "", "channel counts to try besides NCCL's own, such as 8,16")
	testArgs := flags.StringArray("test-args", nil, "more `arguments` for nccl-tests, split at spaces, such as '-g 8 -d half'")
	addMinGainFlag(cmd, &options.MinGain)
	timeout := addDurationFlag(cmd, "timeout", "10m", "when to end a launch that hangs")
	budget := addDurationFlag(cmd, "budget", "", "stop searching in time to finish within this")
	dryRun := flags.Bool("dry-run", false, "print the commands of the first round, and run nothing")
	completeWith(cmd, "collectives", collectiveNames()...)
	must(cmd.MarkFlagRequired("out"))
	for _, sizeFlag := range []string{"min-size", "max-size", "factor"} {
		cmd.MarkFlagsMutuallyExclusive("workload", sizeFlag)
	}

	return withAction(cmd, func(c console, launcher []string) error {
		options.Launcher, options.TestArgs = launcher, strings.Fields(strings.Join(*testArgs, " "))
		options.Timeout, options.Budget, options.Progress = *timeout, *budget, c.err
		options.Channels = slices.DeleteFunc(options.Channels, func(count uint8) bool { return count == 0 })
		if err := f.complete(c, options); err != nil {
			return err
		}
		if *dryRun {
			return printCommands(c, options)
		}
		return runSweep(c, options)
	})
}

// listOf parses a list with commas, without its repeats.
func listOf[T comparable](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) (list []T, err error) {
		for item := range strings.SplitSeq(text, ",") {
			value, err := parse(strings.TrimSpace(item))
			if err != nil {
				return nil, err
			}
			if !slices.Contains(list, value) {
				list = append(list, value)
			}
		}
		return list, nil
	}
}

func (f *sweepFlags) complete(c console, options *sweep.Options) (err error) {
	switch err := sweep.CheckTestArgs(options.TestArgs); {
	case err != nil:
		return misuse{err}
	case options.Repeats < 1 || f.track.Factor < 2:
		return misusef("--repeats must be at least 1, and --factor at least 2")
	case f.track.Min < 1 || f.track.Min > f.track.Max || f.track.Max > 1<<50:
		return misusef("the sizes must satisfy 1 <= --min-size <= --max-size <= 1P")
	}
	if options.Tests != "" {
		// A launcher may start the ranks in another directory.
		if options.Tests, err = filepath.Abs(options.Tests); err != nil {
			return err
		}
	}
	if options.Plugin, err = pluginFor(options.Plugin); err != nil {
		return err
	}
	if f.workload != "" {
		if options.Workload, err = readStats(c, f.workload); err != nil {
			return err
		}
		if f.collectives == nil {
			f.collectives = slices.Collect(config.AnyCollective.Each())
		}
		if options.Tracks = sweep.TracksFor(options.Workload, f.collectives); options.Tracks == nil {
			return errors.New("the workload has no calls to sweep")
		}
		return nil
	}
	if f.collectives == nil {
		f.collectives = []config.Collective{config.AllReduce, config.AllGather, config.ReduceScatter}
	}
	for _, f.track.Collective = range f.collectives {
		options.Tracks = append(options.Tracks, f.track)
	}
	return nil
}

// pluginFor passes over a cloud vendor's tuner in the environment, but respects a choice of ours.
func pluginFor(flag string) (string, error) {
	inherited := os.Getenv(tunerlib.Key)
	if !strings.Contains(inherited, "gotuner") {
		inherited = ""
	}
	plugin := cmp.Or(flag, inherited, launch.BundledLibrary(), tunerlib.OurName)
	if strings.Contains(plugin, "/") {
		return filepath.Abs(plugin)
	}
	return plugin, nil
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
	if err := dropMissingBenchmarks(c, options); err != nil {
		return err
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
	return deliver(c, outcome.Result, outcome.Inventory, filepath.Join(options.Dir, sweep.RuleFileName), filepath.Join(options.Dir, sweep.ReportName))
}

// dropMissingBenchmarks goes on with the benchmarks that were built. If this machine has none, a launcher's ranks still may.
func dropMissingBenchmarks(c console, options *sweep.Options) error {
	var missing []string
	built := slices.DeleteFunc(slices.Clone(options.Tracks), func(t sweep.Track) bool {
		path := filepath.Join(options.Tests, sweep.Binary(t.Collective))
		_, err := exec.LookPath(path)
		if err != nil && !slices.Contains(missing, path) {
			missing = append(missing, path)
		}
		return err != nil
	})
	switch {
	case len(built) == 0 && len(options.Launcher) == 0:
		return fmt.Errorf("cannot find %s; --tests names the folder of the nccl-tests binaries", missing[0])
	case len(built) > 0 && missing != nil:
		options.Tracks = built
		printWarnings(c, []string{"not swept, because the benchmark is missing: " + strings.Join(missing, ", ")})
	}
	return nil
}
