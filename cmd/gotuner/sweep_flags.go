package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gotuner/config"
	"gotuner/internal/job/stats"
	"gotuner/internal/launch"
	"gotuner/internal/measure/gputime"
	"gotuner/internal/measure/sweep"
	"gotuner/match"
)

// sweepFlags are those of the commands that launch nccl-tests.
type sweepFlags struct {
	cmd      *cobra.Command
	request  sweep.Request
	options  sweep.Options
	testArgs []string
	workload string
	shapes   []match.Comm
	dryRun   bool
}

func addSweepFlags(cmd *cobra.Command) *sweepFlags {
	f := &sweepFlags{cmd: cmd}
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
	flags.StringVar(&f.workload, "workload", "", "measure the shapes, collectives and sizes in this stats `folder`")
	addFlag(cmd, &f.shapes, listOf(parseShape), "shapes", "list", "",
		"only these of the workload's shapes, each as NODES:RANKS, such as 4:32")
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
	switch {
	case options.Repeats < 1:
		return nil, misusef("--repeats must be at least 1")
	case f.shapes != nil && f.workload == "":
		return nil, misusef("--shapes needs --workload")
	case !f.cmd.Flags().Changed("repeats"):
		options.Repeats = 0
	}
	if f.request.BaseTuner, err = chooseBaseTuner(c); err != nil {
		return nil, err
	}
	options.Channels = slices.DeleteFunc(options.Channels, func(count uint8) bool { return count == 0 })
	options.Progress = c.err
	options.Run = launch.RunAfterQueue
	options.Now = time.Now
	options.CommandFor = f.commandFor
	if f.workload != "" {
		if options.Workload, err = f.readWorkload(c); err != nil {
			return nil, err
		}
		options.WorkloadHasGraphs = gputime.HasCaptures(f.workload)
	}
	options.Plan, err = f.request.Plan(options.Workload)
	return options, err
}

// readWorkload returns the stats of the shapes that were asked for.
func (f *sweepFlags) readWorkload(c console) (*stats.Summary, error) {
	workload, err := readStats(c, f.workload)
	if err != nil || f.shapes == nil {
		return workload, err
	}
	for _, wanted := range f.shapes {
		if !slices.ContainsFunc(workload.Shapes, func(s stats.Shape) bool { return s.Comm() == wanted }) {
			return nil, fmt.Errorf("the job in %s has no communicator of %s", f.workload, wanted.Describe())
		}
	}
	isUnwanted := func(s stats.Shape) bool { return !slices.Contains(f.shapes, s.Comm()) }
	workload.Shapes = slices.DeleteFunc(workload.Shapes, isUnwanted)
	return workload, nil
}

func parseShape(text string) (match.Comm, error) {
	nodesText, ranksText, _ := strings.Cut(text, ":")
	nodes, nodesErr := strconv.Atoi(nodesText)
	ranks, ranksErr := strconv.Atoi(ranksText)
	if nodesErr != nil || ranksErr != nil || nodes < 1 || ranks < nodes {
		return match.Comm{}, errors.New("write the nodes and the ranks on all of them together, such as 4:32")
	}
	return match.Comm{Nodes: nodes, Ranks: ranks}, nil
}

// commandFor returns this sweep for one shape alone, into a folder of its own, through a launcher of that size.
func (f *sweepFlags) commandFor(shape match.Comm) string {
	out := fmt.Sprintf("%s-%dn-%dr", filepath.Clean(f.options.Dir), shape.Nodes, shape.Ranks)
	argv := []string{"gotuner", "sweep", "--out", out, "--shapes", fmt.Sprintf("%d:%d", shape.Nodes, shape.Ranks)}
	f.cmd.Flags().Visit(func(flag *pflag.Flag) {
		switch flag.Name {
		case "out", "shapes":
		case "test-args":
			argv = append(argv, "--test-args="+strings.Join(f.request.TestArgs, " "))
		default:
			argv = append(argv, "--"+flag.Name+"="+flag.Value.String())
		}
	})
	processes := shape.Ranks / f.options.RanksPerProcess()
	if launcher := launch.Resize(f.request.Launcher, shape.Nodes, processes); launcher != nil {
		return launch.Quote(slices.Concat(argv, []string{"--"}, launcher))
	}
	return fmt.Sprintf("%s -- LAUNCHER  # one that gives %s", launch.Quote(argv), shape.Describe())
}
