package sweep

import (
	"fmt"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/measure/sample"
	"gotuner/match"
)

// A Plan is what a sweep measures, and how it starts the benchmarks. A folder holds one plan's launches.
type Plan struct {
	Launcher   []string    `json:"launcher"`
	Tests      string      `json:"tests"` // the folder of nccl-tests' binaries; empty for PATH
	TestArgs   []string    `json:"test_args"`
	Benchmarks []Benchmark `json:"tracks"`
	BaseTuner  string      `json:"base_tuner,omitempty"`
	Plugin     string      `json:"-"` // may move between resumptions
	Missing    []string    `json:"-"` // the programs whose benchmarks were dropped
}

func (p *Plan) measuresSame(other Plan) bool {
	return slices.Equal(p.Launcher, other.Launcher) && p.Tests == other.Tests && p.BaseTuner == other.BaseTuner &&
		slices.Equal(p.TestArgs, other.TestArgs) && slices.Equal(p.Benchmarks, other.Benchmarks)
}

// A Benchmark is one program of nccl-tests, and the sizes that each of its launches goes through.
type Benchmark struct {
	Collective config.Collective `json:"collective"`
	Min        uint64            `json:"min_bytes"`
	Max        uint64            `json:"max_bytes"`
	Factor     uint64            `json:"factor"`
	// Nodes and Ranks are the shape to measure. They are 0 to take the allocation as it is.
	Nodes int `json:"nodes,omitempty"`
	Ranks int `json:"ranks,omitempty"`
}

func (b Benchmark) shape() match.Comm { return match.Comm{Nodes: b.Nodes, Ranks: b.Ranks} }

func (b Benchmark) on(shape match.Comm) Benchmark {
	b.Nodes, b.Ranks = shape.Nodes, shape.Ranks
	return b
}

// largestSize is the shortest benchmark that is sure to give a row.
func (b Benchmark) largestSize() Benchmark {
	b.Min = b.Max
	return b
}

func (b Benchmark) hasShape(shape match.Comm) bool {
	return b.shape() == anyShape || b.shape() == shape
}

func (b Benchmark) target() sample.Target {
	return sample.Target{Collective: b.Collective, Nodes: b.Nodes, Ranks: b.Ranks}
}

func (b Benchmark) measures(target sample.Target) bool {
	return b.Collective == target.Collective && b.hasShape(target.Comm())
}

// reaches reports whether the benchmark times a target at some size of a range. nccl-tests may round a size down.
func (b Benchmark) reaches(target sample.Target, from, to uint64) bool {
	return b.measures(target) && from <= b.Max && to > b.Min/2
}

func (b Benchmark) sizes() []uint64 {
	sizes := []uint64{b.Min}
	for size := b.Min; size <= b.Max/b.Factor; size *= b.Factor {
		sizes = append(sizes, size*b.Factor)
	}
	return sizes
}

func (b Benchmark) String() string {
	return fmt.Sprintf("%s %s to %s%s", b.Collective, config.FormatSize(b.Min), config.FormatSize(b.Max), b.onShape())
}

// onShape ends a phrase with the benchmark's shape, if it has one.
func (b Benchmark) onShape() string {
	if b.shape() == anyShape {
		return ""
	}
	return " on " + b.shape().Describe()
}

// program returns the name of the benchmark's binary, such as all_reduce_perf.
func (b Benchmark) program() string {
	return strings.NewReplacer("all", "all_", "scatter", "_scatter").Replace(b.Collective.String()) + "_perf"
}

// candidates returns every cell that NCCL may offer, with its own channel count and with each of the given ones.
func (b Benchmark) candidates(channelCounts []uint8) (candidates []sample.Candidate) {
	for _, channels := range slices.Concat([]uint8{0}, channelCounts) {
		for _, cell := range b.Collective.Cells() {
			candidates = append(candidates, sample.Forcing(config.Choice{Cell: cell, Channels: channels}))
		}
	}
	return candidates
}

// rulesFor returns the rules that give each size its candidate. A rule starts just above half its size,
// because nccl-tests rounds sizes down to whole elements, and warms up at every doubling.
func (b Benchmark) rulesFor(candidates assignment) []config.Rule {
	var rules []config.Rule
	for i, size := range b.sizes() {
		rule := config.CatchAll()
		rule.Collective = b.Collective
		rule.Min.Bytes, rule.Max.Bytes = size/2+1, size
		rule.Choice = candidates[i].Choice()
		rules = append(rules, rule)
	}
	return append(rules, config.CatchAll())
}
