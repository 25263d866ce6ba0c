package trial

import (
	"encoding/json"
	"path/filepath"
	"strconv"
)

// SwitchVersion is the newest of a switch's file, which is its JSON.
const SwitchVersion = 2

// MaxSwitches is how many a folder can have, as a trace names one in 16 bits.
const MaxSwitches = 1<<16 - 1

// RecordsFolder is where the ranks write their traces. It lies in the launch's folder, which the ranks are told.
const RecordsFolder = "records"

// These are the files by which a controller steers a job. They lie in SwitchesFolder, beside RecordsFolder.
//
//	latest             The number of the latest switch, and a count whose every change is a roll call.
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

// SwitchDir returns the folder of a switch, given the launch's.
func SwitchDir(launchDir string, number int) string {
	return filepath.Join(launchDir, SwitchesFolder, strconv.Itoa(number))
}

// A Switch proposes another plan to a job that is running.
//
// A rank accepts it if it has not reached its barrier. The controller commits it only once all ranks have accepted, and
// anyone may abort it. A rank that accepted does not pass its barrier without the outcome.
type Switch struct {
	Version int  `json:"version"`
	Plan    Plan `json:"plan"`
	// Barriers has an entry for every process that the switch concerns, by its ID. NCCL's IDs would not do, as a
	// communicator that is made meanwhile can have the same one. A communicator without a barrier keeps its plan.
	Barriers map[string][]Barrier `json:"barriers"`
	Clocks   []Clock              `json:"clocks,omitempty"`
	// Timed names those of the processes that log their calls from now on. That holds whatever the outcome is.
	Timed []string `json:"timed,omitempty"`
}

// A Barrier is where a communicator switches. All its ranks have the same At and the same Clock.
type Barrier struct {
	// Comm is the communicator's number in its process.
	Comm uint64 `json:"comm"`
	// At counts all collectives that it has launched. The plan holds for every group that begins at or after it.
	At uint64 `json:"at"`
	// Clock counts the switch's clocks from 1. A communicator with 0 runs only the standing rules.
	Clock int `json:"clock,omitempty"`
}

// ClockOf returns a barrier's clock, or nil.
func (s *Switch) ClockOf(barrier Barrier) *Clock {
	if barrier.Clock == 0 {
		return nil
	}
	return &s.Clocks[barrier.Clock-1]
}

// Encode returns the switch's file.
func (s Switch) Encode() []byte {
	s.Version = SwitchVersion
	text, _ := json.Marshal(s) // plain fields cannot fail
	return append(text, '\n')
}
