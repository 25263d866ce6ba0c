package estimate

import (
	"math"

	"gonum.org/v1/gonum/stat"
)

// A treatment's gain is the share of time that it saves over the same work, whatever happens in that time. So it is
// measured on long blocks of steps, by their mean. Each block is paired with a neighbour under the other side, which
// cancels drift. A block begins with a wash-out, in which the heat, the queues and the debts of the block before it
// fade. Only rare stalls that both sides have alike are taken out, and shared between them (stalls.go).

// The sides of a comparison.
const (
	Baseline = iota
	Treated
)

// leastPairs is how many pairs tell anything of the noise.
const leastPairs = 3

// A Block has the times of steps in a row, and the index of the first in its launch.
type Block struct {
	First int
	Nanos []float64
}

// A Pair is two neighbouring blocks, by side.
type Pair [2]Block

// ShortBlock is the most steps in a block that has none to spare.
const ShortBlock = 12

// WashOut returns how many steps at the start of a block do not count: a third, or a sixth of a short block.
func WashOut(blockSteps int) int {
	if blockSteps <= ShortBlock {
		return (blockSteps + 5) / 6
	}
	return (blockSteps + 2) / 3
}

// A Comparison is what pairs of blocks show.
type Comparison struct {
	Effect
	// CarryOver is how far the effect late in the wash-outs differs from that after them. Unless that is nothing, the
	// blocks are too short to show the effect of running one side for good.
	CarryOver Effect
	// Aftermath is what the treatment costs the block after its own, which also says that the blocks are too short.
	Aftermath Effect
	// SetAside is the share of each side's time that lay in stalls which are taken to be independent of the side.
	SetAside [2]float64
	// Unadjusted is the effect with those stalls left where they fell.
	Unadjusted Effect
	// Means has each side's mean step, with all its stalls.
	Means [2]float64
	// Steps is how many counted.
	Steps int
}

// ComparePairs takes blocks that are all longer than the wash-out, and the stalls of launches that ran something else.
func ComparePairs(pairs []Pair, washOut int, earlier []Stall) (c Comparison) {
	if len(pairs) < leastPairs {
		return c
	}
	calm, shared, oneMore := withoutSharedStalls(pairs, washOut, earlier, Baseline)
	c = compare(pairs, calm, shared, washOut)
	c.StandardError = math.Hypot(c.StandardError, oneMore/stat.Mean(calm[0][Baseline].Nanos, nil))
	c.Unadjusted = compare(pairs, pairs, nil, washOut).Effect

	calm, shared, _ = withoutSharedStalls(pairs, washOut, earlier, Treated)
	c.Leeway = max(0, compare(pairs, calm, shared, washOut).Advantage-c.Advantage)
	return c
}

// compare takes the pairs, and the same without their shared stalls.
func compare(pairs, calm []Pair, shared []sharedKind, washOut int) (c Comparison) {
	stalled := 0.0 // of each step
	for _, kind := range shared {
		stalled += kind.perStep
	}
	var total, whole [2]float64
	means := make([][2]float64, len(pairs))
	carryOvers := make([]float64, len(pairs))
	for i, pair := range calm {
		var fading [2]float64
		for side, block := range pair {
			steps := block.Nanos
			c.Steps += len(steps) - washOut
			means[i][side] = stat.Mean(steps[washOut:], nil) + stalled
			fading[side] = stat.Mean(steps[washOut/4:washOut], nil) + stalled
			total[side] += means[i][side]
			whole[side] += stat.Mean(pairs[i][side].Nanos[washOut:], nil)
		}
		carryOvers[i] = advantageIn(fading) - advantageIn(means[i])
	}

	// A ratio of sums varies as the mean of its terms' shares does.
	count := float64(len(pairs))
	differences := make([]float64, len(pairs))
	for i, mean := range means {
		differences[i] = count * (mean[Baseline]/total[Baseline] - mean[Treated]/total[Treated])
	}
	c.Effect = Effect{Advantage: advantageIn(total), Noise: meanOf(differences).Noise}
	for _, kind := range shared {
		c.StandardError = math.Hypot(c.StandardError, kind.doubt(c.Advantage)*count/total[Baseline])
	}
	c.CarryOver, c.Aftermath = meanOf(carryOvers), aftermathOf(pairs, means)
	for side := range c.SetAside {
		c.Means[side] = whole[side] / count
		c.SetAside[side] = max(0, 1-(total[side]-count*stalled)/whole[side])
	}
	return c
}

func advantageIn(times [2]float64) float64 { return math.Log(times[Baseline] / times[Treated]) }

// meanOf takes independent measurements of one advantage.
func meanOf(advantages []float64) Effect {
	count := float64(len(advantages))
	mean, deviation := stat.MeanStdDev(advantages, nil)
	return Effect{Advantage: mean, Noise: Noise{max(deviation, minStepScatter) / math.Sqrt(count), count - 1}}
}
