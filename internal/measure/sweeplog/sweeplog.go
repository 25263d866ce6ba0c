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
	"maps"
	"strconv"
	"strings"
	"time"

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
	Split   string   `json:"split,omitempty"`   // the value of NCCL_TESTS_SPLIT, if the sweep set it
	Failure *Failure `json:"failure,omitempty"` // nil if the launch ended well

	// Logs of version 1 have neither of these.
	Started time.Time `json:"started,omitzero"`
	Seconds float64   `json:"seconds,omitempty"`
}

// Took returns how long the launch took, or 0 if that is unknown.
func (h Header) Took() time.Duration { return time.Duration(h.Seconds * float64(time.Second)) }

// String returns the lines that start a log.
func (h Header) String() string {
	text, _ := json.Marshal(h) // plain fields cannot fail
	return fmt.Sprintf("%s%d\n%s%s\n", versionPrefix, formatVersion, headerPrefix, text)
}

// A FailureKind says how a launch went wrong.
type FailureKind string

// The kinds of failure.
const (
	BadArguments FailureKind = "bad-arguments" // the benchmark refused them
	NoOutput     FailureKind = "no-output"     // the launcher did not pass it on
	Crashed      FailureKind = "crashed"       // the launcher reported a failure
	TimedOut     FailureKind = "timed-out"     // the sweep ended it
	NotLoaded    FailureKind = "not-loaded"    // it ended well, but no rank loaded the plugin
	Untuned      FailureKind = "untuned"       // it ended well, but the plugin did not decide on every rank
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

	LoadedRanks    int  // how many ranks confirmed that they loaded the plugin
	Nodes, Ranks   int  // as the plugin saw them
	HasMixedShapes bool // some ranks saw other counts
	Library        record.Library
	BaseTuner      string
	// InitFailure is the record of a rank whose init failed, or nil.
	InitFailure *record.Record
	// Settings are the NCCL variables on which all ranks agree, or nil if the plugin was too old to tell.
	Settings map[string]string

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

// ParsedRules returns the rules of the launch.
func (l *Log) ParsedRules() []config.Rule { return l.rules }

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
		l.HasMixedShapes = l.HasMixedShapes || l.LoadedRanks > 0 && (r.Nodes != l.Nodes || r.Ranks != l.Ranks)
		l.LoadedRanks++
		l.Nodes, l.Ranks = r.Nodes, r.Ranks
		l.Library, l.BaseTuner = r.Library, r.BaseTuner
		l.addSettings(r)
	case record.Failed:
		l.InitFailure = &r
	case record.Applied:
		l.applied[r.Line] = r
	case record.PassedOver:
		l.passedOver[r.Line] = true
	}
}

func (l *Log) addSettings(loaded record.Record) {
	switch {
	// A plugin that tells its settings tells its host too.
	case loaded.Host == "":
	case l.Settings == nil:
		l.Settings = map[string]string{}
		maps.Copy(l.Settings, loaded.Settings)
	default:
		maps.DeleteFunc(l.Settings, func(key, value string) bool { return loaded.Settings[key] != value })
	}
}
