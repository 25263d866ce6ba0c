package tune

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
)

// A study is what the search and the confirmation go by, besides the history.
type study struct {
	seen   *observation
	policy estimate.Policy
	// runs is how many runs of the command have asked for steps. Each wants as many again.
	runs int
	// judged is the number of the last launch before the latest result. Failures up to there do not stop this run.
	judged int
	// roughStep is Options.StepTime.
	roughStep                   time.Duration
	mayReopen                   bool
	isRealRun, needsConnections bool
	// isThorough says that a hasty search has given no verdict.
	isThorough  bool
	withdrawals withdrawals
}

func newStudy(options *Options, t *tuning) study {
	return study{
		seen: t.Observation, policy: estimate.Once(options.MinGain), runs: 1 + t.Retries, judged: t.Judged,
		roughStep: options.StepTime, mayReopen: len(t.Reopenings) < mostReopenings,
		isRealRun: options.KeepsRunning, needsConnections: t.Observation.needsConnections(options.Given),
	}
}

// runPhases searches and confirms, as far as the history has not done so, and judges.
func (s study) runPhases(ctx context.Context, e *loop, options *Options, t *tuning) (*report.Tuning, error) {
	s.isThorough = s.runs > 1 || history(e.History).hasSearchedAgain()
	o, err := s.searchAndConfirm(ctx, e, options)
	if err == nil && o.lacksOnlySearch() && !o.wasCutShort && !s.isThorough {
		s.isThorough = true
		o, err = s.searchAndConfirm(ctx, e, options)
	}
	if err != nil {
		return nil, err
	}

	result := describe(options, t)
	o.untried = findUntried(options, s.seen, e.History)
	result.Conclude(o.isProven(), o.findDoubt())
	result.Incomplete = o.wasCutShort
	o.addEvidence(result, options.Baseline)
	result.Forecast = s.forecast(options, history(e.History).of(observing))
	o.addCosts(result, s.seen, e.History)
	return result, nil
}

func (s study) searchAndConfirm(ctx context.Context, e *loop, options *Options) (o outcome, err error) {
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

// runTrials runs a design that switches candidates, for as long as that is safe and teaches something.
func (s study) runTrials(
	ctx context.Context, e *loop, design func(history) (*order, error),
) (wasCutShort bool, err error) {
	before := len(e.History)
	err = e.Run(ctx, func(h []*segment) (*order, error) {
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
	return slices.ContainsFunc(e.History[before:], func(l *segment) bool { return l.Exit().WasCutShort }), err
}

// countForPrecision returns how many measurements make the standard error of their mean a part of the minimum gain.
func (s study) countForPrecision(stdDev, parts float64) float64 {
	ratio := stdDev * parts / max(s.policy.MinAdvantage, math.SmallestNonzeroFloat32)
	return ratio * ratio
}
