package control

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
)

// hardLink is a variable so that tests can play other file systems.
var hardLink = os.Link

// A board is the real Folder: a launch's folder on a shared file system.
type board struct {
	dir    string
	latest int
}

// MakeFolder must come before the job starts, because NFS can remember for a minute that a file did not exist.
// Several commands may make the same folder at once.
func MakeFolder(dir string) error {
	switches := filepath.Join(dir, trial.SwitchesFolder)
	err := cmp.Or(os.MkdirAll(filepath.Join(dir, trial.RecordsFolder), 0o777), os.MkdirAll(switches, 0o777))
	if err != nil {
		return err
	}
	err = writeThrough(filepath.Join(switches, trial.LatestName), os.O_CREATE|os.O_EXCL, latestText(0))
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	return err
}

// OpenFolder goes on from the switches of earlier controllers. It creates nothing.
func OpenFolder(dir string) Folder {
	b := &board{dir: dir}
	entries, _ := os.ReadDir(filepath.Join(dir, trial.SwitchesFolder)) // the first roll call meets the cause
	for _, entry := range entries {
		number, _ := strconv.Atoi(entry.Name()) // any other name counts as 0
		b.latest = max(b.latest, number)
	}
	// A controller that died may have left it open. The ranks would abort it too, at their barriers.
	if b.latest > 0 {
		_ = b.Decide(b.latest, trial.Abort)
	}
	return b
}

func (b *board) records() string { return filepath.Join(b.dir, trial.RecordsFolder) }

func (b *board) Traces() (paths []string, err error) {
	entries, err := os.ReadDir(b.records())
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == trace.Extension {
			paths = append(paths, filepath.Join(b.records(), entry.Name()))
		}
	}
	return paths, err
}

func (b *board) Outline(path string) []*trace.File {
	files, _ := trace.ReadOutline(path) // a trace that cannot be read counts as one that is late
	return files
}

func (b *board) Follow(path string) Log { return trace.Follow(path) }

func (b *board) Refusal(owner string) string { return trace.Refusal(b.records(), owner) }

// latestText is overwritten in place and keeps its length, so that it is never seen empty.
func latestText(number int) []byte {
	return fmt.Appendf(nil, "%5d %20d\n", number, time.Now().UnixNano())
}

func (b *board) CallRoll() error {
	return writeThrough(filepath.Join(b.dir, trial.SwitchesFolder, trial.LatestName), 0, latestText(b.latest))
}

func (b *board) Propose(proposed trial.Switch) (number int, err error) {
	if b.latest >= trial.MaxSwitches {
		return 0, fmt.Errorf("a folder can have only %d switches", trial.MaxSwitches)
	}
	number = b.latest + 1
	if err := prepare(trial.SwitchDir(b.dir, number), proposed.Encode()); err != nil {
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
	write := func(name string, contents []byte) error {
		return writeThrough(filepath.Join(dir, name), os.O_CREATE, contents)
	}
	// A rank that has read the proposal must be able to abort it.
	for _, outcome := range []trial.Outcome{trial.Abort, trial.Commit} {
		if err := write(string(outcome), []byte(outcome)); err != nil {
			return err
		}
	}
	return write(trial.SwitchName, proposal)
}

func (b *board) Outcome(number int) trial.Outcome { return readOutcome(trial.SwitchDir(b.dir, number)) }

func (b *board) Decide(number int, wanted trial.Outcome) error {
	return link(trial.SwitchDir(b.dir, number), wanted)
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

func writeThrough(path string, flags int, contents []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|flags, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(contents)
	return cmp.Or(err, file.Sync(), file.Close())
}
