package tune

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/lists"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report/bytesize"
	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/steps"
)

const (
	// Sizes belong to one class unless they are classGap times apart. A class reaches classMargin beyond the sizes that
	// were seen, since those may vary. Its square is below classGap, so classes do not overlap.
	classGap    = 1.5
	classMargin = 1.18
	// A class is always searched if its collectives take this part of the minimum gain.
	leastPartOfGain = 0.25
)

// A class is the calls of one shape, collective and range of sizes.
type class struct {
	sample.Target
	Min uint64 `json:"min_bytes"`
	Max uint64 `json:"max_bytes"`

	// SmallestOp is below Min if NCCL joins several collectives into one call.
	SmallestOp uint64 `json:"smallest_op"`

	CallsPerStep float64 `json:"calls_per_step"`
	Share        float64 `json:"share"` // its GPU time, of the step's
	// Usual is what mostly ran, or nil if no rule can ask for that. Offered has the cells that all its calls had.
	Usual      *trial.Choice  `json:"usual,omitempty"`
	IsUniform  bool           `json:"is_uniform"` // all its calls ran the usual cell
	Offered    uint64         `json:"offered"`
	Candidates []trial.Choice `json:"candidates,omitempty"`
	// Stage is the first whose process has these calls.
	Stage int `json:"stage,omitempty"`
}

func (c *class) calls() trial.Calls {
	return trial.Calls{Collective: c.Collective, Min: c.Min, Max: c.Max}
}

func (c *class) String() string { return describeCalls(c.Target, c.Min, c.Max) }

func describeCalls(target sample.Target, smallest, largest uint64) string {
	return fmt.Sprintf("%s, %s", target, bytesize.Where(smallest, largest))
}

// holds reports whether an op is one of the class's, or one that NCCL joins into them.
func (c *class) holds(target sample.Target, bytes uint64) bool {
	return c.Target == target && c.SmallestOp <= bytes && bytes <= c.Max
}

// matters reports whether a class is to be searched, among others. Those that are not could not even add up to the
// gain.
func (c *class) matters(all []class, minGain float64) bool {
	withSmaller, total := 0.0, 0.0
	for _, other := range all {
		if total += other.Share; other.Share <= c.Share {
			withSmaller += other.Share
		}
	}
	return c.Usual != nil && total >= minGain && (c.Share >= leastPartOfGain*minGain || withSmaller >= minGain)
}

// wasConsidered reports whether chooseCandidates has seen a class that matters.
func (c *class) wasConsidered() bool { return c.Candidates != nil || c.Usual.Channels != 0 }

// A call is a launched ask of a typical step, with the ops that it decided.
type call struct {
	placedAsk
	ops []trace.Op
}

// findClasses returns the classes of a process's typical steps, those with the most GPU time first.
func findClasses(p *steps.Process, typical []steps.Step, stepNanos float64) (classes []class) {
	byTarget := map[sample.Target][]call{}
	for _, c := range callsOf(p, typical) {
		target := targetOf(c.comm, c.Collective)
		byTarget[target] = append(byTarget[target], c)
	}
	byName := func(a, b sample.Target) int { return cmp.Compare(a.String(), b.String()) }
	for _, target := range slices.SortedFunc(maps.Keys(byTarget), byName) {
		for _, calls := range splitBySize(byTarget[target]) {
			classes = append(classes, newClass(target, calls, len(typical), stepNanos))
		}
	}
	slices.SortStableFunc(classes, func(a, b class) int { return cmp.Compare(b.Share, a.Share) })
	return classes
}

func callsOf(p *steps.Process, typical []steps.Step) (calls []call) {
	type place struct {
		comm       *trace.File
		group      uint64
		collective config.Collective
	}
	byPlace := map[place][]int{} // indexes of calls
	asks := launchedAsks(p, 0)
	for _, step := range typical {
		for _, ask := range asksOf(step, asks) {
			at := place{ask.comm, ask.Group, ask.Collective}
			byPlace[at] = append(byPlace[at], len(calls))
			calls = append(calls, call{placedAsk: ask})
		}
	}
	// NCCL asks once for the sum of similar collectives, so an op belongs to the smallest ask that can hold it.
	for _, comm := range p.Comms {
		for _, op := range comm.Ops {
			owner := -1
			for _, i := range byPlace[place{comm, op.Group, op.Collective}] {
				if calls[i].Bytes >= op.Bytes && (owner < 0 || calls[i].Bytes < calls[owner].Bytes) {
					owner = i
				}
			}
			if owner >= 0 && !op.Replayed {
				calls[owner].ops = append(calls[owner].ops, op)
			}
		}
	}
	return slices.DeleteFunc(calls, func(c call) bool { return c.ops == nil })
}

func splitBySize(calls []call) [][]call {
	slices.SortStableFunc(calls, func(a, b call) int { return cmp.Compare(a.Bytes, b.Bytes) })
	return lists.Runs(calls, func(before, c call) bool { return float64(c.Bytes) <= classGap*float64(before.Bytes) })
}

// Widen returns the range of a rule for some sizes that were seen.
func Widen(smallest, largest uint64) (low, high uint64) {
	low = optimize.RoundSize(float64(smallest) / classMargin)
	high = optimize.RoundSize(float64(largest) * classMargin)
	return min(low, smallest), max(high, largest)
}

// newClass takes calls that ascend in size.
func newClass(target sample.Target, calls []call, numSteps int, stepNanos float64) class {
	c := class{Target: target, Offered: math.MaxUint64, CallsPerStep: float64(len(calls)) / float64(numSteps)}
	c.Min, c.Max = Widen(calls[0].Bytes, calls[len(calls)-1].Bytes)
	var ops []trace.Op
	for _, member := range calls {
		c.Offered &= member.Offered
		ops = append(ops, member.ops...)
	}
	c.SmallestOp = c.Min
	opsByCell := map[config.Cell]int{}
	for _, op := range ops {
		c.SmallestOp = min(c.SmallestOp, op.Bytes)
		if op.End > op.Start {
			c.Share += float64(op.End-op.Start) / float64(numSteps) / stepNanos
		}
		if op.KnownCell {
			opsByCell[op.Cell]++
		}
	}
	for index := range config.NumCells {
		if count := opsByCell[config.CellAt(index)]; 2*count > len(ops) || count > 0 && c.Usual == nil {
			c.Usual = &trial.Choice{Cell: index}
			c.IsUniform = count == len(ops)
		}
	}
	return c
}

// chooseCandidates lists the other offered cells, and the usual one with fewer channels.
//
// A rule applies to every communicator of its shape, so the channels and data types come from the traces of all ranks.
func (c *class) chooseCandidates(files []*trace.File, hasBaseTuner bool) {
	channels, hasFP8 := c.seenOnAllRanks(files)
	mayRun := func(index int) bool {
		losesPrecision := hasFP8 && steps.Reduces(c.Collective) && config.CellAt(index).Algorithm == config.Ring
		return c.Offered>>index&1 != 0 && !losesPrecision
	}
	for index := range config.NumCells {
		// A base tuner may have set the channels too, and a rule for its cell would give them back to NCCL.
		isWhatRuns := index == c.Usual.Cell && c.IsUniform && !hasBaseTuner
		if mayRun(index) && !isWhatRuns {
			c.Candidates = append(c.Candidates, trial.Choice{Cell: index})
		}
	}
	c.Usual.Channels = uint8(channels)
	if mayRun(c.Usual.Cell) {
		c.Candidates = append(c.Candidates, c.onFewerChannels(c.Usual.Cell)...)
	}
}

// onFewerChannels returns a cell on half and on a quarter of the usual channels, which leaves more of the GPU to the
// job.
func (c *class) onFewerChannels(cell int) (choices []trial.Choice) {
	for _, fewer := range []uint8{c.Usual.Channels / 2, c.Usual.Channels / 4} {
		if fewer > 0 {
			choices = append(choices, trial.Choice{Cell: cell, Channels: fewer})
		}
	}
	return choices
}

// choices returns all that a search can come to try: the candidates, and then their cells on fewer channels.
func (c *class) choices() []trial.Choice {
	choices := slices.Clone(c.Candidates)
	for _, choice := range c.Candidates {
		if choice.Cell != c.Usual.Cell {
			choices = append(choices, c.onFewerChannels(choice.Cell)...)
		}
	}
	return choices
}

// seenOnAllRanks returns the most channels that each communicator used for the class, and whether any had fp8 in it.
func (c *class) seenOnAllRanks(files []*trace.File) (channels int, hasFP8 bool) {
	for _, file := range files {
		if file.Nodes != c.Nodes || file.Ranks != c.Ranks {
			continue
		}
		most := 0
		for _, total := range file.Totals {
			// NCCL may have joined smaller collectives into a call of this class.
			if total.Collective != c.Collective || total.Smallest > c.Max {
				continue
			}
			hasFP8 = hasFP8 || total.Type.IsFP8()
			if total.Largest >= c.SmallestOp {
				most = max(most, total.Channels)
			}
		}
		if most > 0 && (channels == 0 || most < channels) {
			channels = most
		}
	}
	return channels, hasFP8
}

func choiceOf(c trial.Choice) config.Choice {
	return config.Choice{Cell: config.CellAt(c.Cell), Channels: c.Channels}
}
