package deploy

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/internal/job/tunerlib"
)

// assignmentStart has a group for the name. People put spaces round the =, which a shell would not take.
var assignmentStart = regexp.MustCompile(`^\s*(?:export\s+)?([A-Za-z_]\w*)\s*=`)

// readEnvFile returns what a shell would make of a file of NAME=value lines, or nothing if there is no such file.
// It takes the settings that the rule file beside it records.
func readEnvFile(path string, recorded origin.Settings) (origin.Settings, error) {
	lines, err := config.ReadLines(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	settings := origin.Settings{}
	for i, line := range lines {
		if text := strings.TrimSpace(line); text == "" || text[0] == '#' {
			continue
		}
		name, value, err := readAssignment(line, recorded, settings)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		settings[name] = value
	}
	return settings, err
}

func readAssignment(line string, recorded, earlier origin.Settings) (name, value string, err error) {
	start := assignmentStart.FindStringSubmatch(line)
	if start == nil {
		return "", "", errors.New("write NAME=value")
	}
	name, text := start[1], line[len(start[0]):]
	if tunerlib.IsOursToSet(name) {
		return "", "", fmt.Errorf("gotuner sets %s itself", name)
	}
	// Release 3f34c2a wrote the proven values without quotes.
	if proven, isRecorded := recorded[name]; isRecorded && line == name+"="+text && isProven(text, proven) {
		return name, text, nil
	}
	value, err = expandValue(text, earlier)
	if err != nil {
		return "", "", fmt.Errorf("%w; put a value that is plain text in single quotes", err)
	}
	return name, value, nil
}

// isProven allows for the marks at its end that a value loses in the rule file's comment of release 3f34c2a.
func isProven(value, recorded string) bool {
	rest, beginsAlike := strings.CutPrefix(value, recorded)
	return beginsAlike && strings.Trim(rest, "\", ;") == ""
}

// expandValue honours quotes, variables and arithmetic. It runs no command, and refuses a variable that is not set.
func expandValue(text string, earlier origin.Settings) (string, error) {
	if trimmed := strings.TrimLeft(text, " \t"); !strings.HasPrefix(trimmed, "#") {
		text = trimmed
	}
	if strings.HasSuffix(text, `\`) {
		return "", errors.New("a value cannot go on in the next line")
	}
	file, err := syntax.NewParser().Parse(strings.NewReader("value="+text), "")
	if parseErr, ok := errors.AsType[syntax.ParseError](err); ok {
		return "", errors.New(parseErr.Text)
	}
	if err != nil {
		return "", err
	}
	call, isCall := file.Stmts[0].Cmd.(*syntax.CallExpr)
	isAlone := len(file.Stmts) == 1 && file.Stmts[0].Redirs == nil && !file.Stmts[0].Background
	if !isCall || !isAlone || call.Args != nil || len(call.Assigns) != 1 || call.Assigns[0].Array != nil {
		return "", errors.New("the line holds more than one value")
	}
	environment := expand.ListEnviron(slices.Concat(os.Environ(), assignments(earlier))...)
	return expand.Literal(&expand.Config{Env: environment, NoUnset: true}, call.Assigns[0].Value)
}
