package experiment

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"gotuner/internal/jsonfile"
)

// The results that a folder ends up with.
const (
	RuleFileName = "nccl_tuner.conf"
	SettingsName = "nccl.env"
	ReportName   = "report.html"

	// besideSuffix ends the name of a new rule file that must not replace an edited one.
	besideSuffix = ".new"
)

// A Format is a kind of folder: the name of its manifest, and the newest version of that.
type Format struct {
	ManifestName string
	Version      int
}

// A Manifest is what the JSON file of every folder has. Each format embeds it in its own fields.
type Manifest struct {
	Version int `json:"version"` // 0 in a new folder
	// RuleFiles has the digests of the rule files and settings that were written to the folder.
	RuleFiles []string `json:"rule_files,omitempty"`
}

func (m *Manifest) common() *Manifest { return m }

// AddRuleFile notes that a rule file is ours.
func (m *Manifest) AddRuleFile(text string) {
	if !m.HasRuleFile(text) {
		m.RuleFiles = append(m.RuleFiles, digest(text))
	}
}

// HasRuleFile reports whether a text is that of a file which was written to the folder.
func (m *Manifest) HasRuleFile(text string) bool { return slices.Contains(m.RuleFiles, digest(text)) }

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// anyManifest is a pointer to a struct that embeds Manifest.
type anyManifest interface{ common() *Manifest }

// A Folder holds an experiment's manifest, launches and results.
type Folder struct {
	dir      string
	format   Format
	lock     *os.File
	manifest anyManifest
}

// OpenFolder makes the folder if need be, reads its manifest, and keeps other runs out of it until it is closed.
func OpenFolder(dir string, format Format, manifest anyManifest) (*Folder, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	f := &Folder{dir, format, lock, manifest}
	// Other errors mean that the file system has no locks, which is no reason to stop.
	if errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		err = fmt.Errorf("another gotuner is running in %s", dir)
	} else {
		err = ReadManifest(dir, format, manifest)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close lets other runs in.
func (f *Folder) Close() { f.lock.Close() }

// Path returns the path of something in the folder.
func (f *Folder) Path(names ...string) string { return filepath.Join(f.dir, filepath.Join(names...)) }

// ErrForeignRules is the cause for refusing a folder whose rule file a new experiment would overwrite.
var ErrForeignRules = errors.New("a " + RuleFileName + " that this command did not write")

// ReadManifest accepts a folder without a manifest, unless it has someone else's rule file.
func ReadManifest(dir string, format Format, manifest anyManifest) error {
	err := jsonfile.ReadVersioned(filepath.Join(dir, format.ManifestName), format.Version, manifest)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := os.Lstat(filepath.Join(dir, RuleFileName)); err == nil {
		return fmt.Errorf("%s holds %w; choose another --out", filepath.Clean(dir), ErrForeignRules)
	}
	return nil
}

// Save writes the manifest in the newest version.
func (f *Folder) Save() error {
	f.manifest.common().Version = f.format.Version
	return jsonfile.Write(f.Path(f.format.ManifestName), f.manifest)
}

// RefuseOther returns the error for a folder whose launches are of something else.
func (f *Folder) RefuseOther(held string) error {
	return fmt.Errorf("%s holds %s (see %s); choose another --out", f.dir, held, f.format.ManifestName)
}

// Place returns the path at which new rules or settings may be written, and notes in the manifest that they are ours.
// If that is not the usual path, because the user edited the file there, it also returns a warning.
func (f *Folder) Place(name, text string) (path string, warnings []string, err error) {
	path = f.Path(name)
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", nil, err
	}
	if err == nil && !f.manifest.common().HasRuleFile(string(old)) {
		warnings = append(warnings,
			fmt.Sprintf("%s was edited, so it is left as it is; the new one is in %[1]s%s", path, besideSuffix))
		path += besideSuffix
	}
	f.manifest.common().AddRuleFile(text)
	return path, warnings, nil
}
