package estimate

import (
	"math"

	"gonum.org/v1/gonum/stat"
)

// Speeds takes the times of the same work under each of some treatments, which share one variance. It returns effects
// that mean something only [Effect.Over] one another. That of a treatment with a single time is unknown.
func Speeds(times [][]float64) []Effect {
	speeds := make([]Effect, len(times))
	var squares, freedom float64
	for i, own := range times {
		if len(own) < 2 {
			continue
		}
		logs := make([]float64, len(own))
		for j, time := range own {
			logs[j] = math.Log(time)
		}
		mean, variance := stat.MeanVariance(logs, nil)
		speeds[i].Advantage = -mean
		squares, freedom = squares+variance*float64(len(own)-1), freedom+float64(len(own)-1)
	}
	for i, own := range times {
		if len(own) >= 2 {
			stdDev := max(math.Sqrt(squares/freedom), minStdDev)
			speeds[i].Noise = Noise{stdDev / math.Sqrt(float64(len(own))), freedom}
		}
	}
	return speeds
}
