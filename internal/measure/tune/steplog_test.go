package tune

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/measure/steps"
)

// longRecords are those of a job whose step is an allgather and then many allreduces, and takes a microsecond for each.
// Odd steps run candidate 1.
type longRecords struct {
	file                *trace.File
	steps, callsPerStep uint64
	group               uint64
	mostHeld            int
}

func (r *longRecords) Next() (timed []*trace.File, hasMore bool) {
	const callsAtATime = 30_000
	end := r.steps*r.callsPerStep + 1
	for last := min(r.group+callsAtATime, end); r.group < last; r.group++ {
		op := trace.Op{Group: r.group + 1, Collective: config.AllReduce, Bytes: 1 << 20, Start: 1000 * (r.group + 1)}
		if r.group%r.callsPerStep == 0 {
			op.Collective = config.AllGather
		}
		r.file.Ops = append(r.file.Ops, op)
		r.file.Asks = append(r.file.Asks, trace.Ask{Group: op.Group, Candidate: int(r.group / r.callsPerStep % 2)})
	}
	r.mostHeld = max(r.mostHeld, len(r.file.Ops)+len(r.file.Asks))
	return []*trace.File{r.file}, r.group < end
}

func TestALongLaunchKeepsEveryStepAndFewCalls(t *testing.T) {
	for _, callsPerStep := range []uint64{50, 20_000} {
		records := &longRecords{steps: 1_500_000 / callsPerStep, callsPerStep: callsPerStep}
		records.file = &trace.File{Format: 2}
		seen := &observation{}
		gather := steps.Kind{Collective: config.AllGather}
		seen.Pattern = steps.Pattern{Mark: gather, Marks: 1, MostCalls: int(callsPerStep)}
		log := &processLog{source: records, steps: newStepLog(seen, 0)}
		log.readOn()
		l := &segment{entry: entry{Switches: []int{0}}}
		l.read(log.steps, trace.Forever)

		assert.Less(t, records.mostHeld, mostHeldCalls)
		assert.EqualValues(t, records.steps, l.AllSteps)
		require.Len(t, l.Steps, l.AllSteps-warmUpSteps)
		for _, step := range l.Steps {
			require.EqualValues(t, 1000*callsPerStep, step.Nanos)
			require.Equal(t, map[candidate]float64{{0, step.Index % 2}: 1}, step.Exposure)
		}
	}
}
