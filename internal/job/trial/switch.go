package trial

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
)

// SwitchVersion is the newest of a switch's file, which is its JSON.
const SwitchVersion = 1

// MaxSwitches is how many a launch can have, as a trace names one in 16 bits.
const MaxSwitches = 1<<16 - 1

// These are the files by which a command steers a job. They lie in SwitchesFolder, beside the plan's file.
//
//	latest             The number of the latest switch, and a count that changes while the command lives.
//	N/switch.json      The proposal, which never changes. The numbers begin at 1.
//	N/commit, N/abort  These hold their own names.
//	N/outcome          A hard link to one of those. Making a link fails if its name is taken, so there is one outcome.
const (
	SwitchesFolder = "switches"
	LatestName     = "latest"
	SwitchName     = "switch.json"
	OutcomeName    = "outcome"
)

// An Outcome is what became of a switch.
type Outcome string

// The outcomes.
const (
	Commit Outcome = "commit"
	Abort  Outcome = "abort"
)

// SwitchDir returns the folder of a switch, given that of the launch's plan.
func SwitchDir(launchDir string, number int) string {
	return filepath.Join(launchDir, SwitchesFolder, strconv.Itoa(number))
}

// A Switch proposes another plan to a job that is running.
//
// A rank accepts it if it has not reached its barrier. The command commits it only once all ranks have accepted, and
// anyone may abort it. A rank that accepted does not pass its barrier without the outcome.
type Switch struct {
	Version int `json:"version"`
	// Plan gives the classes, the alternative and another process to time. The rest stays as the job began.
	Plan Plan `json:"plan"`
	// IsLast says that the ranks stop recording and listening if it is committed.
	IsLast bool `json:"is_last,omitempty"`
	// Barriers names every rank that it concerns, by the ID of its process. NCCL's IDs would not do, as a communicator
	// that is made meanwhile can have the same one.
	Barriers map[string][]Barrier `json:"barriers"`
}

// A Barrier is where a communicator switches. All its ranks have the same At.
type Barrier struct {
	// Comm is the communicator's number in its process.
	Comm uint64 `json:"comm"`
	// At counts all collectives that it has launched. The plan holds for every group that begins at or after it.
	At uint64 `json:"at"`
}

// Encode returns the switch's file.
func (s Switch) Encode() []byte {
	s.Version, s.Plan.Version = SwitchVersion, FormatVersion
	text, _ := json.Marshal(s) // plain fields cannot fail
	return append(text, '\n')
}

// DecodeSwitch reads a switch's file, and refuses one that is not valid.
func DecodeSwitch(file []byte) (*Switch, error) {
	var s Switch
	if err := decodeStrictly(file, "switch", SwitchVersion, &s); err != nil {
		return nil, err
	}
	if err := s.Plan.Validate(); err != nil {
		return nil, fmt.Errorf("its plan: %w", err)
	}
	return &s, nil
}
