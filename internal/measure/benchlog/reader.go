package benchlog

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"gotuner/internal/measure/sample"
)

// A Reader passes each launch to Visit as soon as it is read, and keeps an inventory of all its sources.
type Reader struct {
	Visit func(*sample.Launch)
	// Nodes is NCCL's node count for the runs whose logs do not settle it, or 0 to go by host names.
	Nodes int
	// IgnoredSettings names the variables that must not keep runs apart.
	IgnoredSettings []string
	// Outputs are the files that the caller will write.
	Outputs []string
	Inventory

	seenRuns seenRuns
	seenRows seenRows
	likeness likeness
}

// Read reads a file, or all files in and below a folder.
// It fails only if the path itself is missing, or with ErrInputIsOutput.
func (r *Reader) Read(source Source) error {
	info, err := os.Stat(source.Path)
	if err != nil {
		return err
	}
	absolutePath, err := filepath.Abs(source.Path)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return r.readFolder(source, absolutePath)
	}
	if r.isOutput(source.Path) {
		return inputIsOutput(source.Path)
	}
	r.readFile(source, nearestNames(absolutePath, minNames))
	return nil
}

// readFolder reads all but the hidden files and folders, and the results that an earlier command left in the folder.
func (r *Reader) readFolder(folder Source, absolutePath string) error {
	return fs.WalkDir(os.DirFS(absolutePath), ".", func(relativePath string, entry fs.DirEntry, err error) error {
		path := filepath.Join(folder.Path, relativePath)
		hidden := relativePath != "." && strings.HasPrefix(filepath.Base(relativePath), ".")
		switch {
		case err != nil:
			r.LeftOut.add(path, err.Error())
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir():
		case r.isOutput(path):
			if !isEarlierResult(path) {
				return inputIsOutput(path)
			}
		default:
			// Every name from the file's up to that of the folder that the user gave may say what ran.
			namesBelowFolder := strings.Count(relativePath, "/") + 1
			names := nearestNames(filepath.Join(absolutePath, relativePath), max(minNames, namesBelowFolder+1))
			r.readFile(Source{Path: path, Label: folder.Label}, names)
		}
		return nil
	})
}

func (r *Reader) readFile(source Source, names []string) {
	r.Files++
	f := newFile(r, source, names)
	err := f.read()
	// The inventory names the file itself, and lists files with the same reason together.
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		f.leaveOut(err.Error())
	}
}
