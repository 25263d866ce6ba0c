package sweep

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"gotuner/internal/measure/outdir"
)

// What a sweep leaves in its folder, besides the rule file and the report.
const (
	manifestName = "sweep.json"
	logsName     = "logs"

	// Version 1 has only the plan.
	formatVersion = 2
)

type manifest struct {
	Version int `json:"version"`
	Plan
	// MeasuredFrom has, for each benchmark that was inconclusive, the number of the first log that counts.
	MeasuredFrom map[int]int    `json:"measured_from,omitempty"`
	RuleFiles    outdir.Written `json:"rule_files,omitempty"`
}

// A folder holds a manifest, and a log for each launch.
type folder struct {
	dir      string
	lock     io.Closer
	manifest manifest
}

// lockFolder makes the folder if need be, and keeps other sweeps out of it.
func lockFolder(dir string) (*folder, error) {
	if err := os.MkdirAll(filepath.Join(dir, logsName), 0o777); err != nil {
		return nil, err
	}
	lock, err := outdir.Lock(dir)
	if err != nil {
		return nil, err
	}
	return &folder{dir: dir, lock: lock}, nil
}

func (f *folder) close() { f.lock.Close() }

func (f *folder) path(names ...string) string { return filepath.Join(f.dir, filepath.Join(names...)) }

func (f *folder) readManifest() error {
	return outdir.ReadManifest(f.path(manifestName), formatVersion, &f.manifest)
}

// claim makes the folder a plan's, unless it holds the launches of another.
func (f *folder) claim(plan Plan, hasLaunches bool) error {
	isNew := f.manifest.Version == 0
	if hasLaunches && !isNew && !f.manifest.measuresSame(plan) {
		return fmt.Errorf("%s holds a sweep with another launcher, benchmarks, sizes or base tuner (see %s); "+
			"choose another --out", f.dir, manifestName)
	}
	if !hasLaunches || f.manifest.MeasuredFrom == nil {
		f.manifest.MeasuredFrom = map[int]int{}
	}
	f.manifest.Version = formatVersion
	f.manifest.Plan = plan
	return f.writeManifest()
}

func (f *folder) writeManifest() error { return outdir.WriteManifest(f.path(manifestName), f.manifest) }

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
