package diff

import (
	"gotuner/config"
	"gotuner/internal/rules/explain"
)

// A link is one option in a decision's chain, reduced to what it can still do when its turn comes.
type link struct {
	// cells has a bit for each cell that it can choose: those that NCCL may offer, and that no earlier option would
	// have taken. It is 0 for the option that leaves the cell to NCCL.
	cells    uint64
	channels uint8
}

// reduce drops the options that never get a turn. Two decisions are alike exactly if they then have equal links.
func reduce(collective config.Collective, decision explain.Decision) (links []link, options []explain.Option) {
	offered := collective.Cells()
	left := uint64(1)<<len(offered) - 1
	for _, option := range append([]explain.Option{decision.Option}, decision.Otherwise...) {
		choice := option.Asked()
		next := link{channels: choice.Channels}
		leavesCell := choice.Cell == config.LeaveToNCCL()
		for bit, cell := range offered {
			if !leavesCell && choice.Includes(cell) {
				next.cells |= left & (1 << bit)
			}
		}
		if next.cells != 0 || leavesCell && left != 0 {
			links, options = append(links, next), append(options, option)
		}
		left &^= next.cells
	}
	return links, options
}

// firstDifference returns the options of two decisions up to the first that differ, if any do.
func firstDifference(collective config.Collective, a, b explain.Decision) (options [2][]explain.Option, differ bool) {
	linksOfA, optionsOfA := reduce(collective, a)
	linksOfB, optionsOfB := reduce(collective, b)
	// After equal links the same cells are left, so neither list can end before the other.
	for i := range linksOfA {
		if linksOfA[i] != linksOfB[i] {
			return [2][]explain.Option{optionsOfA[:i+1], optionsOfB[:i+1]}, true
		}
	}
	return options, false
}
