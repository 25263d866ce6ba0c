package sweep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
)

// A searchState is what the launches so far show, and what they leave to do.
type searchState struct {
	findings *optimize.Findings // nil while there are no samples
	misses   []optimize.Miss
	planners []*planner // one per benchmark that can be measured
}

// search takes the benchmarks in turn, so that a budget is shared among them. It returns its state even with an error.
func (s *sweep) search(ctx context.Context) (*searchState, error) {
	for turn := 0; ; turn++ {
		state, err := s.reviewSearch(s.counts)
		if err != nil {
			return nil, err
		}
		var next lineup
		for range state.planners {
			if next = state.planners[turn%len(state.planners)].next(); next != nil {
				break
			}
			turn++
		}
		if next == nil {
			return state, nil
		}
		s.launchesLeft = s.budget.reserved
		for _, p := range state.planners {
			s.launchesLeft += p.launchesLeft()
		}
		benchmark := state.planners[turn%len(state.planners)].index
		baseline := make(lineup, len(next))
		if err := s.measure(ctx, s.searchOrder(benchmark, next), s.searchOrder(benchmark, baseline)); err != nil {
			return state, err
		}
	}
}

func (s *sweep) searchOrder(benchmark int, l lineup) order {
	return s.newOrder(searching, benchmark, l.name(), s.Benchmarks[benchmark].rulesFor(l))
}

func (l lineup) name() string {
	switch forced := l.forced(); len(forced) {
	case 0:
		return sample.Baseline.String()
	case 1:
		return forced[0].String()
	default:
		return fmt.Sprint(len(forced), " candidates")
	}
}

// reviewSearch judges the search's launches that count.
func (s *sweep) reviewSearch(counts func(*logged) bool) (*searchState, error) {
	launches := s.history.where(func(l *logged) bool { return l.phase == searching && counts(l) })
	calm := calmRuns(launches)
	dropped := s.droppedCandidates(s.counts)

	state := &searchState{}
	samples := s.searchSamples(launches, calm, dropped)
	findings, err := optimize.Search(samples, s.optimizeOptions())
	switch {
	case err == nil:
		state.findings = findings
		state.misses = findings.Misses(findings.Rules())
	case !errors.Is(err, optimize.ErrNoSamples) && !errors.Is(err, optimize.ErrNothingToCompare):
		return nil, err
	}

	for i, b := range s.Benchmarks {
		if !s.cuts.canMeasure(b) {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(launches), func(l *logged) bool { return l.benchmark != i })
		p := &planner{
			tally:        newTally(b, own, calm, s.history.failedTwice()),
			benchmark:    b,
			index:        i,
			sizes:        b.sizes(),
			candidates:   s.usableCandidates(b, samples, dropped),
			limits:       s.limits(),
			minAdvantage: sample.AdvantageOf(s.MinGain),
			wanted:       map[slot]int{},
		}
		p.wantFirstLaunches()
		switch {
		case state.findings == nil:
		case s.isFinishedByVersion1(state.findings):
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
func (s *sweep) searchSamples(launches []*logged, calm []*sample.Launch, dropped []drop) *sample.Set {
	samples := &sample.Set{}
	for _, l := range s.surveys() {
		for _, run := range l.runs {
			samples.NoteChannels(run)
		}
	}
	for _, run := range calm {
		kept := *run
		kept.Samples = slices.DeleteFunc(slices.Clone(run.Samples), func(timed sample.Sample) bool {
			return isDropped(dropped, run.Setup.Target(), timed.Candidate)
		})
		samples.Add(&kept)
	}
	for _, l := range s.history.launches {
		if l.convictsCandidate() || l.hasWrongValues() && slices.Contains(launches, l) {
			for _, run := range l.runs {
				samples.Add(run)
			}
		}
	}
	return samples
}

func (s *sweep) usableCandidates(b Benchmark, samples *sample.Set, dropped []drop) []sample.Candidate {
	wrong, channels := samples.WrongValues(), s.channelsOf(b)
	return slices.DeleteFunc(b.candidates(s.Channels), func(c sample.Candidate) bool {
		isDisqualified := slices.ContainsFunc(wrong, func(w sample.WrongValues) bool {
			return b.measures(w.Target) && samples.Disqualified(w.Target, c)
		})
		return isDisqualified || isDropped(dropped, b.target(), c) || !channels.Allow(c)
	})
}

// isFinishedByVersion1 reports whether the release that wrote logs of version 1 went on to verify these very rules.
// It planned other launches than this one does, and its finished search stays finished, but for new candidates.
func (s *sweep) isFinishedByVersion1(findings *optimize.Findings) bool {
	tuned, _ := verificationRules(findings.Rules())
	return slices.ContainsFunc(s.history.launches, func(l *logged) bool {
		return l.Version == 1 && l.phase == verifying && s.counts(l) && l.Rules == inline(tuned)
	})
}

// A drop is a candidate that failed twice while it ran alone.
type drop struct {
	benchmark Benchmark
	candidate sample.Candidate
	launch    *logged
}

func (s *sweep) droppedCandidates(counts func(*logged) bool) (dropped []drop) {
	for _, l := range s.history.failedTwice() {
		forced := lineupOf(l).forced()
		if l.phase == searching && counts(l) && len(forced) == 1 {
			dropped = append(dropped, drop{s.Benchmarks[l.benchmark], forced[0], l})
		}
	}
	return dropped
}

func isDropped(dropped []drop, target sample.Target, candidate sample.Candidate) bool {
	return slices.ContainsFunc(dropped, func(d drop) bool {
		return d.benchmark.measures(target) && d.candidate == candidate
	})
}

// withEarlierRuns falls back on all launches, with those of earlier inconclusive runs, if this run's decide nothing.
func (s *sweep) withEarlierRuns(state *searchState) (*searchState, error) {
	isOpen := slices.ContainsFunc(state.misses, func(m optimize.Miss) bool { return m.Cause.NeedsLaunches() })
	if len(s.folder.manifest.MeasuredFrom) == 0 || !isOpen || len(state.findings.Wins) > 0 {
		return state, nil
	}
	return s.reviewSearch(func(*logged) bool { return true })
}

// doubtSearch notes what keeps the search from ruling a gain out.
func (s *sweep) doubtSearch(state *searchState) {
	droppedBefore := s.droppedCandidates(func(l *logged) bool { return !s.counts(l) })
	for _, d := range s.droppedCandidates(s.counts) {
		s.warnf("dropped %s for %s: %s; see %s",
			d.candidate, d.benchmark, d.launch.Failure, d.launch.path)
		// A candidate that fails in two runs of the command is of no use, however fast it might be.
		if !isDropped(droppedBefore, d.benchmark.target(), d.candidate) {
			s.doubtf(d.benchmark.target(), "%s could not be measured (%s).", d.candidate, d.launch.Failure)
		}
	}
	for _, p := range state.planners {
		if p.lacksFirstLaunch() || p.calmRuns == nil {
			s.doubtf(p.benchmark.target(), "Too many launches of %s were slow, failed or gave no rows.", p.benchmark)
		}
	}
}
