package tune

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/config"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/optimize"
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

func TestJudge(t *testing.T) {
	s, only := oneCandidate(), candidate{0, 1}
	searched := func(effect estimate.Effect) *searchFindings {
		effects := map[candidate]estimate.Effect{only: effect}
		return &searchFindings{study: s, candidates: []candidate{only}, effects: effects}
	}
	confirmed := func(effect estimate.Effect) *confirmation {
		return &confirmation{study: s, Comparison: estimate.Comparison{Effect: effect}}
	}
	gain, nothing, noise := effectOf(0.03, 0.002), effectOf(0, 0.002), effectOf(0.03, 0.02)
	untried := &report.LeftOut{}
	for name, c := range map[string]struct {
		outcome
		want optimize.Conclusion
	}{
		"a confirmed gain": {outcome{found: searched(gain), confirmed: confirmed(gain)}, optimize.FoundRules},
		"a gain that noise explains": {
			outcome{found: searched(gain), confirmed: confirmed(noise)}, optimize.Inconclusive,
		},
		"a gain that was the search's luck": {
			outcome{found: searched(gain), confirmed: confirmed(nothing), ruledOut: []candidate{only}}, optimize.NoGain,
		},
		"a sure gain below the minimum": {outcome{confirmed: confirmed(effectOf(0.005, 0.001))}, optimize.NoGain},
		"given rules that lose":         {outcome{confirmed: confirmed(effectOf(-0.05, 0.002))}, optimize.NoGain},
		"another candidate is still open": {
			outcome{found: searched(noise), confirmed: confirmed(nothing)}, optimize.Inconclusive,
		},
		"the search rules all gain out":   {outcome{found: searched(nothing)}, optimize.NoGain},
		"the search alone proves nothing": {outcome{found: searched(gain)}, optimize.Inconclusive},
		"no gain beside untried calls":    {outcome{found: searched(nothing), untried: untried}, optimize.Inconclusive},
		"a gain beside untried calls": {
			outcome{found: searched(gain), confirmed: confirmed(gain), untried: untried}, optimize.FoundRules,
		},
		"given rules for untried calls": {
			outcome{confirmed: confirmed(gain), untried: untried}, optimize.Inconclusive,
		},
		"an effect that is still fading": {outcome{confirmed: &confirmation{isFading: true}}, optimize.Inconclusive},
	} {
		got, _ := c.judge(s.policy)
		assert.Equal(t, c.want, got.Verdict, name)
	}
}

func TestTheBestConfirmationDoesNotDependOnTheirOrder(t *testing.T) {
	bestFirst := []estimate.Effect{
		effectOf(0.03, 0.002), effectOf(0.02, 0.002), // proven
		effectOf(0.04, 0.03), effectOf(-0.01, 0.03), // open
		effectOf(0.002, 0.001), effectOf(-0.027, 0.002), effectOf(-0.044, 0.002), // ruled out
	}
	confirmed := func(effect estimate.Effect) *confirmation {
		return &confirmation{study: oneCandidate(), Comparison: estimate.Comparison{Effect: effect}}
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

func TestBlocksAreWhatReallyRanUnderOneSide(t *testing.T) {
	// After the warm-up, each step runs under the baseline, under the rules, under both, or has no call that switches.
	const ran = "bbbbb" + "bb" + "rrrrrr" + "rr-rr" + "x" + "bbbbbb" + "bbb" + "rrrr"
	var cut []cutStep
	for i, kind := range ran {
		exposure := map[rune]map[candidate]float64{
			'b': {{0, 0}: 1}, 'r': {{0, 1}: 1}, 'x': {{0, 0}: 0.5, {0, 1}: 0.5},
		}[kind]
		cut = append(cut, cutStep{Nanos: float64(i), Exposure: exposure})
	}
	l := &segment{entry: entry{Switches: []int{0}}}
	l.BlockSteps = 6
	l.addSteps(cut)
	baseline := estimate.Block{First: 19, Nanos: []float64{19, 20, 21, 22, 23, 24}}
	rules := estimate.Block{First: 13, Nanos: []float64{13, 14, 15, 16, 17}}
	assert.Equal(t, []estimate.Pair{{baseline, rules}}, l.pairs())
}

func TestAGainIsHeldToMoreOfAWashOutThanALoss(t *testing.T) {
	for name, c := range map[string]struct {
		advantage float64
		carryOver estimate.Effect
		want      bool
	}{
		"none":                          {0.03, effectOf(0, 0.005), false},
		"a sure one, with a loss":       {-0.03, effectOf(-0.03, 0.005), true},
		"a likely one, with a loss":     {-0.03, effectOf(0.01, 0.005), false},
		"a gain that is likely fading":  {0.03, effectOf(0.01, 0.005), true},
		"a gain that could fade unseen": {0.03, effectOf(0, 0.02), true},
	} {
		compared := estimate.Comparison{Effect: effectOf(c.advantage, 0.002), CarryOver: c.carryOver}
		long := &confirmation{study: oneCandidate(), Comparison: compared, blockSteps: 200}
		assert.Equal(t, c.want, long.hasCarryOver(), name)
	}
}

func TestBlocksAreTooShortForAGainThatSlowsTheNextBlock(t *testing.T) {
	for aftermath, want := range map[float64]bool{0.06: true, 0.01: false, -0.06: false} {
		compared := estimate.Comparison{Effect: effectOf(0.04, 0.002), Aftermath: effectOf(aftermath, 0.008)}
		c := &confirmation{study: oneCandidate(), Comparison: compared, blockSteps: dearBlockSteps}
		assert.Equal(t, want, c.hasCarryOver(), aftermath)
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

func TestAGainIsNotClearWhileAFewOfTheJobsStallsWouldUndoIt(t *testing.T) {
	// It has saved about 300 ms.
	compared := estimate.Comparison{Effect: effectOf(0.03, 0.002), Means: [2]float64{10e6}, Steps: 2000}
	c := &confirmation{study: oneCandidate(), Comparison: compared}
	for stall, want := range map[estimate.Stall]bool{
		{Index: 50, Nanos: 90e6}: true, {Index: 50, Nanos: 110e6}: false, {Index: 1, Nanos: 5e9}: true,
	} {
		assert.Equal(t, want, c.hasClearVerdict([]estimate.Stall{stall}), stall)
	}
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

func TestShortBlocksAreTooShortIfTheBaselineHasSlowedDownOtherwiseThanByACheckpoint(t *testing.T) {
	for name, c := range map[string]struct {
		baselineSeconds []float64
		want            bool
	}{
		"as observed":  {[]float64{1.01, 1, 1.01}, false},
		"slower":       {[]float64{1.03, 1.04, 1.02}, true},
		"a checkpoint": {[]float64{1.01, 1, 1, 5}, false},
	} {
		short := &confirmation{study: oneCandidate(), blockSteps: dearBlockSteps}
		short.Effect = effectOf(0.03, 0.002)
		for _, seconds := range c.baselineSeconds {
			steps := slices.Repeat([]float64{1e9 * seconds}, dearBlockSteps)
			short.pairs = append(short.pairs, estimate.Pair{estimate.Baseline: {Nanos: steps}})
		}
		assert.Equal(t, c.want, short.hasCarryOver(), name)
	}
}

func TestShortBlocksAreTooShortForAJobThatWaitsInBursts(t *testing.T) {
	for every, want := range map[int]bool{8: true, 100: false} {
		short := &confirmation{study: oneCandidate(), blockSteps: dearBlockSteps}
		short.Effect, short.pairs = effectOf(0.03, 0.002), make([]estimate.Pair, leastPairs)
		for step := range 2 * leastPairs * dearBlockSteps {
			block, nanos := &short.pairs[step/dearBlockSteps/2][step/dearBlockSteps%2], 1e9
			if step%every == 0 {
				nanos *= 1.5
			}
			block.Nanos = append(block.Nanos, nanos)
		}
		assert.Equal(t, want, short.hasCarryOver(), every)
	}
}
