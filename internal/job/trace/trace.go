// Package trace defines the file in which the profiler records what one rank of a communicator ran, and reads it.
package trace

import (
	"time"

	"gotuner/config"
)

// A File is one rank's record of one communicator.
type File struct {
	Path string
	Description

	// Leads says that the file's process was rank 0 in this communicator and in all that it had before.
	// Under a plan, only such a file has room for a whole launch.
	Leads bool
	// HasTuner says that gotuner is this communicator's tuner too, and that its init succeeded.
	HasTuner bool

	// LaunchedGroups counts the groups with collectives that were launched. A collective alone is a group of one.
	LaunchedGroups uint64
	// UnlaunchedGroups counts those that never were, such as estimates of a time.
	UnlaunchedGroups uint64
	// Checkpoints ascend. The latest is at most an eighth behind LaunchedGroups.
	Checkpoints []Checkpoint
	// DroppedTimes counts the collectives whose GPU times were stale or impossible.
	DroppedTimes uint64

	// Totals cover the communicator's whole life.
	Totals []Total
	// OpsWithoutTotal counts the ops that are in no Total, because the file had no room for another.
	OpsWithoutTotal uint64
	// IsFull says that the file has no room for more ops and asks.
	IsFull bool
	// Ops and Asks are those that it had room for, oldest first. They are the latest, unless it leads under a plan.
	Ops  []Op
	Asks []Ask
}

// A Description says whose record a file is.
type Description struct {
	Version string `json:"version"`
	Host    string `json:"host"`
	PID     int    `json:"pid"`
	// Process is random, and equal in the files of one process. Containers repeat host names and process IDs.
	Process string    `json:"process"`
	CommID  string    `json:"comm_id"`
	Nodes   int       `json:"nodes"`
	Ranks   int       `json:"ranks"`
	Rank    int       `json:"rank"`
	Created time.Time `json:"created"`
	// Pin is that of the plan that the rank ran under, or "".
	Pin string `json:"pin,omitempty"`

	// These are the GPU's model, NCCL's name and release, and the base tuner's name. What is unknown or absent is "".
	GPU       string `json:"gpu,omitempty"`
	Library   string `json:"library,omitempty"`
	BaseTuner string `json:"base_tuner,omitempty"`
}

// A Checkpoint is a hash of a communicator's first launched groups: their collectives, sizes, types and bounds.
// Ranks that launched the same have checkpoints at the same counts, with the same hashes.
type Checkpoint struct {
	Groups uint64
	Hash   uint64
}

// A DataType is NCCL's name for one, in lower case and without its prefix, such as bfloat16. It is "" if unknown.
type DataType string

// IsFP8 reports whether the type is one of the 8-bit floats.
func (d DataType) IsFP8() bool { return d == "float8e4m3" || d == "float8e5m2" }

// A Ran is how NCCL really ran a collective.
type Ran struct {
	Cell config.Cell
	// KnownCell is false for a kernel that no rule can ask for, such as a symmetric one.
	KnownCell bool
	Channels  int
}

// An Op is one run of a collective.
type Op struct {
	// Group numbers the group in which the job called it. The numbers rise in the order of a process's calls, across
	// all its communicators. A replay has the number of its capture.
	Group      uint64
	Collective config.Collective
	Bytes      uint64 // as a tuner is told them
	Type       DataType
	Ran
	Replayed bool // from a CUDA graph
	// Start and End are nanoseconds on the GPU's clock. Both are 0 if it has not ended, or its times were dropped.
	Start, End uint64
	// Ended says that the GPU finished it, even if its times were dropped.
	Ended bool
}

// IsTimed reports whether the op has GPU times.
func (o Op) IsTimed() bool { return o.End != 0 }

// An Ask is one question to the tuner. It is recorded only under a plan, and only if it is no probe.
// An estimate asks too, and then no Op has its Group.
type Ask struct {
	Group      uint64
	Collective config.Collective
	Bytes      uint64 // the sum, if NCCL joined several collectives of the group
	Offered    uint64 // a bit for each index of the cost table
	// Class indexes the plan's classes, or is NoClass. Candidate is what decided the call, which is the baseline if the
	// scheduled candidate could not.
	Class     int
	Candidate int
}

// NoClass is the Class of an Ask that is in none.
const NoClass = -1

// A Total sums up the collectives that are alike, and whose sizes have the same highest bit.
type Total struct {
	Collective config.Collective
	Type       DataType
	Ran
	Smallest, Largest uint64
	Calls, Bytes      uint64
	Replays           uint64 // among the calls
	TimedCalls        uint64
	Nanos             uint64 // of the timed calls
}
