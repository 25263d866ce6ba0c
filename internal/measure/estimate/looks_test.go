package estimate

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRepeatedLooksKeepTheRateOfFalseAlarms(t *testing.T) {
	const runs = 4000
	for _, looks := range [][2]int{{8, 8}, {8, 12}, {8, 30}} {
		random, alarms := rand.New(rand.NewPCG(1, 1)), 0
		widening := map[int]float64{}
		for count := looks[0]; count <= looks[1]; count++ {
			widening[count] = Noise{1, float64(count - 1)}.AtLooks(looks[0], looks[1]).StandardError
		}
		for range runs {
			var values []float64
			for len(values) < looks[1] {
				if values = append(values, random.NormFloat64()); len(values) < looks[0] {
					continue
				}
				effect := meanOf(values)
				effect.StandardError *= widening[len(values)]
				if Once(0).ProvesGain(effect) {
					alarms++
					break
				}
			}
		}
		assert.InDelta(t, Once(0).FalseAlarmRate, float64(alarms)/runs, 0.008, looks)
	}
}
