package report_test

import (
	"html"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/sample"
)

var (
	ringSimple = forcing(config.Cell{Algorithm: config.Ring, Protocol: config.Simple}, 0)
	treeLL     = forcing(config.Cell{Algorithm: config.Tree, Protocol: config.LL}, 0)
)

func forcing(cell config.Cell, channels uint8) sample.Candidate {
	return sample.Forcing(config.Choice{Cell: cell, Channels: channels})
}

// launches are of an allreduce on one node, with the same times at sizes that double from 1 MiB.
func launches(count, ranks int, candidate sample.Candidate, micros ...float64) (all []*sample.Launch) {
	setup := sample.Setup{Collective: config.AllReduce, Nodes: 1, Ranks: ranks, PipeOps: config.Any, GPU: "GPU"}
	for range count {
		launch := &sample.Launch{Setup: setup}
		for i, time := range micros {
			s := sample.Sample{Bytes: 1 << (20 + i), Micros: time, Candidate: candidate}
			launch.Samples = append(launch.Samples, s)
		}
		all = append(all, launch)
	}
	return all
}

// against has three launches of ring/simple, and first three of a baseline that takes 100 us.
func against(ranks int, micros ...float64) []*sample.Launch {
	baseline := make([]float64, len(micros))
	for i := range baseline {
		baseline[i] = 100
	}
	return append(launches(3, ranks, sample.Baseline, baseline...), launches(3, ranks, ringSimple, micros...)...)
}

func withGain(ranks int) []*sample.Launch    { return against(ranks, 100, 80, 80) }
func withoutGain(ranks int) []*sample.Launch { return against(ranks, 100, 110, 110) }

// inDoubt has only one launch of each kind.
func inDoubt(ranks int) []*sample.Launch { return against(ranks, 96, 96, 96)[2:4] }

func summarize(t testing.TB, review *optimize.Review, groups ...[]*sample.Launch) *optimize.Result {
	var samples sample.Set
	for _, group := range groups {
		for _, launch := range group {
			samples.Add(launch)
		}
	}
	findings, err := optimize.Search(&samples, optimize.Options{MinGain: 0.05})
	require.NoError(t, err)
	return optimize.Summarize(findings, review)
}

func resultOf(t testing.TB, groups ...[]*sample.Launch) *optimize.Result {
	return summarize(t, nil, groups...)
}

func terminal(result *optimize.Result) string {
	var text strings.Builder
	report.Print(&text, result)
	return text.String() + strings.Join(report.Verdict(result), "\n")
}

func pageSource(t testing.TB, result *optimize.Result) string {
	invocation := report.Invocation{
		Command: "gotuner optimize <i>", Date: time.Date(2026, 3, 4, 5, 6, 0, 0, time.UTC), Input: "<b>.log",
	}
	source, err := report.Page(result, invocation)
	require.NoError(t, err)
	return string(source)
}

func page(t testing.TB, result *optimize.Result) string {
	return html.UnescapeString(pageSource(t, result))
}
