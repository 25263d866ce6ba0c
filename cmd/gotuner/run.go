package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gotuner/config"
	"gotuner/internal/control"
	"gotuner/internal/control/desk"
	"gotuner/internal/deploy"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/launch"
	"gotuner/internal/measure/tune"
	"gotuner/internal/rules/lint"
)

// The forms of run --print.
const (
	forShell = "shell"
	forPod   = "pod"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run RULES -- YOUR JOB...",
		Short: "Run a job under a rule file, or under the result of a tuning",
		Long: `Set the library, the rules, their pin, the base tuner and the proven settings, and become the job.
RULES is a rule file, or the folder of tune or sweep. A file with errors is refused.
Open MPI's mpirun is told to forward the variables.
With --live, gotuner apply can change the rules while the job runs. That needs NCCL 2.28 or later.`,
		Example: `  gotuner run tuned -- srun python train.py
  gotuner run tuned -- gotuner selftest -- srun
  gotuner run fleet.conf --live control -- srun python train.py
  eval "$(gotuner run fleet.conf --print)"
  gotuner run tuned --print=pod --plugin /usr/lib/libgotuner.so`,
		Args: rulesAndJob,
	}
	var options deploy.Options
	flags := cmd.Flags()
	form := flags.String("print", "", "run nothing, and write the variables in this `form`: shell or pod")
	flags.Lookup("print").NoOptDefVal = forShell
	completeWith(cmd, "print", forShell, forPod)
	flags.StringVar(&options.Plugin, "plugin", "",
		"the plugin's `path` on the ranks (default: the one installed with this command)")
	flags.BoolVar(&options.IsInline, "inline", false, "put the rules in a variable, so that the ranks need no file")
	flags.StringVar(&options.StatsDir, "stats", "", "count the calls in this `folder`, for gotuner stats")
	liveDir := flags.String("live", "",
		"take new rules through this `folder`, which every rank must be able to write to")
	readFallback := addFallbackFlag(cmd)

	return withAction(cmd, func(c console, args []string) error {
		job := args[1:]
		switch {
		case !slices.Contains([]string{"", forShell, forPod}, *form):
			return misusef("--print takes %s or %s", forShell, forPod)
		case (*form != "" || c.json) == (len(job) > 0):
			return misusef("give either the job after --, or --print")
		case *liveDir != "" && len(job) == 0:
			return misusef("--live needs the job after --")
		}
		// The job reads nccl.conf itself, so it must not inherit what that adds here.
		environment := os.Environ()
		readEnvironment(c)
		options.Fallback, options.IsForPod, options.Job = readFallback(), *form == forPod, job
		file, variables, err := deploymentOf(c, args[0], options)
		if err != nil {
			return err
		}
		if *liveDir != "" {
			variables = append(variables, goLive(c, *liveDir, file, options, variables)...)
		}
		if len(job) > 0 {
			return launch.Become(job, environment, variables)
		}
		return printVariables(c, variables, *form)
	})
}

func rulesAndJob(cmd *cobra.Command, args []string) error {
	before := cmd.ArgsLenAtDash()
	if before < 0 {
		before = len(args)
	}
	if before != 1 {
		return errors.New("name one rule file or folder, and put -- before the job; a form goes as in --print=pod")
	}
	return nil
}

func deploymentOf(c console, path string, options deploy.Options) (*config.File, []string, error) {
	source, err := deploy.Find(path)
	if err != nil {
		return nil, nil, err
	}
	file, err := readSoundRules(c, source.RulesPath)
	if err != nil {
		return nil, nil, err
	}
	printLines(c.err, lint.Check(file, options.Fallback))
	variables, warnings, err := source.Variables(file, options)
	printWarnings(c, warnings)
	return file, variables, err
}

// goLive leaves a controller beside a job that has some variables, and returns those that it needs besides.
func goLive(c console, dir string, file *config.File, options deploy.Options, variables []string) []string {
	values := valuesOf(variables)
	job := desk.Job{Fallback: options.Fallback.String(), BaseTuner: values[settings.BaseTuner.Key]}
	job.Baseline = desk.Rules{
		Name:        file.Name,
		Fingerprint: values[settings.Fingerprint.Key],
		Lines:       tune.NewRules(file, options.Fallback).Lines,
	}
	companion, err := control.NewCompanion(dir, job, func() error { return nil })
	if err != nil {
		fmt.Fprintln(markedLines(c.err), "The job runs under its rules, which cannot be changed:", err)
		return control.EnqueueVariables()
	}

	steering := control.Variables(values[tunerlib.Key], control.LiveDir(dir), companion.Owner)
	keys := slices.Sorted(maps.Keys(valuesOf(steering)))
	companion.HowToForward = "To forward the variables: " + launch.Recognize(options.Job).Kind.HowToForward(keys)
	leaveCompanion(c, companion, nil)
	return slices.Concat(steering, control.EnqueueVariables(), []string{settings.Timed.Key + "=0"})
}

// valuesOf takes KEY=value words.
func valuesOf(variables []string) map[string]string {
	values := map[string]string{}
	for _, variable := range variables {
		key, value, _ := strings.Cut(variable, "=")
		values[key] = value
	}
	return values
}

func printVariables(c console, variables []string, form string) error {
	text := "env:\n"
	for _, variable := range variables {
		key, value, _ := strings.Cut(variable, "=")
		// A string of JSON is one of YAML too. Kubernetes expands $(NAME), and takes $$ for a plain $.
		quoted, _ := json.Marshal(strings.ReplaceAll(value, "$", "$$")) // a string cannot fail
		text += fmt.Sprintf("  - name: %s\n    value: %s\n", key, quoted)
	}
	if form != forPod {
		text = exports(variables)
	}
	if c.json {
		return c.print(map[string]any{"variables": valuesOf(variables)}, nil)
	}
	_, err := io.WriteString(c.out, text)
	return err
}
