package trace

// #include "layout.h"
import "C"

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Extension ends the name of a trace's main file. The names of its other files go on from there.
const Extension = ".gttrace"

const (
	magic         = "gotuner trace\n\x00\x00"
	formatVersion = 3
	headerBytes   = C.traceHeaderBytes

	logsFolder = "calls"
)

// IsTraceName reports whether a file's name is that of a part of a trace.
func IsTraceName(name string) bool { return strings.Contains(filepath.Base(name), Extension) }

// Paths are those of the files of one trace.
type Paths struct {
	Main         string
	States, Logs [2]string
}

func pathsOf(main string) Paths {
	paths := Paths{Main: main}
	for i := range 2 {
		paths.States[i] = fmt.Sprint(main, ".state", i)
		paths.Logs[i] = filepath.Join(filepath.Dir(main), logsFolder, fmt.Sprint(filepath.Base(main), ".calls", i))
	}
	return paths
}

// Create begins this process's trace in dir, and returns absolute paths. On failure no file remains.
// The names begin with the owner, unless that is empty.
func Create(dir, owner string) (Paths, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Paths{}, err
	}
	if err := os.MkdirAll(filepath.Join(dir, logsFolder), 0o777); err != nil {
		return Paths{}, err
	}
	// Containers repeat host names and process IDs, hence the random part.
	host, _ := os.Hostname()
	name := fmt.Sprintf("%s%s-%d-%.12s%s", prefixOf(owner), host, os.Getpid(), rand.Text(), Extension)
	path := filepath.Join(dir, strings.ReplaceAll(name, "/", "_"))

	header := make([]byte, headerBytes)
	binary.LittleEndian.PutUint32(header[copy(header, magic):], formatVersion)
	if err := os.WriteFile(path, header, 0o666); err != nil {
		_ = os.Remove(path) // it may not have been made
		return Paths{}, err
	}
	return pathsOf(path), nil
}

// CheckFolder tries in dir what the ranks will do to their files: to add to one that exists, to overwrite a part of it,
// and to write it through. Object stores that are mounted as folders refuse some of that.
func CheckFolder(dir string) error {
	file, err := os.CreateTemp(dir, "check")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // a leftover does no harm
	path := file.Name()
	err = cmp.Or(file.Close(), writeThrough(path, 0, "first"), writeThrough(path, 5, " second"),
		writeThrough(path, 0, "third"))
	if err != nil {
		return err
	}
	text, err := os.ReadFile(path)
	if err == nil && string(text) != "third second" {
		return errors.New("a file there does not hold what was written to it")
	}
	return err
}

func writeThrough(path string, offset int64, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte(text), offset)
	return cmp.Or(err, file.Sync(), file.Close())
}
