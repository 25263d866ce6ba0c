package steer

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/match"
)

var pairs = map[match.Comm]bool{{Nodes: 1, Ranks: 2}: true}

// pairOfRanks has launched a thousand collectives a second, for ten seconds.
func pairOfRanks() (files []*trace.File) {
	now := time.Now()
	for rank := range 2 {
		file := &trace.File{LaunchedGroups: 10_000, Written: trace.HostTimeOf(now)}
		file.Steering = &trace.Steering{Launched: 10_000}
		file.Description = trace.Description{
			CommID: "a", Nodes: 1, Ranks: 2, Rank: rank, Process: fmt.Sprint("a", rank),
			Created: now.Add(-10 * time.Second),
		}
		files = append(files, file)
	}
	return files
}

func TestAllRanksGetTheBarrierThatLiesAheadOfTheFastest(t *testing.T) {
	ranks := pairOfRanks()
	ranks[0].Steering.Launched, ranks[0].LaunchedGroups = 9000, 9000
	f := Forecast{Comms: []trace.Communicator{ranks}, Lead: time.Second, Step: time.Second, now: ranks[0].Written}
	barriers := f.barriers()
	assert.Equal(t, barriers["a0"], barriers["a1"])
	assert.InDelta(t, 12_000, barriers["a0"][0].At, 2)
	assert.InDelta(t, 3000.0/9000, f.Growth(ranks), 0.001, "the slowest rank has the furthest to go")
}

func TestASwitchNamesOnlyWholeCommunicatorsThatHaveRun(t *testing.T) {
	for name, c := range map[string]struct {
		edit     func(files []*trace.File) []*trace.File
		named    int
		obstacle string
	}{
		"whole":          {edit: func(files []*trace.File) []*trace.File { return files }, named: 1},
		"a rank is late": {edit: func(files []*trace.File) []*trace.File { return files[:1] }},
		"unused": {edit: func(files []*trace.File) []*trace.File {
			files[0].LaunchedGroups, files[1].LaunchedGroups = 0, 0
			return files
		}},
		"of another shape": {edit: func(files []*trace.File) []*trace.File {
			files[0].Nodes, files[1].Nodes = 2, 2
			return files
		}},
		"a rank is deaf": {obstacle: "do not all see", edit: func(files []*trace.File) []*trace.File {
			files[1].Steering = nil
			return files
		}},
		"two with one ID": {obstacle: "one ID", edit: func(files []*trace.File) []*trace.File {
			return append(files, pairOfRanks()...)
		}},
	} {
		comms, err := concerned(c.edit(pairOfRanks()), pairs)
		assert.Len(t, comms, c.named, name)
		if c.obstacle == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.obstacle, name)
		}
	}
}

// requestTo returns a request whose ranks accept whatever a function says.
func requestTo(t *testing.T, accepts func(rank, number int) bool) (*Pilot, Request) {
	plan := trial.Plan{Classes: []trial.Class{{Nodes: 1, Ranks: 2}}}
	p, err := NewPilot(t.TempDir(), trial.Plan{}, 0)
	require.NoError(t, err)
	return p, Request{Plan: plan, Ranks: func() ([]*trace.File, error) {
		files := pairOfRanks()
		for rank, file := range files {
			if accepts(rank, p.latest) {
				file.Steering.Accepted = p.latest
			}
		}
		return files, nil
	}}
}

func TestASwitchThatOneRankMissesIsAbortedAndProposedAgain(t *testing.T) {
	p, wanted := requestTo(t, func(rank, number int) bool { return rank == 0 || number > 1 })
	number, err := p.Switch(t.Context(), wanted)
	require.NoError(t, err)
	assert.Equal(t, 2, number)
	assert.Equal(t, []trial.Outcome{trial.Abort, trial.Commit}, []trial.Outcome{p.Outcome(1), p.Outcome(2)})
}

func TestARankThatNeverAcceptsIsAnObstacle(t *testing.T) {
	p, wanted := requestTo(t, func(rank, _ int) bool { return rank == 0 })
	_, err := p.Switch(t.Context(), wanted)
	require.ErrorAs(t, err, new(*Obstacle))
	assert.Equal(t, trial.Abort, p.Outcome(p.latest))
}

func TestASwitchThatCannotBeNotedIsAborted(t *testing.T) {
	p, wanted := requestTo(t, func(int, int) bool { return true })
	full := errors.New("the disk is full")
	wanted.BeforeCommit = func(int) error { return full }
	_, err := p.Switch(t.Context(), wanted)
	require.ErrorIs(t, err, full)
	assert.Equal(t, trial.Abort, p.Outcome(1))
}
