package estimate

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// A cost that lands most of a block later looks the same in the wash-out as after it, and is charged to the next block,
// which is usually the baseline's. The shuffled order shows it: blocks of one side then differ by what ran before them.

// aftermathOf returns how much faster a block is after the baseline than after the treatment, among blocks of its own
// side. means has each block's mean step. The effect is unknown if the sides only ever alternated.
func aftermathOf(pairs []Pair, means [][2]float64) Effect {
	// By side, these have the side before each block, and the logarithm of the block's mean.
	var befores, times [2][]float64
	var last Block
	var lastSide int
	for i, pair := range pairs {
		for _, side := range pair.sidesInOrder() {
			if pair[side].follows(last) {
				befores[side] = append(befores[side], float64(lastSide))
				times[side] = append(times[side], math.Log(means[i][side]))
			}
			last, lastSide = pair[side], side
		}
	}

	before, time := centeredBySide(befores), centeredBySide(times)
	spread, freedom := floats.Dot(before, before), float64(len(time)-3)
	if spread == 0 || freedom < 1 {
		return Effect{}
	}
	slope := floats.Dot(before, time) / spread
	floats.AddScaled(time, -slope, before)
	scatter := max(floats.Norm(time, 2)/math.Sqrt(freedom), minStepScatter)
	return Effect{Advantage: slope, Noise: Noise{scatter / math.Sqrt(spread), freedom}}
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

func centeredBySide(values [2][]float64) (centered []float64) {
	for _, own := range values {
		mean := stat.Mean(own, nil)
		for _, value := range own {
			centered = append(centered, value-mean)
		}
	}
	return centered
}
