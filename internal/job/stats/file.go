// Package stats keeps what a communicator was asked and answered in a file that outlives its process, and merges
// such files.
//
// A file is a header, counters that counters.h raises through a shared mapping, and a JSON description.
package stats

// #include "counters.h"
import "C"

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unsafe"

	"gotuner/config"
	"gotuner/internal/job/loader"
	"gotuner/internal/job/version"
	"gotuner/match"
)

const (
	magic         = "gotuner stats\n\x00\x00"
	formatVersion = 3
	extension     = ".gtstats"

	extraChoices   = C.statsExtraChoices
	switchedChoice = C.statsSwitched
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

// details follow the histogram, from version 2.
type details struct {
	RegisteredCalls uint64
	Cells           [config.NumCollectives][C.statsBuckets]Cells
}

const (
	headerBytes = int(unsafe.Sizeof(header{}))
	detailBytes = int(unsafe.Sizeof(details{}))
	fixedBytes  = headerBytes + int(unsafe.Sizeof(histogram{})) + detailBytes
	choiceBytes = int(unsafe.Sizeof(choiceCounts{}))
)

// Arrays of different lengths have different types, so these fail to compile if counters.h disagrees with Go.
var (
	_ [C.sizeof_statsCounters]byte = [fixedBytes]byte{}
	_ [C.sizeof_statsChoice]byte   = [choiceBytes]byte{}
)

// counterBytes returns the size of all that comes before the description.
func (h header) counterBytes() int {
	bytes := fixedBytes + int(h.NumChoices)*choiceBytes
	if !h.hasDetails() {
		bytes -= detailBytes
	}
	return bytes
}

func (h header) hasDetails() bool { return h.Version > 1 }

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
	BaseTuner   string   `json:"base_tuner,omitempty"` // its name
	Lines       []int    `json:"lines"`
	Rules       []string `json:"rules"`
	// Library is NCCL's name and release, if it told them.
	Library string `json:"library,omitempty"`
	// MeasuredUnder has those that the rule file names.
	MeasuredUnder []string `json:"measured_under,omitempty"`
	// MeasuredFor has the shapes that it names.
	MeasuredFor []match.Comm `json:"measured_for,omitempty"`
	// Created is the zero time before version 3.
	Created time.Time `json:"created,omitzero"`
	// Folder is that of the controller which steers the job, or "".
	Folder string `json:"folder,omitempty"`
	// IsDeterministic says that the job asks its framework for results that repeat bit for bit.
	IsDeterministic bool `json:"deterministic,omitempty"`
	// Variables are those that a survey asked about. One that is not set is "".
	Variables map[string]string `json:"variables,omitempty"`
}

// Describe returns the description of a communicator in this process.
func Describe(policy *loader.Policy, shape match.Comm, commID uint64) Description {
	host, _ := os.Hostname() // the counts are useful without it
	d := Description{
		Version:     version.String(),
		Host:        host,
		PID:         os.Getpid(),
		CommID:      fmt.Sprintf("%016x", commID),
		Nodes:       shape.Nodes,
		Ranks:       shape.Ranks,
		Source:      policy.Source(),
		Fingerprint: policy.Fingerprint,
		Fallback:    policy.Fallback.String(),
		BaseTuner:   policy.BaseTunerName(),

		MeasuredUnder:   policy.MeasuredUnder,
		MeasuredFor:     policy.MeasuredFor,
		Created:         time.Now().UTC(),
		IsDeterministic: loader.AsksForDeterminism(),
	}
	for _, rule := range policy.Rules {
		d.Lines = append(d.Lines, rule.Line)
		d.Rules = append(d.Rules, rule.String())
	}
	return d
}

// Create writes a file of zero counts in dir, and has mapCounters map its first bytes. On failure no file remains.
func Create(dir string, d Description, mapCounters func(file *os.File, bytes int) error) error {
	contents, counterBytes, err := emptyFile(d)
	if err != nil {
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

	// Writing the zeros, where a hole would do, makes a full disk fail here and not in a collective.
	_, err = file.Write(contents)
	if err == nil {
		err = mapCounters(file, counterBytes)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// emptyFile returns the contents of a file that has counted nothing.
func emptyFile(d Description) (contents []byte, counterBytes int, err error) {
	description, err := json.Marshal(d)
	if err != nil {
		return nil, 0, err
	}
	h := header{
		Version:          formatVersion,
		NumChoices:       uint32(len(d.Rules) + extraChoices),
		DescriptionBytes: uint64(len(description)),
	}
	copy(h.Magic[:], magic)
	counters := make([]byte, h.counterBytes())
	if _, err := binary.Encode(counters, binary.LittleEndian, h); err != nil {
		return nil, 0, err
	}
	return append(counters, description...), len(counters), nil
}
