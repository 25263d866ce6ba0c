package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"gotuner/config"
	"gotuner/internal/job/settings"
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
	must(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

func collectiveNames() (names []string) {
	for collective := range config.AnyCollective.Each() {
		names = append(names, collective.String())
	}
	return names
}

// addFallbackFlag returns a function that gives the flag's value, or else the fallback that a job started here would use.
func addFallbackFlag(cmd *cobra.Command) func() config.Fallback {
	var fallback config.Fallback
	addFlag(cmd, &fallback, config.ParseFallback, "fallback", "name", "", "ring-simple or nccl (default: "+settings.Fallback.Key+", else ring-simple)")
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

// addDurationFlag declares a positive duration, in which a bare number means seconds.
func addDurationFlag(cmd *cobra.Command, name, initial, usage string) *time.Duration {
	value := new(time.Duration)
	addFlag(cmd, value, func(text string) (time.Duration, error) {
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "s"
		}
		duration, err := time.ParseDuration(text)
		if err != nil || duration <= 0 {
			return 0, errors.New("write a positive duration such as 90s or 30m")
		}
		return duration, nil
	}, name, "duration", initial, usage)
	return value
}
