package trace

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
)

// Read reads a trace, which its process may still be writing, given the path of its main file.
func Read(path string) ([]*File, error) {
	r := &reader{path: path}
	_, err := r.update(math.MaxInt)
	return r.files, err
}

// ReadOutline is like Read, but leaves out the log, and so is quick however long the job has run.
func ReadOutline(path string) ([]*File, error) {
	r := &reader{path: path}
	_, err := r.update(0)
	return r.files, err
}

// ReadAll reads the traces below dir with Read or ReadOutline, and says why it skipped any.
func ReadAll(dir string, read func(path string) ([]*File, error)) (files []*File, skipped []error, err error) {
	paths, err := List(dir)
	for _, path := range paths {
		own, err := read(path)
		if err != nil {
			skipped = append(skipped, err)
		}
		files = append(files, own...)
	}
	return files, skipped, err
}

// List returns the main files of the traces below dir, and the first error of a folder that it could not read.
// A dir that does not exist has none.
func List(dir string) (paths []string, first error) {
	// The slash makes the walk follow dir if it is a link.
	_ = filepath.WalkDir(filepath.Clean(dir)+"/", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err == nil && !entry.IsDir() && filepath.Ext(path) == Extension:
			paths = append(paths, path)
		case first == nil && !errors.Is(err, fs.ErrNotExist):
			first = err
		}
		return nil
	})
	return paths, first
}

// A reader keeps the files of one trace up to date.
type reader struct {
	path  string
	files []*File // in the order in which the process joined their communicators
	log   logReader
}

// update reads the state again, and about so many more calls of the log. It reports whether more may be there.
func (r *reader) update(mostCalls int) (hasMore bool, err error) {
	err = withFile(r.path, func(main *io.SectionReader) error {
		version, err := readVersion(main)
		switch {
		case err != nil:
			return err
		case version == 1:
			return r.updateVersion1(main, mostCalls > 0)
		}
		hasMore, err = r.updateFrames(main, int(version), mostCalls)
		return err
	})
	if err != nil {
		r.files = nil
		return false, fmt.Errorf("%s: %w", r.path, err)
	}
	return hasMore, nil
}

func readVersion(main *io.SectionReader) (uint32, error) {
	header := make([]byte, headerBytes)
	size, _ := main.ReadAt(header, 0) // a short read is judged below
	version := binary.LittleEndian.Uint32(header[len(magic):])
	switch {
	case !strings.HasPrefix(magic, string(header[:min(size, len(magic))])):
		return 0, errors.New("not a gotuner trace file")
	case size < headerBytes:
		return 0, truncated(main.Size())
	case version < 1 || version > formatVersion:
		return 0, fmt.Errorf("format version %d needs a newer gotuner; this one reads up to version %d",
			version, formatVersion)
	}
	return version, nil
}

func (r *reader) updateVersion1(main *io.SectionReader, withCalls bool) error {
	file, err := readVersion1(main, withCalls)
	if err != nil {
		return err
	}
	file.Path = r.path
	r.files = []*File{file}
	return nil
}

func (r *reader) updateFrames(main *io.SectionReader, version, mostCalls int) (hasMore bool, err error) {
	paths := pathsOf(r.path)
	latest, err := readState(paths, main, version)
	if err != nil {
		return false, err
	}
	r.adopt(latest)
	lacksCalls := false
	if mostCalls > 0 {
		if hasMore, err = r.log.read(paths, mostCalls); err != nil {
			return false, err
		}
		lacksCalls = latest.logEnd.offset > 0 && r.log.place.isBefore(latest.logEnd)
	}
	for _, file := range r.files {
		file.IsBehind = latest.isBehind || lacksCalls
		file.Gaps, file.HasExited = r.log.gaps, latest.hasExited
		file.completeTimes()
	}
	return hasMore, nil
}

// adopt gives the files a new state. They keep their addresses and their calls.
func (r *reader) adopt(latest *state) {
	if r.log.comms == nil {
		r.log.comms = map[uint64]*loggedComm{}
	}
	for number, file := range latest.comms {
		known := r.log.comms[number]
		if known == nil {
			r.log.comms[number] = &loggedComm{File: file}
			continue
		}
		file.Ops, file.Transfers, file.Asks = known.Ops, known.Transfers, known.Asks
		*known.File = *file
	}
	r.files = nil
	for _, number := range slices.Sorted(maps.Keys(r.log.comms)) {
		r.files = append(r.files, r.log.comms[number].File)
	}
}
