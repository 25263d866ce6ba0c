package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"gotuner/config"
	"gotuner/internal/control/desk"
	"gotuner/internal/job/origin"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/tune"
	"gotuner/internal/rules/diff"
	"gotuner/internal/rules/explain"
	"gotuner/internal/rules/lint"
	"gotuner/internal/rules/region"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

func applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply DIR (RULES | --baseline)",
		Short: "Switch a running job to other rules",
		Long: `Switch the job of run --live DIR, or of tune --keep-running --out DIR, to other rules.
Show what changes, and exit 0 only once every rank has switched. A file with errors is refused.
The rules hold for restarted workers too, and suspend a tuning, until gotuner stop or another apply.`,
		Example: "  gotuner apply control new.conf\n  gotuner apply control --baseline",
		Args:    cobra.RangeArgs(1, 2),
	}
	goesBack := cmd.Flags().Bool("baseline", false, "go back to the rules that the job started under")
	timeout := addDurationFlag(cmd, "timeout", "5m", answerUsage)
	return withAction(cmd, func(c console, args []string) error {
		if *goesBack == (len(args) == 2) {
			return misusef("give either a rule file or --baseline")
		}
		dir := args[0]
		status, err := readStatus(dir)
		switch {
		case err != nil:
			return err
		case status.Phase == desk.Ended:
			return fmt.Errorf("no job with a controller is running in %s. %s", dir, safetext.Printable(status.Activity))
		case !status.TakesRules:
			return fmt.Errorf("the job in %s runs only for its tuning, so it takes no other rules", dir)
		}

		request := desk.Request{ID: rand.Text(), Pin: status.Baseline.Fingerprint, Rules: &desk.Rules{}}
		if !*goesBack {
			if *request.Rules, err = readRulesToApply(c, args[1], status); err != nil {
				return err
			}
		}
		if !c.json {
			previewApply(c, dir, *request.Rules, status)
		}
		if status, err = sendRules(dir, request, *timeout); err != nil {
			return err
		}
		return c.print(status, func(w io.Writer) {
			fmt.Fprintf(w, "Every rank has switched to %s.\n", safetext.Printable(status.InForce.Name))
		})
	})
}

// readRulesToApply also warns of all that the file was measured with, and that a switch cannot give the job.
func readRulesToApply(c console, path string, status *desk.Status) (desk.Rules, error) {
	file, err := readSoundRules(c, path)
	if err != nil {
		return desk.Rules{}, err
	}
	lines, recorded, err := readComments(path)
	fallback, fallbackErr := config.ParseFallback(status.Fallback)
	if err := cmp.Or(err, fallbackErr); err != nil {
		return desk.Rules{}, err
	}
	printLines(c.err, lint.Check(file, fallback))

	for _, name := range recorded.Names() {
		printWarnings(c, []string{fmt.Sprintf("the rules were measured with %s=%s, which only a restart can set",
			name, recorded[name])})
	}
	baseTuners := origin.Summarize(origin.Find(lines)).BaseTuners
	hadBaseTuner := slices.ContainsFunc(baseTuners, func(name string) bool { return name != origin.NoBaseTuner })
	if baseTuners != nil && hadBaseTuner != (status.BaseTuner != "") {
		printWarnings(c, []string{fmt.Sprintf("the rules were measured with the base tuner %s, and the job has %s, "+
			"which only a restart can change", origin.List(baseTuners), cmp.Or(status.BaseTuner, origin.NoBaseTuner))})
	}

	fingerprint := config.Pin(file.Rules, fallback, status.BaseTuner != "")
	return desk.Rules{Name: path, Fingerprint: fingerprint, Lines: tune.NewRules(file, fallback).Lines}, nil
}

// previewApply shows how some rules differ from those in force, and what no switch changes.
func previewApply(c console, dir string, rules desk.Rules, status *desk.Status) {
	before, beforeErr := config.Read(filepath.Join(dir, desk.InForceName))
	after, err := rulesToCome(dir, rules)
	var differences []diff.Difference
	if err = cmp.Or(beforeErr, err); err == nil {
		files := diff.Files{Fallback: trial.Fallback, HasBaseTuner: status.BaseTuner != ""}
		files.Rules[0], files.Rules[1] = before.Rules, after.Rules
		differences, err = diff.Compare(files, region.Everywhere())
	}

	_ = c.print(nil, func(w io.Writer) { // the result's line meets the cause
		switch {
		case err != nil:
			fmt.Fprintln(w, "What changes cannot be shown:", safetext.Printable(err.Error()))
		case differences == nil:
			fmt.Fprintln(w, "These rules decide every call as those in force do.")
		default:
			// The rules have lost their comments, so their line numbers are not those of the user's files.
			printDifferences(w, differences, []string{"BEFORE", "AFTER"}, explain.Option.Choice)
		}
		graphs := "collectives in CUDA graphs"
		if captured := status.Ranks.CapturedCalls; captured > 0 {
			graphs = "the " + plural.Count(captured, "collective") + " in this job's CUDA graphs"
		}
		fmt.Fprintf(w, "Only a restart can change NCCL's settings, a base tuner, or %s.\n", graphs)
	})
}

func rulesToCome(dir string, applied desk.Rules) (*config.File, error) {
	if applied.Lines == nil {
		return config.Read(filepath.Join(dir, desk.BaselineName))
	}
	return config.Parse("", []byte(applied.Text()))
}

// sendRules takes a request back that the job has refused, so that it cannot take effect later.
func sendRules(dir string, request desk.Request, timeout time.Duration) (*desk.Status, error) {
	earlier := desk.StandingRequest(dir)
	if err := request.Write(dir); err != nil {
		return nil, err
	}
	status, err := awaitAnswer(dir, request, timeout)
	if err == nil && status.Answer.Request != request.ID {
		err = refusal{errors.New("the job was not switched. " + safetext.Printable(status.Activity))}
	}
	if _, isRefused := errors.AsType[refusal](err); isRefused {
		return nil, errors.Join(err, earlier.Write(dir))
	}
	return status, err
}
