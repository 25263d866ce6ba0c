package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"gotuner/config"
	"gotuner/internal/rules/explain"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain FILE --nodes N --ranks N",
		Short: "Show what a rule file decides, and why",
		Long: `Print the decision map for a communicator: per collective and size range, what is chosen
and by which line. With --collective and --size, explain that one call.`,
		Example: "  gotuner explain nccl_tuner.conf --nodes 2 --ranks 16\n" +
			"  gotuner explain nccl_tuner.conf --nodes 2 --ranks 16 --collective allreduce --size 8M",
		Args: cobra.RangeArgs(1, 2),
	}
	var s explain.Situation
	var size uint64
	collective := config.AnyCollective
	flags := cmd.Flags()
	flags.IntVar(&s.Comm.Nodes, "nodes", 0, "the communicator's nodes (required)")
	flags.IntVar(&s.Comm.Ranks, "ranks", 0, "the communicator's ranks, on all nodes together (required)")
	flags.IntVar(&s.PipeOps, "pipe-ops", 1, "the call's numPipeOps")
	flags.BoolVar(&s.RegBuff, "reg-buff", false, "the call's buffers are registered")
	addFlag(cmd, &collective, config.ParseCollective, "collective", "name", "", "only this collective")
	addFlag(cmd, &size, config.ParseSize, "size", "size", "", "explain a call of this size, such as 8M")
	completeWith(cmd, "collective", collectiveNames()...)
	must(cmd.MarkFlagRequired("nodes"))
	must(cmd.MarkFlagRequired("ranks"))
	readFallback := addFallbackFlag(cmd)

	return withAction(cmd, func(c console, args []string) error {
		if flags.Changed("reg-buff") {
			args = takeSwitchValue(args, &s.RegBuff)
		}
		switch {
		case len(args) != 1:
			return misusef("explain takes one file")
		case s.Comm.Nodes < 1 || s.Comm.Ranks < s.Comm.Nodes:
			return misusef("--nodes must be at least 1, and --ranks at least --nodes")
		case s.PipeOps < 0:
			return misusef("--pipe-ops must not be negative")
		case flags.Changed("size") && collective == config.AnyCollective:
			return misusef("--size needs --collective")
		}
		file, err := readRules(c, args[0])
		if err != nil {
			return err
		}
		s.Rules = file.Rules
		s.Fallback = readFallback()
		s.HasBaseTuner = readBaseTuner(c) != ""
		if flags.Changed("size") {
			trace := s.Trace(collective, size)
			return c.report(trace, file.BadLines > 0, func(w io.Writer) { printTrace(w, trace) })
		}
		ranges := s.Map(collective)
		result := map[string]any{"ranges": ranges}
		return c.report(result, file.BadLines > 0, func(w io.Writer) { printMap(w, ranges) })
	})
}

// takeSwitchValue removes a 0 or 1 from beside the file's name, and sets the switch to it.
// The rule format leads people to write --reg-buff 1, whose value a switch leaves as an argument.
func takeSwitchValue(args []string, value *bool) []string {
	at := slices.IndexFunc(args, func(arg string) bool { return arg == "0" || arg == "1" })
	if at < 0 || len(args) != 2 {
		return args
	}
	*value = args[at] == "1"
	return slices.Delete(args, at, at+1)
}

func printMap(w io.Writer, ranges []explain.Range) {
	fmt.Fprintln(w, "COLLECTIVE\tFROM\tTO\tCHOICE\tBY")
	for _, r := range ranges {
		// Alternatives matter only up to the first that NCCL is sure to offer.
		by := r.Origin()
		previous := r.Option
		for _, option := range r.Otherwise {
			if previous.Certain {
				break
			}
			by += fmt.Sprintf("; if not offered, %s", option)
			previous = option
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n",
			r.Collective, config.FormatEdge(r.Min), config.FormatEdge(r.Max), r.Choice(), by)
	}
}

func printTrace(w io.Writer, trace explain.Trace) {
	for _, loss := range trace.Lost {
		fmt.Fprintf(w, "line %d loses: %s\n", loss.Line, loss.Reason)
	}
	fmt.Fprintf(w, "%s wins: %s\n", trace.Origin(), trace.Choice())
	previous := trace.Option
	for _, option := range trace.Otherwise {
		fmt.Fprintf(w, "if NCCL does not offer %s/%s: %s\n", previous.Algorithm, previous.Protocol, option)
		previous = option
	}
}
