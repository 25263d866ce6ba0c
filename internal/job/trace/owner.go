package trace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An owner is the tag of the command that started a job. These functions tell that command of its ranks cheaply.

const refusalName = "refusal"

func prefixOf(owner string) string {
	if owner == "" {
		return ""
	}
	return owner + "@"
}

// HasOwnFiles reports whether some rank of an owner has left a trace or a refusal in dir.
func HasOwnFiles(dir, owner string) bool {
	entries, _ := os.ReadDir(dir) // a folder that cannot be read shows no ranks
	return slices.ContainsFunc(entries,
		func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), prefixOf(owner)) })
}

// Refuse tells an owner why one of its ranks cannot be steered, if dir can be reached.
func Refuse(dir, owner, reason string) {
	_ = os.WriteFile(refusalPath(dir, owner), []byte(reason), 0o666) // the rank's own warning says the same
}

// Refusal returns what a rank has told Refuse, or "".
func Refusal(dir, owner string) string {
	reason, _ := os.ReadFile(refusalPath(dir, owner)) // usually there is none
	return string(reason)
}

func refusalPath(dir, owner string) string {
	return filepath.Join(dir, filepath.Base(prefixOf(owner)+refusalName))
}
