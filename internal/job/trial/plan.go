// Package trial defines the plan by which a job tries candidates while it runs.
//
// Ranks exchange nothing. Each reads the same plan, and a call's candidate follows from that plan and from the
// collectives that its own communicator has launched. Those are equal on all ranks, so the ranks decide alike.
// A command can give a running job another plan, by a two-phase commit in their shared folder (switch.go).
package trial

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"gotuner/config"
)

// FormatVersion is the newest of a plan's file, which is its JSON. A plan that needs nothing of version 2 is written
// as version 1, which older libraries read too.
const FormatVersion = 2

// These limits bound what a communicator keeps of a plan.
const (
	MaxClasses    = 64
	MaxCandidates = 64
	MaxBlocks     = 1 << 16
	MaxCapacity   = 1 << 40
)

// DefaultCapacity is that of a plan which names none.
const DefaultCapacity = 4096

// RecordsFolder is where the ranks write their traces, beside the plan's file.
const RecordsFolder = "records"

// A Plan is all that decides a launch's calls. One without classes only observes.
type Plan struct {
	Version int `json:"version"`
	// Baseline takes the place of the rules and the fallback in the environment.
	Baseline RuleSet `json:"baseline"`
	// Alternative, if there is one, is the only other candidate of every class.
	Alternative *RuleSet `json:"alternative,omitempty"`
	Classes     []Class  `json:"classes,omitempty"`
	// HasBaseTuner says whether every rank has a base tuner, or none has.
	HasBaseTuner bool `json:"has_base_tuner,omitempty"`
	// Capacity is how many ops, transfers and asks of each communicator a process that leads records. 0 is the usual
	// number.
	Capacity int `json:"capacity"`
	// Timed, unless it is empty, names the process that leads, by the seats that it takes first, in order.
	Timed []Seat `json:"timed,omitempty"`
	// IsSteered says that the ranks listen for switches.
	IsSteered bool `json:"is_steered,omitempty"`
}

// A Seat is a rank of a communicator of some shape.
type Seat struct {
	Nodes int `json:"nodes"`
	Ranks int `json:"ranks"`
	Rank  int `json:"rank"`
}

// A RuleSet is the text of a rule file, and the name of a fallback.
type RuleSet struct {
	Rules    string `json:"rules"`
	Fallback string `json:"fallback"`
}

// Calls are the collectives of one kind whose size lies in a range.
type Calls struct {
	Collective config.Collective `json:"collective"`
	Min        uint64            `json:"min_bytes"`
	Max        uint64            `json:"max_bytes"`
}

// Contains reports whether a collective is among the calls.
func (c Calls) Contains(collective config.Collective, bytes uint64) bool {
	return collective == c.Collective && c.Min <= bytes && bytes <= c.Max
}

// A Class is the tuner's calls that change their candidate together, on every communicator of one shape.
// A call belongs to the first class that contains it.
type Class struct {
	Nodes int `json:"nodes"`
	Ranks int `json:"ranks"`
	Calls
	Clock Clock `json:"clock"`
	// Choices are candidates 1 and up, unless the plan has an alternative.
	Choices []Choice `json:"choices,omitempty"`
	// Schedule has a candidate for each block of the clock.
	Schedule []int `json:"schedule"`
	// Then is the candidate from the schedule's end on.
	Then int `json:"then,omitempty"`
	// Samples is how many launches at the start of each block get their duration measured, beside the usual sample.
	Samples uint8 `json:"samples,omitempty"`
}

// BaselineCandidate is the candidate that changes nothing. It also decides a call for which NCCL does not offer the
// scheduled choice, and one for which that choice is Ring while the call's group has a reduction of fp8.
const BaselineCandidate = 0

// AlternativeCandidate is the number by which a schedule names the plan's Alternative.
const AlternativeCandidate = 1

// A Choice names one cell, by its index in NCCL's cost table. Channels is 0 for NCCL's own count.
type Choice struct {
	Cell     int   `json:"cell"`
	Channels uint8 `json:"channels,omitempty"`
}

// A Clock counts some of the collectives that a communicator has launched, each by its own size. It stands still
// during a group, and counts neither estimates, probes, sends and receives, captures nor replays.
//
// The clock of a switch did not run from the start, so it begins at the communicator's tally of such collectives.
type Clock struct {
	Calls
	CallsPerBlock uint64 `json:"calls_per_block"`
	// Offset is the count at which the schedule begins. The baseline runs until then.
	Offset uint64 `json:"offset,omitempty"`
}

// Candidate returns the candidate of a call, given the clock's count before the call's group. It is the definition that
// the plugin is tested against.
func (c *Class) Candidate(launched uint64) int {
	if launched < c.Clock.Offset {
		return BaselineCandidate
	}
	block := (launched - c.Clock.Offset) / c.Clock.CallsPerBlock
	if block >= uint64(len(c.Schedule)) {
		return c.Then
	}
	return c.Schedule[block]
}

// Encode returns the plan's file.
func (p Plan) Encode() []byte {
	p.Version = FormatVersion
	needsVersion2 := func(c Class) bool { return c.Then != BaselineCandidate || c.Samples > 0 || c.Clock.Offset > 0 }
	if len(p.Timed) == 0 && !p.IsSteered && !slices.ContainsFunc(p.Classes, needsVersion2) {
		p.Version = 1
	}
	text, _ := json.Marshal(p) // plain fields cannot fail
	return append(text, '\n')
}

// Pin returns the fingerprint of a plan's file. It has the form of a fingerprint of rules, and is pinned by the same
// variable, so a rank that lost the plan but kept the pin stops too.
func Pin(file []byte) string {
	hash := sha256.Sum256(file)
	return hex.EncodeToString(hash[:])[:config.FingerprintDigits]
}
