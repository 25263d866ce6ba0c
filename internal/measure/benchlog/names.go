package benchlog

import (
	"errors"
	"path/filepath"
	"slices"

	"gotuner/config"
)

const (
	// minNames covers a file and two folders, as in ring/ll/run1.log.
	minNames = 3
	// minNearNames covers a file and its own folder, which are always about that file.
	minNearNames = 2
)

// nearestNames returns up to count names from the end of an absolute path, the file's first.
// It stops below a user's home, because /home/pat says nothing about the PAT algorithm.
func nearestNames(path string, count int) []string {
	var names []string
	for len(names) < count {
		parent := filepath.Dir(path)
		if parent == path || filepath.Base(parent) == "home" {
			break
		}
		names = append(names, filepath.Base(path))
		path = parent
	}
	return names
}

// labelFromNames takes the nearest name that says what was forced. It adds what every name says that is a label and
// nothing else, so that ring/ll.log means ring and LL.
func labelFromNames(names []string) label {
	// The farthest folder is often named for a whole study, as nvls-study is, so it counts only if it is just a label.
	numNear := max(minNearNames, len(names)-1)

	var combined label
	for i, name := range names {
		l := parseLabel(name)
		isNear := i < numNear
		switch {
		case !l.hasOtherWords:
			combined.merge(l)
		case isNear && combined.isEmpty():
			combined.merge(l)
		case isNear && l.addsToCell(combined) && !combined.isBaseline:
			// In ring_4gpu/simple.log the folder may or may not say what was forced.
			combined.ambiguous = true
		}
	}
	return combined
}

// collectiveFromNames takes the nearest name that has an operation in it, and fails if that name has several.
func collectiveFromNames(names []string) (config.Collective, error) {
	for _, name := range names {
		operations := operationsIn(name)
		if len(operations) == 1 {
			return config.ParseCollective(operations[0])
		}
		if len(operations) > 1 {
			break
		}
	}
	return 0, errors.New(
		"the log does not name its collective; put that in the file's name, as in allreduce_default.log")
}

func operationsIn(name string) []string {
	words := splitWords(name, isOperation)
	operations := slices.DeleteFunc(words, func(word string) bool { return !isOperation(word) })
	return slices.Compact(operations)
}
