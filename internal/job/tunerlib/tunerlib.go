// Package tunerlib finds and loads tuner libraries as NCCL does: ours for the preflight, and a base tuner for ours.
package tunerlib

import (
	"strings"

	"gotuner/internal/job/settings"
)

const (
	// Key is the variable by which NCCL finds a tuner.
	Key = "NCCL_TUNER_PLUGIN"
	// ProfilerKey is the same for a profiler.
	ProfilerKey = "NCCL_PROFILER_PLUGIN"
	// LibraryPathKey is the variable by which the dynamic loader finds a library that has no path.
	LibraryPathKey = "LD_LIBRARY_PATH"
	// OurName is the file name of this project's library.
	OurName = "libgotuner.so"
	// OurTunerName is what the tuner in it calls itself.
	OurTunerName = "gotuner"

	netKey         = "NCCL_NET_PLUGIN"
	tunerPrefix    = "libnccl-tuner"
	profilerPrefix = "libnccl-profiler"
	netPrefix      = "libnccl-net"
)

// NamesToTry returns what NCCL passes to dlopen for a value of Key, in order. The value "none" turns tuners off.
func NamesToTry(value string) []string { return namesToTry(tunerPrefix, value) }

func namesToTry(prefix, value string) []string {
	isFileName := strings.HasPrefix(value, "lib") && strings.HasSuffix(value, ".so")
	switch {
	case value == "":
		return []string{prefix + ".so"}
	case isNone(value):
		return nil
	case IsPath(value), isFileName:
		return []string{value}
	}
	return []string{value, prefix + "-" + value + ".so"}
}

func isNone(value string) bool { return strings.EqualFold(value, "none") }

// IsOursToSet reports whether a variable chooses the tuner or steers ours, so that no tuning may vary it.
func IsOursToSet(key string) bool {
	return strings.HasPrefix(key, settings.Prefix) || key == Key || key == settings.ConfigFile.Key || key == ProfilerKey
}

// IsPath reports whether a value of Key names a file, where a bare name is sought on the loader's path.
func IsPath(value string) bool { return strings.Contains(value, "/") }
