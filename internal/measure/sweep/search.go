package sweep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
)

// A searchState is what the launches so far show, and what they leave to do.
type searchState struct {
	findings *optimize.Findings // nil while there are no samples
	misses   []optimize.Miss
	planners []*planner // one per benchmark that can be measured
}

// A search is the design that looks for rules.
type search struct{ scope }

// run takes the benchmarks in turn, so that a budget is shared among them. It returns its state even with an error.
func (s search) run(ctx context.Context, e *benchmarking) (state *searchState, err error) {
	turn := 0
	err = e.Run(ctx, func(h []*launchLog) (next *order, err error) {
		if state, err = s.review(h, s.counts); err != nil {
			return nil, err
		}
		for range state.planners {
			p := state.planners[turn%len(state.planners)]
			turn++
			if candidates := p.next(); candidates != nil {
				baseline := s.order(p.index, make(assignment, len(candidates)))
				reserved := 2 * confirmRepeats * len(state.planners)
				next = controlled(s.order(p.index, candidates), baseline, reserved+state.launchesLeft())
				next.Reserve = e.Budget.Estimate(reserved)
				break
			}
		}
		return next, nil
	})
	return state, err
}

func (s *searchState) launchesLeft() (launches int) {
	for _, p := range s.planners {
		launches += p.launchesLeft()
	}
	return launches
}

func (s search) order(benchmark int, candidates assignment) order {
	return s.newOrder(searching, benchmark, candidates.name(), s.Benchmarks[benchmark].rulesFor(candidates))
}

func (l assignment) name() string {
	switch forced := l.forced(); len(forced) {
	case 0:
		return sample.Baseline.String()
	case 1:
		return forced[0].String()
	default:
		return fmt.Sprint(len(forced), " candidates")
	}
}

// review judges the search's launches that count.
func (s search) review(h history, counts func(*launchLog) bool) (*searchState, error) {
	launches := h.of(searching).where(counts)
	undisturbed := launches.undisturbedRuns()
	dropped := s.findBlame(h, s.counts)

	state := &searchState{}
	samples := searchSamples(h, launches, undisturbed, dropped)
	options := optimize.Options{MinGain: s.MinGain, IsProvisional: true, MeasureMore: sweepAgain}
	findings, err := optimize.Search(samples, options)
	switch {
	case err == nil:
		state.findings = findings
		state.misses = findings.Misses(findings.Rules())
	case !errors.Is(err, optimize.ErrNoSamples) && !errors.Is(err, optimize.ErrNothingToCompare):
		return nil, err
	}

	for i, b := range s.Benchmarks {
		if !s.canMeasure(b) {
			continue
		}
		own := launches.where(func(l *launchLog) bool { return l.benchmark == i })
		p := &planner{
			tally:        newTally(b, own, undisturbed, h.failedTwice()),
			benchmark:    b,
			index:        i,
			sizes:        b.sizes(),
			candidates:   s.usableCandidates(b, h.channelsOf(b), samples, dropped),
			limits:       s.limits(),
			minAdvantage: estimate.AdvantageOf(s.MinGain),
			wanted:       map[slot]int{},
		}
		p.wantFirstLaunches()
		switch {
		case state.findings == nil:
		case isFinishedByVersion1(state.findings, h.where(s.counts)):
			maps.DeleteFunc(p.wanted, func(wanted slot, _ int) bool { return p.attempts[wanted] > 0 })
		default:
			p.wantRepeats(state.findings, state.misses)
			p.wantChecks()
		}
		state.planners = append(state.planners, p)
	}
	return state, nil
}

// searchSamples leaves out the dropped candidates, so that they earn no rule. It adds the launches with wrong values,
// and those that convict a candidate never expire.
func searchSamples(h, launches history, undisturbed []*sample.Launch, dropped blame) *sample.Set {
	samples := &sample.Set{IsControlled: true}
	for _, l := range h.surveys() {
		for _, run := range l.runs {
			samples.NoteChannels(run)
		}
	}
	for _, run := range undisturbed {
		kept := *run
		kept.Samples = slices.DeleteFunc(slices.Clone(run.Samples), func(timed sample.Sample) bool {
			return dropped.drops(run.Setup.Target(), timed.Candidate)
		})
		samples.Add(&kept)
	}
	for _, l := range h {
		if l.convictsCandidate() || l.hasWrongValues() && slices.Contains(launches, l) {
			for _, run := range l.runs {
				samples.Add(run)
			}
		}
	}
	return samples
}

func (s search) usableCandidates(
	b Benchmark, channels sample.Channels, samples *sample.Set, dropped blame,
) []sample.Candidate {
	wrong := samples.WrongValues()
	return slices.DeleteFunc(b.candidates(s.Channels), func(c sample.Candidate) bool {
		isDisqualified := slices.ContainsFunc(wrong, func(w sample.WrongValues) bool {
			return b.measures(w.Target) && samples.Disqualified(w.Target, c)
		})
		return isDisqualified || dropped.drops(b.target(), c) || !channels.Allow(c)
	})
}

// isFinishedByVersion1 reports whether the release that wrote logs of version 1 went on to verify these very rules.
// It planned other launches than this one does, and its finished search stays finished, but for new candidates.
func isFinishedByVersion1(findings *optimize.Findings, h history) bool {
	tuned, _ := confirmationRules(findings.Rules())
	return slices.ContainsFunc(h, func(l *launchLog) bool {
		return l.Version == 1 && l.phase == verifying && l.Rules == inline(tuned)
	})
}

// A suspect is a candidate on one benchmark's target.
type suspect struct {
	target    sample.Target
	candidate sample.Candidate
}

type blame struct {
	experiment.Blame[suspect, *launchLog]
}

// findBlame drops the candidates that failed twice while they ran alone.
func (s search) findBlame(h history, counts func(*launchLog) bool) (found blame) {
	for _, l := range h.failedTwice() {
		if forced := assignmentOf(l).forced(); l.phase == searching && counts(l) && len(forced) == 1 {
			accused := suspect{s.Benchmarks[l.benchmark].target(), forced[0]}
			found.Accuse(experiment.Drop[suspect, *launchLog]{Candidate: accused, Launch: l}, true)
		}
	}
	return found
}

// drops also covers a benchmark that takes the allocation as it is, whose target has no shape.
func (b blame) drops(target sample.Target, candidate sample.Candidate) bool {
	onAnyShape := sample.Target{Collective: target.Collective}
	return b.IsDropped(suspect{target, candidate}) || b.IsDropped(suspect{onAnyShape, candidate})
}

// withEarlierRuns falls back on all launches, with those of earlier inconclusive runs, if this run's decide nothing.
func (s search) withEarlierRuns(state *searchState, h history) (*searchState, error) {
	isOpen := slices.ContainsFunc(state.misses, func(m optimize.Miss) bool { return m.Cause.NeedsLaunches() })
	if len(s.measuredFrom) == 0 || !isOpen || len(state.findings.Wins) > 0 {
		return state, nil
	}
	return s.review(h, func(*launchLog) bool { return true })
}

// doubt notes what keeps the search from ruling a gain out.
func (s search) doubt(state *searchState, h history, notes *caveats) {
	droppedBefore := s.findBlame(h, func(l *launchLog) bool { return !s.counts(l) })
	for _, d := range s.findBlame(h, s.counts).Drops {
		notes.warnf("dropped %s for %s: %s; see %s",
			d.Candidate.candidate, s.Benchmarks[d.Launch.benchmark], d.Launch.Failure, d.Launch.path)
		// A candidate that fails in two runs of the command is of no use, however fast it might be.
		if !droppedBefore.IsDropped(d.Candidate) {
			notes.doubtf(d.Candidate.target, "%s could not be measured (%s).", d.Candidate.candidate, d.Launch.Failure)
		}
	}
	for _, p := range state.planners {
		if b := p.benchmark; p.lacksFirstLaunch() || p.undisturbedRuns == nil {
			notes.doubtf(b.target(), "Too many launches of %s were slow, failed or gave no rows.", b)
		}
	}
}
