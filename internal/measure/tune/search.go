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
	// searchPrecision is how many standard errors of an arm's effect make up the minimum gain. With five, an arm that
	// gains nothing is ruled out in 999 cases of 1,000.
	searchPrecision = 5
	// A search gives each arm at least leastStepsPerArm, and takes at most mostSearchSteps however noisy the job is.
	leastStepsPerArm = 18
	mostSearchSteps  = 1800
	// finalistRate is the chance allowed for some arm that gains nothing to become a finalist.
	finalistRate = 0.1
)

// searchFindings are what the search's launches show so far.
type searchFindings struct {
	arms    []arm // that may still run
	dropped []drop
	untried []arm
	doubted map[arm]bool // untried, and a suspect in a failure
	effects map[arm]sample.Effect

	steps, wantedSteps int
	isComplete         bool
}

func (t *tuner) allArms() (arms []arm) {
	for i, c := range t.manifest.Observation.Classes {
		for number := range c.Candidates {
			arms = append(arms, arm{i, number + 1})
		}
	}
	return arms
}

func (t *tuner) choiceOfArm(a arm) config.Choice {
	return choiceOf(t.manifest.Observation.Classes[a.class].Candidates[a.number-1])
}

func (t *tuner) launchesOf(p phase) []*launched {
	return slices.DeleteFunc(slices.Clone(t.launches), func(l *launched) bool { return l.Phase != p })
}

func (t *tuner) reviewSearch() *searchFindings { return t.reviewSearchOf(t.launchesOf(searching)) }

func (t *tuner) reviewSearchOf(launches []*launched) *searchFindings {
	all := t.allArms()
	found := &searchFindings{effects: map[arm]sample.Effect{}}
	found.dropped, found.doubted = findBlame(launches)
	for _, a := range all {
		if slices.ContainsFunc(found.dropped, func(d drop) bool { return d.arm == a }) {
			continue
		}
		found.arms = append(found.arms, a)
		if !slices.ContainsFunc(launches, func(l *launched) bool { return l.proven[a] }) {
			found.untried = append(found.untried, a)
		}
	}

	var steps []sample.Step
	for _, l := range launches {
		for _, step := range l.trialSteps() {
			steps = append(steps, step.asSample(l.number, func(a arm) int { return slices.Index(all, a) }))
		}
	}
	fit := sample.FitSteps(steps, len(all))
	for i, a := range all {
		found.effects[a] = fit.Effects[i]
	}

	// The fit's own scatter is the better one, once it has many more steps than arms.
	scatter := t.manifest.Observation.Scatter
	if len(steps) > 4*len(all) {
		scatter = fit.Scatter
	}
	found.steps = len(steps)
	found.wantedSteps = t.wantedSearchSteps(found.arms, scatter)
	found.isComplete = found.steps >= found.wantedSteps
	return found
}

// trialSteps leaves out the steps before a launch's schedule began, and after it ran out.
func (l *launched) trialSteps() []timedStep {
	isTrying := func(step timedStep) bool {
		for a := range step.exposure {
			if a.number != trial.BaselineArm {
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

func (t *tuner) wantedSearchSteps(arms []arm, scatter float64) int {
	if arms == nil {
		return 0
	}
	armsByClass := map[int]int{}
	mostArms := 0
	for _, a := range arms {
		armsByClass[a.class]++
		mostArms = max(mostArms, armsByClass[a.class])
	}
	// With n steps for an arm and 2n for the baseline, their difference has 1.5 times the variance of n steps' mean.
	perArm := max(1.5*t.stepsForPrecision(scatter, searchPrecision), leastStepsPerArm)
	wanted := min(perArm*float64(mostArms+2), mostSearchSteps)
	// Each arm costs a step or two when it is first used, and one unknown in the fit.
	return (int(wanted) + searchBlockSteps*len(arms)) * (1 + t.manifest.Retries)
}

// stepsForPrecision returns how many steps make the standard error of their mean a part of the minimum gain.
func (t *tuner) stepsForPrecision(scatter, parts float64) float64 {
	ratio := scatter * parts / max(sample.AdvantageOf(t.MinGain), math.SmallestNonzeroFloat32)
	return ratio * ratio
}

func (t *tuner) searchOrder(found *searchFindings) *order {
	earlier := t.launchesOf(searching)
	schedules := t.searchSchedules(found, max(found.wantedSteps-found.steps, leastLaunchSteps))
	hasEnough := func(l *launched) (bool, float64) {
		now := t.reviewSearchOf(append(slices.Clone(earlier), l))
		return now.isComplete || l.hasRunOut(), float64(now.steps) / float64(max(now.wantedSteps, 1))
	}
	return &order{searching, t.newPlan(searching, schedules), hasEnough}
}

// leastLaunchSteps keeps the schedule of a launch that only tops up from being too short to use.
const leastLaunchSteps = 60

// finalists returns the best arm of each class that surely gains. If those are not worth confirming, it adds the best
// arm that may gain the minimum.
func (t *tuner) finalists(found *searchFindings) (finalists []arm) {
	best := map[int]arm{}
	total := 0.0
	for _, a := range found.byAdvantage() {
		effect := found.effects[a]
		_, hasOne := best[a.class]
		if !hasOne && effect.ChanceOf(effect.Advantage) <= finalistRate/float64(len(found.arms)) {
			best[a.class] = a
			total += effect.Advantage
			finalists = append(finalists, a)
		}
	}
	worthConfirming := sample.AdvantageOf(t.MinGain) / 2
	if total >= worthConfirming {
		return finalists
	}
	for _, a := range t.openArms(found, nil) {
		if found.effects[a].Known() && found.effects[a].Advantage >= worthConfirming {
			finalists = slices.DeleteFunc(finalists, func(other arm) bool { return other.class == a.class })
			return append(finalists, a)
		}
	}
	return nil
}

func (f *searchFindings) byAdvantage() []arm {
	arms := slices.Clone(f.arms)
	slices.SortStableFunc(arms, func(a, b arm) int {
		return cmp.Compare(f.effects[b].Advantage, f.effects[a].Advantage)
	})
	return arms
}

// openArms returns, best first, the arms for which the search has not ruled the minimum gain out.
func (t *tuner) openArms(found *searchFindings, except []arm) []arm {
	return slices.DeleteFunc(found.byAdvantage(), func(a arm) bool {
		return slices.Contains(except, a) || found.effects[a].Comparison().RulesOut(sample.AdvantageOf(t.MinGain))
	})
}
