package sweep

import (
	"cmp"
	"slices"

	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
)

const (
	// confirmedLaunches is what a win needs before it is verified, and what rules out an outlier beside it.
	confirmedLaunches = 2
	// secondLookLaunches is what a doubtful candidate gets beside a rule, if it does not look like a gain.
	secondLookLaunches = 3

	// A launch is checked by timing some of its slots again. With fewer sizes than manySizes, one slot must do.
	checkedSlots = 2
	manySizes    = 4
)

// A planner chooses a benchmark's next launch. It keeps nothing from one launch to the next.
//
// It first works out how many undisturbed launches each slot should have. The baseline runs first, and shows what NCCL
// offers. Then each candidate runs once. After that, a slot runs again only while that could change the result.
// A launch has room for one slot at each size, so the slots of different candidates share launches.
type planner struct {
	*tally
	benchmark    Benchmark
	index        int // of the benchmark in the plan
	sizes        []uint64
	candidates   []sample.Candidate
	limits       limits
	minAdvantage float64

	wanted map[slot]int
}

func (p *planner) want(s slot, launches int) {
	if !slices.Contains(p.candidates, s.candidate) || !p.isWorthTrying(s) {
		return
	}
	launches = min(launches, p.limits.undisturbed)
	baseline := slot{sample.Baseline, s.size}
	p.wanted[s] = max(p.wanted[s], launches)
	// The baseline keeps in step, but only as far as the candidate can go.
	if p.mayTry(s) {
		p.wanted[baseline] = max(p.wanted[baseline], launches)
	}
}

func (p *planner) wantFirstLaunches() {
	for size := range p.sizes {
		// Where nothing is offered after a good launch, the size gives no row.
		if !p.started || p.costs[size].Offered != nil {
			p.wanted[slot{sample.Baseline, size}] = 1
		}
		for _, candidate := range p.candidates {
			p.want(slot{candidate, size}, 1)
		}
	}
}

// wantAt is want for the i-th size of a table, which may belong to another benchmark.
func (p *planner) wantAt(table *sample.Table, candidate sample.Candidate, i, launches int) {
	if !p.benchmark.measures(table.Setup.Target()) || i < 0 || i >= len(table.Sizes) {
		return
	}
	if size, isOurs := indexOfSize(p.sizes, table.Sizes[i]); isOurs {
		p.want(slot{candidate, size}, launches)
	}
}

// wantRepeats follows the findings. Each data type has its own table there, and all of them get what they need.
func (p *planner) wantRepeats(findings *optimize.Findings, misses []optimize.Miss) {
	hasWin := map[sample.Target]bool{}
	for _, win := range findings.Wins {
		hasWin[win.Table.Setup.Target()] = true
		for i := win.Span.First - 1; i <= win.Span.Last+1; i++ {
			p.wantAt(win.Table, win.Curve.Candidate, i, confirmedLaunches)
		}
	}
	for _, miss := range misses {
		for i := miss.Span.First; i <= miss.Span.Last; i++ {
			p.wantAt(miss.Table, miss.Candidate, i, p.launchesFor(miss, i, hasWin[miss.Table.Setup.Target()]))
		}
	}
}

func (p *planner) launchesFor(miss optimize.Miss, i int, hasWin bool) int {
	curve := miss.Table.Curve(miss.Candidate)
	advantage := miss.Table.BestAdvantage(curve, i)
	switch {
	case miss.Cause == optimize.Contradicted:
		return secondLookLaunches
	case !miss.Cause.NeedsLaunches():
		return 0
	// Checking the launches will show the noise, which may well settle those that show no gain.
	case miss.Cause == optimize.SingleLaunch && advantage < p.minAdvantage/2:
		return 0
	case !hasWin:
		return p.limits.undisturbed
	case advantage >= p.minAdvantage:
		return DefaultRepeats
	}
	return secondLookLaunches
}

// wantChecks repeats a few slots of each launch that nothing vouches for yet. If they then run much faster, that
// launch was disturbed and is made again. Otherwise a winner whose only launch was slow would pass for a loser.
func (p *planner) wantChecks() {
	needed := checkedSlots
	if len(p.sizes) < manySizes {
		needed = 1
	}
	isChecked := func(s slot) bool { return p.undisturbed[s] > 1 || p.wanted[s] > 1 }
	for _, run := range p.undisturbedRuns {
		unchecked := slices.DeleteFunc(slices.Clone(run), isChecked)
		missing := needed - (len(run) - len(unchecked))
		// The emptiest sizes cost no launch of their own. The largest have the steadiest times.
		slices.SortFunc(unchecked, func(a, b slot) int {
			return cmp.Or(cmp.Compare(len(p.pendingAt(a.size)), len(p.pendingAt(b.size))), cmp.Compare(b.size, a.size))
		})
		for _, s := range unchecked[:max(0, min(missing, len(unchecked)))] {
			p.wanted[s] = min(2, p.limits.undisturbed)
		}
	}
}

// mayTry reports whether a slot has attempts left. The baseline fills free slots, so only its lost attempts count.
func (p *planner) mayTry(s slot) bool {
	if s.candidate == sample.Baseline {
		return p.attempts[s]-p.undisturbed[s] < p.limits.attempts
	}
	return p.attempts[s] < p.limits.attempts
}

func (p *planner) isPending(s slot) bool { return p.undisturbed[s] < p.wanted[s] && p.mayTry(s) }

// pendingAt returns the slots that wait for a launch at a size, those with the fewest launches first.
//
// Among equals, the baseline comes first at every other size. A launch then holds both kinds, and if it is slow, it
// cannot favour one of them throughout.
func (p *planner) pendingAt(size int) (pending []slot) {
	order := slices.Concat([]sample.Candidate{sample.Baseline}, p.candidates)
	if size%2 == 1 {
		slices.Reverse(order)
	}
	for _, candidate := range order {
		if s := (slot{candidate, size}); p.isPending(s) {
			pending = append(pending, s)
		}
	}
	slices.SortStableFunc(pending, func(a, b slot) int { return cmp.Compare(p.undisturbed[a], p.undisturbed[b]) })
	return pending
}

// next returns the next launch, or nil if none is wanted. Sizes with nothing to do time the baseline once more.
func (p *planner) next() assignment {
	if alone := p.assignmentsAlone(); alone != nil {
		return alone[0]
	}
	var next assignment
	for size := range p.sizes {
		pending := p.pendingAt(size)
		if pending == nil {
			continue
		}
		if next == nil {
			next = make(assignment, len(p.sizes))
		}
		next[size] = pending[0].candidate
	}
	return next
}

// assignmentsAlone returns a launch for each candidate that has pending slots, and is not trusted to share one.
func (p *planner) assignmentsAlone() (assignments []assignment) {
	for _, candidate := range p.candidates {
		alone := make(assignment, len(p.sizes))
		for size := range p.sizes {
			if p.isPending(slot{candidate, size}) {
				alone[size] = candidate
			}
		}
		if !p.trusted[candidate] && alone.forced() != nil {
			assignments = append(assignments, alone)
		}
	}
	return assignments
}

// lacksFirstLaunch reports whether some slot has no undisturbed time at all.
func (p *planner) lacksFirstLaunch() bool {
	for s, launches := range p.wanted {
		if launches > 0 && p.undisturbed[s] == 0 {
			return true
		}
	}
	return false
}

// launchesLeft estimates how many launches the search will still take, if nothing new turns up.
func (p *planner) launchesLeft() int {
	const usualRepeats = 2
	if !p.started {
		return 1 + len(p.candidates) + usualRepeats
	}
	if alone := p.assignmentsAlone(); alone != nil {
		return len(alone) + usualRepeats
	}
	most := 0
	for size := range p.sizes {
		most = max(most, len(p.pendingAt(size)))
	}
	return most
}

// gridLaunches is what launching the baseline and every offered candidate a number of times would take.
func (p *planner) gridLaunches(repeats int) int {
	curves := 1
	for _, candidate := range p.candidates {
		for size := range p.sizes {
			if p.isOffered(slot{candidate, size}) {
				curves++
				break
			}
		}
	}
	return curves * repeats
}
