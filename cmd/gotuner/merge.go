package main

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"gotuner/config"
	"gotuner/internal/rules/explain"
	"gotuner/internal/rules/merge"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// mergeShownConflicts keeps the text within a screen; the JSON has everything.
const mergeShownConflicts = 10

func mergeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "merge FILE... -o OUT",
		Short: "Join rule files, with their comments, under one catch-all",
		Long: `Join rule files into one. If two of them decide the same call differently, name the lines, write
nothing and exit 1, unless --prefer says which file wins.`,
		Example: `  gotuner merge 2n/nccl_tuner.conf 8n/nccl_tuner.conf -o fleet.conf
  gotuner merge 2n/nccl_tuner.conf 8n/nccl_tuner.conf --span -o fleet.conf
  gotuner merge fleet.conf tuned/nccl_tuner.conf --prefer tuned/nccl_tuner.conf -o job.conf`,
		Args: cobra.MinimumNArgs(1),
	}
	var options merge.Options
	output := cmd.Flags().StringP("output", "o", "", "the rule `file` to write (required)")
	preferred := cmd.Flags().StringArray("prefer", nil,
		"this `file` wins; repeat it to rank several, the strongest first")
	cmd.Flags().BoolVar(&options.Span, "span", false, "also write rules for the scales between those that agree")
	must(cmd.MarkFlagRequired("output"))
	readFallback := addFallbackFlag(cmd)

	return withAction(cmd, func(c console, paths []string) (err error) {
		if paths, options.Preferred, err = preferredFirst(paths, *preferred); err != nil {
			return err
		}
		inputs, err := readMergeInputs(c, paths)
		if err != nil {
			return err
		}
		options.Fallback = readFallback()
		result, err := merge.Merge(inputs, options)
		if err != nil {
			return err
		}
		isRefused := result.IsRefused()
		if !isRefused {
			if err := writeMerged(*output, result.Text); err != nil {
				return err
			}
		}
		printWarnings(c, result.Warnings)
		return c.apartFrom(*output).report(result, isRefused, func(w io.Writer) { printMerge(w, result, *output) })
	})
}

// preferredFirst moves some of the paths to the front, and says how many.
func preferredFirst(paths, preferred []string) (ordered []string, count int, err error) {
	ordered = slices.Clone(paths)
	for _, path := range preferred {
		wanted, err := os.Stat(path)
		at := slices.IndexFunc(ordered[count:], func(other string) bool {
			info, otherErr := os.Stat(other)
			return err == nil && otherErr == nil && os.SameFile(wanted, info)
		})
		if at < 0 {
			return nil, 0, misusef("--prefer takes each of the files to merge at most once, and not %s", path)
		}
		moved := ordered[count+at]
		ordered = slices.Insert(slices.Delete(ordered, count+at, count+at+1), count, moved)
		count++
	}
	return ordered, count, nil
}

func readMergeInputs(c console, paths []string) (inputs []*merge.Input, err error) {
	for _, path := range paths {
		file, err := readSoundRules(c, path)
		if err != nil {
			return nil, err
		}
		lines, settings, err := readComments(path)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, merge.NewInput(file, lines, settings))
	}
	return inputs, nil
}

func writeMerged(path, text string) error {
	if len(text) > config.MaxFileBytes {
		return fmt.Errorf("the result is larger than the %d MiB that the plugin reads", config.MaxFileBytes>>20)
	}
	return writeAtomically(path, []byte(text))
}

func printMerge(w io.Writer, result *merge.Result, output string) {
	if result.IsRefused() {
		printConflicts(w, result.Conflicts, "differs from")
		for _, c := range result.SettingConflicts {
			fmt.Fprintln(w, safetext.Printable(fmt.Sprintf("%s records %s=%s, and %s records %[2]s=%[5]s",
				c.Files[0], c.Name, c.Values[0], c.Files[1], c.Values[1])))
		}
		fmt.Fprintln(w, "Nothing was written. Remove one of the lines, or say which file wins with --prefer FILE.")
		return
	}
	printConflicts(w, result.Overruled, "wins against")
	for _, rule := range result.Interpolated {
		fmt.Fprintln(w, "Interpolated:", rule)
	}
	fmt.Fprintf(w, "Wrote %s.\n", safetext.Printable(output))
}

func printConflicts(w io.Writer, conflicts []merge.Conflict, verb string) {
	for _, c := range conflicts[:min(len(conflicts), mergeShownConflicts)] {
		d := c.Calls
		conditions := d.Region.Conditions()
		fmt.Fprintln(w, safetext.Printable(
			fmt.Sprintf("%s:%d %s %s:%d", c.Files[0], c.Lines[0], verb, c.Files[1], c.Lines[1])))
		fmt.Fprintf(w, "  %s from %s to %s, nodes %s, ranks %s: %s against %s\n", d.Collective, d.From, d.To,
			conditions[0], conditions[1],
			describeOptions(d.Options[0], explain.Option.String), describeOptions(d.Options[1], explain.Option.String))
	}
	if rest := len(conflicts) - mergeShownConflicts; rest > 0 {
		fmt.Fprintf(w, "--json has %s.\n", plural.Count(rest, "more pair"))
	}
}
