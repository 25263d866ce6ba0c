// Package outdir holds what the folders of sweep and tune have in common.
package outdir

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"
)

// The results that a folder ends up with.
const (
	RuleFileName = "nccl_tuner.conf"
	ReportName   = "report.html"

	// besideSuffix ends the name of a new rule file that must not replace an edited one.
	besideSuffix = ".new"
)

// Lock makes the folder if need be, and keeps other runs out of it until the lock is closed.
func Lock(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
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
		return nil, fmt.Errorf("another gotuner is running in %s", dir)
	}
	return lock, nil
}

// ReadManifest decodes a folder's JSON file, whose field "version" must lie between 1 and newestVersion.
// If there is no such file it leaves the manifest as it is, but refuses a folder with someone else's rule file.
func ReadManifest(path string, newestVersion int, manifest any) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		dir := filepath.Dir(path)
		if _, err := os.Lstat(filepath.Join(dir, RuleFileName)); err == nil {
			return fmt.Errorf("%s holds a %s that this command did not write; choose another --out", dir, RuleFileName)
		}
		return nil
	}
	if err != nil {
		return err
	}
	// The version is read alone first, because another version's fields may have other types.
	var header struct{ Version int }
	if err := json.Unmarshal(text, &header); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	if header.Version < 1 || header.Version > newestVersion {
		return fmt.Errorf("%s has format version %d, and this gotuner reads up to version %d",
			path, header.Version, newestVersion)
	}
	if err := json.Unmarshal(text, manifest); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

// WriteManifest writes a folder's JSON file whole or not at all.
func WriteManifest(path string, manifest any) error {
	text, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append(text, '\n'), 0o666)
}

// Written holds the digests of the rule files that were written to a folder. A manifest keeps it.
type Written []string

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// Add notes that a rule file is ours.
func (w *Written) Add(text string) {
	if !slices.Contains(*w, digest(text)) {
		*w = append(*w, digest(text))
	}
}

// Place returns the path at which a new rule file may be written. If that is not the usual one, because the user
// edited the file there, it also returns a warning.
func (w *Written) Place(dir, text string) (path, warning string, err error) {
	path = filepath.Join(dir, RuleFileName)
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", "", err
	}
	if err == nil && !slices.Contains(*w, digest(string(old))) {
		warning = fmt.Sprintf("%s was edited, so it is left as it is; the new rules are in %[1]s%s", path, besideSuffix)
		path += besideSuffix
	}
	w.Add(text)
	return path, warning, nil
}
