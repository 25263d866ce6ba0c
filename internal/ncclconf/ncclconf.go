// Package ncclconf adds the variables of NCCL's configuration files to the environment, as NCCL does before it loads a tuner.
package ncclconf

import (
	"os"
	"path/filepath"
	"strings"
)

// maxValueBytes is where NCCL cuts a value off.
const maxValueBytes = 1023

// Apply sets each variable that is not yet set, and returns the file that each came from.
func Apply() map[string]string {
	userFile := os.Getenv("NCCL_CONF_FILE")
	if home, ok := os.LookupEnv("HOME"); ok && userFile == "" {
		userFile = filepath.Join(home, ".nccl.conf")
	}
	sources := map[string]string{}
	for _, path := range []string{userFile, "/etc/nccl.conf"} {
		contents, _ := os.ReadFile(path) // NCCL, too, passes over a file that it cannot read
		for line := range strings.Lines(string(contents)) {
			// NCCL trims no spaces and knows no quotes.
			key, value, ok := strings.Cut(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), "=")
			if _, set := os.LookupEnv(key); ok && !set && !strings.HasPrefix(key, "#") && os.Setenv(key, value[:min(len(value), maxValueBytes)]) == nil {
				sources[key] = path
			}
		}
	}
	return sources
}
