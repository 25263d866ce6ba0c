package estimate

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/stretchr/testify/assert"
)

func TestRepeatedLooksKeepTheRateOfFalseAlarms(t *testing.T) {
	const runs = 4000
	for _, looks := range [][2]int{{8, 8}, {8, 12}, {8, 30}} {
		random, alarms := rand.New(rand.NewPCG(1, 1)), 0
		widening := map[int]float64{}
		for count := looks[0]; count <= looks[1]; count++ {
			unit := Effect{Noise: Noise{1, float64(count - 1)}}
			widening[count] = LooksAfterEach(looks[0], looks[1]).Widen(unit).StandardError
		}
		for range runs {
			var values []float64
			for len(values) < looks[1] {
				if values = append(values, random.NormFloat64()); len(values) < looks[0] {
					continue
				}
				mean, deviation := stat.MeanStdDev(values, nil)
				count := float64(len(values))
				effect := Effect{
					Advantage: mean,
					Noise:     Noise{widening[len(values)] * deviation / math.Sqrt(count), count - 1},
				}
				if Once(0).ProvesGain(effect) {
					alarms++
					break
				}
			}
		}
		assert.InDelta(t, Once(0).FalseAlarmRate, float64(alarms)/runs, 0.008, looks)
	}
}
