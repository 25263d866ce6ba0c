package stats

import (
	"time"

	"gotuner/config"
	"gotuner/match"
)

// A Summary merges a directory of stats files. Every count is summed over ranks.
type Summary struct {
	Communicators int     `json:"communicators"` // once per rank
	Processes     int     `json:"processes"`
	Shapes        []Shape `json:"shapes"`
	Traffic               // of all shapes together
	// Policies has an entry per fingerprint. Several mean that ranks disagreed, or that jobs share the directory.
	Policies []*Policy `json:"policies"`
	Skipped  []Skipped `json:"skipped"`
	// Files describes each file that was read, without its rules.
	Files []File `json:"-"`
}

// Traffic counts calls, and what became of them.
type Traffic struct {
	Calls       uint64   `json:"calls"`
	Fallbacks   uint64   `json:"fallbacks"`
	Differed    uint64   `json:"differed"` // calls for which NCCL had a cheaper cell, or a rule set the channels
	ToBaseTuner uint64   `json:"to_base_tuner"`
	DecidedBy   Deciders `json:"decided_by"`
	// Registered counts the calls on registered buffers. NCCL reports those that it captures in a CUDA graph as such.
	Registered uint64   `json:"registered"`
	Sizes      []Bucket `json:"sizes"`
}

// Deciders share the calls out among them.
// A rule or a fallback that asks nothing leaves its calls to one of the last two.
type Deciders struct {
	Rule      uint64 `json:"rule"`
	Fallback  uint64 `json:"fallback"`
	BaseTuner uint64 `json:"base_tuner"`
	NCCL      uint64 `json:"nccl"`
	// Switch has all calls under rules or candidates that a controller gave the running job.
	Switch uint64 `json:"switch"`
}

// A Shape is the traffic on communicators of one size.
type Shape struct {
	Nodes int `json:"nodes"`
	Ranks int `json:"ranks"`
	Traffic
	// Rules counts the rules that are for this shape, apart from those that leave everything to NCCL.
	Rules int `json:"rules"`
}

// Comm returns the shape as rules see it.
func (s Shape) Comm() match.Comm { return match.Comm{Nodes: s.Nodes, Ranks: s.Ranks} }

// A Bucket counts a collective's calls from one power of two up to the next.
type Bucket struct {
	Collective config.Collective `json:"collective"`
	From       uint64            `json:"from"`
	Smallest   uint64            `json:"smallest"`
	Largest    uint64            `json:"largest"`
	Calls      uint64            `json:"calls"`
	Bytes      uint64            `json:"bytes"`
	Cells      Cells             `json:"-"`
}

// Cells is what a survey saw of some calls. Each field has a bit for each index of the cost table, which is set if that
// held for any of them.
type Cells struct {
	Offered uint32
	Chosen  uint32 // unless a base tuner chose
	OptIn   uint32 // offered at a cost that keeps it from running
}

// Join returns the cells of both sets of calls.
func (c Cells) Join(other Cells) Cells {
	return Cells{c.Offered | other.Offered, c.Chosen | other.Chosen, c.OptIn | other.OptIn}
}

// MeanBytes returns the size of the bucket's average call. It stays within the sizes seen, even if the counters were
// read in the middle of a call.
func (b Bucket) MeanBytes() uint64 { return min(max(b.Bytes/b.Calls, b.Smallest), b.Largest) }

// A Policy holds the counts of the processes with one fingerprint. Source and lines are those of the first.
type Policy struct {
	Fingerprint string       `json:"fingerprint"`
	Source      string       `json:"source"`
	Fallback    string       `json:"fallback"`
	BaseTuner   string       `json:"base_tuner,omitempty"` // its name
	Hosts       []string     `json:"hosts"`
	Rules       []RuleCounts `json:"rules"`
	// Libraries are the releases that ran, and OtherLibraries any others that the rules were measured under.
	Libraries      []string `json:"libraries,omitempty"`
	OtherLibraries []string `json:"measured_under_other,omitempty"`

	parsed []config.Rule // one for each of Rules
}

// CountRules leaves out those that ask nothing.
func (p *Policy) CountRules() (count int) {
	for _, rule := range p.parsed {
		if !rule.Choice.AsksNothing() {
			count++
		}
	}
	return count
}

// RuleCounts says how often a rule won, matched but was not offered, and overruled NCCL.
type RuleCounts struct {
	Line       int    `json:"line"`
	Rule       string `json:"rule"`
	Hits       uint64 `json:"hits"`
	PassedOver uint64 `json:"passed_over"`
	Differed   uint64 `json:"differed"`
}

// Skipped names a file that was left out.
type Skipped struct {
	File  string `json:"file"`
	Cause string `json:"cause"`
}

// A File is one rank's side of one communicator.
type File struct {
	Description
	Calls    uint64
	modified time.Time
}
