// Package sweeplog defines the log that a sweep stores for each launch.
//
// A log starts with a header that says what was launched and how it ended. The launch's stderr follows, with the
// plugin's records in it, and then its stdout.
//
//	# gotuner sweep log 2
//	# gotuner launch: {"rules":"*,0,max,*,*,*,*,*","command":"srun env ... all_reduce_perf -b 1024"}
package sweeplog

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/record"
)

const (
	formatVersion = 2
	versionPrefix = "# gotuner sweep log "
	headerPrefix  = "# gotuner launch: "
)

// A Header is what the sweep knows about a launch.
type Header struct {
	Rules   string   `json:"rules"` // with ; between them
	Command string   `json:"command"`
	Failure *Failure `json:"failure,omitempty"` // nil if the launch ended well
}

// String returns the lines that start a log.
func (h Header) String() string {
	text, _ := json.Marshal(h) // plain fields cannot fail
	return fmt.Sprintf("%s%d\n%s%s\n", versionPrefix, formatVersion, headerPrefix, text)
}

// A FailureKind says how a launch went wrong.
type FailureKind string

// The kinds of failure.
const (
	Crashed   FailureKind = "crashed"    // the launcher reported a failure
	TimedOut  FailureKind = "timed-out"  // the sweep ended it
	NotLoaded FailureKind = "not-loaded" // it ended well, but no rank loaded the plugin
	Untuned   FailureKind = "untuned"    // it ended well, but the plugin did not decide on every rank
)

// A Failure is why a launch's times cannot be used.
type Failure struct {
	Kind    FailureKind `json:"kind"`
	Message string      `json:"message"` // for people
}

func (f *Failure) Error() string { return f.Message }

// A Log is a header, and what the plugin's records confirm.
type Log struct {
	Header
	Version int

	LoadedRanks  int // how many ranks confirmed that they loaded the plugin
	Nodes, Ranks int // as the plugin saw them

	rules      []config.Rule
	applied    map[int]record.Record // by the rule's line
	passedOver map[int]bool
	err        error
}

// New returns the log of a launch whose output is still to be read.
func New(header Header) *Log {
	log := &Log{Version: formatVersion, applied: map[int]record.Record{}, passedOver: map[int]bool{}}
	log.setHeader(header)
	return log
}

// Begin returns an empty log if a file's first line is that of a sweep's log, and otherwise nil.
func Begin(firstLine string) *Log {
	digits, isOurs := strings.CutPrefix(firstLine, versionPrefix)
	version, err := strconv.Atoi(digits)
	if !isOurs || err != nil {
		return nil
	}
	log := New(Header{})
	log.Version = version
	if version > formatVersion {
		log.err = fmt.Errorf("a sweep log of format version %d, which needs a newer gotuner", version)
	}
	return log
}

// ReadLine takes the log's next line. It reports whether that line belongs to the header, and so is no output.
func (l *Log) ReadLine(line string) (isHeader bool) {
	if text, ok := strings.CutPrefix(line, headerPrefix); ok {
		var header Header
		if err := json.Unmarshal([]byte(text), &header); err != nil {
			l.err = errors.New("the sweep log's header is damaged")
		}
		l.setHeader(header)
		return true
	}
	if l.readVersion1Header(line) {
		return true
	}
	records, err := record.Find(line)
	if err != nil {
		l.err = err
	}
	for _, r := range append(records, findVersion1Records(line)...) {
		l.addRecord(r)
	}
	return false
}

// Err returns why the lines that were read cannot be trusted, if that is so.
func (l *Log) Err() error { return l.err }

func (l *Log) setHeader(header Header) {
	l.Header = header
	// Rules that do not parse cover no size, which Label reports.
	if file, err := config.ParseInline("", header.Rules); err == nil {
		l.rules = file.Rules
	}
}

func (l *Log) addRecord(r record.Record) {
	switch r.Event {
	case record.Loaded:
		l.LoadedRanks++
		l.Nodes, l.Ranks = r.Nodes, r.Ranks
	case record.Applied:
		l.applied[r.Line] = r
	case record.PassedOver:
		l.passedOver[r.Line] = true
	}
}
