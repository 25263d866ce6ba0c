// Package optimize finds the rules that samples prove. It works in steps, each of which returns a value:
//
//  1. [Search] compares each setup's candidates with its baseline, and returns the spans of sizes that they win.
//  2. [Findings.Rules] turns those wins into rules, and [Findings.Misses] says why the rest earned none.
//  3. [Confirm] judges rules by fresh samples, if the caller can measure more.
//  4. [Summarize] puts the rules beside the measurements and gives the verdict, for package report to print.
//
// docs/method.md describes the method. The statistics are in packages sample and estimate.
package optimize

import (
	"errors"
	"fmt"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/sample"
)

// slowerTolerance is how much slower a candidate may look where it is said to do no harm.
const slowerTolerance = 0.02

// A standard is how much a search asks of a win.
type standard struct {
	// falseAlarmRate is the chance allowed for noise to yield any win at all.
	falseAlarmRate float64
	// A win at one size, which its neighbours do not share, must be this much larger and less likely to be luck.
	isolatedGainFactor float64
	isolatedOddsFactor int
	// leastUnrepeatedSizes is how many sizes must share a win if nothing was launched twice.
	leastUnrepeatedSizes int
}

var (
	final = standard{falseAlarmRate: 0.05, isolatedGainFactor: 3, isolatedOddsFactor: 100, leastUnrepeatedSizes: 2}
	// When fresh launches will test each rule again, the search can afford to let more through.
	provisional = standard{falseAlarmRate: 0.1, isolatedGainFactor: 1, isolatedOddsFactor: 1, leastUnrepeatedSizes: 1}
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
	// IsProvisional says that Confirm will follow.
	IsProvisional bool
	// MeasureMore, unless it is "", tells the user how to get more launches of the same kind.
	MeasureMore string
	// Channels is what the communicators have, where the samples do not say.
	Channels sample.Channels
}

// Findings are what a search saw.
type Findings struct {
	Tables      []*sample.Table // one per setup that has a baseline
	Wins        []Win
	Settings    []SettingsComparison
	WrongValues []sample.WrongValues
	Warnings    []string

	options    Options
	searches   []*search // one per table
	uncompared []string  // why some setups have no table
}

// Search compares every setup's candidates with its baseline. Even with an error, the findings hold their warnings.
func Search(samples *sample.Set, options Options) (*Findings, error) {
	findings := &Findings{WrongValues: samples.WrongValues(), options: options}
	findings.Warnings = DescribeWrongValues(findings.WrongValues)
	if err := samples.Err(); err != nil {
		return findings, fmt.Errorf("%w; optimize fewer logs at a time", err)
	}
	findings.collectTables(samples)
	if !samples.IsControlled {
		findings.Settings = compareSettings(samples)
	}
	switch {
	case samples.Setups() == nil:
		return findings, ErrNoSamples
	case findings.Tables == nil && findings.Settings == nil:
		return findings, ErrNothingToCompare
	}

	standard := final
	if options.IsProvisional {
		standard = provisional
	}
	policy := estimate.Screening(options.MinGain, standard.falseAlarmRate).Among(findings.numComparisons())
	for _, table := range findings.Tables {
		s := &search{
			Table:     table,
			standard:  standard,
			policy:    policy,
			shared:    sharedAdvantages(table),
			obstacles: newObstacles(table, samples, findings, options),
		}
		findings.searches = append(findings.searches, s)
		findings.Wins = append(findings.Wins, s.bestWins()...)
		findings.warnOfForcedLL128(table, samples.OffersIn(table.Setup))
		findings.warnOfTable(table, s.obstacles.channels)
	}
	return findings, nil
}

func (f *Findings) collectTables(samples *sample.Set) {
	var withBaseline, withoutBaseline []sample.Setup
	var unused []*sample.Table
	for _, setup := range samples.Setups() {
		table := samples.Table(setup)
		if table == nil {
			withoutBaseline = append(withoutBaseline, setup)
			continue
		}
		withBaseline = append(withBaseline, setup)
		if table.NumComparisons() > 0 || table.IsControlled {
			f.Tables = append(f.Tables, table)
		} else {
			unused = append(unused, table)
		}
	}
	for _, setup := range withoutBaseline {
		f.uncompared = append(f.uncompared, explainMissingBaseline(setup, withBaseline))
	}
	for _, table := range unused {
		f.uncompared = append(f.uncompared, "no candidate at the default's sizes: "+table.Setup.String())
	}
	f.Warnings = append(f.Warnings, f.uncompared...)
}

func (f *Findings) numComparisons() (comparisons int) {
	for _, table := range f.Tables {
		comparisons += table.NumComparisons()
	}
	return comparisons
}
