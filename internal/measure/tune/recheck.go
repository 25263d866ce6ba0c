package tune

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/google/renameio/v2"

	"gotuner/config"
	"gotuner/internal/control/desk"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
)

// A recheck times a block under the proven rules, one under the baseline, and one under the rules again. A job that
// has no rules is only looked at for a few steps. Either shows whether the job's calls have changed.

// affordableLoss is the share of a real run's time that an inconclusive tuning may cost, as it goes on.
const affordableLoss = 0.002

// pauseAfter returns for how many steps a real run is left alone after a result.
func pauseAfter(result *report.Tuning, seen *observation) float64 {
	_, pause := estimate.NextRecheck(firstRecheckBlock(result, seen), 0)
	if !result.WantsMore || result.LostSeconds == nil {
		return float64(pause)
	}
	stepsToRepay := *result.LostSeconds * 1e9 / seen.StepNanos / affordableLoss
	return max(changedSteps, stepsToRepay-float64(result.Steps/seen.Pattern.JobSteps))
}

func firstRecheckBlock(result *report.Tuning, seen *observation) int {
	return max(result.LongestBlock/seen.Pattern.JobSteps, changedSteps)
}

// recheck measures the present workers once more, and returns a result if that withdraws their rules. If their calls
// have changed, there is no present tuning afterwards.
func (s *session) recheck(ctx context.Context, result *report.Tuning) (withdrawn *report.Tuning, err error) {
	t := s.current
	if err := s.readHistory(); err != nil {
		return nil, err
	}
	st, proven := newStudy(s.Options, t), provenRules(result)
	rules := Rules{Lines: proven.Lines}
	digest := rules.digest()
	var series []estimate.Series
	for _, l := range t.history.of(rechecking) {
		if l.Rival == digest && l.Ending.Kind == Enough {
			series = append(series, l.series())
		}
	}
	first := firstRecheckBlock(t.Verdict.Result, t.Observation)
	block, _ := estimate.NextRecheck(first, len(series))
	_, pause := estimate.NextRecheck(first, len(series)+1)
	t.Pause = float64(pause)

	next := order{Task: st.recheckTask(result, s.Baseline, block)}
	next.Task.rival = digest
	// On another stage of a pipeline, the timed process may have no call that the rules decide.
	if confirmed := t.history.of(confirming); len(confirmed) > 0 && proven.Lines != nil {
		next.Task.Stage = confirmed[len(confirmed)-1].Stage
	}
	l, err := s.Launch(ctx, next, experiment.Allowance{Left: math.MaxInt64}, nil)
	switch {
	case err != nil || s.workers == nil:
		s.current = nil
		return nil, err
	case st.findChange(l) != nil:
		fmt.Fprintln(s.Progress, "The job's calls have changed, so it is tuned anew.")
		s.current, s.outgrown = nil, t
		return nil, nil
	case proven.Lines == nil || s.isStopped():
		return nil, nil
	}

	latest, loses := estimate.Recheck(append(series, l.series()))
	if loses {
		return s.withdraw(rules, latest)
	}
	if latest.Known() {
		longestBlock := latest.LongestBlock * t.Observation.Pattern.JobSteps
		t.LatestRecheck = report.RecheckText(latest.Gain(), latest.Margin(), longestBlock)
		fmt.Fprintln(s.Progress, t.LatestRecheck)
	}
	s.rewriteReport("")
	return nil, nil
}

func (s study) recheckTask(result *report.Tuning, baseline Rules, block int) task {
	t := task{purpose: purpose{Phase: rechecking, BlockSteps: block}, standing: provenRules(result)}
	t.progress = func(l *segment) desk.Progress {
		activity := fmt.Sprintf("Rechecking: %s so far", s.seen.countSteps(len(l.Steps)))
		return desk.Progress{Activity: activity, Gain: result.Gain, Margin: result.Margin}
	}
	if t.standing.Lines == nil {
		t.hasEnough = func(l *segment) bool { return len(l.Steps) >= changedSteps }
		return t
	}
	sides := []int{trial.StandingCandidate, trial.RivalCandidate, trial.StandingCandidate}
	t.plan.Rival = &trial.Rival{Rules: baseline.text(), Schedule: scheduleOf(sides, block)}
	t.hasEnough = func(l *segment) bool {
		isBack := len(l.trialSteps()) > 0 &&
			!slices.ContainsFunc(l.Steps[max(0, len(l.Steps)-block):], timedStep.isTrying)
		return isBack || s.findChange(l) != nil
	}
	return t
}

// withdraw replaces the present tuning's verdict, for good.
func (s *session) withdraw(rules Rules, latest estimate.Comparison) (*report.Tuning, error) {
	t := s.current
	isBaselines := func(line string) bool { return slices.Contains(s.Baseline.Lines, line) }
	own := withdrawal{slices.DeleteFunc(rules.Lines, isBaselines), latest.LongestBlock}
	s.manifest.Withdrawals = append(s.manifest.Withdrawals, own)

	result := describe(s.Options, t)
	result.IsWithdrawn = true
	result.Conclude(false, estimate.Doubtf("Take them out of any job that you have deployed them to.",
		"The rules passed their confirmation, but lose over longer blocks, and are withdrawn."))
	addComparison(result, latest, t.Observation)
	AddRules(result, s.Baseline.Lines, 0)
	outcome{}.addCosts(result, t.Observation, t.history)
	t.judge(result, s.World.Now())

	// The folder's own file goes back to the rules of another job, if those are now the latest that are proven.
	if other := s.manifest.latestProven(); other != nil {
		path, _, err := s.folder.Place(experiment.RuleFileName, other.Verdict.RuleFile)
		if err != nil {
			return nil, err
		}
		if err := renameio.WriteFile(path, []byte(other.Verdict.RuleFile), 0o666); err != nil {
			return nil, err
		}
	}
	return result, s.placeResult(result)
}

// A withdrawal is rules that lost in a recheck, and the longest block of that.
type withdrawal struct {
	Lines      []string `json:"rules"`
	BlockSteps int      `json:"block_steps"`
}

type withdrawals []withdrawal

// longestBlockAgainst returns 0 unless some of the rules give the same calls the same choice as withdrawn ones.
func (all withdrawals) longestBlockAgainst(rules Rules) (steps int) {
	if len(all) == 0 {
		return 0 // which spares each look at a confirmation the parsing
	}
	parsed := rules.parse()
	for _, w := range all {
		for _, old := range (Rules{Lines: w.Lines}).parse() {
			isAlike := func(rule config.Rule) bool {
				overlaps := rule.Min.Bytes <= old.Max.Bytes && old.Min.Bytes <= rule.Max.Bytes
				return overlaps && rule.Collective == old.Collective && rule.Ranks == old.Ranks &&
					rule.Choice == old.Choice
			}
			if slices.ContainsFunc(parsed, isAlike) {
				steps = max(steps, w.BlockSteps)
			}
		}
	}
	return steps
}
