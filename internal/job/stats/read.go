package stats

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// A fileContents is what one rank counted on one communicator.
type fileContents struct {
	Description
	histogram histogram
	details   details
	choices   []choiceCounts
	modified  time.Time
}

func readFile(path string) (*fileContents, error) {
	// Opening a FIFO would wait for a writer, so the kind of file is checked first.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	h, err := readHeader(file, info.Size())
	if err != nil {
		return nil, err
	}
	contents, err := readBody(file, h)
	if err != nil {
		return nil, fmt.Errorf("damaged: %w", err)
	}
	contents.modified = info.ModTime()
	return contents, nil
}

// readHeader also checks that a file of the given size can hold what the header announces.
func readHeader(file io.Reader, size int64) (header, error) {
	start := make([]byte, headerBytes)
	n, _ := io.ReadFull(file, start) // a short read is judged below
	start = start[:n]
	// A file that ends within the magic is ours but truncated.
	if !strings.HasPrefix(magic, string(start[:min(n, len(magic))])) {
		return header{}, errors.New("not a gotuner stats file")
	}

	truncated := fmt.Errorf("truncated at %d bytes", size)
	var h header
	if _, err := binary.Decode(start, binary.LittleEndian, &h); err != nil {
		return header{}, truncated
	}
	if h.Version < 1 || h.Version > formatVersion {
		return header{}, fmt.Errorf("format version %d needs a newer gotuner; this one reads up to version %d",
			h.Version, formatVersion)
	}
	afterCounters := size - int64(h.counterBytes())
	if afterCounters < 0 || uint64(afterCounters) < h.DescriptionBytes {
		return header{}, truncated
	}
	return h, nil
}

func readBody(file io.Reader, h header) (*fileContents, error) {
	contents := &fileContents{choices: make([]choiceCounts, h.NumChoices)}
	if err := binary.Read(file, binary.LittleEndian, &contents.histogram); err != nil {
		return nil, err
	}
	if h.hasDetails() {
		if err := binary.Read(file, binary.LittleEndian, &contents.details); err != nil {
			return nil, err
		}
	}
	if err := binary.Read(file, binary.LittleEndian, contents.choices); err != nil {
		return nil, err
	}
	if err := json.NewDecoder(file).Decode(&contents.Description); err != nil {
		return nil, err
	}
	if h.Version < 3 {
		contents.choices = append(contents.choices, choiceCounts{})
	}
	numRules := len(contents.Rules)
	if len(contents.choices) != numRules+extraChoices || len(contents.Lines) != numRules {
		return nil, errors.New("its rules and counters do not correspond")
	}
	return contents, nil
}
