package diff

import (
	"gotuner/config"
	"gotuner/internal/rules/explain"
)

// A step is one option of a decision, reduced to what it can still do when its turn comes.
type step struct {
	// cells has a bit for each cell that it can choose: those that NCCL may offer, and that no earlier option would
	// have taken. It is 0 for the option that leaves the cell to NCCL.
	cells    uint64
	channels uint8
}

// reduce drops the options that never get a turn. Two decisions are alike exactly if they then have equal steps.
func reduce(collective config.Collective, decision explain.Decision) (steps []step, options []explain.Option) {
	offered := collective.Cells()
	left := uint64(1)<<len(offered) - 1
	for _, option := range append([]explain.Option{decision.Option}, decision.Otherwise...) {
		choice := option.Asked()
		next := step{channels: choice.Channels}
		leavesCell := choice.Cell == config.LeaveToNCCL()
		for bit, cell := range offered {
			if !leavesCell && choice.Includes(cell) {
				next.cells |= left & (1 << bit)
			}
		}
		if next.cells != 0 || leavesCell && left != 0 {
			steps, options = append(steps, next), append(options, option)
		}
		left &^= next.cells
	}
	return steps, options
}

// firstDifference returns the options of two decisions up to the first that differ, if any do.
func firstDifference(collective config.Collective, a, b explain.Decision) (options [2][]explain.Option, differ bool) {
	stepsOfA, optionsOfA := reduce(collective, a)
	stepsOfB, optionsOfB := reduce(collective, b)
	// After equal steps the same cells are left, so neither list can end before the other.
	for i := range stepsOfA {
		if stepsOfA[i] != stepsOfB[i] {
			return [2][]explain.Option{optionsOfA[:i+1], optionsOfB[:i+1]}, true
		}
	}
	return options, false
}
