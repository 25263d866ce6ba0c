package tune

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/sample"
)

func TestACommunicatorOfAnotherProcessGetsAClockOfItsOwnRate(t *testing.T) {
	calls := trial.Calls{Collective: config.AllReduce, Min: 400, Max: 600}
	seen := &observation{
		Classes: []class{
			{
				Target:     sample.Target{Collective: calls.Collective, Nodes: 1, Ranks: 2},
				SmallestOp: calls.Min,
				Max:        calls.Max,
			},
		},
	}
	rankWith := func(count int) *trace.File {
		rank := &trace.File{Description: trace.Description{Nodes: 1, Ranks: 2}, Steering: &trace.Steering{}}
		for range count {
			rank.Steering.Count(calls.Collective, 500)
		}
		return rank
	}
	// The timed process has 15 calls a step, had 7 more at its start, and is halfway through step 100.
	own := calibration{
		Clock: trial.Clock{Calls: calls, Offset: 1507, CallsPerStep: 15},
		rank:  rankWith(1514),
		count: 1514,
	}

	for count, want := range map[int]*trial.Clock{
		1514: &own.Clock,
		1505: &own.Clock,
		1812: {Calls: calls, Offset: 1808, CallsPerStep: 18},
		100:  {Calls: calls, Offset: 100, CallsPerStep: 1},
		3:    nil,
	} {
		assert.Equal(t, want, seen.clockLike([]calibration{own}, rankWith(count), time.Second), count)
	}
}

func TestTheNextPlanTakesOverAfterTheLead(t *testing.T) {
	planOf := func(schedule ...uint8) *trial.Plan { return &trial.Plan{Rival: &trial.Rival{Schedule: schedule}} }
	earlier := planOf(1, 2, 3, 4)
	assert.Equal(t, *planOf(0, 0, 9), splice(nil, 0, planOf(9), 2))
	assert.Equal(t, *planOf(2, 3, 9), splice(earlier, 1, planOf(9), 2))
	assert.Equal(t, *planOf(4, 0, 9), splice(earlier, 3, planOf(9), 2))
	assert.Equal(t, *planOf(3, 4), splice(earlier, 2, nil, 2))
	assert.Equal(t, planOf(1, 2, 3, 4), earlier)
}
