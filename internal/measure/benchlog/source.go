package benchlog

import (
	"fmt"
	"os"
	"strings"

	"gotuner/internal/measure/sample"
	"gotuner/internal/text/safetext"
)

// A Source is a file or folder of logs.
type Source struct {
	Path  string
	Label *sample.Candidate // what the user says ran, or nil if the user does not say
}

// ParseSource reads PATH or LABEL=PATH. A path that exists is never split.
func ParseSource(argument string) (Source, error) {
	labelText, path, hasLabel := strings.Cut(argument, "=")
	if !hasLabel || exists(argument) {
		return Source{Path: argument}, nil
	}
	given := parseLabel(labelText)
	if !given.isClear() || given.hasOtherWords {
		return Source{}, fmt.Errorf(
			"no such file, and %s is no label; labels look like default, ring, ll128, tree-simple or ring-ll-ch8",
			safetext.Quote(labelText))
	}
	candidate := given.candidate()
	return Source{Path: path, Label: &candidate}, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
