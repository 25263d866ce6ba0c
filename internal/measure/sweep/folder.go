package sweep

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"gotuner/internal/measure/sweeplog"

	"github.com/google/renameio/v2"
)

// What a sweep leaves in its folder.
const (
	RuleFileName = "nccl_tuner.conf"
	ReportName   = "report.html"
	manifestName = "sweep.json"
	logsName     = "logs"

	setAsidePrefix = "retried-"
	formatVersion  = 1
)

// A phase keeps verification from reusing the launches that suggested a rule.
type phase string

const (
	surveying phase = "survey"
	searching phase = "search"
	verifying phase = "verify"
)

type manifest struct {
	Version int `json:"version"`
	Plan
}

// A folder stores a log per launch. A sweep resumes by planning again and taking each launch that is already there.
type folder struct {
	dir    string
	lock   *os.File
	unused map[launchKey][]string // the paths of stored logs, oldest first
	next   int                    // the next log's number
}

type launchKey struct {
	phase     phase
	benchmark int
	rules     string
}

func openFolder(dir string, plan Plan) (*folder, error) {
	if err := os.MkdirAll(filepath.Join(dir, logsName), 0o777); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	f := &folder{dir: dir, lock: lock, unused: map[launchKey][]string{}, next: 1}
	// Some cluster file systems have no locks, which is no reason to stop.
	if errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		err = fmt.Errorf("another sweep is running in %s", dir)
	} else if err = f.indexLogs(); err == nil {
		err = f.claim(plan)
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *folder) close() { f.lock.Close() }

// claim refuses a folder that holds another plan's launches, or a rule file that no sweep wrote.
func (f *folder) claim(plan Plan) error {
	path := filepath.Join(f.dir, manifestName)
	wanted, err := json.MarshalIndent(manifest{formatVersion, plan}, "", "  ")
	if err != nil {
		return err
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Join(f.dir, RuleFileName)); err == nil {
			return fmt.Errorf("%s holds a %s that no sweep wrote; choose another --out", f.dir, RuleFileName)
		}
	} else {
		var stored manifest
		switch err = errors.Join(err, json.Unmarshal(text, &stored)); {
		case err != nil:
			return fmt.Errorf("read %s: %w", path, err)
		case stored.Version != formatVersion:
			return fmt.Errorf(
				"%s has format version %d, and this gotuner reads version %d",
				path,
				stored.Version,
				formatVersion,
			)
		case len(f.unused) > 0 && !stored.measuresSame(plan):
			return fmt.Errorf("%s holds a sweep with another launcher, benchmarks or sizes (see %s); "+
				"choose another --out", f.dir, manifestName)
		}
	}
	return renameio.WriteFile(path, append(wanted, '\n'), 0o666)
}

// indexLogs sets aside the failures that no good launch followed.
// The cluster may have been at fault, so they are tried again.
func (f *folder) indexLogs() error {
	entries, err := os.ReadDir(filepath.Join(f.dir, logsName))
	if err != nil {
		return err
	}
	for _, entry := range slices.Backward(entries) {
		var number int
		var key launchKey
		name, wasSetAside := strings.CutPrefix(entry.Name(), setAsidePrefix)
		if _, err := fmt.Sscanf(name, "%d-%6s-%d.log", &number, &key.phase, &key.benchmark); err != nil {
			continue
		}
		if f.next = max(f.next, number+1); wasSetAside {
			continue
		}
		path := filepath.Join(f.dir, logsName, name)
		launch, err := readLog(path)
		switch {
		case err != nil:
		case launch.Failure != nil && len(f.unused) == 0:
			err = os.Rename(path, filepath.Join(f.dir, logsName, setAsidePrefix+name))
		default:
			key.rules = launch.Rules
			f.unused[key] = append([]string{path}, f.unused[key]...)
		}
		if err != nil {
			return fmt.Errorf("resume from %s: %w", path, err)
		}
	}
	return nil
}

func readLog(path string) (*sweeplog.Log, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	firstLine, rest, _ := strings.Cut(string(text), "\n")
	log := sweeplog.Begin(firstLine)
	if log == nil {
		return nil, errors.New("not a log of gotuner sweep")
	}
	for line := range strings.SplitSeq(rest, "\n") {
		log.ReadLine(line)
	}
	return log, log.Err()
}

// take returns a stored log of a launch that this run has not used yet, or "".
func (f *folder) take(key launchKey) string {
	paths := f.unused[key]
	if len(paths) == 0 {
		return ""
	}
	f.unused[key] = paths[1:]
	return paths[0]
}

// store writes a launch's log whole or not at all, and returns its path.
func (f *folder) store(key launchKey, contents io.Reader) (string, error) {
	path := filepath.Join(f.dir, logsName, fmt.Sprintf("%05d-%s-%d.log", f.next, key.phase, key.benchmark))
	f.next++
	log, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o666))
	if err != nil {
		return "", err
	}
	defer log.Cleanup() //nolint:errcheck // it matters only when another error is already being returned
	if _, err := io.Copy(log, contents); err != nil {
		return "", err
	}
	return path, log.CloseAtomicallyReplace()
}
