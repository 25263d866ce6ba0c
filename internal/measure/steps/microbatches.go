package steps

import (
	"math"
	"slices"
	"time"

	"gotuner/config"
	"gotuner/internal/measure/estimate"
)

// Under ZeRO, every micro-batch has the same heavy calls, gradients included. Only a light reduction, such as that of
// the gradients' norm, then shows the optimizer's step. In any other job, a light call that comes once in some steps is
// more likely a line of its log.
const mostMicroBatches = 64

// microBatchesPerStep takes the periods of the heavy calls, and how long one is. It returns how many make a step.
func (pattern Pattern) microBatchesPerStep(
	p *Process,
	cut []Step,
	heavy []call,
	nanos float64,
	roughStep time.Duration,
) int {
	intervals := pattern.intervalsOfLightReductions(p, cut)
	if roughStep > 0 {
		distance := func(periods int) float64 {
			return math.Abs(math.Log(float64(periods) * nanos / float64(roughStep)))
		}
		nearest := 1
		for _, interval := range intervals {
			if distance(interval) < min(distance(nearest), math.Ln2) {
				nearest = interval
			}
		}
		return nearest
	}
	isSharded := slices.ContainsFunc(heavy, func(c call) bool { return c.kind.Collective == config.ReduceScatter })
	if !isSharded || intervals == nil || slices.Min(intervals) > mostMicroBatches {
		return 1
	}
	return slices.Min(intervals)
}

// intervalsOfLightReductions returns, for each kind that comes regularly, after how many periods it comes again.
func (pattern Pattern) intervalsOfLightReductions(p *Process, cut []Step) (intervals []int) {
	periodsWith := map[source][]int{}
	eachCallIn(cut, p, func(period int, c call) {
		if own := (source{c.comm, c.kind}); c.kind.Bytes < pattern.LightBelow && Reduces(c.kind.Collective) {
			periodsWith[own] = append(periodsWith[own], period)
		}
	})
	for _, periods := range periodsWith {
		periods = slices.Compact(periods)
		var gaps []float64
		for i := 1; i < len(periods); i++ {
			gaps = append(gaps, float64(periods[i]-periods[i-1]))
		}
		usual := estimate.Median(gaps)
		regular := len(slices.DeleteFunc(gaps, func(gap float64) bool { return gap != usual }))
		if regular >= leastPeriods && float64(regular+1)*usual >= regularShare*float64(len(cut)) {
			intervals = append(intervals, int(usual))
		}
	}
	return intervals
}
