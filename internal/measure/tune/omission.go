package tune

import (
	"cmp"
	"fmt"
	"slices"

	"gotuner/internal/job/trial"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/sample"
	"gotuner/internal/text/plural"
)

// An omissionReason is why nothing is tried for some calls.
type omissionReason string

const (
	tooSmall     omissionReason = "too-small"
	noChoice     omissionReason = "no-choice"
	tooMany      omissionReason = "too-many"
	tooRare      omissionReason = "too-rare"
	onOtherStage omissionReason = "other-stage"
	unreported   omissionReason = "unreported"
	unconnected  omissionReason = "unconnected"
	inexact      omissionReason = "inexact"
)

var omissionReasons = map[omissionReason]string{
	tooSmall:     "they take too little time to matter",
	noChoice:     "they run in a way that no rule can ask for",
	tooMany:      fmt.Sprintf("a trial has room for only %d classes", trial.MaxClasses),
	tooRare:      "they are no part of a usual step",
	onOtherStage: "only ranks that were not timed have them, so the share is an estimate",
	unreported:   "NCCL reports no launch of a broadcast, so the share is an estimate",
	inexact:      "another choice would change the last bits of their sums; --exact=false allows that",
	unconnected:  "the job estimates times, so other algorithms can be tried only under " + connectAtInit,
}

// An omission is calls of one shape, collective and range of sizes, for which nothing is tried.
type omission struct {
	sample.Target
	Min    uint64         `json:"min_bytes"`
	Max    uint64         `json:"max_bytes"`
	Share  float64        `json:"share"` // their GPU time, of the job's
	Reason omissionReason `json:"reason"`
	// Seats name a process that has them, if it is still to be watched.
	Seats []seat `json:"seats,omitempty"`
}

func (c *class) omission(reason omissionReason) omission {
	return omission{Target: c.Target, Min: c.Min, Max: c.Max, Share: c.Share, Reason: reason}
}

func (o omission) holds(target sample.Target, bytes uint64) bool {
	return o.Target == target && o.Min <= bytes && bytes <= o.Max
}

func (o omission) String() string { return describeCalls(o.Target, o.Min, o.Max) }

// omissions returns all that a tuning left out, largest first. Rules that the user gave run for every class.
func (o *observation) omissions(h history, areRulesGiven bool) []omission {
	all := slices.Concat(o.Omissions, o.unknownInTrials(h))
	for _, c := range o.Classes {
		switch {
		case areRulesGiven, c.Candidates != nil:
		case o.mustKeep(c.Target):
			all = append(all, c.omission(inexact))
		case c.Usual == nil || c.wasConsidered():
			all = append(all, c.omission(noChoice))
		default:
			all = append(all, c.omission(tooSmall))
		}
	}
	slices.SortStableFunc(all, func(a, b omission) int { return cmp.Compare(b.Share, a.Share) })
	return all
}

// describeOmissions adds the captured calls, whose share is unknown.
func (o *observation) describeOmissions(omissions []omission) (all []report.LeftOut) {
	if o.CapturedCalls > 0 {
		calls := plural.Count(o.CapturedCalls, "collective") + " in CUDA graphs"
		all = append(all, report.LeftOut{Calls: calls, Reason: "NCCL asks no tuner when it replays them"})
	}
	for _, left := range omissions {
		reason := omissionReasons[left.Reason]
		all = append(all, report.LeftOut{Calls: left.String(), Share: &left.Share, Reason: reason})
	}
	return all
}
