package sweep

import (
	"context"
	"fmt"
	"os"
	"slices"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report"
)

// Besides the manifest and the results, a folder has a log for each launch under logsName.
const logsName = "logs"

// Version 1 has only the plan.
var format = experiment.Format{ManifestName: "sweep.json", Version: 2}

type manifest struct {
	experiment.Manifest
	Plan
	MeasuredFrom measuredFrom `json:"measured_from,omitempty"`
}

// measuredFrom has, for each benchmark that was inconclusive, the number of the first log that counts.
type measuredFrom map[int]int

// counts reports whether a launch was made since its benchmark last ended inconclusive.
func (m measuredFrom) counts(l *launchLog) bool { return l.number >= m[l.benchmark] }

// resume opens the folder, which the caller must close.
func resume(ctx context.Context, options *Options) (e *benchmarking, source *launcher, err error) {
	source = &launcher{Options: options, nextNumber: 1}
	if source.folder, err = experiment.OpenFolder(options.Dir, format, &source.manifest); err != nil {
		return nil, nil, err
	}
	if e, err = experiment.Resume(ctx, source, experiment.NewBudget(options.Budget, options.Now)); err != nil {
		source.folder.Close()
		return nil, nil, err
	}
	options.showStored(e.History, source.manifest.MeasuredFrom)
	options.adviseOnQueue()
	e.OnLaunch = func(o order, l *launchLog) { options.showProgress(o, l, e) }
	return e, source, nil
}

// Stored also makes the folder this plan's, unless it holds the launches of another.
func (s *launcher) Stored(context.Context) ([]*launchLog, error) {
	launches, err := s.readLogs()
	if err != nil {
		return nil, err
	}
	m := &s.manifest
	if s.Workload != nil && launches != nil && isPooledPlanOf(s.Workload, m.Benchmarks) {
		s.Benchmarks = m.Benchmarks
	}
	if launches != nil && m.Version != 0 && !m.measuresSame(s.Plan) {
		return nil, s.folder.RefuseOther("a sweep with another launcher, benchmarks, sizes or base tuner")
	}
	for _, l := range launches {
		if !s.fits(l) {
			return nil, fmt.Errorf("%s does not belong to this sweep; remove it, or choose another --out", l.path)
		}
	}
	if launches == nil || m.MeasuredFrom == nil {
		m.MeasuredFrom = measuredFrom{}
	}
	m.Plan = s.Plan
	return launches, s.folder.Save()
}

func (p *Plan) fits(l *launchLog) bool {
	if l.benchmark < 0 || l.benchmark >= len(p.Benchmarks) {
		return false
	}
	b, candidates := p.Benchmarks[l.benchmark], assignmentOf(l)
	return l.phase != searching || len(candidates) == len(b.sizes()) && inline(b.rulesFor(candidates)) == l.Rules
}

// save prepares the folder for the rule file, and for the next run of the command.
func (s *launcher) save(outcome *Outcome, measured scope, h history, warnings []string) (err error) {
	var ofFile []string
	if !outcome.Incomplete || outcome.Verdict == estimate.FoundRules {
		old, _ := os.ReadFile(s.folder.Path(experiment.RuleFileName)) // placing the file reports any error
		if s.manifest.RuleFiles == nil && isFromVersion1(string(old), h) {
			s.manifest.AddRuleFile(string(old))
		}
		outcome.RulesPath, ofFile, err = s.folder.Place(experiment.RuleFileName, report.RuleFile(outcome.Result))
		if err != nil {
			return err
		}
	}
	outcome.Warnings = slices.Concat(warnings, ofFile, outcome.Warnings)
	for i, b := range s.Benchmarks {
		if !outcome.Incomplete && measured.canMeasure(b) && !isConcluded(outcome.Result, b) {
			s.manifest.MeasuredFrom[i] = s.nextNumber
		}
	}
	return s.folder.Save()
}

// isConcluded reports whether a benchmark's target has a rule, or was measured and has no gain in any setup.
func isConcluded(result *optimize.Result, b Benchmark) bool {
	var verdicts []estimate.Conclusion
	for _, setup := range result.Setups {
		if b.measures(setup.Setup.Target()) {
			verdicts = append(verdicts, setup.Verdict)
		}
	}
	if slices.Contains(verdicts, estimate.FoundRules) {
		return true
	}
	return verdicts != nil && !slices.Contains(verdicts, estimate.Inconclusive)
}
