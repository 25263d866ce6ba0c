package control

import (
	"cmp"
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
)

// A cluster is a Folder and a Clock in memory. Its ranks launch a thousand collectives a second while they live.
type cluster struct {
	now      time.Time
	ranks    []*trace.File
	dead     map[string]bool // by process
	switches []trial.Switch
	outcomes map[int]trial.Outcome
	rolls    int
	// accepts, unless it is nil, says which ranks accept a switch.
	accepts func(rank *trace.File, number int) bool
}

func newCluster() (*cluster, *Controller) {
	w := &cluster{now: time.Now(), dead: map[string]bool{}, outcomes: map[int]trial.Outcome{}}
	return w, &Controller{Folder: w, Clock: w, Owner: "own", Patience: time.Minute}
}

// join makes a communicator of some processes. One whose name begins with x belongs to another command.
func (w *cluster) join(id string, processes ...string) (comm []*trace.File) {
	w.now = w.now.Add(time.Millisecond)
	for rank, process := range processes {
		file := &trace.File{
			Format:   3,
			Path:     process,
			HasTuner: true,
			Steering: &trace.Steering{},
			Written:  trace.HostTimeOf(w.now),
		}
		file.Number = uint64(len(w.Outline(process)))
		file.Description = trace.Description{
			CommID: id, Nodes: 1, Ranks: len(processes), Rank: rank, Process: process, Created: w.now, Owner: "own",
		}
		if process[0] == 'x' {
			file.Owner = "other"
		}
		w.ranks, comm = append(w.ranks, file), append(comm, file)
	}
	return comm
}

func (w *cluster) kill(processes ...string) {
	for _, process := range processes {
		w.dead[process] = true
	}
}

func (w *cluster) Now() time.Time { return w.now }

func (w *cluster) Sleep(_ context.Context, length time.Duration) error {
	w.now = w.now.Add(length)
	isStuck := map[string]bool{}
	for _, rank := range w.ranks {
		isStuck[rank.CommID] = isStuck[rank.CommID] || w.dead[rank.Process]
	}
	for _, rank := range w.ranks {
		if w.dead[rank.Process] || rank.HasEnded() {
			continue
		}
		if rank.Written = trace.HostTimeOf(w.now); !isStuck[rank.CommID] {
			rank.LaunchedGroups += uint64(length.Milliseconds())
			rank.Checkpoints = []trace.Checkpoint{{Groups: rank.LaunchedGroups, Time: rank.Written}}
		}
		if rank.Steering != nil {
			rank.Steering.Launched = rank.LaunchedGroups
		}
	}
	return nil
}

// watch lets some time pass, and returns the first trouble in it.
func (w *cluster) watch(c *Controller, length time.Duration) error {
	for end := w.now.Add(length); w.now.Before(end); {
		if err := cmp.Or(w.Sleep(context.Background(), 100*time.Millisecond), c.Look()); err != nil {
			return err
		}
	}
	return nil
}

func (w *cluster) Traces() (paths []string, _ error) {
	for _, own := range trace.ByProcess(w.ranks) {
		paths = append(paths, own[0].Path)
	}
	return paths, nil
}

func (w *cluster) Outline(path string) (files []*trace.File) {
	for _, rank := range w.ranks {
		if rank.Path == path {
			files = append(files, new(*rank))
		}
	}
	return files
}

func (w *cluster) Follow(string) Log     { return nil }
func (w *cluster) Refusal(string) string { return "" }

func (w *cluster) CallRoll() error {
	w.rolls++
	return nil
}

func (w *cluster) Propose(proposed trial.Switch) (number int, _ error) {
	w.switches = append(w.switches, proposed)
	number = len(w.switches)
	for _, rank := range w.ranks {
		isNamed := slices.ContainsFunc(proposed.Barriers[rank.Process],
			func(b trial.Barrier) bool { return b.Comm == rank.Number })
		if isNamed && !w.dead[rank.Process] && (w.accepts == nil || w.accepts(rank, number)) {
			rank.Steering.Accepted = number
		}
	}
	return number, nil
}

func (w *cluster) Outcome(number int) trial.Outcome { return w.outcomes[number] }

func (w *cluster) Decide(number int, wanted trial.Outcome) error {
	w.outcomes[number] = cmp.Or(w.outcomes[number], wanted)
	return nil
}

// runningPair returns a cluster whose controller holds a job of two processes.
func runningPair(t *testing.T) (*cluster, *Controller) {
	w, c := newCluster()
	w.join("world", "a", "b")
	require.NoError(t, w.watch(c, 10*time.Second))
	c.Hold(w.ranks[:1])
	return w, c
}

func processesOf(g *Generation) (names []string) {
	for _, own := range trace.ByProcess(g.Ranks) {
		names = append(names, own[0].Process)
	}
	slices.Sort(names)
	return names
}
