package report_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/sample"
)

// result has a baseline of 100 us at three sizes from 1M, and ring/simple with the given times.
func result(t *testing.T, gpu string, micros ...float64) *optimize.Result {
	setup := sample.Setup{Collective: config.AllReduce, Nodes: 1, Ranks: 8, PipeOps: config.Any, GPU: gpu}
	ringSimple := sample.Forcing(config.Choice{Cell: config.FallbackRingSimple.Cell()})
	var samples sample.Set
	for range 3 {
		for i, time := range micros {
			samples.Add(&sample.Launch{Setup: setup, Samples: []sample.Sample{
				{Bytes: 1 << (20 + i), Micros: 100},
				{Bytes: 1 << (20 + i), Micros: time, Candidate: ringSimple},
			}})
		}
	}
	findings, err := optimize.Search(&samples, optimize.Options{MinGain: 0.05})
	require.NoError(t, err)
	return optimize.Summarize(findings, nil)
}

func TestRuleFileReadsBackWhateverTheLogsSaid(t *testing.T) {
	text := report.RuleFile(result(t, "GPU\nallreduce,0,max,tree,ll,*,*,*", 100, 80, 80))
	file, err := config.Parse("", []byte(text))
	require.NoError(t, err)
	require.Len(t, file.Rules, 2)
	assert.Equal(t, "allreduce,1472K,5888K,ring,simple,*,1,8", file.Rules[0].String())
	assert.Equal(t, config.CatchAll().String(), file.Rules[1].String())
	assert.Contains(t, text, "# 20.0% faster")
}

func TestPrintShowsTheGainAtEachSize(t *testing.T) {
	var text strings.Builder
	report.Print(&text, result(t, "GPU", 100, 80, 75))
	assert.Contains(t, text.String(), "  4M\t100.0\t75.0\t25.0%\tring/simple\n")
	assert.Contains(t, text.String(), "Found 1 rule")
}

func TestPageKeepsTextAsText(t *testing.T) {
	page, err := report.Page(result(t, "<script>", 100, 80, 80), "<b>.log")
	require.NoError(t, err)
	assert.NotRegexp(t, `<script|<b>`, string(page))
	assert.Contains(t, string(page), "<svg")
}
