package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/sweep"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify FILE [flags] [-- LAUNCHER...]",
		Short: "Measure whether a rule file still helps on this cluster",
		Long: `Run your nccl-tests binaries with and without the rules of FILE, and give each rule that applies a
verdict and a figure. Exit 1 if a rule is slower than the default or fails, or if that is not ruled out.`,
		Example: `  gotuner verify nccl_tuner.conf --tests ~/nccl-tests/build -- srun -N 2 --ntasks-per-node 8
  gotuner verify nccl_tuner.conf --tests ~/nccl-tests/build --test-args '-g 8' --json`,
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash != 1 && (dash >= 0 || len(args) != 1) {
				return errors.New("verify takes one file; put -- before the launcher")
			}
			return nil
		},
	}
	flags := addSweepFlags(cmd)
	cmd.Flag("out").Usage = "keep the logs below this `folder` (default: only if something fails)"
	cmd.Flag("collectives").Usage = "what to measure (default: what the file may change)"
	cmd.Flag("min-gain").Usage = "the share of the default's time that counts as a gain or a loss"
	cmd.Flag("channels").Hidden = true // the file says how many; a sweep's flags should work all the same
	readFallback := addFallbackFlag(cmd)

	return withAction(cmd, func(c console, args []string) error {
		file, err := readSoundRules(c, args[0])
		if err != nil {
			return err
		}
		subject := sweep.Subject{Rules: file.Rules, Fallback: readFallback()}
		if flags.request.Collectives == nil && flags.workload == "" {
			flags.request.Collectives = subject.Collectives()
		}
		options, err := flags.resolve(c, args[1:])
		if err != nil {
			return err
		}
		if flags.dryRun {
			return printCommands(c, [][]string{sweep.FirstCommand(options)}, "Later launches depend on its result.")
		}
		result, err := runVerify(c, options, subject)
		if err != nil {
			return err
		}
		return deliverVerification(c, result, file.Name)
	})
}

// runVerify never goes on from earlier launches, which may be from before the upgrade that is in question.
func runVerify(c console, options *sweep.Options, subject sweep.Subject) (result *report.Verification, err error) {
	if err := checkBeforeLaunching(c, options); err != nil {
		return nil, err
	}
	parent := cmp.Or(options.Dir, os.TempDir())
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return nil, err
	}
	isKept := options.Dir != ""
	if options.Dir, err = os.MkdirTemp(parent, "gotuner-verify-"+time.Now().Format(time.DateOnly)+"-"); err != nil {
		return nil, err
	}
	ctx, stop := untilInterrupted()
	defer stop()
	result, err = sweep.Verify(ctx, options, subject)

	fails := func(f report.Finding) bool { return f.Verdict == estimate.Fails }
	if isKept || err != nil || slices.ContainsFunc(slices.Concat(result.Rules, result.Fallback), fails) {
		fmt.Fprintf(c.err, "The logs are in %s.\n", options.Dir)
		return result, err
	}
	return result, os.RemoveAll(options.Dir)
}

func deliverVerification(c console, result *report.Verification, path string) error {
	lines, err := config.ReadLines(path)
	if err != nil {
		return err
	}
	facts := origin.Summarize(origin.Find(lines))
	asJSON := struct {
		*report.Verification
		MeasuredOn origin.Facts `json:"measured_on,omitzero"`
	}{result, facts}
	printWarnings(c, result.Warnings)
	return c.report(asJSON, !result.Passes(), func(w io.Writer) {
		report.PrintVerification(w, result)
		if described := facts.String(); described != "" {
			fmt.Fprintf(w, "The file was made for %s.\n", described)
		}
		fmt.Fprintln(w, strings.Join(report.VerifyVerdict(result), "\n"))
	})
}
