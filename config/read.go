package config

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"syscall"

	"gotuner/internal/text/sheet"
)

// MaxFileBytes is the size of the largest rule file that Read accepts.
const MaxFileBytes = 16 << 20

var errTooLarge = fmt.Errorf("is larger than the limit of %d MiB", MaxFileBytes>>20)

// Read parses the rule file at path. It refuses anything but a regular file within the size limit.
func Read(path string) (*File, error) {
	contents, err := readContents(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, contents)
}

// ReadLines returns the text of the rule file at path, for what its comments say. A rule's line is at index Line-1.
func ReadLines(path string) (lines []string, err error) {
	contents, err := readContents(path)
	if err != nil {
		return nil, err
	}
	scanner := bufio.NewScanner(sheet.Decode(bytes.NewReader(contents)))
	scanner.Buffer(nil, math.MaxInt)
	scanner.Split(sheet.ScanLines)
	for scanner.Scan() {
		lines = append(lines, scanner.Text())
	}
	return lines, scanner.Err()
}

func readContents(path string) ([]byte, error) {
	contents, err := readRegular(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return contents, nil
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
