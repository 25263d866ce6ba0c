package trace

// #include "layout.h"
import "C"

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
)

const frameHeaderBytes = 8

var errDamaged = errors.New("damaged")

func truncated(size int64) error { return fmt.Errorf("truncated at %d bytes", size) }

// withFile lends use the file as far as it has been written. Opening it anew is what makes a network file system show
// another host's writes.
func withFile(path string, use func(*io.SectionReader) error) error {
	// Opening a FIFO would wait for a writer, so the kind of file is checked first.
	info, err := os.Stat(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	if !info.Mode().IsRegular() {
		return errors.New("not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer file.Close()
	if info, err = file.Stat(); err != nil {
		return errors.Unwrap(err)
	}
	return use(io.NewSectionReader(file, 0, info.Size()))
}

// readFrame returns the contents of the frame at an offset, and moves the offset past it. It returns nil if no whole
// frame is there, or not yet.
func readFrame(source *io.SectionReader, offset *int64) *decoder {
	var header [frameHeaderBytes]byte
	if _, err := source.ReadAt(header[:], *offset); err != nil {
		return nil
	}
	size := int64(binary.LittleEndian.Uint32(header[:]))
	end := *offset + frameHeaderBytes + size
	if size > C.traceLargestFrame || end > source.Size() {
		return nil
	}
	contents := make([]byte, size)
	_, err := source.ReadAt(contents, *offset+frameHeaderBytes)
	hash := fnv.New32a()
	hash.Write(contents)
	if err != nil || hash.Sum32() != binary.LittleEndian.Uint32(header[4:]) {
		return nil
	}
	*offset = end
	return &decoder{rest: contents}
}

// A decoder reads the contents of a frame. After a fault it gives zeros, so that its user checks once.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail(cause string) {
	if d.err == nil {
		d.rest, d.err = nil, fmt.Errorf("%w: %s", errDamaged, cause)
	}
}

func (d *decoder) take(size uint64) []byte {
	if size > uint64(len(d.rest)) {
		d.fail("a frame ends early")
		return nil
	}
	taken := d.rest[:size]
	d.rest = d.rest[size:]
	return taken
}

func (d *decoder) number() uint64 {
	number, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.fail("a frame ends early")
		return 0
	}
	d.rest = d.rest[size:]
	return number
}

func (d *decoder) text() []byte { return d.take(d.number()) }

// advance adds a difference to *last, and returns the sum.
func (d *decoder) advance(last *uint64) uint64 {
	zigzag := d.number()
	*last += zigzag>>1 ^ -(zigzag & 1)
	return *last
}

// list calls item for each item of a list.
func (d *decoder) list(item func()) {
	for left := d.number(); left > 0 && d.err == nil; left-- {
		item()
	}
}
