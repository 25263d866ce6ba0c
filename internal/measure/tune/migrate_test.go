package tune

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/measure/steps"
)

func TestAPatternOfVersion1IsRead(t *testing.T) {
	seen, err := migrateObservation([]byte(`{"pattern": {"nodes": 1, "ranks": 4, "rounds": 3,
		"round": [{"collective": "allreduce", "bytes": 64, "times": 2}, {"collective": "allgather", "times": 1}],
		"marker": [{"collective": "allgather"}, {"collective": "allreduce", "bytes": 64}]}}`))
	require.NoError(t, err)
	mark := steps.Kind{Collective: config.AllReduce, Bytes: 64}
	assert.Equal(t, steps.Pattern{Nodes: 1, Ranks: 4, Mark: mark, Marks: 6, JobSteps: 1}, seen.Pattern)
}
