package control

import (
	"math"
	"time"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
)

// rateWindow is the least time over which a communicator's rate is taken. It is also the most that a state which has
// just answered a roll call can be old, so one that seems older only has a clock that differs from ours.
const rateWindow = time.Second

// A Target is a communicator that a switch names.
type Target struct {
	Ranks trace.Communicator
	// At is its barrier.
	At uint64
	// Clock is nil for a communicator that follows no schedule.
	Clock *trial.Clock
}

// barrierOf lies a step beyond the ranks' lead, because a host can launch a whole step's calls in one burst.
func barrierOf(comm trace.Communicator, now trace.HostTime, lead, step time.Duration) (at uint64) {
	for _, rank := range comm {
		age := min(max(time.Duration(now-rank.Written), 0), rateWindow)
		ahead := callsPerNano(rank, max(2*step, rateWindow)) * float64(age+lead+step)
		at = max(at, rank.Steering.Launched+uint64(math.Ceil(ahead))+1)
	}
	return at
}

// callsPerNano returns the rate at which a rank has launched collectives lately, over at least a window if it can.
func callsPerNano(rank *trace.File, window time.Duration) float64 {
	since := trace.Checkpoint{Time: trace.HostTimeOf(rank.Created)}
	for _, checkpoint := range rank.Checkpoints {
		if checkpoint.Time <= rank.Written-trace.HostTime(window) {
			since = checkpoint
		}
	}
	callsPerGroup := max(1, float64(rank.Steering.Launched)/float64(max(rank.LaunchedGroups, 1)))
	return callsPerGroup * float64(rank.LaunchedGroups-since.Groups) / float64(max(rank.Written-since.Time, 1))
}
