package trial_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/trial"
)

// stored stands for users' files, so it must never be edited.
func stored(t *testing.T) []byte {
	file, err := os.ReadFile("testdata/switch2.json")
	require.NoError(t, err)
	return file
}

func TestStoredSwitch(t *testing.T) {
	proposed, err := trial.DecodeSwitch(stored(t))
	require.NoError(t, err)
	assert.Equal(t, stored(t), proposed.Encode())

	clock, schedule := proposed.ClockOf(proposed.Barriers["A"][0]), proposed.Plan.Classes[0].Schedule
	for count, want := range map[uint64]int{29: 0, 30: 1, 32: 1, 33: 2, 35: 0, 39: 1, 40: 0} {
		assert.Equal(t, want, clock.Entry(schedule, count), count)
	}
}

func TestDamagedSwitchesAreRefused(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"version":2`, `"version":3`, "format version 3"},
		{`["A"]}`, `["A"]} {}`, "not a switch"},
		{`"samples"`, `"room"`, "unknown field"},
		{`"classes"`, `"rival":{"rules":"x"},"classes"`, "no classes beside it"},
		{`"classes":[`, `"classes":[` + strings.Repeat("{},", trial.MaxClasses), "65 classes"},
		{`"nodes":2`, `"nodes":0`, "0 nodes"},
		{`"collective":"allreduce"`, `"collective":"*"`, "not one collective"},
		{`"min_bytes":0`, `"min_bytes":5000`, "from 5000 to 4096"},
		{`"calls_per_step":2.5`, `"calls_per_step":0`, "no calls per step"},
		{`"clock":1`, `"clock":2`, "a clock that it does not have"},
		{`"cell":3`, `"cell":21`, "no cell 21"},
		{`"cell":3`, `"cell":-1`, "no cell -1"},
		{`"channels":4`, `"channels":65`, "65 channels"},
		{`"choices":[`, `"choices":[` + strings.Repeat("{},", trial.MaxCandidates-2), "65 candidates"},
		{`"AQIAAQ=="`, `"Aw=="`, "candidate 3"},
		{`"schedule":"`, `"schedule":"` + strings.Repeat("AAAA", 21845), "65539 steps"},
	} {
		_, err := trial.DecodeSwitch([]byte(strings.Replace(string(stored(t)), c.old, c.new, 1)))
		assert.ErrorContains(t, err, c.want)
	}
}
