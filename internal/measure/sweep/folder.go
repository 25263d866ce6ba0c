package sweep

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// What a sweep leaves in its folder.
const (
	RuleFileName = "nccl_tuner.conf"
	ReportName   = "report.html"
	manifestName = "sweep.json"
	logsName     = "logs"

	// Version 1 has only the plan.
	formatVersion = 2
)

type manifest struct {
	Version int `json:"version"`
	Plan
	// MeasuredFrom has, for each benchmark that was inconclusive, the number of the first log that counts.
	MeasuredFrom map[int]int `json:"measured_from,omitempty"`
	// RuleFiles are the digests of the rule files that sweeps wrote here.
	RuleFiles []string `json:"rule_files,omitempty"`
}

// A folder holds a manifest, and a log for each launch.
type folder struct {
	dir      string
	lock     *os.File
	manifest manifest
}

// lockFolder makes the folder if need be, and keeps other sweeps out of it.
func lockFolder(dir string) (*folder, error) {
	if err := os.MkdirAll(filepath.Join(dir, logsName), 0o777); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	// Other errors mean that the file system has no locks, which is no reason to stop.
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		lock.Close()
		return nil, fmt.Errorf("another sweep is running in %s", dir)
	}
	return &folder{dir: dir, lock: lock}, nil
}

func (f *folder) close() { f.lock.Close() }

func (f *folder) path(names ...string) string { return filepath.Join(f.dir, filepath.Join(names...)) }

// readManifest refuses a folder of a later format, and one with a rule file that no sweep wrote.
func (f *folder) readManifest() error {
	path := f.path(manifestName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Lstat(f.path(RuleFileName)); err == nil {
			return fmt.Errorf("%s holds a %s that no sweep wrote; choose another --out", f.dir, RuleFileName)
		}
		return nil
	}
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &f.manifest); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	if version := f.manifest.Version; version < 1 || version > formatVersion {
		return fmt.Errorf("%s has format version %d, and this gotuner reads up to version %d",
			path, version, formatVersion)
	}
	return nil
}

// claim makes the folder a plan's, unless it holds the launches of another.
func (f *folder) claim(plan Plan, hasLaunches bool) error {
	isNew := f.manifest.Version == 0
	if hasLaunches && !isNew && !f.manifest.measuresSame(plan) {
		return fmt.Errorf("%s holds a sweep with another launcher, benchmarks or sizes (see %s); choose another --out",
			f.dir, manifestName)
	}
	if !hasLaunches || f.manifest.MeasuredFrom == nil {
		f.manifest.MeasuredFrom = map[int]int{}
	}
	f.manifest.Version = formatVersion
	f.manifest.Plan = plan
	return f.writeManifest()
}

func (f *folder) writeManifest() error {
	text, err := json.MarshalIndent(f.manifest, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(f.path(manifestName), append(text, '\n'), 0o666)
}

// storeLog writes a launch's log whole or not at all.
func (f *folder) storeLog(name logName, contents io.Reader) error {
	log, err := renameio.NewPendingFile(f.path(logsName, name.String()),
		renameio.WithTempDir(f.path(logsName)), renameio.WithPermissions(0o666))
	if err != nil {
		return err
	}
	defer log.Cleanup() //nolint:errcheck // it matters only when another error is already being returned
	if _, err := io.Copy(log, contents); err != nil {
		return err
	}
	return log.CloseAtomicallyReplace()
}
