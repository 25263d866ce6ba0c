// Package trace defines the files in which the profiler records what a process ran, and reads them.
//
// Every process keeps a small state of its communicators up to date: counts, totals and the evidence that their ranks
// agree. A process that is timed also keeps a log of each call. layout.h has the format.
package trace

import (
	"math"
	"time"

	"gotuner/config"
)

// A HostTime is nanoseconds since 1970 on a host's clock.
type HostTime int64

// Forever is later than all that can be recorded.
const Forever HostTime = math.MaxInt64

// HostTimeOf converts a time.
func HostTimeOf(t time.Time) HostTime { return HostTime(t.UnixNano()) }

// A File is one rank's record of one communicator.
type File struct {
	Path   string // of its process's trace
	Format int    // the version
	Description
	// Number counts the communicators that its process had joined before.
	Number uint64
	// Steering is nil unless the rank listens for switches, and has heard a controller.
	Steering *Steering

	// Written is when the record was last brought up to date, or Forever if nothing can follow.
	Written HostTime
	// HasExited says that its process has said so, and will make no other communicator.
	HasExited bool
	// IsBehind says that a part of its process's trace has been written, and has not arrived here.
	IsBehind bool
	// Leads says that this rank is the one to time for its communicator; see Leadership. In a steered job, only such
	// a rank has a log of its calls.
	Leads bool
	// HasTuner says that gotuner is this communicator's tuner too, and that its init succeeded.
	HasTuner bool
	// HasLostEvents says that NCCL asked about a call which it had not reported, so that the counts are stale.
	HasLostEvents bool
	// HasOwnClock says that the times come from our CUDA events, and not from NCCL. Every op then has a start, a
	// sample of them have their true end, and replays are not seen.
	HasOwnClock bool
	// IsPolled says that some durations come from looking once a millisecond which kernel runs.
	IsPolled bool

	// LaunchedGroups counts the groups with collectives that were launched. A collective alone is a group of one.
	LaunchedGroups uint64
	// UnlaunchedGroups counts those that NCCL asked about and never launched, such as estimates of a time.
	UnlaunchedGroups uint64
	// Progress rises while the rank launches kernels, or its GPU gets on with them.
	Progress uint64
	// CapturedCalls counts the collectives that were captured in CUDA graphs, each once.
	CapturedCalls, CapturedBytes uint64
	// DroppedTimes counts the collectives for which NCCL gave times that are not credible.
	DroppedTimes uint64

	// Checkpoints ascend, and lie closer together towards LaunchedGroups.
	Checkpoints []Checkpoint
	// RecentHashes has the low byte of the hash for each of the latest groups, if the process was standing still.
	RecentHashes []byte

	// Waits are the latest of a sample that every rank takes while any process of its job is timed.
	Waits []Wait

	// Totals and TransferTotals cover the communicator's whole life. In a steered job, only rank 0 is sure to have
	// them.
	Totals, TransferTotals []Total
	// OpsWithoutTotal counts the ops and transfers that are in no Total, because there was no room for another.
	OpsWithoutTotal uint64

	// Ops, Transfers and Asks come from the log, oldest first. Unless the job is steered, it holds only the latest.
	Ops, Transfers []Op
	Asks           []Ask
	// Gaps counts the times that the log lost calls, or was paused. The lists begin after the last of them.
	Gaps int
}

// HasEnded reports whether the communicator was destroyed, or its process has exited.
func (f *File) HasEnded() bool { return f.Written == Forever && f.Format > 1 }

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
	// A rank that may be steered has the fingerprint of the rules that it started under, and the tag of the command
	// that started it.
	Pin   string `json:"pin,omitempty"`
	Owner string `json:"owner,omitempty"`

	// These are the GPU's model, NCCL's name and release, and the base tuner's name. What is unknown or absent is "".
	GPU       string `json:"gpu,omitempty"`
	Library   string `json:"library,omitempty"`
	BaseTuner string `json:"base_tuner,omitempty"`
	// IsDeterministic says that the job asks its framework for results that repeat bit for bit.
	IsDeterministic bool `json:"deterministic,omitempty"`
	// Variables are those that a survey asked about. One that is not set is "".
	Variables map[string]string `json:"variables,omitempty"`
}

// A Checkpoint is a hash of a communicator's first launched groups: their collectives, sizes, types and bounds.
// It also covers the candidates that decided them. Ranks that launched the same have the same hash at a count.
type Checkpoint struct {
	Groups uint64
	Hash   uint64
	Time   HostTime // of the last group's launch
}

// A Wait is the duration of a launch in which each rank waits for all others.
type Wait struct {
	// Launch names it alike on all ranks.
	Launch, Nanos uint64
	// NanosPerLaunch is the job's pace since the Wait before.
	NanosPerLaunch uint64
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

// A Direction says what a transfer is. A transfer is all the sends and receives of one group.
type Direction string

// The directions. A gather or a scatter is one of the first three, by the rank's part in it.
const (
	Send           Direction = "send"
	Receive        Direction = "recv"
	SendAndReceive Direction = "sendrecv"
	AllToAll       Direction = "alltoall"
)

// An Op is one run of a collective, or a transfer.
type Op struct {
	// Group numbers the group in which the job called it. The numbers rise in the order of a process's calls, across
	// all its communicators. A replay has the number of its capture.
	Group      uint64
	Collective config.Collective
	Direction  Direction // of a transfer, which has no Collective and no Ran
	Bytes      uint64    // as a tuner is told them; of a transfer, the larger of those sent and those received
	Type       DataType
	Ran
	// Start and End are nanoseconds on the GPU's clock, or 0 if they are unknown or were dropped.
	Start, End uint64
	Noted      HostTime // it was launched by then
	// Ended says that the GPU is known to have finished it, even if its times were dropped.
	Ended bool
	// IsEstimated says that it is not in the sample, and has the duration of those like it.
	IsEstimated bool
	// IsPolled says that Polled is for how long it was seen running, which tells its duration only in a sum of many.
	IsPolled bool
	Polled   uint64
	Replayed bool // from a CUDA graph
}

// IsTimed reports whether the op has a start.
func (o Op) IsTimed() bool { return o.Start != 0 }

// An Ask is one question to the tuner. It is recorded only in a steered job, and only if it is no probe.
// An estimate asks too, and then no Op has its Group.
type Ask struct {
	Group      uint64
	Collective config.Collective
	Bytes      uint64 // the sum, if NCCL joined several collectives of the group
	Offered    uint64 // a bit for each index of the cost table
	// Class indexes the plan's classes, or is NoClass. Candidate is what decided the call, which is the standing
	// one if the scheduled candidate could not.
	Class     int
	Candidate int
	// Switch is the number of the one whose plan held, or 0 before any.
	Switch int
	Noted  HostTime // it was made by then
}

// NoClass is the Class of an Ask that is in none.
const NoClass = -1

// A Total sums up the collectives or transfers that are alike, and whose sizes have the same highest bit.
type Total struct {
	Collective config.Collective
	Direction  Direction // as in Op
	Type       DataType
	Ran
	Smallest, Largest uint64
	Calls, Bytes      uint64
	Replays           uint64 // among the calls
	// Nanos is the time of TimedCalls. It is scaled up from so many Samples, if those are fewer.
	Nanos, TimedCalls, Samples uint64
}
