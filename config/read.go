package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// MaxFileBytes is the size of the largest rule file that Read accepts.
const MaxFileBytes = 16 << 20

var errTooLarge = fmt.Errorf("is larger than the limit of %d MiB", MaxFileBytes>>20)

// Read parses the rule file at path. It refuses anything but a regular file within the size limit.
func Read(path string) (*File, error) {
	contents, err := readRegular(path)
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return Parse(path, contents)
}

func readRegular(path string) ([]byte, error) {
	// Without O_NONBLOCK, opening a FIFO waits for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("is a directory, not a rule file")
	case info.Mode()&fs.ModeNamedPipe != 0:
		return nil, errors.New("is a FIFO, not a regular file; only one rank could read it")
	case !info.Mode().IsRegular():
		return nil, errors.New("is a device, not a regular file")
	case info.Size() > MaxFileBytes:
		return nil, errTooLarge
	}
	// The file can grow after Stat, and files under /proc report a size of 0.
	contents, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if len(contents) > MaxFileBytes {
		return nil, errTooLarge
	}
	return contents, err
}
