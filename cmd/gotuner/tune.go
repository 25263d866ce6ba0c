package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"gotuner/config"
	"gotuner/internal/control"
	"gotuner/internal/deploy"
	"gotuner/internal/job/loader"
	"gotuner/internal/job/origin"
	"gotuner/internal/job/settings"
	"gotuner/internal/launch"
	"gotuner/internal/measure/relaunch"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/tune"
	"gotuner/internal/preflight/ncclconf"
	"gotuner/internal/rules/lint"
)

func tuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune --out DIR [flags] [-- YOUR JOB...]",
		Short: "Find and prove rules by the step time of your own job",
		Long: `Launch your job, try candidates inside it, and confirm the best against the baseline on fresh steps.
Leave nccl_tuner.conf and report.html in DIR, which every rank must be able to write to.
The baseline is the rule file in your environment, or else the base tuner's or NCCL's choice.
It needs NCCL 2.28 or later.
With --metric it compares whole launches by the job's own figure, which also suits CUDA graphs and NCCL from 2.22.
With --try it compares settings too, and leaves the winners in nccl.env.
With --keep-running the job is your real run, and goes on under the result. Otherwise it is stopped.
Without a job, print the variables for its next launch, and leave a controller that waits a day for that;
run the same command again after the launch.`,
		Example: `  gotuner tune --keep-running --out tuned -- srun python train.py
  gotuner tune --out tuned -- torchrun --nproc-per-node 8 train.py
  gotuner tune --out tuned --metric 'throughput: ([0-9.]+)' --maximize --try-defaults -- ./bench.sh
  gotuner tune --out checked --rules nccl_tuner.conf -- srun python train.py
  gotuner tune --out tuned --next next.env`,
		Args: launcherArgs,
	}
	options := &tune.Options{}
	flags := cmd.Flags()
	flags.StringVarP(&options.Dir, "out", "o", "", "the `folder` for the rules, the report and the traces (required)")
	givenPath := flags.String("rules", "", "skip the search, and measure this rule `file`; exit 1 if it is slower")
	nextPath := flags.String("next", "",
		"without a job, write the next launch's variables to this `file`, and exit 3 while there is one")
	plugin := flags.String("plugin", "",
		"the plugin's `path` on the ranks (default: the one installed with this command)")
	addFlag(cmd, &options.MinGain, parsePercent, "min-gain", "percent", "1%",
		"the share of the step time that the rules must save")
	addFlag(cmd, &options.StepTime, parseDuration, "step-time", "duration", "",
		"about how long an optimizer step takes; nothing much shorter is then taken for it")
	addFlag(cmd, &options.Timeout, parseDuration, "timeout", "duration", "10m",
		"when to end a launch in which no collective runs; with --metric, any launch, and then 2h by default; "+
			"without a job, how long to wait for its launch, and then 24h by default")
	addFlag(cmd, &options.Budget, parseDuration, "budget", "duration", "",
		"stop searching in time to finish within this")
	flags.BoolVar(&options.KeepsRunning, "keep-running", false,
		"never stop the job: leave it on the result, and exit as it does")
	flags.BoolVar(&options.Rechecks, "recheck", true,
		"with --keep-running, go on comparing the rules with the baseline, and withdraw them if they lose")
	flags.BoolVar(&options.ObserveOnly, "observe-only", false,
		"stop after the observation; a later run goes on from it")
	exact := flags.Bool("exact", false,
		"try only allgather and broadcast, so that sums keep their bits (default: if the job asks for determinism)")
	readLaunchFlags := addLaunchFlags(cmd, options)
	must(cmd.MarkFlagRequired("out"))

	return withAction(cmd, func(c console, job []string) (err error) {
		if len(job) > 0 {
			options.Command = job
		}
		if *nextPath != "" && options.Command != nil {
			return misusef("--next is for a job that you launch yourself, so it takes none after --")
		}
		if options.KeepsRunning && options.Command == nil {
			return misusef("--keep-running needs the job after --")
		}
		options.Rechecks = options.Rechecks && options.KeepsRunning
		byLaunches, err := readLaunchFlags()
		if err != nil {
			return err
		}
		// The job reads nccl.conf itself, so it must not inherit what that adds here.
		environment := os.Environ()
		c.err = showProgress(options, c.err, os.Args)
		if flags.Changed("exact") {
			options.Exact = exact
		}
		if dir := os.Getenv(settings.StatsDir.Key); dir != "" {
			options.StatsDir, _ = filepath.Abs(dir) // if that fails, the job has no counts
		}
		options.Patience = min(options.Timeout, control.LongestLateness)
		if options.Plugin, err = launch.ChooseLibrary(*plugin); err != nil {
			return err
		}
		if err := readTuneRules(c, options, *givenPath); err != nil {
			return err
		}
		if options.BaseTuner, err = chooseBaseTuner(c); err != nil {
			return err
		}
		if options.KeepsRunning {
			return becomeRealRun(c, options, environment)
		}
		if err := launch.CheckSiteProfiler(); err != nil && (byLaunches == nil || byLaunches.Metric == nil) {
			printWarnings(c, []string{"the tuning's launches lack the site's profiler: " + err.Error()})
		}
		ctx, stop := untilInterrupted()
		defer stop()
		var result *report.Tuning
		if byLaunches != nil {
			result, err = relaunch.Run(ctx, byLaunches)
		} else {
			result, err = relaunch.TuneRules(ctx, options)
		}
		if err != nil {
			return err
		}
		if *nextPath != "" {
			if err := writeAtomically(*nextPath, []byte(nextLaunchScript(result.NextLaunch))); err != nil {
				return err
			}
		}
		if result.NextLaunch != nil {
			longestWait := tune.LongestWaitForLaunch
			if flags.Changed("timeout") {
				longestWait = options.Timeout
			}
			if err := leaveController(options, longestWait); err != nil {
				return err
			}
			return printNextLaunch(c, result, *nextPath != "")
		}
		return deliverTuning(c, result, options, os.Args)
	})
}

func readTuneRules(c console, options *tune.Options, givenPath string) error {
	ncclconf.Apply()
	var registry settings.Registry
	fallback := registry.ReadFallback()
	options.Fallback = fallback
	baseline, err := tune.FindBaseline(&registry, options.Dir)
	if err != nil {
		return err
	}
	options.Baseline, options.Inherited = tune.NCCLsChoice(), origin.Settings{}
	if baseline != nil {
		printLines(c.err, lint.Errors(baseline))
		options.Baseline = tune.NewRules(baseline, fallback)
		inheritSettings(c, options, baseline, &registry)
	}
	if givenPath == "" {
		return nil
	}
	given, err := config.Read(deploy.RulesPath(givenPath))
	if err != nil {
		return err
	}
	// These rules are about to run in the user's job, so the warnings matter too.
	printLines(c.err, lint.Check(given, fallback))
	options.Given = new(tune.NewRules(given, fallback))
	inheritSettings(c, options, given, &registry)
	return nil
}

// inheritSettings lets the result keep the settings that a file's rules travel with.
func inheritSettings(c console, options *tune.Options, file *config.File, registry *settings.Registry) {
	recorded, err := origin.FindSettings(loader.LinesOf(file.Name, registry.Read(settings.Rules).Text))
	if err != nil {
		printWarnings(c, []string{fmt.Sprintf("%s:%v", file.Name, err)})
	}
	for _, name := range recorded.Names() {
		if os.Getenv(name) == recorded[name] {
			options.Inherited[name] = recorded[name]
			continue
		}
		printWarnings(c, []string{fmt.Sprintf("%s was measured with %s=%s, and is now measured without it, "+
			"because this environment does not have it", file.Name, name, recorded[name])})
	}
}

// printNextLaunch puts only the variables on stdout, so that a shell can read them.
func printNextLaunch(c console, result *report.Tuning, hasOwnStatus bool) error {
	fmt.Fprintln(c.err, report.AskForLaunch(result.NextLaunch))
	err := c.print(result, func(w io.Writer) { fmt.Fprint(w, exports(result.NextLaunch.Variables)) })
	if err == nil && hasOwnStatus {
		return errLaunchAgain
	}
	return err
}

// nextLaunchScript is empty if there is no launch, so that an earlier one's plan cannot be used again.
func nextLaunchScript(next *report.NextLaunch) string {
	if next == nil {
		return ""
	}
	return fmt.Sprintf("%sGOTUNER_STEPS=%d\nGOTUNER_SECONDS=%.0f\n", exports(next.Variables), next.Steps, next.Seconds)
}

func exports(variables []string) string {
	var text strings.Builder
	for _, variable := range variables {
		key, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&text, "export %s=%s\n", key, launch.Quote([]string{value}))
	}
	return text.String()
}
