// Package stats keeps what a communicator was asked and answered in a file that outlives its process, and merges such files.
//
// A file is a header, counters that counters.h raises through a shared mapping, and a JSON description.
package stats

// #include "counters.h"
import "C"

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"gotuner/config"
	"gotuner/internal/job/loader"
	"gotuner/internal/job/version"
	"gotuner/match"
)

const (
	magic         = "gotuner stats\n\x00\x00"
	formatVersion = 1
	extension     = ".gtstats"

	// extraChoices follow the rules' counters: the fallback, and calls whose fallback was not offered.
	extraChoices = 2
)

type header struct {
	Magic            [len(magic)]byte
	Version          uint32
	NumChoices       uint32
	DescriptionBytes uint64
}

type bucketCounts struct {
	Calls, Bytes, InvertedSmallest, Largest uint64
}

type choiceCounts struct {
	Hits, PassedOver, Differed uint64
}

type histogram [config.NumCollectives][C.statsBuckets]bucketCounts

const fixedBytes = int(unsafe.Sizeof(header{}) + unsafe.Sizeof(histogram{}))

// This fails to compile if counters.h and the types above disagree in size.
var _ = [1]struct{}{}[(fixedBytes^C.sizeof_statsCounters)|(int(unsafe.Sizeof(choiceCounts{}))^C.sizeof_statsChoice)]

func counterBytes(numChoices int) int { return fixedBytes + numChoices*C.sizeof_statsChoice }

// A Description says whose counts a file holds.
type Description struct {
	Version     string   `json:"version"`
	Host        string   `json:"host"`
	PID         int      `json:"pid"`
	CommID      string   `json:"comm_id"`
	Nodes       int      `json:"nodes"`
	Ranks       int      `json:"ranks"`
	Source      string   `json:"source"`
	Fingerprint string   `json:"fingerprint"`
	Fallback    string   `json:"fallback"`
	Lines       []int    `json:"lines"`
	Rules       []string `json:"rules"`
}

// Describe returns the description of a communicator in this process.
func Describe(policy *loader.Policy, comm match.Comm, commID uint64) Description {
	host, _ := os.Hostname() // the counts are useful without it
	d := Description{
		Version: version.String(), Host: host, PID: os.Getpid(),
		CommID: fmt.Sprintf("%016x", commID), Nodes: comm.Nodes, Ranks: comm.Ranks,
		Source: policy.Source(), Fingerprint: policy.Fingerprint, Fallback: policy.Fallback.String(),
	}
	for _, rule := range policy.Rules {
		d.Lines, d.Rules = append(d.Lines, rule.Line), append(d.Rules, rule.String())
	}
	return d
}

// Create writes a file of zero counts in dir, and has mapCounters map its first bytes. On failure no file remains.
func Create(dir string, d Description, mapCounters func(file *os.File, bytes int) error) error {
	description, err := json.Marshal(d)
	if err != nil {
		return err
	}
	h := header{[len(magic)]byte([]byte(magic)), formatVersion, uint32(len(d.Rules) + extraChoices), uint64(len(description))}
	// Writing the zeros, where a hole would do, makes a full disk fail here and not in a collective.
	contents := make([]byte, counterBytes(int(h.NumChoices)))
	if _, err := binary.Encode(contents, binary.LittleEndian, h); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	// Containers repeat host names and process IDs, hence the random part.
	name := fmt.Sprintf("%s-%d-%016x%s", strings.ReplaceAll(d.Host, "/", "_"), d.PID, rand.Uint64(), extension)
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err = file.Write(append(contents, description...)); err == nil {
		err = mapCounters(file, len(contents))
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// A record is one file's contents.
type record struct {
	Description
	histogram histogram
	choices   []choiceCounts
}

func readRecord(path string) (*record, error) {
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
	r := &record{choices: make([]choiceCounts, h.NumChoices)}
	if err := errors.Join(
		binary.Read(file, binary.LittleEndian, &r.histogram),
		binary.Read(file, binary.LittleEndian, r.choices),
		json.NewDecoder(file).Decode(&r.Description),
	); err != nil {
		return nil, fmt.Errorf("damaged: %w", err)
	}
	if len(r.Rules)+extraChoices != len(r.choices) || len(r.Lines) != len(r.Rules) {
		return nil, errors.New("damaged: its rules and counters do not correspond")
	}
	return r, nil
}

func readHeader(file io.Reader, size int64) (h header, err error) {
	start := make([]byte, unsafe.Sizeof(h))
	n, _ := io.ReadFull(file, start) // a short read is judged below
	if !bytes.HasPrefix([]byte(magic), start[:min(n, len(magic))]) {
		return h, errors.New("not a gotuner stats file")
	}
	_, err = binary.Decode(start[:n], binary.LittleEndian, &h)
	switch {
	case err == nil && h.Version != formatVersion:
		return h, fmt.Errorf("format version %d needs a newer gotuner; this one reads version %d", h.Version, formatVersion)
	case err != nil, h.DescriptionBytes > uint64(size), size < int64(counterBytes(int(h.NumChoices)))+int64(h.DescriptionBytes):
		return h, fmt.Errorf("truncated at %d bytes", size)
	}
	return h, nil
}
