// Package ncclconf adds the variables of NCCL's configuration files to the environment, as NCCL does before it
// loads a tuner.
package ncclconf

import (
	"os"
	"path/filepath"
	"strings"
)

const (
	// FileKey names the user's file, from NCCL 2.23 on.
	FileKey = "NCCL_CONF_FILE"

	systemFile = "/etc/nccl.conf"

	// maxValueBytes is where NCCL cuts a value off.
	maxValueBytes = 1023
)

// A Source is the line that a variable came from.
type Source struct {
	File string
	CRLF bool // releases before 2.30 keep the carriage return in the value
}

// Apply sets each variable that is not yet set, and returns where each came from. It follows NCCL 2.30.
func Apply() map[string]Source {
	sources := map[string]Source{}
	applyFile(userFile(), sources)
	applyFile(systemFile, sources)
	return sources
}

// userFile returns "" if the user has none.
func userFile() string {
	if path := os.Getenv(FileKey); path != "" {
		return path
	}
	if home, ok := os.LookupEnv("HOME"); ok {
		return filepath.Join(home, ".nccl.conf")
	}
	return ""
}

func applyFile(path string, sources map[string]Source) {
	contents, _ := os.ReadFile(path) // NCCL, too, passes over a file that it cannot read
	for line := range strings.SplitSeq(string(contents), "\n") {
		// NCCL trims no spaces and knows no quotes.
		line, crlf := strings.CutSuffix(line, "\r")
		key, value, isAssignment := strings.Cut(line, "=")
		if !isAssignment || strings.HasPrefix(key, "#") {
			continue
		}
		if _, set := os.LookupEnv(key); set {
			continue
		}
		value = value[:min(len(value), maxValueBytes)]
		if err := os.Setenv(key, value); err == nil {
			sources[key] = Source{File: path, CRLF: crlf}
		}
	}
}
