package command_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

// The stand-in job's truth, from the top of test/standin/job/main.c. Gains are shares of a calm step.
const (
	trueStepMillis  = 20
	calmShare       = 0.894 // of the whole job's time
	gradientsGain   = 0.04
	activationsGain = 0.02
	bestGain        = gradientsGain + activationsGain

	gradientsRule         = "allreduce,16M,64M,ring,simple,8,1,4\n"
	fastestCollectiveRule = "allreduce,16M,64M,tree,simple,*,1,4\n"
	fastestCollectiveLoss = 0.02
	otherwiseNCCL         = "*,0,max,*,*,*,*,*\n"
)

// gainTolerance is several standard errors of the shortest confirmation, so chance does not fail a test.
const gainTolerance = 0.01

// clockRate slows the job's clock down, so that a confirmation's blocks take fewer steps.
const clockRate = 5

const pollEvery = 20 * time.Millisecond

// A tuning is the JSON of tune.
type tuning struct {
	Verdict, Reason string
	Gain, Margin    float64
	Rules           []struct{ Rule string }
	Settings        map[string]string
	StepMillis      float64 `json:"step_ms"`
	IsBlock         bool    `json:"is_block"`
	Steps, Launches int
	Forecast        forecast
}

type forecast struct {
	Steps            [2]int
	StepsWithoutGain int `json:"steps_without_gain"`
}

// holds reports whether a tuning's steps were within a factor of 1.5 of those that were expected.
func (f forecast) holds(got tuning) bool {
	expected := f.Steps
	if got.Margin == 0 && got.Verdict == "no-gain" {
		expected[0] = f.StepsWithoutGain
	}
	return 2*expected[0] <= 3*got.Steps && 2*got.Steps <= 3*expected[1]
}

// A tuneShell tunes the stand-in job into the folder "tuned". Its test fails if the job ever saw a violation.
type tuneShell struct {
	*shell
	job string
}

func newTuneShell(t *testing.T, env ...string) tuneShell {
	env = append([]string{fmt.Sprint("STANDIN_CLOCK_RATE=", clockRate)}, env...)
	s := tuneShell{newShell(t, env...), harness.Built(t, "standin/job")}
	t.Cleanup(func() { assert.NotContains(t, s.jobOutput(), "VIOLATION") })
	return s
}

func (s tuneShell) args(flags ...string) []string {
	return slices.Concat([]string{"tune", "--out", "tuned", "--json"}, flags, []string{"--", s.job})
}

// tune runs the command to a verdict, and returns that with all that the command said.
func (s tuneShell) tune(verdict string, flags ...string) (got tuning, said string) {
	s.t.Helper()
	code := 0
	if verdict == "inconclusive" {
		code = 1
	}
	r := s.gotuner(code, s.args(flags...)...)
	got = decode[tuning](s.t, r)
	require.Equal(s.t, verdict, got.Verdict, "%s%s", r.out, r.errOut)
	return got, r.out + r.errOut
}

// launchOutputs returns what the job printed in each launch.
func (s tuneShell) launchOutputs() (outputs []string) {
	logs, _ := filepath.Glob(filepath.Join(s.dir, "tuned/*launches/*/output.log")) // the pattern is valid
	for _, log := range logs {
		text, err := os.ReadFile(log)
		require.NoError(s.t, err)
		outputs = append(outputs, string(text))
	}
	return outputs
}

func (s tuneShell) jobOutput() string { return strings.Join(s.launchOutputs(), "") }

// requireNothingSwitched requires that the job was launched, and ran only NCCL's own choices.
func (s tuneShell) requireNothingSwitched() {
	s.t.Helper()
	require.NotEmpty(s.t, s.launchOutputs())
	require.NotContains(s.t, s.jobOutput(), "switched")
}

// lastStepsGain reads what the job prints when it ends by itself.
func lastStepsGain(t *testing.T, output string) float64 {
	t.Helper()
	found := regexp.MustCompile(`true gain: (\S+)`).FindStringSubmatch(output)
	require.NotNil(t, found, output)
	gain, err := strconv.ParseFloat(found[1], 64)
	require.NoError(t, err)
	return gain
}

// trueGain runs the job under a rule file, and returns by how much that really beats NCCL's own choices.
func (s tuneShell) trueGain(rules string) float64 {
	s.t.Helper()
	plugin := "NCCL_TUNER_PLUGIN=" + harness.Library(s.t)
	r := s.expect(0, "env", plugin, "NCCL_TUNER_CONFIG_FILE="+rules, "STANDIN_STEPS=20", s.job)
	return lastStepsGain(s.t, r.out)
}

// assertGains checks that the written rules really gain so much, and that tune's figure is near it.
func (s tuneShell) assertGains(want float64, got tuning) {
	s.t.Helper()
	assert.InDelta(s.t, want, s.trueGain("tuned/nccl_tuner.conf"), 1e-9, s.read("tuned/nccl_tuner.conf"))
	s.assertClaims(want, got)
}

// assertClaims takes the gain of a calm step. A launch that is too short for a checkpoint gains all of that.
func (s tuneShell) assertClaims(want float64, got tuning) {
	s.t.Helper()
	fromMiddle := math.Abs(want) * (1 - calmShare) / 2
	// A launch that ends within a block can leave one side a stall of its own. The margin must then show that.
	assert.InDelta(s.t, want*(1+calmShare)/2, got.Gain, fromMiddle+max(gainTolerance, 1.5*got.Margin))
}

// assertJobHasEnded checks that no process is left in the shell's directory.
func (s tuneShell) assertJobHasEnded() {
	s.t.Helper()
	assert.Eventually(s.t, func() bool { return s.processes() == nil }, patience, pollEvery, "a rank is still running")
}
