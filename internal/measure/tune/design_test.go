package tune

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"gotuner/config"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/sample"
)

// oneCandidate is the study of a job with one class, for which one choice is tried.
func oneCandidate() study {
	only := class{Usual: &trial.Choice{}, Candidates: []trial.Choice{{Cell: 1}}}
	seen := &observation{StepNanos: 1e9, Times: []float32{1e9}, Classes: []class{only}}
	return study{seen: seen, policy: estimate.Once(0.01), runs: 1}
}

func effectOf(advantage, standardError float64) estimate.Effect {
	return estimate.Effect{Advantage: advantage, Noise: estimate.Noise{StandardError: standardError, Freedom: 100}}
}

func confirmed(effect estimate.Effect) *confirmation {
	s := oneCandidate()
	c := &confirmation{study: s, Confirmation: s.policy.Confirm(nil, estimate.Known{}), blocks: s.planBlocks(0, nil)}
	c.Effect, c.Pairs = effect, make([][2]float64, estimate.LeastPairs)
	return c
}

func TestJudge(t *testing.T) {
	s, only := oneCandidate(), candidate{0, 1}
	searched := func(effect estimate.Effect) *searchFindings {
		effects := map[candidate]estimate.Effect{only: effect}
		return &searchFindings{study: s, candidates: []candidate{only}, effects: effects}
	}
	gain, nothing, noise := effectOf(0.03, 0.002), effectOf(0, 0.002), effectOf(0.03, 0.02)
	untried := &report.LeftOut{}
	fading, early, lacksEvaluation := confirmed(gain), confirmed(gain), confirmed(gain)
	fading.Fading, early.Pairs = effectOf(0.02, 0.002), early.Pairs[:estimate.LeastPairs-1]
	lacksEvaluation.UsualWork, lacksEvaluation.MostCompared, lacksEvaluation.MostWork = 1, 1, 10
	for name, c := range map[string]struct {
		outcome
		want estimate.Conclusion
	}{
		"a confirmed gain": {outcome{found: searched(gain), confirmed: confirmed(gain)}, estimate.FoundRules},
		"a gain that noise explains": {
			outcome{found: searched(gain), confirmed: confirmed(noise)}, estimate.Inconclusive,
		},
		"a gain that was the search's luck": {
			outcome{found: searched(gain), confirmed: confirmed(nothing), ruledOut: []candidate{only}}, estimate.NoGain,
		},
		"a sure gain below the minimum": {outcome{confirmed: confirmed(effectOf(0.005, 0.001))}, estimate.NoGain},
		"given rules that lose":         {outcome{confirmed: confirmed(effectOf(-0.05, 0.002))}, estimate.NoGain},
		"another candidate is still open": {
			outcome{found: searched(noise), confirmed: confirmed(nothing)}, estimate.Inconclusive,
		},
		"the search rules all gain out":   {outcome{found: searched(nothing)}, estimate.NoGain},
		"the search alone proves nothing": {outcome{found: searched(gain)}, estimate.Inconclusive},
		"no gain beside untried calls":    {outcome{found: searched(nothing), untried: untried}, estimate.Inconclusive},
		"a gain beside untried calls": {
			outcome{found: searched(gain), confirmed: confirmed(gain), untried: untried}, estimate.FoundRules,
		},
		"given rules for untried calls": {
			outcome{confirmed: confirmed(gain), untried: untried}, estimate.Inconclusive,
		},
		"an effect that is still fading": {outcome{confirmed: fading}, estimate.Inconclusive},
		"a gain before the first look":   {outcome{confirmed: early}, estimate.Inconclusive},
		"an evaluation on only one side": {outcome{confirmed: lacksEvaluation}, estimate.Inconclusive},
	} {
		got := estimate.Conclude(c.isProven(), c.findDoubt())
		assert.Equal(t, c.want, got.Verdict, name)
	}
}

func TestTheBestConfirmationDoesNotDependOnTheirOrder(t *testing.T) {
	bestFirst := []estimate.Effect{
		effectOf(0.03, 0.002), effectOf(0.02, 0.002), // proven
		effectOf(0.04, 0.03), effectOf(-0.01, 0.03), // open
		effectOf(0.002, 0.001), effectOf(-0.027, 0.002), effectOf(-0.044, 0.002), // ruled out
	}
	for i, one := range bestFirst {
		for j, other := range bestFirst {
			assert.Equal(t, i < j, confirmed(one).isBetterThan(confirmed(other)), "%v against %v", one, other)
		}
	}
}

func TestOnlyUntriedCallsThatCouldChangeTheVerdictCount(t *testing.T) {
	target := sample.Target{Collective: config.AllGather, Nodes: 2, Ranks: 4}
	rare := func(share float64) omission { return omission{Target: target, Min: 100, Max: 200, Share: share} }
	much := observation{Omissions: []omission{rare(0.1)}}
	given := func(line string) *Rules { return &Rules{Lines: slices.Concat([]string{line}, NCCLsChoice().Lines)} }
	for name, c := range map[string]struct {
		seen  observation
		given *Rules
		want  bool
	}{
		"too little time":            {seen: observation{Omissions: []omission{rare(0.006)}}},
		"enough time together":       {seen: observation{Omissions: []omission{rare(0.006), rare(0.006)}}, want: true},
		"captured calls":             {seen: observation{CapturedCalls: 1}, want: true},
		"a kernel that has no cell":  {seen: observation{Classes: []class{{Share: 0.1}}}, want: true},
		"a given rule for them":      {much, given("*,0,150,ring,ll,*,*,*"), true},
		"a given rule for all other": {much, given("*,0,99,ring,ll,*,*,*"), false},
	} {
		options := &Options{Baseline: NCCLsChoice(), Given: c.given, MinGain: 0.01}
		assert.Equal(t, c.want, findUntried(options, &c.seen, nil) != nil, name)
	}
}

func launchFor(p phase) segment { return segment{entry: entry{purpose: purpose{Phase: p}}} }

func TestOnlyAJobThatEstimatesConnectsAtItsStart(t *testing.T) {
	for hasEstimates, want := range map[bool][]string{true: {"NCCL_RUNTIME_CONNECT=0"}, false: {}} {
		s := oneCandidate()
		s.needsConnections = hasEstimates
		h := history{{number: 1}}
		for _, next := range []*order{
			reviewSearch(s, nil).nextOrder(0, h),
			reviewConfirmation(s, &proposal{}, nil).nextOrder(h),
		} {
			assert.ElementsMatch(t, want, next.Settings, next.Task.Phase)
		}
	}
}

func TestOnlyNewFailuresUnderTheRulesThatTheJobDoesNotExplainCountAgainstThem(t *testing.T) {
	p := &proposal{}
	failed := func(number, steps int, kind EndingKind, running ...candidate) *segment {
		l := launchFor(confirming)
		l.number, l.AllSteps, l.Ending.Kind, l.Unfinished = number, steps, kind, running
		l.Rival = p.rules.digest()
		return &l
	}
	rules := candidate{number: trial.RivalCandidate}
	for name, c := range map[string]struct {
		first *segment
		want  int
	}{
		"under the rules":      {failed(5, 100, Hung, rules), 2},
		"under the baseline":   {failed(5, 100, Hung), 0},
		"in an earlier result": {failed(4, 100, Hung, rules), 0},
		"we ended it":          {failed(5, 100, Enough, rules), 0},
	} {
		s := oneCandidate()
		s.judged = 4
		assert.Len(t, s.failuresOf(p, history{c.first, failed(6, 300, Crashed, rules)}), c.want, name)
	}
	h := history{failed(1, 200, Hung), failed(2, 100, Hung, rules), failed(3, 300, Hung, rules)}
	assert.Empty(t, oneCandidate().failuresOf(p, h), "the job fails by itself too")
}

func TestAGainIsNotApprovedWhileAFewOfTheJobsStallsWouldUndoIt(t *testing.T) {
	// It has saved about 300 ms.
	c := confirmed(effectOf(0.03, 0.002))
	c.BaselineNanos, c.Steps = 10e6, 2000
	for stall, want := range map[float64]bool{90e6: true, 110e6: false} {
		c.LongestStall = stall
		assert.Equal(t, want, c.isApproved(), stall)
	}
}

func TestRulesThatWereWithdrawnAreNotApprovedByShorterBlocks(t *testing.T) {
	s := oneCandidate()
	s.withdrawals = withdrawals{{Lines: []string{"allreduce,27M,38M,tree,simple,*,2,4"}, BlockSteps: 700}}
	for rule, want := range map[string]int{
		"allreduce,30M,64M,tree,simple,*,2,4": 700,
		"allreduce,30M,64M,tree,ll,*,2,4":     estimate.FirstBlock(time.Second),
		"allreduce,40M,64M,tree,simple,*,2,4": estimate.FirstBlock(time.Second),
	} {
		p := &proposal{rules: Rules{Lines: []string{rule}}}
		short := launchFor(confirming)
		short.Rival, short.BlockSteps, short.Steps = p.name(), 16, make([]timedStep, 300)
		c := reviewConfirmation(s, p, history{&short})
		assert.Equal(t, want, c.blocks.first, rule)
		assert.Equal(t, want == 700, c.stepsRun == 0, rule)
	}
}

func TestTheWorkOfAnotherStageIsNotWaitedFor(t *testing.T) {
	other := launchFor(searching)
	other.Stage, other.Steps = 1, []timedStep{{cutStep: cutStep{Nanos: 1, Work: 3}}}
	assert.Zero(t, oneCandidate().knownFrom(history{&other}, 0).MostWork)
	assert.InDelta(t, 3, oneCandidate().knownFrom(history{&other}, 1).MostWork, 0)
}

func TestNothingIsSearchedIfRulesCouldAffectLessThanTheMinimumGain(t *testing.T) {
	classes := []class{{Share: 0.006, Usual: &trial.Choice{}}, {Share: 0.003, Usual: &trial.Choice{}}}
	assert.False(t, classes[0].matters(classes, 0.01))
	assert.True(t, classes[0].matters(classes, 0.008))
}

func TestFasterKernelsOutrunOnlyOnAsManyChannelsAndUnlessWholeStepsDisagree(t *testing.T) {
	s := oneCandidate()
	s.seen.Classes[0].Candidates = []trial.Choice{{Cell: 1}, {Cell: 2}, {Cell: 3}, {Channels: 4}}
	baseline, narrow := candidate{}, candidate{0, 4}
	fastest, fast, slow := candidate{0, 1}, candidate{0, 2}, candidate{0, 3}
	f := &searchFindings{study: s, candidates: s.seen.candidates()}
	f.effects = map[candidate]estimate.Effect{baseline: estimate.NoEffect}
	f.kernels = map[candidate]estimate.Effect{}
	for c, speed := range map[candidate]float64{baseline: 0, fastest: 0.4, fast: 0.2, slow: -0.2, narrow: -0.5} {
		f.kernels[c] = effectOf(speed, 0.01)
	}
	assert.Equal(t, map[candidate]bool{fast: true, slow: true}, f.findOutrun())

	f.effects[fastest], f.effects[fast] = effectOf(-0.02, 0.002), effectOf(0.02, 0.002)
	assert.Equal(t, map[candidate]bool{slow: true}, f.findOutrun())
}

func TestWholeStepsChooseTheChannelsOfTheCellWithTheFastestKernels(t *testing.T) {
	baseline, wide, half, quarter := candidate{}, candidate{0, 1}, candidate{0, 2}, candidate{0, 3}
	for name, c := range map[string]struct {
		share                     float64
		wideSaves, halfSaves      float64
		quarterSaves, uncertainty float64
		want                      candidate
	}{
		"fewer channels lead":                       {0.24, 0.006, 0.012, 0.015, 0.008, quarter},
		"only half of them lead":                    {0.24, 0.006, 0.014, -0.01, 0.008, half},
		"they trail":                                {0.24, 0.006, 0.005, 0.004, 0.008, wide},
		"the job may wait for their slower kernels": {0.05, 0.006, 0.012, 0.015, 0.008, wide},
		"whole steps are sure":                      {0.05, 0.006, 0.012, 0.015, 0.001, quarter},
	} {
		s := oneCandidate()
		only := &s.seen.Classes[0]
		only.Share, only.Usual.Channels = c.share, 16
		f := &searchFindings{study: s, candidates: []candidate{wide, half, quarter}}
		f.effects = map[candidate]estimate.Effect{
			wide: effectOf(c.wideSaves, c.uncertainty), half: effectOf(c.halfSaves, c.uncertainty),
			quarter: effectOf(c.quarterSaves, c.uncertainty),
		}
		f.kernels = map[candidate]estimate.Effect{
			baseline: effectOf(0, 0.01), wide: effectOf(0.2, 0.01),
			half: effectOf(0.1, 0.01), quarter: effectOf(0, 0.01),
		}
		assert.Equal(t, []candidate{c.want}, f.finalists(), name)
	}
}
