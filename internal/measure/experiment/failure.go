package experiment

import (
	"errors"
	"fmt"
	"strings"

	"gotuner/internal/launch"
)

// GoOn is the next step after an experiment was cut short.
const GoOn = "Run the same command again, which goes on from here."

var (
	// ErrOutOfTime ends a phase, and not the experiment.
	ErrOutOfTime = errors.New("the time budget is spent")
	// ErrInterrupted says that the user ended the command.
	ErrInterrupted = errors.New("interrupted")
)

// A Failure is why a launch went wrong.
type Failure struct {
	Program, Message string // for people
	HasWrongValues   bool
	Output           string      // the path of what it printed
	Tail             launch.Tail // of that
}

// Quote returns the last lines of the output, each after a line break.
func (f *Failure) Quote() string { return strings.Join(append([]string{""}, f.Tail...), "\n  | ") }

// A BaselineError says that a launch failed with nothing forced, so that no treatment is to blame.
type BaselineError struct {
	*Failure
}

// Summary is the message without the output.
func (e *BaselineError) Summary() string {
	if e.HasWrongValues {
		return "WRONG VALUES with nothing forced, so the cluster is at fault; see " + e.Output
	}
	return fmt.Sprintf("%s fails with nothing forced: %s; see %s", e.Program, e.Message, e.Output)
}

func (e *BaselineError) Error() string { return e.Summary() + e.Quote() }
