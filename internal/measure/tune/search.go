package tune

import (
	"cmp"
	"context"
	"slices"

	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
)

const (
	// searchPrecision is how many standard errors of a candidate's effect make up the minimum gain. With five, a
	// candidate that gains nothing is ruled out in 999 cases of 1,000.
	searchPrecision = 5
	// A search gives each candidate at least leastStepsPerCandidate, and takes at most mostSearchSteps however noisy
	// the job is.
	leastStepsPerCandidate = 18
	mostSearchSteps        = 1800
	// finalistRate is the chance allowed for some candidate that gains nothing to become a finalist.
	finalistRate = 0.1
)

// searchFindings are what the search's launches show so far.
type searchFindings struct {
	study
	candidates []candidate // that may still run
	dropped    []drop
	untried    []candidate
	suspicion  *experiment.Suspicion[candidate]
	effects    map[candidate]estimate.Effect

	steps, wantedSteps int
}

// search is the design that tries all candidates at once. If the budget cuts it short, its findings still count.
func search(ctx context.Context, e *tuning, s study) (found *searchFindings, wasCutShort bool, err error) {
	wasCutShort, err = s.runTrials(ctx, e, func(h history) (*order, error) {
		found = reviewSearch(s, h.of(searching))
		if !s.isWorthALaunch(found.steps, found.wantedSteps) {
			return nil, nil
		}
		return found.nextOrder(h), nil
	})
	return found, wasCutShort, err
}

func reviewSearch(s study, launches history) *searchFindings {
	all := s.seen.candidates()
	found := &searchFindings{study: s, effects: map[candidate]estimate.Effect{}}
	found.dropped, found.suspicion = findBlame(launches)
	for _, c := range all {
		if slices.ContainsFunc(found.dropped, func(d drop) bool { return d.candidate == c }) {
			continue
		}
		found.candidates = append(found.candidates, c)
		if !found.suspicion.HasWorked(c) {
			found.untried = append(found.untried, c)
		}
	}

	var steps []estimate.Timing
	for _, l := range launches {
		for _, step := range l.trialSteps() {
			steps = append(steps, step.asTiming(l.number, func(c candidate) int { return slices.Index(all, c) }))
		}
	}
	fit := estimate.FitSteps(steps, len(all), searchBlockSteps)
	for i, c := range all {
		found.effects[c] = fit.Effects[i]
	}

	// The fit's own scatter is the better one, once it has many more steps than candidates.
	scatter := s.seen.Scatter
	if len(steps) > 4*len(all) {
		scatter = fit.Scatter
	}
	found.steps = len(steps)
	found.wantedSteps = s.wantedSearchSteps(found.candidates, scatter)
	return found
}

// trialSteps leaves out the steps before a launch's schedule began, and after it ran out.
func (l *launchResult) trialSteps() []timedStep {
	isTrying := func(step timedStep) bool {
		for c := range step.exposure {
			if c.number != trial.BaselineCandidate {
				return true
			}
		}
		return false
	}
	first, end := slices.IndexFunc(l.steps, isTrying), len(l.steps)
	if first < 0 {
		return nil
	}
	for !isTrying(l.steps[end-1]) {
		end--
	}
	return l.steps[first:end]
}

func (s study) wantedSearchSteps(candidates []candidate, scatter float64) int {
	if candidates == nil {
		return 0
	}
	candidatesByClass := map[int]int{}
	mostCandidates := 0
	for _, c := range candidates {
		candidatesByClass[c.class]++
		mostCandidates = max(mostCandidates, candidatesByClass[c.class])
	}
	// With n steps for a candidate and 2n for the baseline, their difference has 1.5 times the variance of n steps'
	// mean.
	perCandidate := max(1.5*s.stepsForPrecision(scatter, searchPrecision), leastStepsPerCandidate)
	wanted := min(perCandidate*float64(mostCandidates+2), mostSearchSteps)
	// Each candidate costs a step or two when it is first used, and one unknown in the fit.
	return (int(wanted) + searchBlockSteps*len(candidates)) * s.runs
}

func (f *searchFindings) nextOrder(h history) *order {
	hasEnough := func(l *launchResult) (bool, float64) {
		now := reviewSearch(f.study, append(h.of(searching), l))
		return now.steps >= now.wantedSteps || l.hasRunOut(), float64(now.steps) / float64(max(now.wantedSteps, 1))
	}
	lacking := f.wantedSteps - f.steps
	schedules := f.schedules(newRandom(h), lacking)
	next := f.newOrder(task{searching, f.newPlan(searching, schedules), stepsToRun(lacking), hasEnough})
	next.Reserve = f.confirmTime(h)
	return next
}

// finalists returns the best candidate of each class that surely gains. If those are not worth confirming, it adds the
// best candidate that may gain the minimum.
func (f *searchFindings) finalists() (finalists []candidate) {
	anyGain := estimate.Screening(0, finalistRate).Among(len(f.candidates))
	total := 0.0
	for _, c := range f.byAdvantage() {
		effect := f.effects[c]
		hasOne := slices.ContainsFunc(finalists, c.isOfSameClass)
		if !hasOne && anyGain.ProvesGain(effect) {
			total += effect.Advantage
			finalists = append(finalists, c)
		}
	}
	worthConfirming := f.policy.MinAdvantage / 2
	if total >= worthConfirming {
		return finalists
	}
	for _, c := range f.openCandidates(nil) {
		if f.effects[c].Known() && f.effects[c].Advantage >= worthConfirming {
			finalists = slices.DeleteFunc(finalists, c.isOfSameClass)
			return append(finalists, c)
		}
	}
	return nil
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
		return slices.Contains(except, c) || f.policy.RulesOutGain(f.effects[c])
	})
}
