// Package tunerlib knows the names under which NCCL looks for a tuner library.
package tunerlib

import "strings"

const (
	// Key is the variable by which NCCL finds a tuner.
	Key = "NCCL_TUNER_PLUGIN"
	// OurName is the file name of this project's library.
	OurName = "libgotuner.so"

	defaultName = "libnccl-tuner.so"
)

// NamesToTry returns what NCCL passes to dlopen for a value of Key, in order. The value "none" turns tuners off.
func NamesToTry(value string) []string {
	isFileName := strings.HasPrefix(value, "lib") && strings.HasSuffix(value, ".so")
	switch {
	case value == "":
		return []string{defaultName}
	case strings.EqualFold(value, "none"):
		return nil
	case IsPath(value), isFileName:
		return []string{value}
	}
	return []string{value, "libnccl-tuner-" + value + ".so"}
}

// IsPath reports whether a value of Key names a file, where a bare name is sought on the loader's path.
func IsPath(value string) bool { return strings.Contains(value, "/") }
