package tune

import (
	"cmp"
	"math"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/sample"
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
	candidates []candidate // that may still run
	dropped    []drop
	untried    []candidate
	doubted    map[candidate]bool // untried, and a suspect in a failure
	effects    map[candidate]sample.Effect

	steps, wantedSteps int
}

func (t *tuner) allCandidates() (candidates []candidate) {
	for i, class := range t.manifest.Observation.Classes {
		for number := range class.Candidates {
			candidates = append(candidates, candidate{i, number + 1})
		}
	}
	return candidates
}

func (t *tuner) choiceOfCandidate(c candidate) config.Choice {
	return choiceOf(t.manifest.Observation.Classes[c.class].Candidates[c.number-1])
}

func (t *tuner) launchesOf(p phase) []*launched {
	return slices.DeleteFunc(slices.Clone(t.launches), func(l *launched) bool { return l.Phase != p })
}

func (t *tuner) reviewSearch() *searchFindings { return t.reviewSearchOf(t.launchesOf(searching)) }

func (t *tuner) reviewSearchOf(launches []*launched) *searchFindings {
	all := t.allCandidates()
	found := &searchFindings{effects: map[candidate]sample.Effect{}}
	found.dropped, found.doubted = findBlame(launches)
	for _, c := range all {
		if slices.ContainsFunc(found.dropped, func(d drop) bool { return d.candidate == c }) {
			continue
		}
		found.candidates = append(found.candidates, c)
		if !slices.ContainsFunc(launches, func(l *launched) bool { return l.proven[c] }) {
			found.untried = append(found.untried, c)
		}
	}

	var steps []sample.Step
	for _, l := range launches {
		for _, step := range l.trialSteps() {
			steps = append(steps, step.asSample(l.number, func(c candidate) int { return slices.Index(all, c) }))
		}
	}
	fit := sample.FitSteps(steps, len(all), searchBlockSteps)
	for i, c := range all {
		found.effects[c] = fit.Effects[i]
	}

	// The fit's own scatter is the better one, once it has many more steps than candidates.
	scatter := t.manifest.Observation.Scatter
	if len(steps) > 4*len(all) {
		scatter = fit.Scatter
	}
	found.steps = len(steps)
	found.wantedSteps = t.wantedSearchSteps(found.candidates, scatter)
	return found
}

// trialSteps leaves out the steps before a launch's schedule began, and after it ran out.
func (l *launched) trialSteps() []timedStep {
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

func (t *tuner) wantedSearchSteps(candidates []candidate, scatter float64) int {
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
	perCandidate := max(1.5*t.stepsForPrecision(scatter, searchPrecision), leastStepsPerCandidate)
	wanted := min(perCandidate*float64(mostCandidates+2), mostSearchSteps)
	// Each candidate costs a step or two when it is first used, and one unknown in the fit.
	return (int(wanted) + searchBlockSteps*len(candidates)) * (1 + t.manifest.Retries)
}

// stepsForPrecision returns how many steps make the standard error of their mean a part of the minimum gain.
func (t *tuner) stepsForPrecision(scatter, parts float64) float64 {
	ratio := scatter * parts / max(sample.AdvantageOf(t.MinGain), math.SmallestNonzeroFloat32)
	return ratio * ratio
}

func (t *tuner) searchOrder(found *searchFindings) *order {
	earlier := t.launchesOf(searching)
	schedules := t.searchSchedules(found, found.wantedSteps-found.steps)
	hasEnough := func(l *launched) (bool, float64) {
		now := t.reviewSearchOf(append(slices.Clone(earlier), l))
		return now.steps >= now.wantedSteps || l.hasRunOut(), float64(now.steps) / float64(max(now.wantedSteps, 1))
	}
	return &order{searching, t.newPlan(searching, schedules), hasEnough}
}

// finalists returns the best candidate of each class that surely gains. If those are not worth confirming, it adds the
// best candidate that may gain the minimum.
func (t *tuner) finalists(found *searchFindings) (finalists []candidate) {
	total := 0.0
	for _, c := range found.byAdvantage() {
		effect := found.effects[c]
		hasOne := slices.ContainsFunc(finalists, c.isOfSameClass)
		if !hasOne && effect.ChanceOf(effect.Advantage) <= finalistRate/float64(len(found.candidates)) {
			total += effect.Advantage
			finalists = append(finalists, c)
		}
	}
	worthConfirming := sample.AdvantageOf(t.MinGain) / 2
	if total >= worthConfirming {
		return finalists
	}
	for _, c := range t.openCandidates(found, nil) {
		if found.effects[c].Known() && found.effects[c].Advantage >= worthConfirming {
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
func (t *tuner) openCandidates(found *searchFindings, except []candidate) []candidate {
	return slices.DeleteFunc(found.byAdvantage(), func(c candidate) bool {
		return slices.Contains(except, c) || found.effects[c].Comparison().RulesOut(sample.AdvantageOf(t.MinGain))
	})
}
