package estimate

import "slices"

// The sides of a comparison.
const (
	Baseline = iota
	Treated
)

// A Step is one of a job that runs the baseline and a treatment in turn.
type Step struct {
	Index int // in its launch
	Nanos float64
	// Work is any measure of it that the treatment cannot change, such as the bytes that it moves.
	Work float64
	// Share is the part that ran under the treatment. It lies between 0 and 1 if the side changed during the step.
	Share float64
}

func (s Step) side() int {
	if s.Share > 0.5 {
		return Treated
	}
	return Baseline
}

func (s Step) isMixed() bool { return min(s.Share, 1-s.Share) > 0.05 }

// A Series is steps of one launch, in order.
type Series []Step

// A block is steps in a row that ran one side.
type block struct {
	side, series int
	steps        []Step
}

// washOut returns how many steps at its start do not count, because the other side's effects are still fading.
func (b block) washOut() int { return len(b.steps) / 3 }

func (b block) counted() []Step { return b.steps[b.washOut():] }

// blocksOf goes by what really ran. It copies the steps, and leaves out the remnant of a block at either end.
func blocksOf(all []Series) (blocks []block) {
	for number, series := range all {
		var own []block
		for i, step := range series {
			// An evaluation is long, so the side often changes during one. It must not always fall into a wash-out.
			endsBlock := i > 0 && step.isMixed() && !series[i-1].isMixed()
			if own == nil || step.side() != own[len(own)-1].side && !endsBlock {
				own = append(own, block{side: step.side(), series: number})
			}
			own[len(own)-1].steps = append(own[len(own)-1].steps, step)
		}
		if last := len(own) - 1; last > 0 && 4*len(own[last].steps) < 3*len(own[last-1].steps) {
			own = own[:last]
		}
		if len(own) > 1 && 2*len(own[0].steps) < len(own[1].steps) {
			own = own[1:]
		}
		if len(own) > 1 {
			blocks = append(blocks, own...)
		}
	}
	return blocks
}

// A pair is the counted steps around one change of sides, by side.
type pair [2][]Step

// pairsOf gives half of a block to the change before it, and half to the one after. Each side therefore comes first in
// every other pair, which cancels drift.
func pairsOf(blocks []block) (pairs []pair) {
	hasNeighbour := func(i, other int) bool {
		return other >= 0 && other < len(blocks) && blocks[other].series == blocks[i].series
	}
	for i := range blocks {
		if !hasNeighbour(i, i+1) {
			continue
		}
		before, after := blocks[i].counted(), blocks[i+1].counted()
		if hasNeighbour(i, i-1) {
			before = before[len(before)/2:]
		}
		if hasNeighbour(i+1, i+2) {
			after = after[:len(after)/2]
		}
		var p pair
		p[blocks[i].side], p[blocks[i+1].side] = before, after
		pairs = append(pairs, p)
	}
	return slices.DeleteFunc(pairs, func(p pair) bool { return len(p[Baseline]) == 0 || len(p[Treated]) == 0 })
}

func valuesOf(steps []Step, value func(Step) float64) []float64 {
	values := make([]float64, len(steps))
	for i, step := range steps {
		values[i] = value(step)
	}
	return values
}

func nanosOf(step Step) float64 { return step.Nanos }

func workOf(step Step) float64 { return step.Work }

func allSteps(blocks []block) (steps []Step) {
	for _, b := range blocks {
		steps = append(steps, b.steps...)
	}
	return steps
}
