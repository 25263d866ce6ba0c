package command_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/test/harness"
)

func TestATuningKeepsTheSitesProfilerAndCountsItsCalls(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	site := harness.Fake(t, "libnccl-profiler-v5.so")
	s := newTuneShell(t, "NCCL_PROFILER_PLUGIN="+site, "FAKE_PROFILER_MASK=256", "NCCL_GOTUNER_STATS_DIR=stats")
	got, _ := s.tune("rules")
	s.assertClaims(bestGain, got)
	assert.Regexp(t, `(?s)init: rank 3 of 4.*type 100`, s.read("profiler.log")[:1<<16])

	metrics := s.gotuner(0, "stats", "stats", "--prometheus").out
	assert.Regexp(t, `gotuner_calls_total\{decided_by="switch",.*\} [1-9]`, metrics)
	assert.Contains(t, metrics, `gotuner_phase{phase="ended",run="stats"} 1`)
	assert.Contains(t, metrics, fmt.Sprint(`gotuner_gain_ratio{run="stats"} `, got.Gain))
	assert.Empty(t, s.gotuner(0, "stats", "tuned").errOut, "its other files are no cause for a warning")
}

func TestAProfilerThatCannotBeHostedStaysAndTheRealRunGoesUntuned(t *testing.T) {
	t.Parallel()
	site := harness.Fake(t, "libnccl-profiler-v3.so")
	s := newTuneShell(t, "NCCL_PROFILER_PLUGIN="+site)
	for _, line := range [][]string{s.keepRunning("printenv"), s.liveLine("printenv")} {
		r := s.expect(0, line[0], line[1:]...)
		assert.Contains(t, r.errOut, "speaks version 3")
		assert.Contains(t, r.out, "NCCL_PROFILER_PLUGIN="+site+"\n")
	}
}

func TestAJobThatAsksForDeterminismKeepsItsReductions(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	s := newTuneShell(t)
	s.job = s.writeScript("job.sh", "CUBLAS_WORKSPACE_CONFIG=:4096:8 exec "+s.job)
	_, said := s.tune("no-gain")
	assert.Contains(t, said, `"exact": true`)
	assert.Contains(t, s.jobOutput(), "switched weights")
	assert.NotRegexp(t, "switched (gradients|activations)", s.jobOutput())

	s.write("given.conf", gradientsFile)
	r := s.gotuner(1, "tune", "--out", "given", "--rules", "given.conf", "--", s.job)
	assert.Contains(t, r.out, "change the order of the job's sums")

	got, _ := s.tune("rules", "--exact=false")
	assert.Len(t, got.Rules, 2)
}

func TestWholeLaunchesTryOnlyWhatIsExactIfTheyAreToldTo(t *testing.T) {
	t.Parallel()
	s := newTuneShell(t, "STANDIN_STEPS=20")
	args := s.args("--metric", "throughput: ([0-9.]+)", "--maximize", "--try-defaults", "--exact", "--observe-only")
	changes := s.gotuner(0, args...).out
	assert.Contains(t, changes, "for allgather")
	assert.NotRegexp(t, "for allreduce|CTAS|BUFFSIZE", changes)
}

func TestASlowRankIsNamed(t *testing.T) {
	t.Parallel()
	const named = "Rank 3 (process "
	s := newTuneShell(t, "STANDIN_SLOW_RANK=3")
	r := s.startRealRun()
	assert.Equal(t, 3, s.awaitStatus("tuned", func(got status) bool { return got.SlowRank != nil }).SlowRank.Rank)
	assert.Contains(t, s.gotuner(0, "stats", "tuned").out, named)
	s.gotuner(0, "stop", "tuned")
	assert.Contains(t, r.said(), named)
	assert.Contains(t, s.read("tuned/report.html"), named)
}
