package optimize

import (
	"slices"

	"gotuner/internal/measure/sample"
)

// A Result is the rules, and the measurements behind them.
type Result struct {
	Rules      []Rule         `json:"rules"`
	Setups     []*SetupResult `json:"comparisons"`
	Warnings   []string       `json:"warnings"`
	Incomplete bool           `json:"incomplete,omitempty"` // a sweep ran out of time
	// WorkloadGain, if a workload was given, is the share of its collectives' time that the rules save.
	WorkloadGain *float64 `json:"workload_gain,omitempty"`

	HasWrongValues bool `json:"-"`
}

// A SetupResult is one setup's measurements.
type SetupResult struct {
	Setup sample.Setup  `json:"setup"`
	Rows  []Row         `json:"sizes"`
	Table *sample.Table `json:"-"` // the search's samples
	Rules []Rule        `json:"-"` // those that apply here, wherever they were found
}

// A Row compares the baseline with the rules at one size.
type Row struct {
	Bytes          uint64  `json:"bytes"`
	BaselineMicros float64 `json:"default_us"`
	// TunedMicros is 0 if a rule from another setup applies and was not measured in this one.
	TunedMicros float64          `json:"tuned_us"`
	Candidate   sample.Candidate `json:"choice"`
	Calls       uint64           `json:"workload_calls,omitempty"`
}

// Summarize puts rules beside the measurements. Where the fresh samples have a size, its row comes from them.
func Summarize(findings *Findings, rules []Rule, fresh *sample.Set) *Result {
	freshWrongValues := fresh.WrongValues()
	result := &Result{
		Rules:          append([]Rule{}, rules...),
		Warnings:       slices.Concat(findings.Warnings, DescribeWrongValues(freshWrongValues)),
		HasWrongValues: len(findings.WrongValues)+len(freshWrongValues) > 0,
	}
	for _, table := range findings.Tables {
		result.Setups = append(result.Setups, summarizeSetup(table, fresh.Table(table.Setup), rules))
	}
	return result
}

func summarizeSetup(table, freshTable *sample.Table, rules []Rule) *SetupResult {
	s := &SetupResult{Setup: table.Setup, Table: table}
	for _, rule := range rules {
		if slices.ContainsFunc(table.Sizes, func(size uint64) bool { return rule.Covers(table.Setup, size) }) {
			s.Rules = append(s.Rules, rule)
		}
	}
	for _, size := range table.Sizes {
		row, _ := s.rowFrom(table, size)
		if freshRow, measured := s.rowFrom(freshTable, size); measured {
			row = freshRow
		}
		s.Rows = append(s.Rows, row)
	}
	return s
}

func (s *SetupResult) rowFrom(table *sample.Table, size uint64) (row Row, measured bool) {
	if table == nil {
		return Row{}, false
	}
	i, found := slices.BinarySearch(table.Sizes, size)
	if !found {
		return Row{}, false
	}
	row = Row{Bytes: size, BaselineMicros: table.Baseline.Points[i].Micros, Candidate: s.CandidateAt(size)}
	if curve := table.Curve(row.Candidate); curve != nil {
		row.TunedMicros = curve.Points[i].Micros
	}
	return row, true
}

// CandidateAt returns what the rules run at a size.
func (s *SetupResult) CandidateAt(size uint64) sample.Candidate {
	for _, rule := range s.Rules {
		if rule.Covers(s.Setup, size) {
			return sample.Forcing(rule.Choice)
		}
	}
	return sample.Baseline
}
