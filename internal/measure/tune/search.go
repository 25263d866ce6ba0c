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
	// A round gives each candidate at least leastStepsPerCandidate, and takes at most mostSearchSteps however noisy the
	// job is.
	leastStepsPerCandidate = 18
	mostSearchSteps        = 1800
)

// searchFindings are what the search's launches show so far.
type searchFindings struct {
	study
	// launches are those of the search, among all.
	launches, all history
	candidates    []candidate // that have run or are sure to, and are not dropped
	fitted        []candidate // those, and the dropped ones
	dropped       []drop
	suspicion     *experiment.Suspicion[candidate]
	effects       map[candidate]estimate.Effect
	scatter       float64
}

// A round is candidates that are tried at once.
type round struct {
	purpose
	candidates []candidate
}

// search is the design that tries all candidates of a stage at once, and then its winning cells on fewer channels.
// If the budget cuts it short, its findings still count.
func search(ctx context.Context, e *tuning, s study) (found *searchFindings, wasCutShort bool, err error) {
	wasCutShort, err = s.runTrials(ctx, e, func(h history) (*order, error) {
		found = reviewSearch(s, h)
		for _, r := range slices.Concat(found.roundsOf(s.seen.candidates(), false), found.refinements(h)) {
			if s.isWorthALaunch(found.progressOf(r)) {
				return found.nextOrder(r, h), nil
			}
		}
		return nil, nil
	})
	return found, wasCutShort, err
}

func reviewSearch(s study, h history) *searchFindings {
	found := &searchFindings{study: s, launches: h.of(searching), all: h}
	found.effects = map[candidate]estimate.Effect{}
	found.dropped, found.suspicion = findBlame(h, s.seen)

	all := s.seen.candidates()
	indexOf := func(c candidate) int {
		if !slices.Contains(all, c) {
			all = append(all, c)
		}
		return slices.Index(all, c)
	}
	var steps []estimate.Timing
	for _, l := range found.launches {
		for _, step := range l.trialSteps() {
			steps = append(steps, step.asTiming(l.number, indexOf))
		}
	}
	fit := estimate.FitSteps(steps, len(all), searchBlockSteps)
	for i, c := range all {
		found.effects[c] = fit.Effects[i]
	}
	found.fitted = all
	found.candidates = slices.DeleteFunc(slices.Clone(all), found.isDropped)
	slices.SortFunc(found.candidates, compareCandidates)

	// The fit's own scatter is the better one, once it has many more steps than candidates.
	found.scatter = s.seen.Scatter
	if len(steps) > 4*len(all) {
		found.scatter = fit.Scatter
	}
	return found
}

func (f *searchFindings) isDropped(c candidate) bool {
	return f.all.isOutOfStep(c.class) ||
		slices.ContainsFunc(f.dropped, func(d drop) bool { return d.candidate == c })
}

// roundsOf sorts candidates by their stage.
func (f *searchFindings) roundsOf(candidates []candidate, refines bool) []round {
	rounds := make([]round, len(f.seen.stages()))
	for _, c := range candidates {
		if stage := f.seen.Classes[c.class].Stage; !f.isDropped(c) {
			rounds[stage].purpose = purpose{Phase: searching, Stage: stage, Refines: refines}
			rounds[stage].candidates = append(rounds[stage].candidates, c)
		}
	}
	return slices.DeleteFunc(rounds, func(r round) bool { return r.candidates == nil })
}

// refinements returns the rounds that try the cells which won the first ones on fewer channels. The best candidates of
// the other classes run too, which costs no step, and tells luck from small gains.
func (f *searchFindings) refinements(h history) []round {
	if f.keepsOldVerdict {
		return nil
	}
	first := reviewSearch(f.study, slices.DeleteFunc(slices.Clone(h), func(l *launchResult) bool { return l.Refines }))
	var refined, candidates []candidate
	for class := range f.seen.Classes {
		if winner, has := first.winningCell(class); has {
			fewer := f.seen.onFewerChannels(class, f.seen.choiceOf(winner).Cell)
			refined, candidates = append(refined, fewer...), slices.Concat(candidates, []candidate{winner}, fewer)
		}
	}
	for _, c := range first.byAdvantage() {
		if first.effects[c].Advantage > 0 && !slices.ContainsFunc(candidates, c.isOfSameClass) {
			candidates = append(candidates, c)
		}
	}
	return slices.DeleteFunc(f.roundsOf(candidates, true), func(r round) bool {
		return !slices.ContainsFunc(r.candidates, func(c candidate) bool { return slices.Contains(refined, c) })
	})
}

// trialSteps returns the typical steps, without those before a launch's schedule began and after it ran out.
func (l *launchResult) trialSteps() []timedStep {
	isTrying := func(step timedStep) bool {
		for c := range step.exposure {
			if c.number != trial.BaselineCandidate {
				return true
			}
		}
		return false
	}
	steps := slices.DeleteFunc(slices.Clone(l.steps), func(step timedStep) bool { return !step.isTypical })
	first, end := slices.IndexFunc(steps, isTrying), len(steps)
	if first < 0 {
		return nil
	}
	for !isTrying(steps[end-1]) {
		end--
	}
	return steps[first:end]
}

func (f *searchFindings) progressOf(r round) (steps, wantedSteps int) {
	for _, l := range f.launches.with(r.purpose) {
		steps += len(l.trialSteps())
	}
	return steps, f.wantedSearchSteps(r.candidates, f.scatter)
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
	perCandidate := max(1.5*s.countForPrecision(scatter, searchPrecision), leastStepsPerCandidate)
	wanted := min(perCandidate*float64(mostCandidates+2), mostSearchSteps)
	// Each candidate costs a step or two when it is first used, and one unknown in the fit.
	return (int(wanted) + searchBlockSteps*len(candidates)) * s.runs
}

func (f *searchFindings) nextOrder(r round, h history) *order {
	hasEnough := func(l *launchResult) (bool, float64) {
		steps, wanted := reviewSearch(f.study, append(slices.Clip(h), l)).progressOf(r)
		return steps >= wanted || l.hasRunOut(), float64(steps) / float64(max(wanted, 1))
	}
	steps, wanted := f.progressOf(r)
	plan := f.newPlan(r.purpose, f.schedules(r, newRandom(h), wanted-steps))
	next := f.newOrder(task{purpose: r.purpose, plan: plan, steps: stepsToRun(wanted - steps), hasEnough: hasEnough})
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
		return slices.Contains(except, c) || f.policy.RulesOutGain(f.effects[c])
	})
}
