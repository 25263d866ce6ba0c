package tune

import (
	"os"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/match"
)

// NCCL connects an algorithm when a communicator first uses it, with all ranks taking part. An estimate on one rank can
// be that first use, and then waits for ranks that never join it. So where a job estimates, another algorithm can be
// tried only if NCCL connects them all at its start.
const connectAtInit = "NCCL_RUNTIME_CONNECT=0"

// An estimator is communicators of one shape on which some rank makes estimates.
type estimator struct {
	Nodes int `json:"nodes"`
	Ranks int `json:"ranks"`
	// Connected has a bit for each algorithm that they have all run.
	Connected uint64 `json:"connected"`
}

func findEstimators(files []*trace.File) (all []estimator) {
	for _, comm := range trace.Communicators(files) {
		if !slices.ContainsFunc(comm, func(rank *trace.File) bool { return rank.UnlaunchedGroups > 0 }) {
			continue
		}
		own := estimator{Nodes: comm[0].Nodes, Ranks: comm[0].Ranks}
		for _, total := range comm[0].Totals {
			if total.KnownCell {
				own.Connected |= 1 << total.Cell.Algorithm
			}
		}
		if i := slices.IndexFunc(all, func(e estimator) bool { return e.shape() == own.shape() }); i >= 0 {
			all[i].Connected &= own.Connected
		} else {
			all = append(all, own)
		}
	}
	return all
}

func (e estimator) shape() match.Comm { return match.Comm{Nodes: e.Nodes, Ranks: e.Ranks} }

func (o *observation) mayHangAnEstimate(shape match.Comm, cell config.Cell) bool {
	return slices.ContainsFunc(o.Estimators, func(e estimator) bool {
		return e.shape() == shape && (cell.Algorithm == config.AnyAlgorithm || e.Connected>>cell.Algorithm&1 == 0)
	})
}

// needsConnections reports whether a trial has to be launched with connectAtInit.
func (o *observation) needsConnections(given *Rules) bool {
	if key, value, _ := strings.Cut(connectAtInit, "="); os.Getenv(key) == value {
		return false
	}
	return slices.ContainsFunc(o.Classes, func(c class) bool {
		var choices []config.Choice
		if given != nil {
			choices = given.choicesFor(c.omission(""))
		} else {
			for _, choice := range c.Candidates {
				choices = append(choices, choiceOf(choice))
			}
		}
		return slices.ContainsFunc(choices, func(choice config.Choice) bool {
			return choice.Cell != config.LeaveToNCCL() && o.mayHangAnEstimate(c.Comm(), choice.Cell)
		})
	})
}

// withholdUnconnected is for a job that cannot be launched again.
func (o *observation) withholdUnconnected() {
	for i := range o.Classes {
		c := &o.Classes[i]
		before := len(c.Candidates)
		c.Candidates = slices.DeleteFunc(c.Candidates, func(choice trial.Choice) bool {
			return o.mayHangAnEstimate(c.Comm(), config.CellAt(choice.Cell))
		})
		if len(c.Candidates) < before {
			o.Omissions = append(o.Omissions, c.omission(unconnected))
		}
	}
}
