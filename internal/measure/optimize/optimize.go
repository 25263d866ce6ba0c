// Package optimize finds the rules that samples prove. It works in steps, each of which returns a value:
//
//  1. [Search] compares each setup's candidates with its baseline, and returns the spans of sizes that they win.
//  2. [Findings.Rules] turns those wins into rules.
//  3. [Verify] judges rules by fresh samples, if the caller can measure more.
//  4. [Summarize] puts the rules beside the measurements, for package report to print.
//
// docs/tuning.md describes the method. The statistics are in package sample.
package optimize

import (
	"errors"
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/sample"
)

const (
	// falseAlarmRate is the chance allowed for noise to yield any rule at all. When fresh
	// launches will test each rule again, the search can afford to let more through.
	falseAlarmRate         = 0.02
	verifiedFalseAlarmRate = 0.3

	// slowerTolerance is how much slower a candidate may look where it is said to do no harm.
	slowerTolerance = 0.02
)

const howToMeasure = "run gotuner sweep, or run nccl-tests three times each with nothing forced and with NCCL_ALGO " +
	"and NCCL_PROTO set, into files named like allreduce_default_1.log and allreduce_ring_simple_1.log"

// The reasons why samples allow no search.
var (
	ErrNoSamples        = errors.New("no usable data; " + howToMeasure)
	ErrNothingToCompare = errors.New("no setup has both a baseline and a candidate; " + howToMeasure +
		" (in a CSV, write default as algorithm and protocol)")
)

// Options tune the search.
type Options struct {
	MinGain float64 // the share of the baseline's time that a rule must save
	// Sweep says that the baseline ran through the plugin like the candidates, and that Verify will follow.
	Sweep bool
	// Channels is what the communicators have, where the samples do not say.
	Channels sample.Channels
}

// Findings are what a search saw.
type Findings struct {
	Tables      []*sample.Table // one per setup that has a baseline
	Wins        []Win
	WrongValues []sample.WrongValues
	Warnings    []string
}

// Search compares every setup's candidates with its baseline. Even with an error, the findings hold their warnings.
func Search(samples *sample.Set, options Options) (*Findings, error) {
	findings := &Findings{WrongValues: samples.WrongValues()}
	findings.Warnings = DescribeWrongValues(findings.WrongValues)
	if err := samples.Err(); err != nil {
		return findings, fmt.Errorf("%w; optimize fewer logs at a time", err)
	}
	findings.collectTables(samples, options)
	switch {
	case samples.Setups() == nil:
		return findings, ErrNoSamples
	case findings.Tables == nil:
		return findings, ErrNothingToCompare
	}

	maxChance := findings.maxChance(options)
	for _, table := range findings.Tables {
		s := newSearch(table, options, maxChance)
		target := table.Setup.Target()
		channels := samples.Channels(target).Min(options.Channels)
		findings.warnOfChannels(table, channels)
		s.allowed = func(candidate sample.Candidate, i int) bool {
			isSafe := channels.Allow(candidate) && !samples.Disqualified(target, candidate)
			return isSafe && findings.othersAllow(table, candidate, i)
		}
		findings.Wins = append(findings.Wins, s.bestWins()...)
		if !table.HasRepeats() && table.NumComparisons() > 0 {
			findings.warn("one run per candidate, so the noise is unknown and only large gains at neighbouring "+
				"sizes count; three runs find more", table.Setup)
		}
	}
	return findings, nil
}

func (f *Findings) collectTables(samples *sample.Set, options Options) {
	for _, setup := range samples.Setups() {
		table := samples.Table(setup)
		switch {
		case table == nil:
			f.warn("no default run to compare with", setup)
		case table.NumComparisons() == 0 && !options.Sweep:
			f.warn("no candidate at the default's sizes", setup)
		default:
			f.Tables = append(f.Tables, table)
		}
	}
}

func (f *Findings) warn(problem string, setup sample.Setup) {
	f.Warnings = append(f.Warnings, problem+": "+setup.String())
}

func (f *Findings) warnOfChannels(table *sample.Table, channels sample.Channels) {
	exceeds := func(curve *sample.Curve) bool { return !channels.Allow(curve.Candidate) }
	switch {
	case !slices.ContainsFunc(table.Candidates, exceeds):
	case channels == sample.Channels{}:
		f.warn("no rule gets a channel count, because too high a count can crash NCCL and the default's logs do not "+
			"show the communicator's; run the default with NCCL_DEBUG=INFO, or give --comm-channels", table.Setup)
	default:
		f.warn("candidates with more channels than the communicator has get no rule", table.Setup)
	}
}

// maxChance divides the allowed false alarms among all comparisons, which is Bonferroni's correction.
func (f *Findings) maxChance(options Options) float64 {
	comparisons := 0
	for _, table := range f.Tables {
		comparisons += table.NumComparisons()
	}
	if options.Sweep {
		return verifiedFalseAlarmRate / float64(comparisons)
	}
	return falseAlarmRate / float64(comparisons)
}

// othersAllow reports whether the other setups leave room for a rule at a table's i-th size.
// A tuner is told neither the data type nor the GPU, so a rule must suit every setup of its target.
func (f *Findings) othersAllow(table *sample.Table, candidate sample.Candidate, i int) bool {
	for _, win := range f.Wins {
		if covers(win.rule(), table.Setup, table.Sizes[i]) {
			return false
		}
	}
	low, high := bounds(table.Sizes, sample.At(i))
	for _, other := range f.Tables {
		if other != table && oneRuleServes(table.Setup, other.Setup) && isSlowerWithin(other, candidate, low, high) {
			return false
		}
	}
	return true
}

func oneRuleServes(a, b sample.Setup) bool {
	sharePipeOps := a.PipeOps == b.PipeOps || a.PipeOps == config.Any || b.PipeOps == config.Any
	return a.Target() == b.Target() && sharePipeOps
}

func isSlowerWithin(table *sample.Table, candidate sample.Candidate, low, high uint64) bool {
	curve := table.Curve(candidate)
	if curve == nil {
		return false
	}
	first, _ := slices.BinarySearch(table.Sizes, low)
	for i := first; i < len(table.Sizes) && table.Sizes[i] <= high; i++ {
		if table.Advantage(curve, i) < -slowerTolerance {
			return true
		}
	}
	return false
}

// DescribeWrongValues returns a warning for each candidate that computed a wrong result.
func DescribeWrongValues(all []sample.WrongValues) (warnings []string) {
	for _, wrong := range all {
		consequence := "it is disqualified"
		if wrong.Candidate == sample.Baseline {
			consequence = "no rule is written there; find the fault first"
		}
		warnings = append(warnings,
			fmt.Sprintf("WRONG VALUES from %s (%s) in %s: %s", wrong.Candidate, wrong.Target, wrong.Path, consequence))
	}
	return warnings
}
