package tune

import (
	"cmp"
	"context"
	"slices"

	"gotuner/internal/control/desk"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
)

// searchFindings are what the search's launches show so far.
type searchFindings struct {
	study
	launches   history     // the segments of the search
	candidates []candidate // that have run or are sure to, and are not dropped
	blame      blame
	// effects are on whole steps, and kernels on the durations of a candidate's own class.
	effects, kernels map[candidate]estimate.Effect
	// outrun are the candidates that wait while a rival with faster kernels is tried, because steps are long.
	outrun map[candidate]bool
	// disasters are plain losers, which never run again.
	disasters map[candidate]bool
	stdDev    float64
	// ages count the steps among which each candidate ran, and steps those of the whole search, by stage.
	ages  map[candidate]int
	steps map[int]int
}

// search is the design that tries the candidates of all classes of a stage at once, until none is in contention.
// If the budget cuts it short, its findings still count.
func search(ctx context.Context, e *loop, s study) (found *searchFindings, wasCutShort bool, err error) {
	wasCutShort, err = s.runTrials(ctx, e, func(h history) (*order, error) {
		found = reviewSearch(s, h)
		for stage := range s.seen.stages() {
			// It takes more to begin than to go on, so that the last few steps of a round cannot call for another.
			if found.contenders(stage, s.policy.MinAdvantage) != nil {
				return found.nextOrder(stage, h), nil
			}
		}
		return nil, nil
	})
	return found, wasCutShort, err
}

// hasSearchedAgain reports whether a search went on after a confirmation.
func (h history) hasSearchedAgain() bool {
	first := slices.IndexFunc(h, func(l *segment) bool { return l.Phase == confirming })
	return first >= 0 && len(h[first:].of(searching)) > 0
}

func reviewSearch(s study, h history) *searchFindings {
	found := &searchFindings{study: s, launches: h.of(searching)}
	found.effects, found.ages, found.steps = map[candidate]estimate.Effect{}, map[candidate]int{}, map[int]int{}
	found.blame = findBlame(h, s.isRealRun)

	all := s.seen.candidates()
	indexOf := func(c candidate) int {
		if !slices.Contains(all, c) {
			all = append(all, c)
		}
		return slices.Index(all, c)
	}
	var steps []estimate.Timing
	for _, l := range found.launches {
		own := l.trialSteps()
		for _, step := range own {
			steps = append(steps, step.asTiming(l.number, indexOf))
		}
		found.addAges(own)
		found.steps[l.Stage] += len(own)
	}
	fit := estimate.FitSteps(steps, len(all), s.searchBlockSteps())
	for i, c := range all {
		found.effects[c] = fit.Effects[i]
	}
	for class := range s.seen.Classes {
		found.effects[candidate{class, trial.StandingCandidate}] = estimate.NoEffect
	}
	found.candidates = slices.DeleteFunc(slices.Clone(all), found.blame.IsDropped)
	slices.SortFunc(found.candidates, compareCandidates)
	found.kernels, found.disasters = kernelSpeeds(found.launches, s.seen), findDisasters(found.launches, s.seen)
	if s.areStepsLong() && !s.isThorough {
		found.outrun = found.findOutrun()
	}

	// The fit's own standard deviation is the better one, once it has many more steps than candidates.
	found.stdDev = s.seen.StdDev
	if len(steps) > 4*len(all) {
		found.stdDev = fit.StdDev
	}
	return found
}

// addAges takes the steps of one launch.
func (f *searchFindings) addAges(steps []timedStep) {
	lastRuns := map[candidate]int{}
	for i, step := range steps {
		for c := range step.Exposure {
			if last, hasRun := lastRuns[c]; hasRun {
				f.ages[c] += i - last
			}
			lastRuns[c] = i
		}
	}
}

// trialSteps returns the steps, without those before a launch's schedule began and after it ran out.
func (l *segment) trialSteps() []timedStep {
	steps := l.Steps
	first, end := slices.IndexFunc(steps, timedStep.isTrying), len(steps)
	if first < 0 {
		return nil
	}
	for !steps[end-1].isTrying() {
		end--
	}
	return steps[first:end]
}

// nextOrder tries the contenders of a stage. The plan then follows them as they change.
func (f *searchFindings) nextOrder(stage int, h history) *order {
	random := newRandom(h)
	scheduled, now, stepsAtPlan := f.toSchedule(stage), f, f.steps[stage]
	var pastPilot []candidate
	t := task{purpose: purpose{Phase: searching, Stage: stage}}
	t.Refines = !slices.ContainsFunc(f.contenders(stage, f.policy.MinAdvantage), func(c candidate) bool {
		return slices.Contains(f.seen.candidates(), c)
	})
	wanted := f.likelySearchSteps(scheduled, f.stdDev)
	t.steps = stepsToRun(wanted)
	t.hasEnough = func(l *segment) bool {
		now = reviewSearch(f.study, append(slices.Clip(h), l))
		isScheduled := func(c candidate) bool { return slices.Contains(scheduled, c) }
		return !slices.ContainsFunc(now.contenders(stage, f.leastWorthwhile()), isScheduled)
	}
	t.progress = func(*segment) desk.Progress { return now.progress(stage, scheduled, h) }
	var arePilotsAlone bool
	t.revise = func(planned, left int) *trial.Plan {
		next := now.toSchedule(stage)
		isWorthASwitch := now.steps[stage] >= stepsAtPlan+leastBlocksPerPlan*f.searchBlockSteps()
		isDue := left <= 0 || !arePilotsAlone && 3*left < planned
		if !isDue && (slices.Equal(now.pastPilot(next), pastPilot) || !isWorthASwitch) {
			return nil
		}
		scheduled, pastPilot, stepsAtPlan = next, now.pastPilot(next), now.steps[stage]
		arePilotsAlone = len(pastPilot) == 0
		ample, _ := f.searchLengths()
		return new(f.newPlan(now.schedules(scheduled, random, spareSteps(ample))))
	}
	t.plan = *t.revise(0, 0)
	next := f.newOrder(t)
	next.Reserve = f.confirmTime(h)
	return next
}

func (f *searchFindings) byAdvantage() []candidate {
	candidates := slices.Clone(f.candidates)
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Compare(f.effects[b].Advantage, f.effects[a].Advantage)
	})
	return candidates
}

// openCandidates returns, best first, the candidates for which the search has not ruled the minimum gain out.
func (f *searchFindings) openCandidates(except []candidate) []candidate {
	return slices.DeleteFunc(f.byAdvantage(), func(c candidate) bool {
		return slices.Contains(except, c) || f.rulesOut(c, f.policy.MinAdvantage)
	})
}
