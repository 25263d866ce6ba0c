package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gotuner/config"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/launch"
	"gotuner/internal/preflight/ncclconf"
)

// A parsedFlag is a flag whose text a function turns into its value.
type parsedFlag[T any] struct {
	value      *T
	parse      func(string) (T, error)
	kind, text string
}

func (f *parsedFlag[T]) String() string { return f.text }
func (f *parsedFlag[T]) Type() string   { return f.kind }

func (f *parsedFlag[T]) Set(text string) (err error) {
	f.text = text
	*f.value, err = f.parse(text)
	return err
}

// addFlag declares a parsedFlag. An empty initial text leaves *value as it is.
func addFlag[T any](cmd *cobra.Command, value *T, parse func(string) (T, error), name, kind, initial, usage string) {
	flag := &parsedFlag[T]{value: value, parse: parse, kind: kind}
	if initial != "" {
		must(flag.Set(initial))
	}
	cmd.Flags().Var(flag, name, usage)
}

// must stops on a mistake in how the flags are declared.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func completeWith(cmd *cobra.Command, flag string, choices ...string) {
	complete := cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	must(cmd.RegisterFlagCompletionFunc(flag, complete))
}

func collectiveNames() (names []string) {
	for collective := range config.AnyCollective.Each() {
		names = append(names, collective.String())
	}
	return names
}

// addFallbackFlag returns a function that gives the flag's value, or else what a job started here would use.
func addFallbackFlag(cmd *cobra.Command) func() config.Fallback {
	var fallback config.Fallback
	addFlag(cmd, &fallback, config.ParseFallback, "fallback", "name", "",
		"ring-simple or nccl (default: "+settings.Fallback.Key+", else ring-simple)")
	completeWith(cmd, "fallback", config.FallbackRingSimple.String(), config.FallbackNCCL.String())
	return func() config.Fallback {
		if cmd.Flags().Changed("fallback") {
			return fallback
		}
		ncclconf.Apply()
		var registry settings.Registry
		if problem := registry.Read(settings.Fallback).Problem; problem != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", problem)
		}
		return registry.ReadFallback()
	}
}

// readEnvironment adds what nccl.conf sets, and warns of variables that the result would silently leave out.
func readEnvironment(c console) {
	ncclconf.Apply()
	printWarnings(c, settings.Misspelt())
}

// readBaseTuner returns the base tuner that a job started here would ask for, or "".
func readBaseTuner(c console) string {
	readEnvironment(c)
	var registry settings.Registry
	if value := registry.Read(settings.BaseTuner).Text; tunerlib.AsksForBase(value) {
		return value
	}
	return ""
}

// chooseBaseTuner returns the base tuner for launches that load our plugin in any other's place.
func chooseBaseTuner(c console) (string, error) {
	readEnvironment(c)
	base, warning, err := launch.ChooseBaseTuner()
	if warning != "" {
		printWarnings(c, []string{warning})
	}
	return base, err
}

// addDurationFlag declares a flag that parseDuration reads.
func addDurationFlag(cmd *cobra.Command, name, initial, usage string) *time.Duration {
	value := new(time.Duration)
	addFlag(cmd, value, parseDuration, name, "duration", initial, usage)
	return value
}

// parseDuration reads a positive duration, in which a bare number means seconds.
func parseDuration(text string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return 0, errors.New("write a positive duration such as 90s or 30m")
	}
	return duration, nil
}

func addMinGainFlag(cmd *cobra.Command, gain *float64) {
	addFlag(cmd, gain, parsePercent, "min-gain", "percent", "5%",
		"the share of the default's time that a rule must save")
}

// parsePercent returns a share from 0 to 1.
func parsePercent(text string) (float64, error) {
	number, hasSign := strings.CutSuffix(text, "%")
	percent, err := strconv.ParseFloat(number, 64)
	inRange := percent >= 0 && percent < 100
	switch {
	case err != nil || !inRange:
		return 0, errors.New("write a percentage from 0 to 99, such as 5%")
	case !hasSign && percent > 0 && percent < 1:
		return 0, fmt.Errorf("that is ambiguous; write %.4g%% or %s%%", 100*percent, number)
	}
	return percent / 100, nil
}

// listOf parses a list with commas, without its repeats.
func listOf[T comparable](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) (list []T, err error) {
		for item := range strings.SplitSeq(text, ",") {
			value, err := parse(strings.TrimSpace(item))
			if err != nil {
				return nil, err
			}
			if !slices.Contains(list, value) {
				list = append(list, value)
			}
		}
		return list, nil
	}
}
