package trial_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/trial"
)

// stored stands for users' files, so it must never be edited.
func stored(t *testing.T) ([]byte, *trial.Plan) {
	file, err := os.ReadFile("testdata/version1.json")
	require.NoError(t, err)
	plan, err := trial.Decode(file)
	require.NoError(t, err)
	return file, plan
}

func TestStoredPlan(t *testing.T) {
	file, plan := stored(t)
	assert.Equal(t, "2f2de5529d491332", trial.Pin(file))
	assert.Equal(t, &trial.Plan{
		Version:  1,
		Baseline: trial.RuleSet{Rules: "allreduce,0,max,tree,simple,*,*,*\n", Fallback: "nccl"},
		Capacity: 6,
		Classes: []trial.Class{{
			Nodes: 2, Ranks: 16, Calls: trial.Calls{Collective: config.AllReduce, Min: 1, Max: 1024},
			Clock:    trial.Clock{Calls: trial.Calls{Collective: config.AllReduce, Max: 4096}, CallsPerBlock: 2},
			Choices:  []trial.Choice{{Cell: 0, Channels: 4}, {Cell: 3}},
			Schedule: []int{1, 2, 0, 1},
		}},
	}, plan)
	assert.Equal(t, file, plan.Encode())
}

func TestStoredPlanOfVersion2(t *testing.T) {
	file, err := os.ReadFile("testdata/version2.json")
	require.NoError(t, err)
	plan, err := trial.Decode(file)
	require.NoError(t, err)
	assert.Equal(t, []trial.Seat{{Nodes: 2, Ranks: 16, Rank: 8}, {Nodes: 1, Ranks: 8}}, plan.Timed)
	assert.Equal(t, file, plan.Encode())
}

func TestStoredSwitch(t *testing.T) {
	file, err := os.ReadFile("testdata/switch1.json")
	require.NoError(t, err)
	last, err := trial.DecodeSwitch(file)
	require.NoError(t, err)
	assert.True(t, last.IsLast)
	assert.Len(t, last.Barriers, 4)
	assert.Equal(t, trial.AlternativeCandidate, last.Plan.Classes[0].Candidate(0))
	assert.Equal(t, file, last.Encode())

	_, err = trial.DecodeSwitch([]byte(strings.Replace(string(file), `"version":1`, `"version":2`, 1)))
	assert.ErrorContains(t, err, "format version 2")
}

func TestDamagedPlansAreRefused(t *testing.T) {
	file, _ := stored(t)
	for _, c := range []struct{ old, new, want string }{
		{`"version":1`, `"version":3`, "format version 3"},
		{`"capacity":6}`, `"capacity":6} {}`, "not a plan"},
		{`"capacity"`, `"room"`, "unknown field"},
		{`"capacity":6`, `"capacity":-1`, "capacity -1"},
		{`"capacity":6`, `"capacity":1099511627777`, "capacity 1099511627777"},
		{`"nccl"`, `""`, "the baseline: the fallback is missing"},
		{`"classes"`, `"alternative":{},"classes"`, "the alternative: the fallback is missing"},
		{`"classes"`, `"alternative":{"fallback":"nccl"},"classes"`, "it has choices"},
		{`"classes":[`, `"classes":[` + strings.Repeat("{},", trial.MaxClasses), "65 classes"},
		{`"nodes":2`, `"nodes":0`, "0 nodes"},
		{`"collective":"allreduce"`, `"collective":"*"`, "not one collective"},
		{`"min_bytes":0`, `"min_bytes":5000`, "from 5000 to 4096"},
		{`"calls_per_block":2`, `"calls_per_block":0`, "no calls per block"},
		{`"cell":3`, `"cell":21`, "no cell 21"},
		{`"cell":3`, `"cell":-1`, "no cell -1"},
		{`"channels":4`, `"channels":65`, "65 channels"},
		{`"choices":[`, `"choices":[` + strings.Repeat("{},", trial.MaxCandidates-2), "65 candidates"},
		{`"schedule":[`, `"schedule":[3,`, "candidate 3"},
		{`"schedule":[`, `"schedule":[-1,`, "candidate -1"},
		{`"schedule":[`, `"schedule":[` + strings.Repeat("0,", trial.MaxBlocks), "65540 blocks"},
	} {
		_, err := trial.Decode([]byte(strings.Replace(string(file), c.old, c.new, 1)))
		assert.ErrorContains(t, err, c.want)
	}
}
