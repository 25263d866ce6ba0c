// Package model_test has Spin search every state of switch.pml.
package model_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

// A size has a value for each of the model's bounds. In a round, every communicator launches one group.
type size struct{ processes, comms, switches, rounds int }

func (s size) String() string {
	return fmt.Sprintf("PROCESSES=%d COMMS=%d SWITCHES=%d ROUNDS=%d", s.processes, s.comms, s.switches, s.rounds)
}

// search returns the checker's report.
func search(t *testing.T, bounds size, defined ...string) string {
	harness.SkipIfShort(t, "compiles and runs a model checker")
	t.Parallel()
	model, err := filepath.Abs("switch.pml")
	require.NoError(t, err)
	dir := t.TempDir()
	run := func(program string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	var args []string
	for _, name := range append(strings.Fields(bounds.String()), defined...) {
		args = append(args, "-D"+name)
	}
	run(harness.Need(t, "spin"), append(args, "-a", model)...)
	run("gcc", "-w", "-O1", "-DSAFETY", "-o", "pan", "pan.c")
	return run(filepath.Join(dir, "pan"), "-n")
}

func TestNoTwoRanksDisagreeAndNoneIsLeftWaiting(t *testing.T) {
	for _, bounds := range []size{{2, 2, 2, 1}, {2, 2, 1, 3}, {2, 1, 2, 3}, {2, 1, 3, 1}, {3, 1, 1, 2}} {
		t.Run(bounds.String(), func(t *testing.T) {
			report := search(t, bounds)
			assert.Contains(t, report, "errors: 0")
			assert.NotRegexp(t, "not completed|too small", report)
			t.Log(regexp.MustCompile(`\d+ states, stored`).FindString(report))
		})
	}
}

func TestEachPlantedFaultMakesRanksDisagree(t *testing.T) {
	for _, fault := range []string{
		"FAULT_GOES_ON_AFTER_ITS_WAIT", "FAULT_LOOKS_BEFORE_IT_SAYS", "FAULT_CLOSES_WITHOUT_LOOKING_AHEAD",
		"FAULT_CHECKS_BEFORE_IT_OFFERS", "FAULT_ASKS_ONLY_ONE_COMMUNICATOR",
	} {
		t.Run(fault, func(t *testing.T) {
			assert.Regexp(t, `assertion violated.*ranUnder`, search(t, size{2, 2, 1, 2}, fault))
		})
	}
}

// Ranks that never switched would agree too.
func TestTheModelSwitches(t *testing.T) {
	report := search(t, size{2, 2, 2, 1}, "CLAIMS_THAT_THE_LAST_SWITCH_NEVER_HOLDS")
	assert.Regexp(t, `assertion violated.*!=2`, report)
}
