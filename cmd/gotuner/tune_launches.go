package main

import (
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"gotuner/internal/measure/relaunch"
	"gotuner/internal/measure/tune"
)

// longestLaunch is the timeout of a job that runs to its end.
const longestLaunch = 2 * time.Hour

// addLaunchFlags declares the flags that make tune compare whole launches. Its function returns nil if none is given.
func addLaunchFlags(cmd *cobra.Command, tuning *tune.Options) func() (*relaunch.Options, error) {
	options, flags := &relaunch.Options{Options: tuning}, cmd.Flags()
	var pattern *regexp.Regexp
	addFlag(cmd, &pattern, relaunch.ParsePattern, "metric", "regex", "",
		"run the job to its end each time, and judge it by the first group of this pattern's last match")
	maximize := flags.Bool("maximize", false, "a higher --metric is better")
	var guards []*regexp.Regexp
	addGuard := func(text string) ([]*regexp.Regexp, error) {
		guard, err := relaunch.ParsePattern(text)
		return append(guards, guard), err
	}
	addFlag(cmd, &guards, addGuard, "guard", "regex", "",
		"a further figure, found like --metric, that the result must not raise; repeatable")
	addTry := func(text string) ([]relaunch.Try, error) {
		try, err := relaunch.ParseTry(text)
		return append(options.Tries, try), err
	}
	addFlag(cmd, &options.Tries, addTry, "try", "NAME=A,B", "", "compare these values with the job's own; repeatable")
	flags.BoolVar(&options.TriesDefaults, "try-defaults", false, "also try some of NCCL's settings that fit the job")

	return func() (*relaunch.Options, error) {
		hasSettings := options.Tries != nil || options.TriesDefaults
		switch {
		case *maximize && pattern == nil:
			return nil, misusef("--maximize needs --metric")
		case guards != nil && pattern == nil:
			return nil, misusef("--guard needs --metric")
		case pattern == nil && !hasSettings:
			return nil, nil
		case tuning.Command == nil:
			return nil, misusef("comparing whole launches needs the job after --")
		case flags.Changed("keep-running"):
			return nil, misusef("--metric and --try launch the job many times, so it cannot --keep-running")
		case hasSettings && flags.Changed("rules"):
			return nil, misusef("--rules measures one file, so it takes no settings to try")
		case pattern == nil:
			return options, nil
		}
		options.Metric = &relaunch.Metric{Pattern: pattern, Maximize: *maximize, Guards: guards}
		if !flags.Changed("timeout") {
			tuning.Timeout = longestLaunch
		}
		return options, nil
	}
}
