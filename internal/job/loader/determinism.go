package loader

import (
	"slices"
	"strings"

	"gotuner/internal/job/cenv"
)

// AsksForDeterminism reports whether this process's environment asks its framework for results that repeat bit for bit.
// A job often sets these variables in its own script, where only a rank can see them.
func AsksForDeterminism() bool {
	valueOf := func(key string) string {
		value, _ := cenv.Lookup(key)
		return strings.TrimSpace(value)
	}
	turnsOn := func(flag string) bool {
		name, value, _ := strings.Cut(flag, "=")
		return name == "--xla_gpu_deterministic_ops" && value != "false" && value != "0"
	}
	return valueOf("CUBLAS_WORKSPACE_CONFIG") != "" || valueOf("NVTE_ALLOW_NONDETERMINISTIC_ALGO") == "0" ||
		valueOf("TF_DETERMINISTIC_OPS") == "1" || slices.ContainsFunc(strings.Fields(valueOf("XLA_FLAGS")), turnsOn)
}
