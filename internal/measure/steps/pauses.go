package steps

import (
	"slices"
	"time"
)

const (
	// A period of one call may be a layer or a bucket of a step, among others just like it. One of a few calls must
	// also be short for that, because a real model's layers differ between the forward and the backward pass.
	layerCalls        = 3
	longestMixedLayer = 5 * time.Millisecond
	// A pause that ends a step comes back within so many layers, and within so long. Anything rarer is a checkpoint.
	// A model has half as many layers at most, so that is the bound for a period of several calls.
	mostLayers   = 256
	longestPause = time.Second
	// layerParts is the most periods of one layer, whose own pause can hide that of the step.
	layerParts = 12

	// A pause is regular if it is seen so often, and keeps its place in this share of cases.
	leastPauses  = 6
	regularShare = 0.8
	// pauseRatio is how far a pause stands out. On an H200, synchronising made a layer only 1.08 times as long.
	pauseRatio = 1.02
)

func (p period) mayBeLayer() bool {
	if p.calls == 1 {
		return 2*p.nanos <= float64(longestPause)
	}
	return p.calls <= layerCalls && p.nanos <= float64(longestMixedLayer)
}

// periodsPerPause takes the steps that a period cuts. It returns how many lie between regular pauses, or 1.
func (p period) periodsPerPause(cut []Step) int {
	cut = cut[max(0, len(cut)-2*leastPauses*mostLayers):]
	most := min(mostLayers, len(cut)/leastPauses, int(float64(longestPause)/max(p.nanos, 1)))
	if p.calls > 1 {
		most = min(most, mostLayers/2)
	}
	// Steps of several calls that are long and short in turn are likelier than two layers.
	least := min(p.calls+1, 3)
	found := 1
	for lag := least; lag <= most && found <= layerParts; lag++ {
		if hasRegularPause(cut, lag) {
			found = lag
		}
	}
	return found
}

// hasRegularPause reports whether the longest of so many steps is mostly at the same place among them.
func hasRegularPause(cut []Step, lag int) bool {
	pauses := make([]int, lag) // by place
	for stretch := range slices.Chunk(cut[:len(cut)-len(cut)%lag], lag) {
		place, runnerUp := 0, uint64(0)
		for i := 1; i < lag; i++ {
			runnerUp = max(runnerUp, min(stretch[i].Nanos, stretch[place].Nanos))
			if stretch[i].Nanos > stretch[place].Nanos {
				place = i
			}
		}
		if float64(stretch[place].Nanos) > pauseRatio*float64(runnerUp) {
			pauses[place]++
		}
	}
	return float64(slices.Max(pauses)) >= regularShare*float64(len(cut)/lag)
}
