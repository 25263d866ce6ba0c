// Package steer is the command's side of the protocol that gives a running job another plan. Package trial defines
// its files, and plugin/steering.c is the ranks' side.
//
// It is a two-phase commit. The command proposes a switch, with a barrier for each communicator that lies a little
// ahead of it (barrier.go). Each rank accepts in its trace, unless it is past its barrier. Once all have accepted, the
// command tries to make the outcome a commit (pilot.go). A rank that reaches its barrier first tries to make it an
// abort. Only one of them can succeed, and all go by what they then read (board.go).
//
// So a slow folder or a dead command costs only a switch. No time limit here has any bearing on whether ranks agree.
package steer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"gotuner/internal/job/trial"
)

// retryPause is the time between two looks at a file that is awaited.
const retryPause = 10 * time.Millisecond

// hardLink is a variable so that tests can play other file systems.
var hardLink = os.Link

// A Board is the folder in which a launch's switches are proposed and decided.
type Board struct {
	launchDir     string
	latest, rolls int
}

// NewBoard must come before the job starts, because NFS can remember for a minute that a file did not exist.
func NewBoard(launchDir string) (*Board, error) {
	b := &Board{launchDir: launchDir}
	if err := os.Mkdir(filepath.Join(launchDir, trial.SwitchesFolder), 0o777); err != nil {
		return nil, err
	}
	return b, b.CallRoll()
}

// CallRoll has every rank write its state at once. Ranks that hear none for ten minutes stop listening.
func (b *Board) CallRoll() error {
	b.rolls++
	// The text is overwritten in place and keeps its length, so that it is never seen empty.
	text := fmt.Sprintf("%5d %12d\n", b.latest, b.rolls)
	return writeThrough(filepath.Join(b.launchDir, trial.SwitchesFolder, trial.LatestName), []byte(text))
}

// Propose publishes a switch, and returns its number.
func (b *Board) Propose(proposed trial.Switch) (number int, err error) {
	if b.latest == trial.MaxSwitches {
		return 0, fmt.Errorf("a launch can have only %d switches", trial.MaxSwitches)
	}
	number = b.latest + 1
	if err := prepare(trial.SwitchDir(b.launchDir, number), proposed.Encode()); err != nil {
		return 0, err
	}
	b.latest = number
	return number, b.CallRoll()
}

// prepare fails if the folder exists, so that no number can stand for two switches.
func prepare(dir string, proposal []byte) error {
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	return cmp.Or(
		writeThrough(filepath.Join(dir, string(trial.Commit)), []byte(trial.Commit)),
		writeThrough(filepath.Join(dir, string(trial.Abort)), []byte(trial.Abort)),
		writeThrough(filepath.Join(dir, trial.SwitchName), proposal))
}

// Outcome returns what became of a switch, or "" if that cannot be read yet.
func (b *Board) Outcome(number int) trial.Outcome {
	return readOutcome(trial.SwitchDir(b.launchDir, number))
}

// Decide tries to give a switch an outcome, and returns the one that it really has.
func (b *Board) Decide(ctx context.Context, number int, wanted trial.Outcome) (trial.Outcome, error) {
	dir := trial.SwitchDir(b.launchDir, number)
	for {
		// NFS can repeat the request, and then reports a failure of the link that it made.
		err := link(dir, wanted)
		if outcome := readOutcome(dir); outcome != "" {
			return outcome, nil
		}
		if pause(ctx, retryPause) != nil {
			return "", cmp.Or(err, ctx.Err())
		}
	}
}

func link(dir string, outcome trial.Outcome) error {
	return hardLink(filepath.Join(dir, string(outcome)), filepath.Join(dir, trial.OutcomeName))
}

func readOutcome(dir string) trial.Outcome {
	text, _ := os.ReadFile(filepath.Join(dir, trial.OutcomeName)) // what cannot be read is not known
	if outcome := trial.Outcome(text); outcome == trial.Commit || outcome == trial.Abort {
		return outcome
	}
	return ""
}

// CheckFolder says why a folder cannot hold an outcome that is made only once, or returns nil.
func CheckFolder(dir string) error {
	scratch, err := os.MkdirTemp(dir, "check")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // a leftover does no harm
	dir = filepath.Join(scratch, "switch")
	if err := prepare(dir, nil); err != nil {
		return err
	}
	first, second := link(dir, trial.Commit), link(dir, trial.Abort)
	switch {
	case readOutcome(dir) == trial.Commit && second != nil:
		return nil
	case first != nil:
		return fmt.Errorf("%w: %w", ErrNoLinks, errors.Unwrap(first))
	}
	return fmt.Errorf("%w: a second link replaces the first", ErrNoLinks)
}

// ErrNoLinks is wrapped by the error of a file system that works, but not for a switch.
var ErrNoLinks = errors.New("its file system has no hard links")

func writeThrough(path string, contents []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(contents)
	return cmp.Or(err, file.Sync(), file.Close())
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}
