// Package match defines what "first match" means, and compiles rules into a table that gives the same answers.
//
// [Decide] is the definition: it tries each rule in turn. The plugin cannot afford that for every collective, so it
// compiles a table once per communicator. The tests hold the table to Decide.
package match

import (
	"cmp"

	"gotuner/config"
	"gotuner/internal/text/plural"
)

// A Comm is the shape of a communicator.
type Comm struct {
	Nodes int `json:"nodes"`
	Ranks int `json:"ranks"`
}

// Compare orders shapes by their nodes, and then by their ranks.
func (c Comm) Compare(other Comm) int {
	return cmp.Or(cmp.Compare(c.Nodes, other.Nodes), cmp.Compare(c.Ranks, other.Ranks))
}

// Describe names the shape for people, as in "2 nodes, 16 ranks".
func (c Comm) Describe() string {
	return plural.Count(c.Nodes, "node") + ", " + plural.Count(c.Ranks, "rank")
}

// A Call is NCCL's question about one collective.
type Call struct {
	Collective config.Collective
	Bytes      uint64
	PipeOps    int
	RegBuff    bool
}

// A Mismatch is the first condition of a rule that a call fails.
type Mismatch uint8

// The conditions, in the order they are tested.
const (
	Matches Mismatch = iota
	OtherCollective
	OtherNodes
	OtherRanks
	OtherPipeOps
	OtherRegBuff
	OtherSize
)

// Test compares a call with a rule's conditions.
func Test(rule *config.Rule, comm Comm, call Call) Mismatch {
	low, high, hasSizes := rule.Sizes(comm.Ranks)
	switch {
	case !rule.Collective.Includes(call.Collective):
		return OtherCollective
	case !rule.Nodes.Contains(comm.Nodes):
		return OtherNodes
	case !rule.Ranks.Contains(comm.Ranks):
		return OtherRanks
	case rule.PipeOps != config.Any && rule.PipeOps != call.PipeOps:
		return OtherPipeOps
	case rule.RegBuff != config.Any && (rule.RegBuff == 1) != call.RegBuff:
		return OtherRegBuff
	case !hasSizes || call.Bytes < low || call.Bytes > high:
		return OtherSize
	}
	return Matches
}

// IsFor reports whether a rule's nodes and ranks include a shape.
func IsFor(rule *config.Rule, comm Comm) bool {
	return rule.Nodes.Contains(comm.Nodes) && rule.Ranks.Contains(comm.Ranks)
}

// ExactShape returns the shape of a rule that names one count of nodes and one of ranks, as measured rules do.
func ExactShape(rule *config.Rule) (comm Comm, isExact bool) {
	comm = Comm{Nodes: rule.Nodes.Min, Ranks: rule.Ranks.Min}
	return comm, comm.Nodes > 0 && comm.Ranks > 0 && rule.Nodes.Max == comm.Nodes && rule.Ranks.Max == comm.Ranks
}

// Decide is the definition of the tuner: the first matching rule whose cell is offered wins. Ring does not count as
// offered where NCCL keeps an fp8 reduction off it.
// It returns the cell to lower (or LeaveToNCCL) with the channels, and the rule (or nil for the fallback).
func Decide(
	rules []config.Rule, fallback config.Fallback, comm Comm, call Call, costs Costs,
) (config.Choice, *config.Rule) {
	if MayPenalizeRing(comm, call.Collective) {
		costs = costs.withoutPenalizedRing()
	}
	for i := range rules {
		rule := &rules[i]
		if Test(rule, comm, call) != Matches {
			continue
		}
		if choice, ok := resolve(rule.Choice, costs); ok {
			return choice, rule
		}
	}
	if choice, ok := resolve(config.Choice{Cell: fallback.Cell()}, costs); ok {
		return choice, nil
	}
	return config.Choice{Cell: config.LeaveToNCCL()}, nil
}

// resolve narrows a choice to one offered cell, and reports whether the choice can win.
func resolve(choice config.Choice, costs Costs) (config.Choice, bool) {
	if choice.Cell == config.LeaveToNCCL() {
		return choice, true
	}
	cell, offered := costs.cheapest(choice.Cell)
	return config.Choice{Cell: cell, Channels: choice.Channels}, offered
}
