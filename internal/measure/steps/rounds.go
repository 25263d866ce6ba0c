package steps

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"gotuner/config"
)

const (
	longestMarker = 3

	// A marker is considered if its usual rounds hold this share of the calls, and trusted from the second share on.
	// The backward layers of a sharded model hold two thirds.
	leastCoverage   = 0.6
	trustedCoverage = 0.75
	// The calls outside a round that holds this share are rare enough to be an evaluation.
	nearlyAll = 0.95

	// layerCalls is the most calls of a round that is suspected of being a layer whatever they are.
	layerCalls = 3
	// mostLayers bounds how many suspected layers make a step. Anything rarer is an evaluation or a checkpoint.
	mostLayers = 1024
)

// A segmentation is the way in which one marker cuts calls into rounds.
type segmentation struct {
	marker []Kind
	round  []Repeated // the usual one
	length int        // its calls
	first  int        // the call at which it first begins
	// coverage is the share of the calls that lie in usual rounds.
	coverage float64
	// withoutRareCalls is a shorter round that holds nearly all calls, or nil.
	withoutRareCalls *segmentation
}

// mayBeLayer reports whether the round is too plain to be taken for a step by its calls alone. Every training step
// reduces something, so a round that does not is a part of the forward pass.
func (c segmentation) mayBeLayer() bool { return c.length <= layerCalls || !reduces(c.round) }

func reduces(round []Repeated) bool {
	return slices.ContainsFunc(round, func(r Repeated) bool {
		return r.Collective != config.AllGather && r.Collective != config.Broadcast
	})
}

// findRound returns the best segmentation of the calls, if any is good enough.
func findRound(calls []call) (best segmentation, found bool) {
	for _, f := range quorums {
		all := segmentations(f.spell(calls))
		if len(all) == 0 {
			continue
		}
		slices.SortFunc(all, shortestFirst)
		best = bestOf(all)
		if isCycleOfSizes(calls[best.first : best.first+best.length]) {
			continue
		}
		if shortest := all[0]; shortest.length < best.length && shortest.coverage >= nearlyAll {
			best.withoutRareCalls = &shortest
		}
		if best.coverage >= trustedCoverage || !best.mayBeLayer() {
			return best, true
		}
	}
	return segmentation{}, false
}

func shortestFirst(a, b segmentation) int {
	return cmp.Or(cmp.Compare(a.length, b.length), cmp.Compare(len(a.marker), len(b.marker)),
		cmp.Compare(a.first, b.first))
}

// bestOf returns the shortest round that is clearly a step, as a longer one runs from one evaluation to the next.
// If there is none, it returns the longest, as the shorter ones are its layers. The segmentations are sorted.
func bestOf(all []segmentation) segmentation {
	best := all[0]
	for _, c := range all {
		if c.length > mostLayers*all[0].length && best.coverage >= trustedCoverage {
			break
		}
		if c.coverage >= trustedCoverage && !c.mayBeLayer() {
			return c
		}
		if c.length > best.length {
			best = c
		}
	}
	return best
}

// segmentations returns those that cover enough of the calls, in time proportional to the calls.
func segmentations(kinds []Kind, symbols []int) (all []segmentation) {
	for markerLength := 1; markerLength <= longestMarker; markerLength++ {
		for _, t := range tallyRounds(symbols, len(kinds), markerLength) {
			// A trace begins and ends in the middle of a round, which is no fault of the marker.
			ends := min(t.firstMarker, t.usual.length) + min(len(symbols)-t.lastMarker, t.usual.length)
			coverage := float64(t.usual.calls()) / float64(max(len(symbols)-ends, 1))
			if !t.usual.followEachOther() || coverage < leastCoverage {
				continue
			}
			c := segmentation{length: t.usual.length, first: t.usual.first, coverage: coverage}
			for _, symbol := range symbols[c.first+1-markerLength : c.first+1] {
				c.marker = append(c.marker, kinds[symbol])
			}
			all = append(all, c)
		}
	}
	describeRounds(all, kinds, symbols)
	return all
}

// describeRounds fills in the rounds. Most segmentations are rotations of one round, which is described once.
func describeRounds(all []segmentation, kinds []Kind, symbols []int) {
	sums := runningHashes(symbols, len(kinds))
	described := map[uint64][]Repeated{}
	for i, c := range all {
		hash := sums[c.first+c.length] - sums[c.first]
		if described[hash] == nil {
			described[hash] = countKinds(kinds, symbols[c.first:c.first+c.length])
		}
		all[i].round = described[hash]
	}
}

func countKinds(kinds []Kind, symbols []int) (round []Repeated) {
	times := make([]int, len(kinds))
	for _, symbol := range symbols {
		times[symbol]++
	}
	for symbol, kind := range kinds {
		if times[symbol] > 0 {
			round = append(round, Repeated{kind, times[symbol]})
		}
	}
	return round
}

// A tally is what one marker cut out.
type tally struct {
	firstMarker, lastMarker int
	usual                   alikeRounds // those that hold most calls
}

// alikeRounds are the rounds of one marker that hold the same calls.
type alikeRounds struct {
	first, length, count int
	end                  int // of the latest
	adjacent             int // how many began where another ended
}

// followEachOther reports whether at least half do. Otherwise the marker occurs twice in a step, and they are the
// larger piece of it.
func (r alikeRounds) followEachOther() bool { return r.adjacent > 0 && 2*r.adjacent >= r.count }

func (r alikeRounds) calls() int { return r.length * r.count }

// tallyRounds tries all markers of one length in one pass.
func tallyRounds(symbols []int, numKinds, markerLength int) map[[longestMarker]int]*tally {
	type content struct {
		of   *tally
		hash uint64
	}
	sums := runningHashes(symbols, numKinds)
	tallies := map[[longestMarker]int]*tally{}
	rounds := map[content]alikeRounds{}
	for i := markerLength - 1; i < len(symbols); i++ {
		var marker [longestMarker]int
		copy(marker[:], symbols[i+1-markerLength:i+1])
		t := tallies[marker]
		if t == nil {
			tallies[marker] = &tally{firstMarker: i, lastMarker: i}
			continue
		}
		key := content{t, sums[i] - sums[t.lastMarker]}
		alike, seen := rounds[key]
		if !seen {
			alike = alikeRounds{first: t.lastMarker, length: i - t.lastMarker}
		}
		if seen && alike.end == t.lastMarker {
			alike.adjacent++
		}
		alike.count++
		alike.end = i
		rounds[key] = alike
		if alike.count > 1 && alike.calls() > t.usual.calls() {
			t.usual = alike
		}
		t.lastMarker = i
	}
	return tallies
}

// runningHashes returns sums such that sums[j]-sums[i] is a hash of symbols[i:j] that ignores their order.
func runningHashes(symbols []int, numKinds int) []uint64 {
	random := rand.NewPCG(1, 1)
	hashes := make([]uint64, numKinds)
	for i := range hashes {
		hashes[i] = random.Uint64()
	}
	sums := make([]uint64, len(symbols)+1)
	for i, symbol := range symbols {
		sums[i+1] = sums[i] + hashes[symbol]
	}
	return sums
}
