package tune

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
)

const (
	// A block of a confirmation is long on the job's clock, for heat to settle. It also has many steps, for a loader's
	// queue to settle and for costs that land steps later: longBlockSteps, or ampleSteps if those take no longer than
	// ampleTime. Of dear steps it has only dearBlockSteps.
	leastBlockTime, ampleTime                  = 6 * time.Second, 14 * time.Second
	dearBlockSteps, longBlockSteps, ampleSteps = estimate.ShortBlock, 48, 96
	// If that proves too short, at these rates of false alarms, blocks are made so many times as long, up to twice.
	carryOverRate, fadingRate = 0.01, 0.05
	lengthening               = 4
	// usualDrift is how far a job's pace strays by itself, and oftenShare more of its steps than are slow by chance.
	usualDrift, oftenShare = 0.02, 0.04

	// A launch that has room for fewer blocks than this is too short, and gets blocks of which it holds the second
	// number.
	leastBlocksPerLaunch, blocksPerShortLaunch = 3, 5
	shortestBlock                              = 3
)

// blockLengths returns the steps in a block at first, and how many they may become.
func (s study) blockLengths(h history) (first, most int) {
	first = max(longBlockSteps, s.seen.stepsIn(leastBlockTime), min(ampleSteps, s.seen.stepsIn(ampleTime)))
	if s.areStepsDear() {
		first = dearBlockSteps
	}
	lifetime := h.lifetime()
	most = min(first*lengthening*lengthening, lifetime/leastBlocksPerLaunch)
	if most < first {
		first = max(shortestBlock, lifetime/blocksPerShortLaunch)
	}
	return first, most
}

// hasCarryOver reports whether the blocks are too short. A gain that seems proven is held to more.
func (c *confirmation) hasCarryOver() bool {
	least := estimate.GainOf(c.leastWorthwhile())
	sure := estimate.Screening(least, carryOverRate/2)
	switch {
	case sure.ProvesGain(c.CarryOver), sure.ProvesLoss(c.CarryOver):
		return true
	case !c.policy.ProvesGain(c.Effect):
		return false
	case sure.ProvesGain(c.Aftermath):
		return true
	case c.blockSteps <= ampleSteps && c.mayHideCosts():
		return true
	case c.hasShortBlocks():
		return c.waitsOften()
	}
	return estimate.Screening(least, fadingRate).ProvesGain(c.CarryOver) || !c.wouldShowFading()
}

// hasShortBlocks reports whether they cannot show an effect fading. It is false if the job is too short-lived for
// longer ones, which leaves only that test.
func (c *confirmation) hasShortBlocks() bool {
	return c.blockSteps < longBlockSteps && c.blockSteps >= dearBlockSteps
}

func (c *confirmation) wouldShowFading() bool { return c.CarryOver.StandardError <= c.Advantage/2 }

// mayHideCosts reports whether the baseline has become slower than it was observed to be. A cost of the rules that
// outlasts a block falls on both sides, and half of their gain on the baseline's side would be all of it. So a third is
// too much. A job can also slow down by itself, so longer blocks are not held to this.
func (c *confirmation) mayHideCosts() bool {
	var nanos []float64
	for _, pair := range c.pairs {
		nanos = append(nanos, pair[estimate.Baseline].Nanos[estimate.WashOut(c.blockSteps):]...)
	}
	return math.Log(stat.Mean(estimate.Usual(nanos), nil)/c.seen.usualNanos()) > max(c.Advantage/3, usualDrift)
}

// waitsOften reports whether many steps are slow, as when a loader delivers in bursts. Time that is saved before such a
// wait is given back in it, and that can be in the next block.
func (c *confirmation) waitsOften() bool {
	var all, usual float64
	for _, pair := range c.pairs {
		for _, block := range pair {
			all, usual = all+float64(len(block.Nanos)), usual+float64(len(estimate.Usual(block.Nanos)))
		}
	}
	return all-usual > oftenShare*all
}

// lifetime returns after how many steps the job ends by itself, as far as that is known.
func (h history) lifetime() int {
	for _, l := range h {
		isShort := l.Ending.Kind == Ended && l.AllSteps < leastBlocksPerLaunch*l.BlockSteps
		if l.Phase != observing && l.AllSteps > 0 && (l.Ending.Kind == Finished || isShort) {
			return l.AllSteps
		}
	}
	if own := ownFailures(h); len(own) > 1 {
		return max(own[0].steps, own[1].steps)
	}
	return math.MaxInt
}

// earlierStalls returns those of the observation and of the search.
func (h history) earlierStalls(seen *observation) []estimate.Stall {
	stalls := slices.Clone(seen.Stalls)
	for _, l := range h.of(searching) {
		for _, step := range l.Steps {
			if stall, has := estimate.StallOf(step.Index, step.Nanos, seen.StepNanos); has {
				stalls = append(stalls, stall)
			}
		}
	}
	return stalls
}

// Besides estimate's two sides, a step of a confirmation can have run both, or no call that switches.
const (
	bothSides = iota + 2
	noSide
)

func (step cutStep) side() int {
	side := noSide
	for c := range step.Exposure {
		own := estimate.Treated
		if c.number == trial.StandingCandidate {
			own = estimate.Baseline
		}
		switch {
		case side == noSide:
			side = own
		case side != own:
			return bothSides
		}
	}
	return side
}

// A block is steps in a row that ran one side.
type block struct {
	side int
	estimate.Block
}

// blocks goes by what really ran, because the clocks of communicators tick at different moments, and can drift apart.
// It leaves out a block that lacks over a third of its steps.
func (l *segment) blocks() (blocks []block) {
	for _, step := range l.Steps {
		side, last := step.side(), len(blocks)-1
		if side == noSide && last >= 0 {
			side = blocks[last].side
		}
		if last < 0 || side != blocks[last].side || len(blocks[last].Nanos) == l.BlockSteps {
			blocks, last = append(blocks, block{side, estimate.Block{First: step.Index}}), last+1
		}
		blocks[last].Nanos = append(blocks[last].Nanos, step.Nanos)
	}
	return slices.DeleteFunc(blocks, func(b block) bool {
		return b.side >= bothSides || 3*len(b.Nanos) < 2*l.BlockSteps
	})
}

// pairs joins neighbouring blocks of different sides.
func (l *segment) pairs() (pairs []estimate.Pair) {
	for blocks := l.blocks(); len(blocks) >= 2; blocks = blocks[1:] {
		if first, second := blocks[0], blocks[1]; first.side != second.side {
			var pair estimate.Pair
			pair[first.side], pair[second.side] = first.Block, second.Block
			pairs, blocks = append(pairs, pair), blocks[1:]
		}
	}
	return pairs
}
