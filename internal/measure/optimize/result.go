package optimize

import (
	"cmp"
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/sample"
	"gotuner/internal/text/safetext"
	"gotuner/match"
)

// A Result is the verdict, the rules, and the measurements behind them.
type Result struct {
	estimate.Judgement
	Rules []Rule `json:"rules"`
	// Fingerprint is that of the rule file, under the default fallback and any base tuner.
	Fingerprint string `json:"fingerprint"`
	// BaseTuner names the tuner whose choice was the default, if that was not NCCL's own.
	BaseTuner string         `json:"base_tuner,omitempty"`
	MinGain   float64        `json:"min_gain"`
	Setups    []*SetupResult `json:"comparisons"`
	// Settings compares the runs that differ in nothing else.
	Settings   []SettingsComparison `json:"setting_comparisons,omitempty"`
	Warnings   []string             `json:"warnings"`
	Incomplete bool                 `json:"incomplete,omitempty"` // a sweep was cut short
	// WorkloadGain, if a workload was given, is the share of its collectives' time that the rules save. It is nil if
	// the job's counts are no weights.
	WorkloadGain *float64       `json:"workload_gain,omitempty"`
	Unswept      []UnsweptShape `json:"unswept_shapes,omitempty"`
	// Only a sweep knows which programs it lacked, and the value that loaded the base tuner.
	MissingBenchmarks []string `json:"missing_benchmarks,omitempty"`
	BaseTunerSetting  string   `json:"base_tuner_setting,omitempty"`

	HasWrongValues bool `json:"-"`
}

// An UnsweptShape is one of a workload's that the sweep could not measure.
type UnsweptShape struct {
	Nodes   int    `json:"nodes"`
	Ranks   int    `json:"ranks"`
	Calls   uint64 `json:"calls"`
	Reason  string `json:"reason"`
	Command string `json:"command"` // that sweeps it elsewhere
}

// Sentences say why the shape was left out, and what to run.
func (u UnsweptShape) Sentences() []string {
	shape := match.Comm{Nodes: u.Nodes, Ranks: u.Ranks}.Describe()
	return []string{fmt.Sprintf("Not swept: %s, because %s. To sweep it, run:", shape, u.Reason), "  " + u.Command}
}

// A SetupResult is one setup's verdict and measurements.
type SetupResult struct {
	Setup sample.Setup `json:"setup"`
	estimate.Judgement
	sample.Provenance
	Rows   []Row         `json:"sizes"`
	Misses []Miss        `json:"misses,omitempty"`
	Table  *sample.Table `json:"-"` // the search's samples
	Rules  []Rule        `json:"-"` // those that apply here, wherever they were found
}

// A Row compares the baseline with the rules at one size.
type Row struct {
	Bytes          uint64  `json:"bytes"`
	BaselineMicros float64 `json:"default_us"`
	// BaselineCell is what NCCL chose, or "" if no source told.
	BaselineCell string `json:"default_choice,omitempty"`
	// TunedMicros is 0 if a rule from another setup applies and was not measured in this one.
	TunedMicros float64          `json:"tuned_us"`
	Candidate   sample.Candidate `json:"choice"`
	Calls       uint64           `json:"workload_calls,omitempty"`
}

// A Review is what a sweep learnt after its search.
type Review struct {
	Rules  []Rule // those that held
	Fresh  *sample.Set
	Doubts []Doubt
}

// Summarize gives the verdict. Without a review, all the findings' rules stand. With one, a size's row comes from the
// fresh samples where they have that size.
func Summarize(findings *Findings, review *Review) *Result {
	if review == nil {
		review = &Review{Rules: findings.Rules(), Fresh: &sample.Set{}}
	}
	freshWrongValues := review.Fresh.WrongValues()
	result := &Result{
		Rules:          append([]Rule{}, review.Rules...),
		MinGain:        findings.options.MinGain,
		Setups:         []*SetupResult{},
		Settings:       findings.Settings,
		Warnings:       slices.Concat(findings.Warnings, DescribeWrongValues(freshWrongValues)),
		HasWrongValues: len(findings.WrongValues)+len(freshWrongValues) > 0,
	}

	misses := map[*sample.Table][]Miss{}
	for _, miss := range findings.Misses(review.Rules) {
		misses[miss.Table] = append(misses[miss.Table], miss)
	}
	for _, table := range findings.Tables {
		s := summarizeSetup(table, review.Fresh.Table(table.Setup), review.Rules)
		s.Misses = misses[table]
		s.Judgement = estimate.Conclude(len(s.Rules) > 0, s.findDoubt(review.Doubts, findings.options))
		result.Setups = append(result.Setups, s)
		result.BaseTuner = cmp.Or(result.BaseTuner, table.Setup.BaseTuner)
	}
	result.Fingerprint = FingerprintOf(result.FileRules(), result.BaseTuner)
	shareContradictions(result.Setups)
	result.Judgement = findings.judgeAll(result.Setups, review.Doubts)
	return result
}

// FingerprintOf returns what to pin for a generated file, which has a catch-all and so needs no particular fallback.
func FingerprintOf(rules []config.Rule, baseTuner string) string {
	return config.Pin(rules, config.FallbackRingSimple, baseTuner != "")
}

// NameBaseTuner names a base tuner for people.
func NameBaseTuner(name string) string { return "the base tuner " + safetext.Printable(name) }

// FileRules returns what the rule file holds: the rules, and one that leaves everything else to NCCL.
func (r *Result) FileRules() (rules []config.Rule) {
	for _, rule := range r.Rules {
		rules = append(rules, rule.Rule)
	}
	return append(rules, config.CatchAll())
}

func summarizeSetup(table, freshTable *sample.Table, rules []Rule) *SetupResult {
	s := &SetupResult{Setup: table.Setup, Table: table, Provenance: table.Provenance()}
	for _, rule := range rules {
		if slices.ContainsFunc(table.Sizes, func(size uint64) bool { return rule.Covers(table.Setup, size) }) {
			s.Rules = append(s.Rules, rule)
		}
	}
	for i, size := range table.Sizes {
		row, _ := s.rowFrom(table, size)
		if freshRow, measured := s.rowFrom(freshTable, size); measured {
			row = freshRow
		}
		if choice := table.Baseline.Points[i].NCCLChoice; choice.Known {
			row.BaselineCell = choice.Cell.String()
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
	if rule := ruleFor(s.Rules, s.Setup, size); rule != nil {
		return sample.Forcing(rule.Choice)
	}
	return sample.Baseline
}
