// Package ncclconf adds the variables of NCCL's configuration files to the environment, as NCCL does before it loads a tuner.
package ncclconf

import (
	"os"
	"path/filepath"
	"strings"
)

// maxValueBytes is where NCCL cuts a value off.
const maxValueBytes = 1023

// A Source is the line that a variable came from.
type Source struct {
	File string
	CRLF bool // releases before 2.30 keep the carriage return in the value
}

// Apply sets each variable that is not yet set, and returns where each came from. It follows NCCL 2.30.
func Apply() map[string]Source {
	userFile := os.Getenv("NCCL_CONF_FILE")
	if home, ok := os.LookupEnv("HOME"); ok && userFile == "" {
		userFile = filepath.Join(home, ".nccl.conf")
	}
	sources := map[string]Source{}
	for _, path := range []string{userFile, "/etc/nccl.conf"} {
		contents, _ := os.ReadFile(path) // NCCL, too, passes over a file that it cannot read
		for line := range strings.SplitSeq(string(contents), "\n") {
			// NCCL trims no spaces and knows no quotes.
			line, crlf := strings.CutSuffix(line, "\r")
			key, value, ok := strings.Cut(line, "=")
			if _, set := os.LookupEnv(key); ok && !set && !strings.HasPrefix(key, "#") && os.Setenv(key, value[:min(len(value), maxValueBytes)]) == nil {
				sources[key] = Source{path, crlf}
			}
		}
	}
	return sources
}
