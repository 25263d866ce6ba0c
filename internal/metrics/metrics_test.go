package metrics

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/stats"
)

func TestSeriesAreBoundedAndLoseNoCall(t *testing.T) {
	const many = 500
	hostile := "\xff\"} 1\nforged{a=\"" + strings.Repeat("x", 1000)
	counts := &stats.Summary{}
	for i := range many {
		name := fmt.Sprint(i, hostile)
		counts.Files = append(counts.Files,
			stats.File{Description: stats.Description{Fingerprint: name, Library: name}})
		counts.Shapes = append(counts.Shapes,
			stats.Shape{Nodes: 1, Ranks: i, Traffic: stats.Traffic{DecidedBy: stats.Deciders{Rule: 2, NCCL: 1}}})
		counts.Policies = append(counts.Policies, &stats.Policy{Fingerprint: name})
		counts.Policies[0].Rules = append(counts.Policies[0].Rules, stats.RuleCounts{Line: i, Rule: name})
	}
	counts.Policies[0].Rules[many-1].Hits = 7

	var text strings.Builder
	require.NoError(t, Write(&text, hostile, counts, nil, nil))
	assert.Less(t, strings.Count(text.String(), "\n"), 450)
	assert.Regexp(t, `gotuner_rule_hits_total\{.*line="499".*\} 7\n`, text.String())

	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text.String()))
	require.NoError(t, err)
	sums := map[string]float64{}
	for name, family := range families {
		assert.Regexp(t, "^gotuner_", name)
		for _, series := range family.GetMetric() {
			sums[name] += series.GetCounter().GetValue() + series.GetGauge().GetValue()
		}
	}
	assert.EqualValues(t, 3*many, sums["gotuner_calls_total"])
	assert.EqualValues(t, many, sums["gotuner_communicators"])
}
