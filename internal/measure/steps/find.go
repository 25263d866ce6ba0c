package steps

import (
	"fmt"
	"math"
	"slices"
	"time"

	"gotuner/internal/job/trace"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/text/plural"
)

const (
	// leastTraffic is the share of a process's bytes that a communicator needs in order to show the step.
	leastTraffic = 0.01
	// Steps of two communicators are the same step unless one lasts this many times as long.
	longerStep = 1.5
	// extraCalls is how many calls a typical step may have beyond the usual, such as a loss and an accuracy.
	extraCalls = 2

	// A pattern needs so many typical steps, or the second number if its calls alone show that it is no layer.
	enoughSteps      = 20
	enoughClearSteps = 12
	// fewSteps serve to show a step when a trace is full.
	fewSteps = 3
	// What may be a layer is taken for the step only if so many of the longest steps, or so long, show no pause.
	enoughPeriods   = 6
	enoughRoundTime = time.Minute

	// Times are judged from so many typical steps on. If their relative deviation is above the limit, the job gets
	// until the second number to settle. Steps that wait for the host deviate by about 10%.
	judgedSteps = 30
	plentySteps = 100
	mostScatter = 0.25
)

// FindPattern finds the step of a process. Its error wraps one of the reasons above.
// It does not judge the times of fewer than 30 steps, so a longer trace of the same job can still prove unsteady.
func FindPattern(p *Process) (Pattern, error) {
	seen := surveyOf(p)
	if seen.isReplayed() {
		return Pattern{}, fmt.Errorf("%w: replays carry %.0f%% of its bytes", ErrReplayed, 100*seen.replayedShare())
	}
	return seen.findEagerPattern(p)
}

// FindAnyPattern is like FindPattern, for showing a step and not for tuning by it. It also finds the step of a job
// that replays CUDA graphs, and settles for fewer steps if a trace has no room for more.
func FindAnyPattern(p *Process) (Pattern, error) {
	seen := surveyOf(p)
	seen.settlesForFew = slices.ContainsFunc(p.Comms, hasLostOps)
	return seen.findEagerPattern(p)
}

// findEagerPattern does not take what a job does beside graphs that it cannot see for the job's step.
func (s survey) findEagerPattern(p *Process) (Pattern, error) {
	pattern, err := s.findPattern()
	if err == nil {
		return pattern, pattern.CheckCaptures(p)
	}
	if calls, _ := p.Captured(); calls > 0 {
		return Pattern{}, fmt.Errorf("%w: it captured %s, and apart from those %w",
			ErrReplayed, plural.Count(calls, "collective"), err)
	}
	return Pattern{}, err
}

// CheckCaptures returns an ErrReplayed if the process's graphs hold over half as many bytes as a step moves. A graph is
// taken to be replayed in every step.
func (pattern Pattern) CheckCaptures(p *Process) error {
	if calls, bytes := p.Captured(); pattern.Bytes > 0 && float64(bytes) > pattern.Bytes/2 {
		return fmt.Errorf("%w: it captured %s", ErrReplayed, plural.Count(calls, "collective"))
	}
	return nil
}

func (s survey) findPattern() (Pattern, error) {
	if s.lacksTimes() {
		return Pattern{}, s.noTimes()
	}
	var findings []*finding
	for _, comm := range s.comms {
		if !s.matters(comm) {
			continue
		}
		if found := s.examine(comm); found != nil {
			findings = append(findings, found)
		}
	}
	var best *finding
	for _, found := range findings {
		if found.spansEvaluations(findings) {
			found = found.withoutRareCalls
		}
		if best == nil || found.beats(best) {
			best = found
		}
	}
	if best == nil {
		return Pattern{}, s.noRound()
	}
	if err := best.judge(s); err != nil {
		return Pattern{}, err
	}
	best.pattern.Bytes = s.bytes / float64(best.steps)
	return best.pattern, nil
}

func (s survey) noTimes() error {
	return fmt.Errorf("%w: %d of %d have no time that can be believed", ErrNoTimes, s.lostTimes, s.ops)
}

func (s survey) noRound() error {
	collectives := plural.Count(s.ops, "collective")
	if s.isPlenty() {
		return fmt.Errorf("%w: no sequence of calls makes up most of %s", ErrNoSteadyStep, collectives)
	}
	return fmt.Errorf("%w: none shows in %s", ErrTooShort, collectives)
}

// A finding is the step that one communicator shows.
type finding struct {
	pattern      Pattern
	steps        int
	untimedSteps int
	typicalNanos []float64
	medianNanos  float64
	isClear      bool // the calls alone show a step
	// mayHaveRounds is 0, unless not even the times show a step. Then a real one may have up to so many rounds.
	mayHaveRounds int
	// withoutRareCalls is the step if some rare calls are no part of it, or nil.
	withoutRareCalls *finding
}

// examine returns nil if the communicator's calls do not repeat.
func (s survey) examine(comm *trace.File) *finding {
	pattern := Pattern{
		Nodes: comm.Nodes, Ranks: comm.Ranks, LightBelow: lightLimit(comm.Ops), Rounds: 1, Replayed: s.isReplayed(),
	}
	calls := pattern.heavyCalls(comm.Ops)
	best, found := findRound(calls)
	if !found {
		return nil
	}
	f := s.follow(best, pattern, calls)
	if best.withoutRareCalls != nil {
		f.withoutRareCalls = s.follow(*best.withoutRareCalls, pattern, calls)
	}
	return f
}

// follow completes a pattern with a segmentation, and times the steps that result.
func (s survey) follow(c segmentation, pattern Pattern, calls []call) *finding {
	pattern.Round, pattern.Marker = c.round, c.marker
	f := &finding{isClear: !c.mayBeLayer()}
	rounds := pattern.rounds(calls)
	if !f.isClear {
		short := shortNanos
		if len(c.round) > 1 || s.hasSeveralBusyComms() {
			short = shortMixedNanos
		}
		pattern.Rounds, f.mayHaveRounds = roundsPerStep(rounds, short)
		// Ranks that wait for each other can make steps long and short in turn, which is likelier than two layers.
		if len(c.round) > 1 && pattern.Rounds == 2 {
			pattern.Rounds = 1
		}
	}
	pattern.IsOfPairs = pattern.Rounds == 1 && evensOutInPairs(pattern, rounds)
	steps := pattern.steps(rounds)
	markPartial(steps, s.comms)
	if !pattern.Replayed {
		pattern.FewestCalls, pattern.MostCalls = usualCalls(steps, s.comms)
		pattern.checkCalls(steps, s.comms)
	}
	f.pattern, f.steps, f.typicalNanos = pattern, len(steps), TypicalNanos(steps)
	for _, step := range steps {
		if step.Nanos == 0 {
			f.untimedSteps++
		}
	}
	f.medianNanos = estimate.Median(f.typicalNanos)
	if len(f.typicalNanos) == 0 {
		f.medianNanos = medianNanos(rounds) * float64(pattern.roundsPerStep())
	}
	return f
}

// evensOutInPairs reports whether a long step is made up for by the next, so that only the moment of its first call
// varies. Pairs of independent steps scatter 0.7 times as much as single ones.
func evensOutInPairs(pattern Pattern, rounds []round) bool {
	singles := TypicalNanos(pattern.steps(rounds))
	pattern.IsOfPairs = true
	pairs := TypicalNanos(pattern.steps(rounds))
	scatter := estimate.SuccessiveScatter(singles)
	return len(pairs) >= fewSteps && scatter > mostScatter/2 && estimate.SuccessiveScatter(pairs) < scatter/3
}

// usualCalls returns the range of the middle half of the steps, widened by extraCalls.
func usualCalls(steps []Step, comms []*trace.File) (fewest, most int) {
	var counts []float64
	for i, count := range countCalls(steps, comms) {
		if steps[i].Typical && !steps[i].Partial {
			counts = append(counts, float64(count))
		}
	}
	if counts == nil {
		return 0, math.MaxInt32
	}
	return max(int(estimate.Quantile(0.25, counts))-extraCalls, 0), int(estimate.Quantile(0.75, counts)) + extraCalls
}

func (f *finding) isSameStep(other *finding) bool {
	return max(f.medianNanos, other.medianNanos) <= longerStep*min(f.medianNanos, other.medianNanos)
}

// spansEvaluations tells an evaluation among many steps from a model's head among many layers, which look alike on one
// communicator. They are steps if another communicator, which could carry the gradients, shows them and nothing longer.
func (f *finding) spansEvaluations(all []*finding) bool {
	return f.withoutRareCalls != nil && slices.ContainsFunc(all, func(other *finding) bool {
		return other != f && reduces(other.pattern.Round) && other.isSameStep(f.withoutRareCalls)
	})
}

func (f *finding) beats(other *finding) bool {
	if !f.isSameStep(other) {
		return f.medianNanos > other.medianNanos
	}
	return f.isClear && !other.isClear
}

// judge returns nil if the finding can be relied on.
func (f *finding) judge(s survey) error {
	typical := len(f.typicalNanos)
	needed := enoughSteps
	if f.isClear {
		needed = enoughClearSteps
	}
	if s.settlesForFew {
		needed = fewSteps
	}
	if typical < needed && f.untimedSteps >= needed && s.lostTimes >= f.untimedSteps {
		return s.noTimes()
	}
	if typical < needed && f.steps >= plentySteps && s.isPlenty() {
		return fmt.Errorf("%w: only %d of %d steps have a time and the usual calls", ErrNoSteadyStep, typical, f.steps)
	}
	if typical < needed {
		return fmt.Errorf("%w: it has %d like each other, and %d are needed", ErrTooShort, typical, needed)
	}
	watched := time.Duration(float64(typical) * f.medianNanos)
	if f.steps*f.pattern.roundsPerStep() < enoughPeriods*f.mayHaveRounds && watched < enoughRoundTime {
		return fmt.Errorf("%w: what has repeated %d times may be a layer of a longer step", ErrTooShort, f.steps)
	}
	scatter := estimate.SuccessiveScatter(f.typicalNanos)
	if typical < judgedSteps || scatter <= mostScatter {
		return nil
	}
	reason := ErrTooShort
	if typical >= plentySteps {
		reason = ErrNoSteadyStep
	}
	return fmt.Errorf("%w: the times of %d steps scatter by %.0f%%", reason, typical, 100*scatter)
}
