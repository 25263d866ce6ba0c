package sweep

import (
	"cmp"
	"math"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/sample"
)

const (
	// minLaunches is how many launches a leader gets, if the repeats allow, before the search may end.
	minLaunches = 3
	// doubt, divided by its launches, is how far behind a candidate may be and still get another.
	doubt = 0.06
	// clearLoss is the disadvantage from which a candidate is not even worth a free place in a launch.
	clearLoss = 0.15
	// neighbourWeight is the most that a candidate is marked down for trailing at a neighbouring size.
	neighbourWeight = 0.02
	// settledErrors is how many standard errors a leader must be ahead before more launches would change nothing.
	settledErrors = 6
)

var placeNames = []string{"leaders", "runners-up", "third places"}

// A planner finds a benchmark's best candidates in few launches. The baseline runs first, and shows what NCCL offers
// and picks. Then each candidate runs once. After that only each size's leaders run, all in the same launches.
type planner struct {
	benchmark    Benchmark
	sizes        []uint64
	candidates   []sample.Candidate
	repeats      int
	minAdvantage float64

	samples  sample.Set
	table    *sample.Table
	costs    []sample.Sample // per size, a sample that tells what NCCL offers and picks
	dropped  map[sample.Candidate]bool
	rounds   int // begun; round n gives the leaders their n-th launch, after a round for the baseline
	launches int
	over     bool
}

// A lineup is what one launch runs: a candidate per size.
type lineup struct {
	name       string
	candidates []sample.Candidate
	only       *sample.Candidate // the one candidate in it, which is to blame if it fails
}

func (l lineup) isBaseline() bool {
	return !slices.ContainsFunc(l.candidates, func(c sample.Candidate) bool { return c != sample.Baseline })
}

func newPlanner(b Benchmark, options *Options) *planner {
	p := &planner{benchmark: b, sizes: b.sizes(), repeats: options.Repeats, dropped: map[sample.Candidate]bool{}}
	p.minAdvantage = sample.AdvantageOf(options.MinGain)
	p.costs = make([]sample.Sample, len(p.sizes))
	for _, channels := range append([]uint8{0}, options.Channels...) {
		for _, cell := range b.Collective.Cells() {
			p.candidates = append(p.candidates, sample.Forcing(config.Choice{Cell: cell, Channels: channels}))
		}
	}
	return p
}

// keepWithin leaves out the candidates that ask for more channels than the communicator has.
func (p *planner) keepWithin(channels sample.Channels) {
	p.candidates = slices.DeleteFunc(p.candidates, func(c sample.Candidate) bool { return !channels.Allow(c) })
}

// record files a launch's samples under the sizes that were asked for, which nccl-tests may round down.
func (p *planner) record(run *sample.Launch) {
	filed := &sample.Launch{}
	for _, s := range run.Samples {
		i, _ := slices.BinarySearch(p.sizes, s.Bytes)
		if i == len(p.sizes) {
			continue
		}
		if s.Wrong {
			p.dropped[s.Candidate] = true
		}
		if s.Offered != nil {
			p.costs[i] = s
		}
		filed.Samples = append(
			filed.Samples,
			sample.Sample{Bytes: p.sizes[i], Candidate: s.Candidate, Micros: s.Micros},
		)
	}
	p.samples.Add(filed)
	p.table = p.samples.Table(sample.Setup{})
}

func (p *planner) lineup(name string, choose func(i int) sample.Candidate) lineup {
	l := lineup{name: name, candidates: make([]sample.Candidate, len(p.sizes))}
	for i := range l.candidates {
		l.candidates[i] = choose(i)
	}
	return l
}

func (p *planner) baselineLineup() lineup {
	return p.lineup(sample.Baseline.String(), func(int) sample.Candidate { return sample.Baseline })
}

// firstLineups returns one per candidate that is worth trying somewhere. Elsewhere it times the baseline once more.
func (p *planner) firstLineups(worthTrying func(c sample.Candidate, i int) bool) (lineups []lineup) {
	for _, c := range p.candidates {
		l := p.lineup(c.String(), func(i int) sample.Candidate {
			if worthTrying(c, i) {
				return c
			}
			return sample.Baseline
		})
		l.only = &c
		if !l.isBaseline() {
			lineups = append(lineups, l)
		}
	}
	return lineups
}

func (p *planner) isOffered(c sample.Candidate, i int) bool {
	return slices.Contains(p.costs[i].Offered, c.Choice().Cell)
}

// gridLaunches is what launching the baseline and every offered candidate, repeats times each, would take.
func (p *planner) gridLaunches() int {
	offered := p.firstLineups(func(c sample.Candidate, i int) bool { return p.launches == 0 || p.isOffered(c, i) })
	return (1 + len(offered)) * p.repeats
}

// nextRound returns the next launches, or nil when the search is over.
func (p *planner) nextRound() []lineup {
	p.rounds++
	launched := p.rounds - 2 // how often each leader has run
	switch {
	case p.over || p.dropped[sample.Baseline] || launched >= p.repeats:
		p.over = true
		return nil
	case launched < 0:
		return []lineup{p.baselineLineup()}
	case launched == 0:
		return p.firstLineups(func(c sample.Candidate, i int) bool {
			return p.isOffered(c, i) && !c.Is(p.costs[i].NCCLChoice)
		})
	}
	return p.leaderLineups(launched)
}

// leaderLineups gives the leaders another launch, within half of the grid's launches.
func (p *planner) leaderLineups(launched int) []lineup {
	ranked := make([][]sample.Candidate, len(p.sizes))
	places, isOpen := 0, false
	for i := range p.sizes {
		ranked[i] = p.ranking(i)
		places = max(places, p.contenders(i, ranked[i]))
		isOpen = isOpen || p.isOpen(i, ranked[i])
		// One launch of the baseline is too few to end a search on.
		if launched == 1 && len(ranked[i]) > 0 {
			places = max(places, 1)
		}
	}
	roundsLeft := max(1, min(minLaunches, p.repeats)-launched)
	spare := p.gridLaunches()/2 - p.launches - 2*roundsLeft
	if places == 0 || launched >= minLaunches && (!isOpen || spare < 0) {
		p.over = true
		return nil
	}
	lineups := []lineup{p.baselineLineup()}
	for place := range min(places, 1+max(0, spare), len(placeNames)) {
		lineups = append(lineups, p.lineup(placeNames[place], func(i int) sample.Candidate {
			if place < len(ranked[i]) {
				return ranked[i][place]
			}
			return sample.Baseline
		}))
	}
	// Alternating the order cancels a steady drift.
	if launched%2 == 1 {
		slices.Reverse(lineups)
	}
	return lineups
}

// compare compares a candidate with the baseline at the i-th size, if both were measured there.
func (p *planner) compare(c sample.Candidate, i int) (comparison sample.Comparison, measured bool) {
	if i < 0 || i >= len(p.sizes) || p.dropped[c] || p.table == nil {
		return comparison, false
	}
	at, found := slices.BinarySearch(p.table.Sizes, p.sizes[i])
	curve := p.table.Curve(c)
	if !found || curve == nil || !curve.Covers(sample.At(at)) {
		return comparison, false
	}
	return p.table.Compare(curve, sample.At(at)), true
}

// ranking returns a size's candidates, best first, without the clear losers.
func (p *planner) ranking(i int) (ranked []sample.Candidate) {
	scores := map[sample.Candidate]float64{}
	for _, c := range p.candidates {
		here, measured := p.compare(c, i)
		if !measured || here.Advantage < -clearLoss {
			continue
		}
		scores[c] = here.Advantage
		if c.Choice().Channels != 0 {
			scores[c] -= p.minAdvantage / 2 // a channel count must earn its place, as in optimize
		}
		for _, neighbour := range []int{i - 1, i + 1} {
			if best := p.bestAdvantage(neighbour); best > p.minAdvantage {
				beside, _ := p.compare(c, neighbour) // unmeasured counts as no advantage
				scores[c] -= min(neighbourWeight, (best-beside.Advantage)/2)
			}
		}
		ranked = append(ranked, c)
	}
	slices.SortStableFunc(ranked, func(a, b sample.Candidate) int { return cmp.Compare(scores[b], scores[a]) })
	return ranked
}

func (p *planner) bestAdvantage(i int) (best float64) {
	for _, c := range p.candidates {
		comparison, _ := p.compare(c, i)
		best = math.Max(best, comparison.Advantage)
	}
	return best
}

// contenders counts the leading candidates that may yet earn a rule at a size.
func (p *planner) contenders(i int, ranked []sample.Candidate) int {
	toBeat := max(p.minAdvantage, p.bestAdvantage(i))
	for place, c := range ranked {
		comparison, _ := p.compare(c, i)
		if comparison.Advantage < toBeat-doubt/float64(comparison.Launches) {
			return place
		}
	}
	return len(ranked)
}

// isOpen reports whether more launches could change whether a size's leader earns a rule.
func (p *planner) isOpen(i int, ranked []sample.Candidate) bool {
	if p.contenders(i, ranked) == 0 {
		return false
	}
	leader, _ := p.compare(ranked[0], i)
	return leader.Launches < minLaunches || leader.Advantage < settledErrors*leader.StandardError
}

// launchesLeft estimates how many launches the search may still take.
func (p *planner) launchesLeft() int {
	if p.over {
		return 0
	}
	grid := p.gridLaunches()
	fewest := grid/p.repeats + 2*(min(minLaunches, p.repeats)-1)
	return max(0, max(grid/2, fewest)-p.launches)
}
