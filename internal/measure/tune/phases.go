package tune

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report"
)

// A study is what the search and the confirmation go by, besides the history.
type study struct {
	seen     *observation
	baseline trial.Plan // which changes nothing
	policy   estimate.Policy
	// runs is how many runs of the command have asked for steps. Each wants as many again.
	runs int
	// judged is the number of the last launch before the latest result. Failures up to there do not stop this run.
	judged int
	// roughStep is Options.StepTime. keepsOldVerdict is manifest.HasOldVerdict.
	roughStep                   time.Duration
	mayReopen, keepsOldVerdict  bool
	isRealRun, needsConnections bool
	// isThorough says that a hasty search has given no verdict.
	isThorough bool
	// pairsToMatch is the most that the confirmation of an earlier proposal has taken.
	pairsToMatch int
}

func newStudy(options *Options, m *manifest) study {
	return study{
		seen: m.Observation, baseline: options.baselinePlan(), policy: estimate.Once(options.MinGain),
		runs: 1 + m.Retries, judged: m.Judged, roughStep: options.StepTime,
		mayReopen: len(m.Reopenings) < mostReopenings && !m.HasOldVerdict, keepsOldVerdict: m.HasOldVerdict,
		isRealRun: options.KeepsRunning, needsConnections: m.Observation.needsConnections(options.Given),
	}
}

func runPhases(ctx context.Context, e *tuning, options *Options, m *manifest) (result *report.Tuning, err error) {
	if err := completeObservation(ctx, e, options, m); err != nil {
		return nil, err
	}
	s := newStudy(options, m)
	s.isThorough = s.runs > 1 || history(e.History).hasSearchedAgain()
	o, err := s.searchAndConfirm(ctx, e, options)
	if err == nil && o.lacksOnlySearch(s.policy) && !o.wasCutShort && !s.isThorough && !s.keepsOldVerdict {
		s.isThorough = true
		o, err = s.searchAndConfirm(ctx, e, options)
	}
	if err != nil {
		return nil, err
	}
	result = describe(options, s.seen, e.History)
	o.untried = findUntried(options, s.seen, e.History)
	result.Judgement, result.WantsMore = o.judge(s.policy)
	result.Incomplete = o.wasCutShort
	o.addEvidence(result, options.Baseline)
	result.Forecast = s.forecast(options, history(e.History).of(observing))
	o.addCosts(result, s.seen, e.History)
	if m.Proven = nil; result.Verdict == optimize.FoundRules {
		m.Proven = s.lastingPlan(o.confirmed.rules)
	}
	return result, nil
}

func (s study) searchAndConfirm(ctx context.Context, e *tuning, options *Options) (o outcome, err error) {
	var proposals []*proposal
	if options.Given != nil {
		proposals = []*proposal{{rules: *options.Given}}
	} else {
		if o.found, o.wasCutShort, err = search(ctx, e, s); err != nil {
			return o, err
		}
		proposals = o.found.propose(options.Baseline)
	}
	var wasCutShort bool
	o.confirmed, o.ruledOut, wasCutShort, err = confirmInTurn(ctx, e, s, proposals)
	o.wasCutShort = o.wasCutShort || wasCutShort
	return o, err
}

func completeObservation(ctx context.Context, e *tuning, options *Options, m *manifest) (err error) {
	isNew := m.Observation == nil
	if isNew {
		sought := lookout{roughStep: options.StepTime, leastTime: m.timeToWatch()}
		if m.Observation, err = observe(ctx, e, options, sought); err != nil {
			return err
		}
	}
	if err := observeOtherStages(ctx, e, options, m.Observation); err != nil {
		return err
	}
	if options.KeepsRunning && options.Given == nil && isNew && m.Observation.needsConnections(nil) {
		m.Observation.withholdUnconnected()
	}
	if isNew {
		options.showObservation(newStudy(options, m), e.History)
	}
	if options.ObserveOnly {
		return errObserved
	}
	return nil
}

// runTrials runs a design that switches candidates, for as long as that is safe and teaches something.
func (s study) runTrials(
	ctx context.Context, e *tuning, design func(history) (*order, error),
) (wasCutShort bool, err error) {
	before := len(e.History)
	err = e.Run(ctx, func(h []*launchResult) (*order, error) {
		if err := s.checkTrials(h); err != nil {
			return nil, err
		}
		next, err := design(h)
		if next == nil {
			return nil, err
		}
		return next, s.findStandstill(next.Task.Phase, h)
	})
	if errors.Is(err, experiment.ErrOutOfTime) {
		return true, nil
	}
	return slices.ContainsFunc(e.History[before:], func(l *launchResult) bool { return l.Exit().WasCutShort }), err
}

// countForPrecision returns how many measurements make the standard error of their mean a part of the minimum gain.
func (s study) countForPrecision(scatter, parts float64) float64 {
	ratio := scatter * parts / max(s.policy.MinAdvantage, math.SmallestNonzeroFloat32)
	return ratio * ratio
}
