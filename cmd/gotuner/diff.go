package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gotuner/internal/job/origin"
	"gotuner/internal/rules/diff"
	"gotuner/internal/rules/explain"
	"gotuner/internal/rules/region"
	"gotuner/internal/text/safetext"
	"gotuner/match"
)

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Show the calls that two rule files decide differently",
		Long: "Print the ranges of calls that two files decide differently, and by which lines.\n" +
			"Exit 0 if they decide alike and record the same settings, however they are written, and 1 if not.",
		Example: "  gotuner diff old.conf new.conf\n  gotuner diff old.conf new.conf --nodes 2 --ranks 16",
		Args:    cobra.ExactArgs(2),
	}
	var shape match.Comm
	flags := cmd.Flags()
	flags.IntVar(&shape.Nodes, "nodes", 0, "only communicators with so many nodes")
	flags.IntVar(&shape.Ranks, "ranks", 0, "only communicators with so many ranks, on all nodes together")
	readFallback := addFallbackFlag(cmd)

	return withAction(cmd, func(c console, paths []string) error {
		if flags.Changed("nodes") && shape.Nodes < 1 || flags.Changed("ranks") && shape.Ranks < max(shape.Nodes, 2) {
			return misusef("--nodes must be at least 1, and --ranks at least 2 and at least --nodes")
		}
		files := diff.Files{Fallback: readFallback(), HasBaseTuner: readBaseTuner(c) != ""}
		var recorded [2]origin.Settings
		for side, path := range paths {
			file, err := readSoundRules(c, path)
			if err != nil {
				return err
			}
			files.Rules[side] = file.Rules
			if _, recorded[side], err = readComments(path); err != nil {
				return err
			}
		}
		calls := region.Everywhere().On(shape)
		differences, err := diff.Compare(files, calls)
		if errors.Is(err, diff.ErrTooMuchWork) {
			return fmt.Errorf("%w; give --nodes and --ranks", err)
		}
		settings := diff.CompareSettings(recorded[0], recorded[1])
		isAlike := differences == nil && len(settings) == 0
		result := map[string]any{
			"alike":       isAlike,
			"differences": append([]diff.Difference{}, differences...), // JSON shows this as [], not as null
			"settings":    settings,
		}
		return c.report(result, !isAlike, func(w io.Writer) {
			if differences == nil {
				printAlike(w, calls)
			} else {
				printDifferences(w, differences, paths, explain.Option.String)
			}
			printSettingDifferences(w, settings, paths)
		})
	})
}

func printAlike(w io.Writer, calls region.Region) {
	if calls == region.Everywhere() {
		fmt.Fprintln(w, "The files decide alike.")
		return
	}
	conditions := calls.Conditions()
	fmt.Fprintf(w, "The files decide alike where the nodes are %s, and the ranks on all of them together are %s.\n",
		conditions[0], conditions[1])
}

func printDifferences(w io.Writer, differences []diff.Difference, paths []string, name func(explain.Option) string) {
	// The last two conditions are shown only where they matter, which is rare.
	headings := []string{"NODES", "RANKS"}
	if slices.ContainsFunc(differences, func(d diff.Difference) bool { return d.Region.NarrowsCalls() }) {
		headings = append(headings, "PIPEOPS", "REGBUFF")
	}
	fmt.Fprintf(w, "COLLECTIVE\t%s\tFROM\tTO\t%s\t%s\n",
		strings.Join(headings, "\t"), safetext.Printable(paths[0]), safetext.Printable(paths[1]))
	for _, d := range differences {
		conditions := d.Region.Conditions()
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", d.Collective, strings.Join(conditions[:len(headings)], "\t"),
			d.From, d.To, describeOptions(d.Options[0], name), describeOptions(d.Options[1], name))
	}
}

func printSettingDifferences(w io.Writer, differences []diff.SettingDifference, paths []string) {
	if len(differences) == 0 {
		return
	}
	describe := func(value *string) string {
		if value == nil {
			return "none"
		}
		return safetext.Quote(*value)
	}
	fmt.Fprintf(w, "\nThey record different settings.\nSETTING\t%s\t%s\n",
		safetext.Printable(paths[0]), safetext.Printable(paths[1]))
	for _, d := range differences {
		fmt.Fprintf(w, "%s\t%s\t%s\n", d.Name, describe(d.A), describe(d.B))
	}
}

func describeOptions(options []explain.Option, name func(explain.Option) string) string {
	var texts []string
	for _, option := range options {
		texts = append(texts, name(option))
	}
	return strings.Join(texts, "; if not offered, ")
}
