package report_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
)

// highestSpeedUp returns the highest label of the right panel's vertical axis.
func highestSpeedUp(t *testing.T, result *optimize.Result) (highest float64) {
	panel := regexp.MustCompile(`(?s)>Speed-up over.*?</svg>`).FindString(page(t, result))
	for _, label := range regexp.MustCompile(`>([\d.]+)</text>`).FindAllStringSubmatch(panel, -1) {
		value, err := strconv.ParseFloat(label[1], 64)
		require.NoError(t, err)
		highest = max(highest, value)
	}
	return highest
}

func TestSpeedUpPanelCutsOffASpikeButNoRealGain(t *testing.T) {
	candidate := launches(1, 8, ringSimple, 100, 100, 100, 100, 100)
	spike := resultOf(t, candidate, launches(1, 8, sample.Baseline, 100, 100, 300, 100, 100))
	assert.InDelta(t, 1.55, highestSpeedUp(t, spike), 0.06)

	wholeCurve := resultOf(t, candidate, launches(1, 8, sample.Baseline, 300, 300, 300, 300, 300))
	wholeCurve.Setups[0].Rules = nil
	assert.InDelta(t, 3, highestSpeedUp(t, wholeCurve), 0.1)
	assert.InDelta(t, 4, highestSpeedUp(t, resultOf(t, against(8, 100, 100, 100, 25, 25))), 0.1)
}

func TestAFigureDoesNotDependOnHowSlowADisturbedLaunchWas(t *testing.T) {
	figureWith := func(micros float64) string {
		result := resultOf(t, withGain(8), launches(1, 8, ringSimple, micros, micros, micros))
		return regexp.MustCompile(`(?s)<svg.*</svg>`).FindString(page(t, result))
	}
	require.NotEmpty(t, figureWith(300))
	assert.Equal(t, figureWith(150), figureWith(300))
}

func TestACandidateAtOtherSizesIsNotDrawn(t *testing.T) {
	elsewhere := launches(1, 8, treeLL, 100)
	elsewhere[0].Samples[0].Bytes = 12345
	assert.NotContains(t, page(t, resultOf(t, withGain(8), elsewhere)), "tree/ll")
}

// crowd has candidates that all look faster than the baseline, at 21 sizes.
func crowd(t testing.TB, candidates int) *optimize.Result {
	const sizes = 21
	cells := config.AllReduce.Cells()
	all := launches(3, 8, sample.Baseline, slices.Repeat([]float64{100}, sizes)...)
	for n := range candidates {
		candidate := forcing(cells[n%6], uint8(1+n/6))
		all = append(all, launches(3, 8, candidate, slices.Repeat([]float64{90 + float64(n%7)}, sizes)...)...)
	}
	return resultOf(t, all)
}

func TestManyCandidatesKeepTheReportSmall(t *testing.T) {
	half, whole := crowd(t, 381), crowd(t, 762)
	text := page(t, whole)
	assert.Contains(t, text, ">750 others</text>")
	assert.Less(t, len(text), 2*len(page(t, half)))
	assert.Less(t, len(terminal(whole)), 2000)
}

func BenchmarkPage(b *testing.B) {
	for _, candidates := range []int{95, 190, 381, 762} {
		result := crowd(b, candidates)
		b.Run(fmt.Sprint(candidates), func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(len(pageSource(b, result))), "page-bytes")
			}
		})
	}
}
