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
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/sweep"
	"gotuner/internal/rules/origin"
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
		audit, err := runAudit(c, options, subject)
		if err != nil {
			return err
		}
		return deliverAudit(c, audit, file.Name)
	})
}

// runAudit never goes on from earlier launches, which may be from before the upgrade that is in question.
func runAudit(c console, options *sweep.Options, subject sweep.Subject) (audit *optimize.Audit, err error) {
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
	audit, err = sweep.Audit(ctx, options, subject)

	fails := func(f optimize.Finding) bool { return f.Standing == optimize.Fails }
	if isKept || err != nil || slices.ContainsFunc(slices.Concat(audit.Rules, audit.Fallback), fails) {
		fmt.Fprintf(c.err, "The logs are in %s.\n", options.Dir)
		return audit, err
	}
	return audit, os.RemoveAll(options.Dir)
}

func deliverAudit(c console, audit *optimize.Audit, path string) error {
	lines, err := config.ReadLines(path)
	if err != nil {
		return err
	}
	facts := origin.Summarize(origin.Find(lines))
	asJSON := struct {
		*optimize.Audit
		MeasuredOn origin.Facts `json:"measured_on,omitzero"`
	}{audit, facts}
	printWarnings(c, audit.Warnings)
	return c.report(asJSON, !audit.Passes(), func(w io.Writer) {
		report.PrintAudit(w, audit)
		if described := facts.String(); described != "" {
			fmt.Fprintf(w, "The file was made for %s.\n", described)
		}
		fmt.Fprintln(w, strings.Join(report.AuditVerdict(audit), "\n"))
	})
}
