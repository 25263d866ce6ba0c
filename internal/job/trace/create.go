package trace

// #include "layout.h"
import "C"

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"unsafe"
)

// Extension ends the name of every trace file.
const Extension = ".gttrace"

// DefaultCapacity is how many ops and asks a file holds, unless a plan gives it more room.
const DefaultCapacity = 4096

const (
	magic         = "gotuner trace\n\x00\x00"
	formatVersion = 1

	// unfinished follows the Extension while a file is being made.
	unfinished = ".new"

	tablesBytes = C.sizeof_traceTables
	recordBytes = C.sizeof_traceRecord

	// chunkBytes is how much is read or written at a time.
	chunkBytes = 256 << 10
)

// IsTraceName reports whether a file's name is that of a trace, even of one that is still being made.
func IsTraceName(name string) bool {
	return filepath.Ext(strings.TrimSuffix(name, unfinished)) == Extension
}

// mappedBytes returns the size of all that comes before the description.
func mappedBytes(capacity int) int { return tablesBytes + capacity*recordBytes }

// bytesOf returns the memory of values that hold no pointers. Both architectures that NCCL runs on are little-endian.
func bytesOf[T any](first *T, count int) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(first)), count*int(unsafe.Sizeof(*first)))
}

// A Blank is a file that has recorded nothing yet.
type Blank struct {
	Description
	Leads    bool
	Capacity int
}

// Create writes the file in dir, and has mapFile map its first bytes. On failure no file remains.
func (b Blank) Create(dir string, mapFile func(file *os.File, bytes int) error) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	// Containers repeat host names and process IDs, hence the random part.
	name := fmt.Sprintf("%s-%d-%016x%s", strings.ReplaceAll(b.Host, "/", "_"), b.PID, rand.Uint64(), Extension)
	path := filepath.Join(dir, name)
	// Readers pass over the file until it is whole and has its name.
	file, err := os.OpenFile(path+unfinished, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()

	err = b.write(file)
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	if err := mapFile(file, mappedBytes(b.Capacity)); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func (b Blank) write(file *os.File) error {
	description, err := json.Marshal(b.Description)
	if err != nil {
		return err
	}
	header := C.traceHeader{
		version:          formatVersion,
		capacity:         C.uint32_t(b.Capacity),
		descriptionBytes: C.uint32_t(len(description)),
	}
	copy(bytesOf(&header.magic, 1), magic)
	if b.Leads {
		header.leads = 1
	}
	if _, err := file.Write(bytesOf(&header, 1)); err != nil {
		return err
	}
	// Writing the zeros, where a hole would do, makes a full disk fail here and not in a collective.
	zeros := make([]byte, chunkBytes)
	for left := mappedBytes(b.Capacity) - C.sizeof_traceHeader; left > 0; left -= chunkBytes {
		if _, err := file.Write(zeros[:min(left, chunkBytes)]); err != nil {
			return err
		}
	}
	if _, err := file.Write(description); err != nil {
		return err
	}
	// A network file system shows other hosts the file, and reports a full quota, only when it is flushed. Closing a
	// second descriptor does that, and unlike Sync it does not wait for a local disk.
	second, err := os.OpenFile(file.Name(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return second.Close()
}
