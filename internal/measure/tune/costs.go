package tune

import (
	"math"
	"slices"

	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/report"
)

// forecast says what is left to do after the observation, if there are rules to confirm. The least is for a clear
// winner. The most is for a search to its end, and a verdict at the last look.
func (s study) forecast(options *Options, h history) *report.Forecast {
	f := &report.Forecast{}
	for _, c := range s.seen.Classes {
		if c.Candidates != nil || options.Given != nil {
			f.AffectedShare += c.Share
		}
	}
	f.AffectedShare = min(f.AffectedShare, s.seen.CollectiveShare)

	blocks := s.planBlocks(0, h)
	least, most := blocks.stepsIn(estimate.LeastPairs+1), blocks.stepsIn(blocks.count)
	if options.Given == nil {
		ample, _ := s.searchLengths()
		searching := s.likelySearchSteps(s.seen.candidates(), s.seen.StdDev)
		least, most = least+min(searching, ample), most+(searching+min(searching, ample))*len(s.seen.stages())
		f.StepsWithoutGain = searching * s.seen.Pattern.JobSteps
	}
	for i, steps := range []int{least, most} {
		f.Steps[i] = steps * s.seen.Pattern.JobSteps
		f.Seconds[i] = float64(steps) * s.seen.StepNanos / 1e9
		f.GPUHours[i] = f.Seconds[i] * float64(s.seen.GPUs) / 3600
	}
	return f
}

// addCosts says how much longer the trials took than the baseline would have, by the effects that they measured.
func (o outcome) addCosts(result *report.Tuning, seen *observation, h history) {
	lost := 0.0
	result.Timeline = nil
	for _, l := range h {
		for _, step := range l.FirstUses {
			lost += step.Nanos - seen.StepNanos
		}
		if l.Phase == searching && o.found != nil {
			lost += o.found.timeLostIn(l)
		} else if l.Phase == confirming {
			compared := estimate.Compare([]estimate.Series{l.series()})
			lost -= compared.Gain() * compared.BaselineNanos * compared.TreatedSteps
		}
		result.Timeline = append(result.Timeline, seen.timelineOf(l))
	}
	result.LostSeconds = new(max(0, lost/1e9))
	if result.Verdict == estimate.FoundRules {
		result.RepaidAfterSeconds = new(*result.LostSeconds / *result.Gain)
	}
}

func (f *searchFindings) timeLostIn(l *segment) (nanos float64) {
	for _, step := range l.Steps {
		advantage := 0.0
		for c, share := range step.Exposure {
			advantage += share * f.effects[c].Advantage
		}
		nanos -= step.Nanos * math.Expm1(advantage)
	}
	return nanos
}

func (o *observation) timelineOf(l *segment) report.Phase {
	phase := report.Phase{Name: l.Phase.noun(), IsRecheck: l.Phase == rechecking, JobSteps: o.Pattern.JobSteps}
	if l.Phase == observing {
		for _, nanos := range o.Times {
			if nanos > 0 { // a step that was not timed has 0
				phase.Steps = append(phase.Steps, report.Step{Nanos: float64(nanos)})
			}
		}
	}
	all := slices.Concat(l.Steps, l.FirstUses)
	slices.SortFunc(all, func(a, b timedStep) int { return a.Index - b.Index })
	for i, step := range all {
		followsSwitch := i == 0 || step.NewestSwitch != all[i-1].NewestSwitch
		phase.Steps = append(phase.Steps,
			report.Step{Nanos: step.Nanos, Side: l.sideOf(step), FollowsSwitch: followsSwitch})
	}
	return phase
}

func (l *segment) sideOf(step timedStep) report.Side {
	rival := step.Exposure[candidate{trial.RivalClass, trial.RivalCandidate}]
	standing := step.Exposure[candidate{trial.RivalClass, trial.StandingCandidate}]
	switch {
	case l.Phase == searching && step.isTrying():
		return report.UnderCandidates
	case l.Phase == confirming && rival > standing, l.Phase == rechecking && standing > rival:
		return report.UnderRules
	}
	return report.UnderBaseline
}
