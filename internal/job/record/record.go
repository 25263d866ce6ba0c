// Package record defines what the plugin tells our own commands. Its other messages are for people.
//
// A record is a marker followed by a JSON object, so that it can be found in a launcher's mixed output:
//
//	TUNER/gotuner: record {"v":1,"event":"loaded","nodes":2,"ranks":16}
//
// Readers ignore the fields and events that they do not know, so adding one needs no new version.
package record

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Marker starts a record. plugin/records.c prints the same text.
const Marker = "TUNER/gotuner: record "

// Version changes only when an existing field changes its meaning.
const Version = 1

// An Event is what a record is about.
type Event string

// The events.
const (
	Loaded     Event = "loaded"      // a communicator started with the plugin
	Failed     Event = "failed"      // a communicator's init failed
	Applied    Event = "applied"     // a rule decided its first call
	PassedOver Event = "passed-over" // a rule matched, but NCCL did not offer its cell
)

// A Library is an implementation of NCCL's interface.
type Library string

// The libraries.
const (
	NCCL Library = "nccl"
	RCCL Library = "rccl"
)

// A Record is one event on one rank.
type Record struct {
	Version int   `json:"v"`
	Event   Event `json:"event"`

	// Nodes and Ranks are the shape of the communicator that was Loaded.
	Nodes int `json:"nodes,omitempty"`
	Ranks int `json:"ranks,omitempty"`
	// Host is where it was Loaded, and Library by what, if the plugin could tell. Release 65e6cc4 gives neither.
	Host    string  `json:"host,omitempty"`
	Library Library `json:"library,omitempty"`
	// BaseTuner is the name of the tuner that stands behind ours there, if one does.
	BaseTuner string `json:"base_tuner,omitempty"`
	// Settings are the rank's variables that steer that library. OmittedSettings counts those that did not fit.
	Settings        map[string]string `json:"settings,omitempty"`
	OmittedSettings int               `json:"omitted_settings,omitempty"`

	// Reason is why the init Failed, for people.
	Reason string `json:"reason,omitempty"`

	// Line is the line of the rule that was Applied or PassedOver.
	Line int `json:"line,omitempty"`
	// Offered has a bit for each index of the cost table that NCCL offered when the rule was Applied.
	Offered uint64 `json:"offered,omitempty"`
	// OptIn has a bit for those of them that NCCL runs only on request.
	OptIn uint64 `json:"opt_in,omitempty"`
	// Cheapest is the index of the offered cell that NCCL's own model rated best, or -1 if a base tuner may
	// overrule that model.
	Cheapest int `json:"cheapest,omitempty"`
}

// String returns the record as the plugin prints it, at the current version.
func (r Record) String() string {
	r.Version = Version
	return Marker + encode(r)
}

// encode returns JSON in which no text can be mistaken for the start of another message of the plugin.
func encode(value any) string {
	text, _ := json.Marshal(value) // plain fields cannot fail
	return strings.ReplaceAll(string(text), "TUNER/", `TUNER\/`)
}

// Find returns the records in a line of output. It passes over one that the launcher cut short.
func Find(line string) (records []Record, err error) {
	for _, text := range strings.Split(line, Marker)[1:] {
		var record Record
		if json.NewDecoder(strings.NewReader(text)).Decode(&record) != nil {
			continue
		}
		if record.Version != Version {
			return nil, otherVersion(record.Version)
		}
		records = append(records, record)
	}
	return records, nil
}

func otherVersion(version int) error {
	return fmt.Errorf("the plugin writes records of version %d, and this gotuner reads version %d", version, Version)
}
