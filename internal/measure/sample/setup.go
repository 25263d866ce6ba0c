package sample

import (
	"cmp"
	"fmt"
	"strings"

	"gotuner/config"
	"gotuner/internal/text/safetext"
	"gotuner/match"
)

// A Setup is everything but the candidate and the size that affects a time. Different setups are never pooled.
type Setup struct {
	Collective config.Collective `json:"collective"`
	Nodes      int               `json:"nodes"`
	Ranks      int               `json:"ranks"`
	PipeOps    int               `json:"pipe_ops"` // or config.Any
	GPU        string            `json:"gpu"`
	NCCL       string            `json:"nccl"`  // NCCL's release, or what RCCLRelease returns
	Data       string            `json:"data"`  // type and reduction
	Modes      string            `json:"modes"` // graphs, registered buffers, blocking
	// Settings are the variables that can change a time, besides those that force the candidate, as sorted KEY=value
	// words.
	Settings string `json:"settings,omitempty"`
	// BaseTuner names the tuner that stood behind ours, and so decided the baseline.
	BaseTuner string `json:"base_tuner,omitempty"`
}

const rcclPrefix = "RCCL "

// RCCLRelease returns Setup.NCCL for a release of RCCL, which may be "".
func RCCLRelease(release string) string { return rcclPrefix + cmp.Or(release, "unknown") }

// IsRCCL reports whether the library is AMD's.
func (s Setup) IsRCCL() bool { return strings.HasPrefix(s.NCCL, rcclPrefix) }

// Library names the library and its release, as in "NCCL 2.32.3".
func (s Setup) Library() string {
	if s.IsRCCL() {
		return s.NCCL
	}
	return "NCCL " + cmp.Or(s.NCCL, "unknown")
}

// A Target is the part of a setup that every rule can tell: a collective on a communicator of one shape.
type Target struct {
	Collective config.Collective `json:"collective"`
	Nodes      int               `json:"nodes"`
	Ranks      int               `json:"ranks"`
}

// Target returns what a rule for this setup applies to.
func (s Setup) Target() Target { return Target{s.Collective, s.Nodes, s.Ranks} }

// BusFactor returns the ratio of bus bandwidth to algorithm bandwidth, as nccl-tests defines it.
func (t Target) BusFactor() float64 {
	shareOfOthers := float64(t.Ranks-1) / float64(t.Ranks)
	switch t.Collective {
	case config.AllReduce:
		return 2 * shareOfOthers
	case config.AllGather, config.ReduceScatter:
		return shareOfOthers
	}
	return 1
}

func (t Target) String() string {
	return fmt.Sprintf("%s, %s", t.Collective, t.Comm().Describe())
}

// Rule returns the one that gives a range of the target's sizes a choice.
func (t Target) Rule(smallest, largest uint64, choice config.Choice) config.Rule {
	rule := config.CatchAll()
	rule.Collective, rule.Choice = t.Collective, choice
	rule.Min.Bytes, rule.Max.Bytes = smallest, largest
	rule.Nodes = config.Range{Min: t.Nodes, Max: t.Nodes}
	rule.Ranks = config.Range{Min: t.Ranks, Max: t.Ranks}
	return rule
}

// Comm returns the target's shape.
func (t Target) Comm() match.Comm { return match.Comm{Nodes: t.Nodes, Ranks: t.Ranks} }

func (s Setup) String() string {
	parts := []string{s.Target().String(), cmp.Or(s.GPU, "GPU unknown"), s.Library()}
	if s.PipeOps != config.Any {
		parts = append(parts, fmt.Sprint("numPipeOps ", s.PipeOps))
	}
	for _, part := range []string{s.Data, s.Modes, s.Settings} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	if s.BaseTuner != "" {
		parts = append(parts, "base tuner "+s.BaseTuner)
	}
	return safetext.Printable(strings.Join(parts, ", "))
}

// compareSetups orders setups as their rules must stand: those for one numPipeOps before those for any.
func compareSetups(a, b Setup) int {
	return cmp.Or(
		cmp.Compare(a.Collective, b.Collective),
		cmp.Compare(a.Nodes, b.Nodes),
		cmp.Compare(a.Ranks, b.Ranks),
		cmp.Compare(b.PipeOps, a.PipeOps),
		cmp.Compare(a.String(), b.String()),
	)
}
