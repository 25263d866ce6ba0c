package tune

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/optimize"
)

// oneCandidate is the study of a job with one class, for which one choice is tried.
func oneCandidate() study {
	seen := &observation{Classes: []class{{Candidates: []trial.Choice{{Cell: 1}}}}}
	return study{seen: seen, policy: estimate.Once(0.01), runs: 1}
}

func effectOf(advantage, standardError float64) estimate.Effect {
	return estimate.Effect{Advantage: advantage, Noise: estimate.Noise{StandardError: standardError, Freedom: 100}}
}

func TestJudge(t *testing.T) {
	s, only := oneCandidate(), candidate{0, 1}
	searched := func(effect estimate.Effect) *searchFindings {
		effects := map[candidate]estimate.Effect{only: effect}
		return &searchFindings{study: s, candidates: []candidate{only}, effects: effects}
	}
	confirmed := func(effect estimate.Effect, finalists ...candidate) *confirmation {
		return &confirmation{study: s, proposal: &proposal{finalists: finalists}, Effect: effect}
	}
	gain, nothing, noise := effectOf(0.03, 0.002), effectOf(0, 0.002), effectOf(0.03, 0.02)
	for name, c := range map[string]struct {
		found     *searchFindings
		confirmed *confirmation
		want      optimize.Conclusion
	}{
		"a confirmed gain":                  {searched(gain), confirmed(gain, only), optimize.FoundRules},
		"a gain that noise explains":        {searched(gain), confirmed(noise, only), optimize.Inconclusive},
		"a gain that was the search's luck": {searched(gain), confirmed(nothing, only), optimize.NoGain},
		"a sure gain below the minimum":     {nil, confirmed(effectOf(0.005, 0.001)), optimize.NoGain},
		"given rules that lose":             {nil, confirmed(effectOf(-0.05, 0.002)), optimize.NoGain},
		"another candidate is still open":   {searched(noise), confirmed(nothing), optimize.Inconclusive},
		"the search rules all gain out":     {searched(nothing), nil, optimize.NoGain},
		"the search alone proves nothing":   {searched(gain), nil, optimize.Inconclusive},
	} {
		assert.Equal(t, c.want, judge(s.policy, c.found, c.confirmed).Verdict, name)
	}
}

func TestADisagreementInAnyTrialStopsTheTuning(t *testing.T) {
	differs := &problem{reason: "they differ"}
	fine := &launchResult{entry: entry{Phase: searching}}
	for name, c := range map[string]struct {
		launch launchResult
		want   error
	}{
		"none":                           {*fine, nil},
		"a conflict in the search":       {launchResult{entry: entry{Phase: searching}, conflict: differs}, differs},
		"a shortfall in a confirmation":  {launchResult{entry: entry{Phase: confirming}, shortfall: differs}, differs},
		"an observation that was redone": {launchResult{entry: entry{Phase: observing}, shortfall: differs}, nil},
	} {
		assert.Equal(t, c.want, history{&c.launch, fine}.checkTrials(), name)
	}
}

func TestOnlyAJobThatEstimatesConnectsAtItsStart(t *testing.T) {
	for hasEstimates, want := range map[bool][]string{true: {"NCCL_RUNTIME_CONNECT=0"}, false: {}} {
		s := oneCandidate()
		s.seen.HasEstimates = hasEstimates
		h := history{{number: 1}}
		for _, next := range []*order{
			reviewSearch(s, nil).nextOrder(h),
			reviewConfirmation(s, &proposal{}, nil).nextOrder(h),
		} {
			assert.ElementsMatch(t, want, next.Settings, next.Task.phase)
		}
	}
}

func TestAConfirmationLeavesOutTheStepsAroundASwitch(t *testing.T) {
	// After the warm-up, each step runs under the baseline, under the rules, or under both.
	const ran = "bbbbbrrrbbbxrr"
	var cut []cutStep
	for _, kind := range ran {
		exposure := map[candidate]float64{{0, 0}: 0.5, {0, 1}: 0.5}
		if number := slices.Index([]rune("br"), kind); number >= 0 {
			exposure = map[candidate]float64{{0, number}: 1}
		}
		cut = append(cut, cutStep{nanos: 1, isTypical: true, exposure: exposure})
	}
	l := &launchResult{}
	l.addSteps(cut)
	var kept []int
	for _, step := range reviewConfirmation(oneCandidate(), &proposal{}, history{l}).steps {
		kept = append(kept, step.Index)
	}
	assert.Equal(t, []int{6, 7, 9, 10, 13}, kept)
}

func TestOnlyNewFailuresUnderTheRulesCountAgainstThem(t *testing.T) {
	running := []trace.Ask{{Candidate: trial.AlternativeCandidate}}
	for name, c := range map[string]struct {
		number     int
		ending     EndingKind
		unfinished []trace.Ask
		want       int
	}{
		"under the rules":      {5, Hung, running, 1},
		"under the baseline":   {5, Hung, nil, 0},
		"in an earlier result": {4, Hung, running, 0},
		"we ended it":          {5, Enough, running, 0},
	} {
		s := oneCandidate()
		s.judged = 4
		l := &launchResult{number: c.number, entry: entry{Ending: Ending{Kind: c.ending}}, unfinished: c.unfinished}
		assert.Len(t, reviewConfirmation(s, &proposal{}, history{l}).failures, c.want, name)
	}
}
