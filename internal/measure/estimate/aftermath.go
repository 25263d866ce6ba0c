package estimate

// A cost that lands most of a block later looks the same in the wash-out as after it, and is charged to the next block,
// which is usually the baseline's. The shuffled order shows it: blocks of one side then differ by what ran before them.

// aftermathOf returns how much faster a block is after the baseline than after the treatment, among blocks of its own
// side. means has each block's mean step. The effect is unknown if the sides only ever alternated.
func aftermathOf(pairs []Pair, means [][2]float64) Effect {
	// Each side is a window of a fit, whose only candidate is having come after the treatment.
	bySide := make([][]Timing, 2)
	var last Block
	var lastSide int
	for i, pair := range pairs {
		for _, side := range pair.sidesInOrder() {
			if pair[side].follows(last) {
				timing := Timing{Nanos: means[i][side]}
				if lastSide == Treated {
					timing.Exposure = map[int]float64{0: 1}
				}
				bySide[side] = append(bySide[side], timing)
			}
			last, lastSide = pair[side], side
		}
	}
	// Two blocks of one side that came after different sides have this much exposure.
	const oneContrast = 0.5
	return leastSquares(bySide, 1, oneContrast)[0].reversed()
}

func (p Pair) sidesInOrder() [2]int {
	if p[Treated].First < p[Baseline].First {
		return [2]int{Treated, Baseline}
	}
	return [2]int{Baseline, Treated}
}

// follows allows for the few steps that are lost at a switch.
func (b Block) follows(earlier Block) bool {
	gap := b.First - earlier.First - len(earlier.Nanos)
	return gap >= 0 && gap < len(earlier.Nanos)/2
}
