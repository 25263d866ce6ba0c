package trace

// #include "layout.h"
import "C"

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Read reads a trace file, which a job may still be writing. It leaves out the records that are not whole.
func Read(path string) (*File, error) {
	contents, err := read(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return contents, nil
}

// ReadAll reads the trace files below dir, and says why it skipped any. A dir that does not exist has none.
func ReadAll(dir string) (files []*File, skipped []error, err error) {
	paths, err := list(dir)
	for _, path := range paths {
		if file, err := Read(path); err != nil {
			skipped = append(skipped, err)
		} else {
			files = append(files, file)
		}
	}
	return files, skipped, err
}

// Progress returns a number that rises while any rank with a trace below dir launches, or its GPU finishes work.
// It reads only headers, and passes over the files that ReadAll would skip for theirs.
func Progress(dir string) (uint64, error) {
	paths, err := list(dir)
	var progress uint64
	for _, path := range paths {
		if file, header, err := open(path); err == nil {
			progress += uint64(header.kernelLaunches + header.endedChannels)
			file.Close()
		}
	}
	return progress, err
}

func list(dir string) ([]string, error) {
	var paths []string
	// The slash makes the walk follow dir if it is a link.
	err := filepath.WalkDir(filepath.Clean(dir)+"/", func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil && !entry.IsDir() && filepath.Ext(path) == Extension {
			paths = append(paths, path)
		}
		return err
	})
	return paths, err
}

func open(path string) (*os.File, *C.traceHeader, error) {
	// Opening a FIFO would wait for a writer, so the kind of file is checked first.
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, errors.Unwrap(err)
	}
	if !info.Mode().IsRegular() {
		return nil, nil, errors.New("not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, errors.Unwrap(err)
	}
	header, err := readHeader(file, info.Size())
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, header, nil
}

// readHeader also checks that a file of the given size can hold what the header announces.
func readHeader(file io.Reader, size int64) (*C.traceHeader, error) {
	var header C.traceHeader
	raw := bytesOf(&header, 1)
	n, _ := io.ReadFull(file, raw) // a short read is judged below
	switch {
	case !strings.HasPrefix(magic, string(raw[:min(n, len(magic))])):
		return nil, errors.New("not a gotuner trace file")
	case n == len(raw) && header.version != formatVersion:
		return nil, fmt.Errorf("format version %d needs a newer gotuner; this one reads version %d",
			header.version, formatVersion)
	case size < int64(mappedBytes(int(header.capacity)))+int64(header.descriptionBytes):
		return nil, fmt.Errorf("truncated at %d bytes", size)
	case header.capacity == 0:
		return nil, errors.New("damaged: it has no room for records")
	}
	return &header, nil
}

func read(path string) (*File, error) {
	file, header, err := open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	contents := &File{
		Path:             path,
		Leads:            header.leads != 0,
		HasTuner:         header.hasTuner != 0,
		LaunchedGroups:   uint64(header.launchedGroups),
		UnlaunchedGroups: uint64(header.unlaunchedGroups),
		DroppedTimes:     uint64(header.droppedTimes),
		OpsWithoutTotal:  uint64(header.opsWithoutTotal),
	}
	if err := contents.readBody(file, header); err != nil {
		return nil, fmt.Errorf("damaged: %w", err)
	}
	return contents, nil
}

// readBody comes after the header was read, so all that the header counts has been written.
func (f *File) readBody(file io.ReaderAt, header *C.traceHeader) error {
	description := io.NewSectionReader(file, int64(mappedBytes(int(header.capacity))), int64(header.descriptionBytes))
	if err := json.NewDecoder(description).Decode(&f.Description); err != nil {
		return err
	}
	tables := new(C.traceTables)
	if _, err := file.ReadAt(bytesOf(tables, 1), 0); err != nil {
		return err
	}
	f.Checkpoints = checkpointsOf(tables, f.LaunchedGroups)
	f.Totals = totalsOf(tables)
	end, capacity := uint64(header.records), uint64(header.capacity)
	f.IsFull = end >= capacity
	if f.Leads && f.Pin != "" {
		end = min(end, capacity)
	}
	return f.readRing(file, end, capacity)
}

func checkpointsOf(tables *C.traceTables, launched uint64) []Checkpoint {
	var checkpoints []Checkpoint
	groups := uint64(1)
	for _, hash := range tables.checkpoints[1:] {
		// A network file system may show a hash later than the count.
		if groups > launched || hash == 0 {
			break
		}
		checkpoints = append(checkpoints, Checkpoint{Groups: groups, Hash: uint64(hash)})
		groups += 1 << max(bits.Len64(groups)-C.traceCheckpointBits, 0)
	}
	return checkpoints
}

func totalsOf(tables *C.traceTables) []Total {
	stored := tables.totals[:]
	slices.SortFunc(stored, func(a, b C.traceTotal) int { return cmp.Compare(a.key, b.key) })
	var totals []Total
	for _, total := range stored {
		key := traitsOf(uint64(total.key))
		if total.calls == 0 || total.invertedSmallest == 0 || !key.isValid() {
			continue
		}
		totals = append(totals, Total{
			Collective: key.collective,
			Type:       dataTypes[key.dataType],
			Ran:        key.ran(),
			Smallest:   ^uint64(total.invertedSmallest),
			Largest:    uint64(total.largest),
			Calls:      uint64(total.calls),
			Bytes:      uint64(total.bytes),
			// A running job may raise these while they are read.
			Replays:    uint64(min(total.replays, total.calls)),
			TimedCalls: uint64(min(total.timedCalls, total.calls)),
			Nanos:      uint64(total.nanos),
		})
	}
	return totals
}
