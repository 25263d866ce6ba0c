package tune

import (
	"math"
	"slices"
	"time"

	"gotuner/internal/measure/estimate"
)

// The search spends its steps on the contenders: the candidates that may still change what it proposes. One leaves as
// soon as whole steps rule out that it gains, or that it beats the winner of its class. A winning cell on fewer
// channels joins them. What stays too close to call is given up after a while.
//
// A search is hasty once it has something to confirm. If that fails, it goes on thoroughly, until a verdict of no gain
// would be sound.

const (
	// In a hasty search, a candidate gets ampleSearchTime of the job's and at least the steps beside it, or twice that
	// while it is promising. Otherwise it gets the second pair. Each has a most, in steps.
	ampleSearchTime, ampleSearchSteps = time.Minute, 24
	longSearchTime, longSearchSteps   = 30 * time.Minute, 300
	mostAmpleSteps, mostLongSteps     = 200, 1800
	// A search ends after so many times the longest of those, in case NCCL never lets a candidate run.
	mostRounds = 3

	// From this length of a step on, kernel durations decide whatever they can, which saves steps.
	longStep = time.Second

	// A candidate is looked at after each of its blocks, from the first number to at most the second.
	firstLook, lastLook = 3, 100

	// searchPrecision is how many standard errors of a candidate's effect make up the minimum gain, by the time that
	// those which gain nothing have left.
	searchPrecision        = 5
	leastStepsPerCandidate = 18
)

func (o *observation) stepsIn(d time.Duration) int { return int(math.Ceil(float64(d) / o.StepNanos)) }

func (s study) areStepsLong() bool {
	return s.seen.StepNanos >= float64(longStep)
}

// searchLengths returns for how many steps a candidate can stay, with something to confirm and without.
func (s study) searchLengths() (ample, long int) {
	ample = min(max(s.seen.stepsIn(ampleSearchTime), ampleSearchSteps), mostAmpleSteps)
	long = min(max(s.seen.stepsIn(longSearchTime), longSearchSteps), mostLongSteps)
	return ample * s.runs, long * s.runs
}

// leastWorthwhile is the advantage from which rules are worth confirming.
func (s study) leastWorthwhile() float64 { return s.policy.MinAdvantage / 2 }

var searchLooks = estimate.LooksAfterEach(firstLook, lastLook)

func (f *searchFindings) rulesOut(c candidate, advantage float64) bool {
	return f.disasters[c] || searchLooks.Widen(f.effects[c]).RulesOut(advantage)
}

// contenders returns the candidates of a stage that may save an advantage more than the winners so far. Those that are
// outrun come last, and only if nothing else gains: a verdict of no gain needs whole steps of them all.
func (f *searchFindings) contenders(stage int, advantage float64) []candidate {
	ample, long := f.searchLengths()
	if f.steps[stage] >= mostRounds*long {
		return nil
	}
	winners := f.winners()
	hasProposal := f.promiseOf(winners) >= f.leastWorthwhile()
	isHasty := hasProposal && !f.isThorough
	var contenders, outrun []candidate
	for _, c := range f.withRefinements() {
		winner := slices.IndexFunc(winners, c.isOfSameClass)
		isWinner := winner >= 0 && winners[winner] == c
		getsMoreTime := !isWinner && f.isPromising(c) && f.ages[c] < 2*ample
		switch {
		case f.seen.Classes[c.class].Stage != stage, f.rulesOut(c, advantage), f.ages[c] >= long:
		case f.ages[c] >= ample && (f.rulesOut(c, f.policy.MinAdvantage) || isHasty && !getsMoreTime):
		case f.outrun[c]:
			outrun = append(outrun, c)
		case hasProposal && isWinner && f.surelyGains(c):
		// A runner-up stays until it is sure, as it may have to take the winner's place.
		case winner >= 0 && !isWinner && f.surelyGains(c) &&
			f.rulesOut(c, f.effects[winners[winner]].Advantage+advantage):
		default:
			contenders = append(contenders, c)
		}
	}
	if contenders == nil && !isHasty {
		return outrun
	}
	return contenders
}

// isPromising reports whether a candidate seems to gain the minimum, as its class's time allows, but not yet surely.
func (f *searchFindings) isPromising(c candidate) bool {
	return min(f.effects[c].Advantage, f.seen.Classes[c.class].Share) >= f.policy.MinAdvantage && !f.surelyGains(c)
}

// withRefinements returns the candidates, and the winning cells on fewer channels.
func (f *searchFindings) withRefinements() []candidate {
	all := slices.Clone(f.candidates)
	for class := range f.seen.Classes {
		if winner, has := f.winningCell(class); has {
			all = append(all, f.seen.onFewerChannels(class, f.seen.choiceOf(winner).Cell)...)
		}
	}
	slices.SortFunc(all, compareCandidates)
	return slices.DeleteFunc(slices.Compact(all), f.blame.IsDropped)
}

// toSchedule adds the stage's winners to its contenders, which costs no step, and tells luck from small gains.
func (f *searchFindings) toSchedule(stage int) []candidate {
	isOfOtherStage := func(c candidate) bool { return f.seen.Classes[c.class].Stage != stage }
	all := slices.Concat(f.contenders(stage, f.leastWorthwhile()), slices.DeleteFunc(f.winners(), isOfOtherStage))
	slices.SortFunc(all, compareCandidates)
	return slices.Compact(all)
}

// likelySearchSteps returns about how many steps it takes to settle some candidates, if none leaves early.
func (s study) likelySearchSteps(candidates []candidate, stdDev float64) int {
	candidatesByClass := map[int]int{}
	mostCandidates := 0
	for _, c := range candidates {
		candidatesByClass[c.class]++
		mostCandidates = max(mostCandidates, candidatesByClass[c.class])
	}
	// With n steps for a candidate and 2n for the baseline, their difference has 1.5 times the variance of n steps'
	// mean.
	perCandidate := max(1.5*s.countForPrecision(stdDev, searchPrecision), leastStepsPerCandidate)
	_, long := s.searchLengths()
	wanted := min(perCandidate*float64((mostCandidates+2)*s.runs), float64(long))
	// Each candidate costs a step or two when it is first used, and one unknown in the fit.
	return int(wanted) + s.searchBlockSteps()*len(candidates)
}
