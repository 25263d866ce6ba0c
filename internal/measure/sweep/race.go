package sweep

import (
	"cmp"
	"math"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/benchlog"
	"gotuner/internal/measure/optimize"
)

const (
	// minRounds is how many launches a finalist gets, if the repeats allow, before the race may end.
	minRounds = 3
	// doubt, divided by its launches, is how far behind a candidate may be and still get another.
	doubt = 0.06
	// clearLoss is the disadvantage from which a candidate is not even worth a free place in a launch.
	clearLoss = 0.15
	// neighbourWeight is the most that a candidate is marked down for trailing at a neighbouring size, which favours wide rules.
	neighbourWeight = 0.02
)

// A race finds a track's best candidates in few launches. The default runs first, and shows what NCCL offers
// and picks. Then each candidate runs once. After that only each size's leaders run, all in the same launches.
type race struct {
	track        Track
	candidates   []config.Choice
	sizes        []sizeState
	repeats      int
	minAdvantage float64

	dropped  map[config.Choice]bool
	rounds   int // begun; round n gives the finalists their n-th launch, after a round for the default
	launches int
	over     bool
}

type sizeState struct {
	bytes   uint64
	offered []config.Cell
	own     config.Cell
	tallies map[config.Choice]*tally
}

// A tally holds the logarithms of a choice's times.
type tally struct {
	n, sum, squares float64
}

// A heat is one launch: a choice per size.
type heat struct {
	name    string
	choices []config.Choice
	only    *config.Choice // the one candidate in it, which is to blame if it fails
}

func newRace(track Track, options *Options) *race {
	r := &race{track: track, repeats: options.Repeats, minAdvantage: optimize.AdvantageOf(options.MinGain), dropped: map[config.Choice]bool{}}
	for _, channels := range append([]uint8{0}, options.Channels...) {
		for _, cell := range track.Collective.Cells() {
			r.candidates = append(r.candidates, config.Choice{Cell: cell, Channels: channels})
		}
	}
	for _, bytes := range track.sizes() {
		r.sizes = append(r.sizes, sizeState{bytes: bytes, own: config.LeaveToNCCL(), tallies: map[config.Choice]*tally{}})
	}
	return r
}

func (r *race) record(run *benchlog.Run) {
	for _, row := range run.Rows {
		at := slices.IndexFunc(r.sizes, func(s sizeState) bool { return row.Bytes <= s.bytes })
		if at < 0 {
			continue
		}
		s := &r.sizes[at]
		if row.Wrong {
			r.dropped[row.Choice] = true
		}
		if row.Offered != nil {
			s.offered, s.own = row.Offered, row.Own
		}
		if s.tallies[row.Choice] == nil {
			s.tallies[row.Choice] = &tally{}
		}
		t, value := s.tallies[row.Choice], math.Log(row.Micros)
		*t = tally{t.n + 1, t.sum + value, t.squares + value*value}
	}
}

func (r *race) heat(name string, choose func(i int) config.Choice) heat {
	h := heat{name: name, choices: make([]config.Choice, len(r.sizes))}
	for i := range h.choices {
		h.choices[i] = choose(i)
	}
	return h
}

func (r *race) defaultHeat() heat {
	return r.heat("default", func(int) config.Choice { return benchlog.Default })
}

// screening returns a heat per candidate that is worth trying somewhere. Elsewhere the heat times the default once more.
func (r *race) screening(worthTrying func(c config.Choice, s *sizeState) bool) (heats []heat) {
	for _, c := range r.candidates {
		h := r.heat(c.String(), func(i int) config.Choice {
			if worthTrying(c, &r.sizes[i]) {
				return c
			}
			return benchlog.Default
		})
		if h.only = &c; slices.Contains(h.choices, c) {
			heats = append(heats, h)
		}
	}
	return heats
}

func isNew(c config.Choice, s *sizeState) bool {
	return slices.Contains(s.offered, c.Cell) && c != config.Choice{Cell: s.own}
}

// gridLaunches is what launching the default and every offered candidate, repeats times each, would take.
func (r *race) gridLaunches() int {
	offered := r.screening(func(c config.Choice, s *sizeState) bool { return r.launches == 0 || slices.Contains(s.offered, c.Cell) })
	return (1 + len(offered)) * r.repeats
}

// nextRound returns the next launches, or nil when the race is over.
func (r *race) nextRound() []heat {
	r.rounds++
	switch launched := r.rounds - 2; {
	case r.over || r.dropped[benchlog.Default] || launched >= r.repeats:
		r.over = true
		return nil
	case launched < 0:
		return []heat{r.defaultHeat()}
	case launched == 0:
		return r.screening(isNew)
	default:
		return r.finals(launched)
	}
}

// finals gives the leaders another launch, within half of the grid's launches.
func (r *race) finals(launched int) []heat {
	ranked, places, open := make([][]config.Choice, len(r.sizes)), 0, false
	for i := range r.sizes {
		ranked[i] = r.ranking(i)
		places = max(places, r.contenders(i, ranked[i]))
		open = open || r.isOpen(i, ranked[i])
	}
	// One launch of the default is too few to call a race on.
	if launched == 1 && slices.ContainsFunc(ranked, func(choices []config.Choice) bool { return len(choices) > 0 }) {
		places = max(places, 1)
	}
	spare := r.gridLaunches()/2 - r.launches - 2*max(1, min(minRounds, r.repeats)-launched)
	if places == 0 || launched >= minRounds && (!open || spare < 0) {
		r.over = true
		return nil
	}
	heats := []heat{r.defaultHeat()}
	for place := range min(places, 1+max(0, spare), 3) {
		heats = append(heats, r.heat([]string{"leaders", "runners-up", "third places"}[place], func(i int) config.Choice {
			if place < len(ranked[i]) {
				return ranked[i][place]
			}
			return benchlog.Default
		}))
	}
	// Alternating the order cancels a steady drift.
	if launched%2 == 1 {
		slices.Reverse(heats)
	}
	return heats
}

// advantage returns how much faster than the default a candidate is so far.
func (r *race) advantage(c config.Choice, i int) (advantage float64, known bool) {
	if i < 0 || i >= len(r.sizes) || r.dropped[c] {
		return 0, false
	}
	own, base := r.sizes[i].tallies[c], r.sizes[i].tallies[benchlog.Default]
	if own == nil || base == nil {
		return 0, false
	}
	return base.sum/base.n - own.sum/own.n, true
}

// ranking returns a size's candidates, best first, without the clear losers.
func (r *race) ranking(i int) (ranked []config.Choice) {
	scores := map[config.Choice]float64{}
	for _, c := range r.candidates {
		score, known := r.advantage(c, i)
		if !known || score < -clearLoss {
			continue
		}
		if c.Channels != 0 {
			score -= r.minAdvantage / 2 // a channel count must earn its place, as in optimize
		}
		for _, j := range []int{i - 1, i + 1} {
			if best := r.bestAdvantage(j); best > r.minAdvantage {
				beside, _ := r.advantage(c, j) // unknown counts as none
				score -= min(neighbourWeight, (best-beside)/2)
			}
		}
		scores[c], ranked = score, append(ranked, c)
	}
	slices.SortStableFunc(ranked, func(a, b config.Choice) int { return cmp.Compare(scores[b], scores[a]) })
	return ranked
}

func (r *race) bestAdvantage(i int) (best float64) {
	for _, c := range r.candidates {
		advantage, _ := r.advantage(c, i)
		best = max(best, advantage)
	}
	return best
}

// contenders counts the leading candidates that may yet earn a rule at a size.
func (r *race) contenders(i int, ranked []config.Choice) int {
	toBeat := max(r.minAdvantage, r.bestAdvantage(i))
	for place, c := range ranked {
		if advantage, _ := r.advantage(c, i); advantage < toBeat-doubt/r.sizes[i].tallies[c].n {
			return place
		}
	}
	return len(ranked)
}

// isOpen reports whether more launches could change whether a size's leader earns a rule.
func (r *race) isOpen(i int, ranked []config.Choice) bool {
	if r.contenders(i, ranked) == 0 {
		return false
	}
	own, base := r.sizes[i].tallies[ranked[0]], r.sizes[i].tallies[benchlog.Default]
	if own.n < minRounds {
		return true
	}
	variance := (own.squares - own.sum*own.sum/own.n + base.squares - base.sum*base.sum/base.n) / (own.n + base.n - 2)
	advantage, _ := r.advantage(ranked[0], i)
	return advantage < 6*math.Sqrt(max(0, variance)*(1/own.n+1/base.n))
}

// launchesLeft estimates how many launches the race may still take.
func (r *race) launchesLeft() int {
	if r.over {
		return 0
	}
	grid := r.gridLaunches()
	return max(0, max(grid/2, grid/r.repeats+2*(min(minRounds, r.repeats)-1))-r.launches)
}
