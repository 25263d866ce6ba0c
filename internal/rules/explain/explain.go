// Package explain says what a rule file decides, and why, using the plugin's own match.
package explain

import (
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/match"
)

// A Situation is everything that decides, apart from a call's collective and size.
type Situation struct {
	Rules        []config.Rule
	Fallback     config.Fallback
	HasBaseTuner bool
	Comm         match.Comm
	PipeOps      int
	RegBuff      bool
}

// An Option is a choice, and where it comes from.
type Option struct {
	Line        int    `json:"line"` // 0 for the fallback
	Algorithm   string `json:"algorithm"`
	Protocol    string `json:"protocol"`
	Channels    int    `json:"channels"` // -1 leaves NCCL's count
	ToBaseTuner bool   `json:"to_base_tuner,omitempty"`
	Certain     bool   `json:"-"` // NCCL offers it unless NCCL_ALGO or NCCL_PROTO forbid it

	choice config.Choice
}

// Choice describes what the option asks of NCCL.
func (o Option) Choice() string {
	if !o.ToBaseTuner {
		return o.choice.String()
	}
	if o.choice.Channels != 0 {
		return fmt.Sprintf("the base tuner's choice (%d ch)", o.choice.Channels)
	}
	return "the base tuner's choice"
}

// Asked returns what the option asks of NCCL.
func (o Option) Asked() config.Choice { return o.choice }

// Origin names the option's line, or the fallback.
func (o Option) Origin() string {
	if o.Line == 0 {
		return "fallback"
	}
	return fmt.Sprint("line ", o.Line)
}

func (o Option) String() string { return fmt.Sprintf("%s (%s)", o.Choice(), o.Origin()) }

// A Decision is the first choice, and those that get their turn if NCCL does not offer it.
type Decision struct {
	Option
	Otherwise []Option `json:"otherwise"`
}

// A Range is the decision for a run of sizes.
type Range struct {
	Collective string `json:"collective"`
	Min        uint64 `json:"min_bytes"`
	Max        uint64 `json:"max_bytes"`
	Decision
}

// Contains reports whether a size is in the range.
func (r Range) Contains(bytes uint64) bool { return r.Min <= bytes && bytes <= r.Max }

// Map returns the decisions for all sizes of the given collectives.
func (s Situation) Map(collectives config.Collective) []Range {
	table := match.Compile(s.Rules, s.Fallback, s.Comm)
	var ranges []Range
	for collective := range collectives.Each() {
		ranges = append(ranges, s.mapCollective(table, collective)...)
	}
	return ranges
}

func (s Situation) mapCollective(table *match.Table, collective config.Collective) []Range {
	route := table.Routes[collective][0]
	if s.RegBuff {
		route = table.Routes[collective][1]
	}
	var ranges []Range
	var low uint64
	for _, span := range table.Spans(route, s.PipeOps) {
		decision := s.decide(table, span.Chain, collective)
		// Spans that differ only in cells that NCCL never offers make one range.
		if n := len(ranges); n > 0 && ranges[n-1].sameAs(decision) {
			ranges[n-1].Max = span.Last
		} else {
			ranges = append(ranges, Range{collective.String(), low, span.Last, decision})
		}
		low = span.Last + 1
	}
	return ranges
}

func (d Decision) sameAs(other Decision) bool {
	return d.Option == other.Option && slices.Equal(d.Otherwise, other.Otherwise)
}

// decide leaves out of a chain the cells that NCCL never offers.
// An option always remains, because a chain ends by leaving the call to NCCL.
func (s Situation) decide(table *match.Table, chain []int32, collective config.Collective) Decision {
	var options []Option
	for _, index := range chain {
		choice := table.Choices[index]
		availability := choice.Availability(collective)
		if availability == config.Never {
			continue
		}
		option := Option{
			Algorithm:   choice.Algorithm.String(),
			Protocol:    choice.Protocol.String(),
			Channels:    config.Any,
			Certain:     availability == config.Always,
			ToBaseTuner: s.HasBaseTuner && choice.Cell == config.LeaveToNCCL(),
			choice:      choice,
		}
		if choice.Channels != 0 {
			option.Channels = int(choice.Channels)
		}
		if int(index) < len(s.Rules) {
			option.Line = s.Rules[index].Line
		}
		options = append(options, option)
	}
	return Decision{options[0], options[1:]}
}

// A Loss is why an earlier rule for the collective did not win.
type Loss struct {
	Line   int    `json:"line"`
	Reason string `json:"reason"`
}

// A Trace explains one call.
type Trace struct {
	Collective string `json:"collective"`
	Bytes      uint64 `json:"bytes"`
	Decision
	Lost []Loss `json:"lost"`
}

// Trace explains the decision for one collective and size.
func (s Situation) Trace(collective config.Collective, bytes uint64) Trace {
	ranges := s.Map(collective)
	at := slices.IndexFunc(ranges, func(r Range) bool { return bytes <= r.Max })
	trace := Trace{collective.String(), bytes, ranges[at].Decision, []Loss{}}
	call := match.Call{Collective: collective, Bytes: bytes, PipeOps: s.PipeOps, RegBuff: s.RegBuff}
	for i := range s.Rules {
		rule := &s.Rules[i]
		if rule.Line == trace.Line {
			break
		}
		if rule.Collective.Includes(collective) {
			trace.Lost = append(trace.Lost, Loss{rule.Line, s.whyLost(rule, call)})
		}
	}
	return trace
}

func (s Situation) whyLost(rule *config.Rule, call match.Call) string {
	switch match.Test(rule, s.Comm, call) {
	case match.OtherNodes:
		return fmt.Sprintf("it needs nNodes %s, not %d", rule.Nodes, s.Comm.Nodes)
	case match.OtherRanks:
		return fmt.Sprintf("it needs nRanks %s, not %d", rule.Ranks, s.Comm.Ranks)
	case match.OtherPipeOps:
		return fmt.Sprintf("it needs numPipeOps %d, not %d", rule.PipeOps, call.PipeOps)
	case match.OtherRegBuff:
		return fmt.Sprintf("it needs regBuff %d", rule.RegBuff)
	case match.OtherSize:
		return fmt.Sprintf("it needs a size from %s to %s", rule.Min, rule.Max)
	default:
		// The rule matches, so only its cell can have kept it from being the first choice.
		return fmt.Sprintf("NCCL never offers %s for %s", rule.Choice.Cell, call.Collective)
	}
}
