package steer

import (
	"math"
	"slices"
	"time"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/match"
)

// A rank writes its state at least this often. So one that seems older only has a clock that differs from ours.
const statePause = time.Second

// A Forecast tells where a job will be when a switch can take effect.
type Forecast struct {
	// Comms are those that the switch names.
	Comms []trace.Communicator
	// Lead is how long the ranks are given to accept it. Step is how long one of the job's takes on its hosts' clocks,
	// or 0 if that is unknown.
	Lead, Step time.Duration

	now trace.HostTime
}

// Age returns how long ago a rank wrote its state.
func (f Forecast) Age(rank *trace.File) time.Duration {
	return min(max(time.Duration(f.now-rank.Written), 0), statePause)
}

// barrierOf lies a step beyond the lead, because a host can launch a whole step's calls in one burst.
func (f Forecast) barrierOf(comm trace.Communicator) (at uint64) {
	for _, rank := range comm {
		ahead := callsPerNano(rank, max(2*f.Step, statePause)) * float64(f.Age(rank)+f.Lead+f.Step)
		at = max(at, rank.Steering.Launched+uint64(math.Ceil(ahead))+1)
	}
	return at
}

// Growth returns the collectives that a communicator has yet to launch before its barrier, as a share of those so far.
func (f Forecast) Growth(comm trace.Communicator) float64 {
	fewest := uint64(math.MaxUint64)
	for _, rank := range comm {
		fewest = min(fewest, rank.Steering.Launched)
	}
	return float64(f.barrierOf(comm)-fewest) / float64(max(fewest, 1))
}

func (f Forecast) barriers() map[string][]trial.Barrier {
	byProcess := map[string][]trial.Barrier{}
	for _, comm := range f.Comms {
		at := f.barrierOf(comm)
		for _, rank := range comm {
			byProcess[rank.Process] = append(byProcess[rank.Process], trial.Barrier{Comm: rank.Number, At: at})
		}
	}
	return byProcess
}

// callsPerNano returns the rate at which a rank has launched collectives lately, over at least a window if it can.
func callsPerNano(rank *trace.File, window time.Duration) float64 {
	since := trace.Checkpoint{Time: trace.HostTimeOf(rank.Created)}
	for _, checkpoint := range rank.Checkpoints {
		if checkpoint.Time <= rank.Written-trace.HostTime(window) {
			since = checkpoint
		}
	}
	callsPerGroup := max(1, float64(rank.Steering.Launched)/float64(rank.LaunchedGroups))
	return callsPerGroup * float64(rank.LaunchedGroups-since.Groups) / float64(max(rank.Written-since.Time, 1))
}

// concerned returns the communicators of some shapes that have run, and whose ranks are all there. The others keep the
// plan that they have, on all their ranks.
func concerned(living []*trace.File, shapes map[match.Comm]bool) (comms []trace.Communicator, err error) {
	hasRun := func(rank *trace.File) bool { return rank.LaunchedGroups > 0 }
	isDeaf := func(rank *trace.File) bool { return rank.Steering == nil }
	for _, namesakes := range trace.Namesakes(living) {
		first := namesakes[0]
		switch paired := trace.Pair(namesakes); {
		case !slices.ContainsFunc(namesakes, hasRun):
		case slices.ContainsFunc(namesakes, isDeaf):
			return nil, &Obstacle{"its ranks do not all see the files that this command writes"}
		case !shapes[match.Comm{Nodes: first.Nodes, Ranks: first.Ranks}]:
		case len(paired) > 1:
			// Ranks that were paired wrongly would get different barriers.
			return nil, &Obstacle{"several of its communicators have one ID, as under NCCL_COMM_ID"}
		case len(namesakes) == first.Ranks:
			comms = append(comms, paired[0])
		}
	}
	return comms, nil
}
