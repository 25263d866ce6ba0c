package record

import (
	"encoding/json"
	"fmt"
)

// An Init says how a communicator's init went. The library does not print it: the preflight asks for it with
// gotunerGetInitRecord, so it is a JSON object without a Marker.
type Init struct {
	Version int `json:"v"`

	// Failure is nil if the init succeeded. Only then are the fields up to Warnings set.
	Failure     *Failure   `json:"failure,omitempty"`
	Fingerprint string     `json:"fingerprint,omitempty"`
	Fallback    string     `json:"fallback,omitempty"`
	Source      string     `json:"source,omitempty"`        // where the rules came from, for people
	HasRuleFile bool       `json:"has_rule_file,omitempty"` // rules in a variable count as a file
	BaseTuner   *BaseTuner `json:"base_tuner,omitempty"`

	// Warnings are those that this init logged. A process gives each warning only once.
	Warnings []Warning `json:"warnings,omitempty"`
}

// A BaseTuner is the tuner that stands behind ours.
type BaseTuner struct {
	Name string `json:"name"` // what it calls itself
	Path string `json:"path"`
}

// A Failure is why an init failed. Its text does not name the host, so that it is equal on ranks with equal faults.
type Failure struct {
	Kind FailureKind `json:"kind"`
	Text string      `json:"text"`
}

// A FailureKind tells failures apart.
type FailureKind string

// The kinds of failure.
const (
	UnreadableRules   FailureKind = "unreadable-rules"
	BadLines          FailureKind = "bad-lines" // in strict mode
	MalformedPin      FailureKind = "malformed-pin"
	PinMismatch       FailureKind = "pin-mismatch"
	UnusableBaseTuner FailureKind = "unusable-base-tuner"
	Internal          FailureKind = "internal" // a lack of memory, or a fault of ours
)

// A Warning is a problem that does not stop an init.
type Warning struct {
	Topic Topic  `json:"topic"`
	Text  string `json:"text"`
}

// A Topic is what a warning is about.
type Topic string

// The topics.
const (
	AboutSettings   Topic = "settings"
	AboutRules      Topic = "rules"
	AboutNoRuleFile Topic = "no-rule-file"
	AboutIdleBase   Topic = "idle-base-tuner"
	AboutRelease    Topic = "release"
	AboutStats      Topic = "stats"
	AboutSteering   Topic = "steering"
	AboutLimit      Topic = "limit" // further warnings are left out
)

// String returns the record as the library gives it, at the current version.
func (r Init) String() string {
	r.Version = Version
	text, _ := json.Marshal(r) // plain fields cannot fail
	return string(text)
}

// ParseInit reads what Init.String wrote.
func ParseInit(text string) (*Init, error) {
	// The version is read alone first, because another version's fields may have other types.
	var header struct {
		Version int `json:"v"`
	}
	if err := json.Unmarshal([]byte(text), &header); err != nil {
		return nil, fmt.Errorf("the plugin's record is damaged: %w", err)
	}
	if header.Version != Version {
		return nil, otherVersion(header.Version)
	}
	var record Init
	if err := json.Unmarshal([]byte(text), &record); err != nil {
		return nil, fmt.Errorf("the plugin's record is damaged: %w", err)
	}
	return &record, nil
}
