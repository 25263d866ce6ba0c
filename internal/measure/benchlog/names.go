package benchlog

import (
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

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

// namesSay is what the names of a file and its folders say about its runs.
type namesSay struct {
	label     label
	variables map[string]string
	// baselineName holds the letters of the name that says default, so default_ib_1.log and default_ib_2.json agree.
	baselineName string
}

func readNames(names []string) namesSay {
	said := namesSay{variables: map[string]string{}}
	plainNames := make([]string, len(names))
	// The nearest name has the last word.
	for i, name := range slices.Backward(names) {
		rest, variables := cutVariables(name)
		maps.Copy(said.variables, variables)
		plainNames[i] = rest
		if parseLabel(rest).isBaseline {
			said.baselineName = extensionOrNoLetter.ReplaceAllString(strings.ToLower(rest), "")
		}
	}
	said.label = labelFromNames(withoutOpenParts(plainNames))
	return said
}

var extensionOrNoLetter = regexp.MustCompile(`\.[a-z]+|[^a-z]`)

// withoutOpenParts blanks a folder named auto that stands for one part of a choice, as in auto/ll128 and ring/auto.
func withoutOpenParts(names []string) []string {
	for i := 1; i < len(names); i++ {
		joined := parseLabel(names[i] + "_" + names[i-1])
		if !joined.isClear() || joined.isBaseline || joined.hasOtherWords {
			continue
		}
		for _, at := range []int{i - 1, i} {
			if strings.EqualFold(names[at], autoWord) {
				names[at] = ""
			}
		}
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
			return parseOperation(operations[0])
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
