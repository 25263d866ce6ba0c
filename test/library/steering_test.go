package library_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/control"
	"gotuner/internal/control/desk"
	"gotuner/internal/job/trial"
	"gotuner/test/harness"
)

const (
	steeredRanks, mostSteeredComms = 3, 5
	// The delays are about as long as the lead that a switch gives the ranks, so that they decide its outcome.
	longestDelay = 200 * time.Millisecond
	// A test goes on until so many switches have had each outcome.
	switchesOfEachOutcome = 5
)

// A steeredJob has a process for each rank. Each sees the command's folder through a folder of its own.
type steeredJob struct {
	t     *testing.T
	dir   string
	hosts []*harness.Host
	comms int
}

func startSteeredJob(t *testing.T) *steeredJob {
	j := &steeredJob{t: t, dir: t.TempDir()}
	require.NoError(t, control.MakeFolder(j.dir))
	for range steeredRanks {
		h := steeredHost(t)
		records := filepath.Join(h.Dir, traceDir)
		require.NoError(t, os.Remove(records))
		require.NoError(t, os.Symlink(filepath.Join(j.dir, traceDir), records))
		j.hosts = append(j.hosts, h)
	}
	j.addCommunicator()
	j.addCommunicator()
	return j
}

func (j *steeredJob) addCommunicator() {
	for rank, h := range j.hosts {
		h.Do("comm-id %d", j.comms)
		h.Do("profiler-init %d 1 %d %d", j.comms, steeredRanks, rank)
		require.Equal(j.t, harness.Success, h.Init(j.comms, 1, steeredRanks))
	}
	j.comms++
}

func sleepAtRandom(random *rand.Rand, longest time.Duration) {
	time.Sleep(time.Duration(random.Int64N(int64(longest))))
}

// deliverLate lets a host see the command's files after delays, and at times not at all. Its links still meet those of
// the others, as they do on a file server.
func (j *steeredJob) deliverLate(ctx context.Context, h *harness.Host, random *rand.Rand) {
	shared, own := filepath.Join(j.dir, trial.SwitchesFolder), filepath.Join(h.Dir, trial.SwitchesFolder)
	for ctx.Err() == nil {
		latest, _ := os.ReadFile(filepath.Join(shared, trial.LatestName))
		switches, _ := filepath.Glob(filepath.Join(shared, "[0-9]*"))
		sleepAtRandom(random, longestDelay/2)
		assert.NoError(j.t, os.WriteFile(filepath.Join(own, trial.LatestName), latest, 0o666))
		if len(switches) > 0 && random.IntN(4) == 0 {
			for _, dir := range switches {
				_ = os.Remove(filepath.Join(own, filepath.Base(dir))) // it may not be there yet
			}
			sleepAtRandom(random, longestDelay)
		}
		for _, dir := range switches {
			_ = os.Symlink(dir, filepath.Join(own, filepath.Base(dir))) // it may be there already
		}
	}
}

func (j *steeredJob) stopRanksAtRandom(ctx context.Context, random *rand.Rand) {
	for ctx.Err() == nil {
		sleepAtRandom(random, 4*longestDelay)
		pid := pick(random, j.hosts).PID()
		assert.NoError(j.t, syscall.Kill(pid, syscall.SIGSTOP))
		sleepAtRandom(random, longestDelay)
		assert.NoError(j.t, syscall.Kill(pid, syscall.SIGCONT))
	}
}

// randomRequest has a plan that its channels tell from the others, and whose schedule shows whether the clocks agree.
func randomRequest(random *rand.Rand) control.Request {
	plan := twoCandidates()
	class := &plan.Classes[0]
	class.Nodes, class.Ranks, class.Schedule = 1, steeredRanks, nil
	class.Choices[0].Channels = uint8(1 + random.IntN(64))
	for range 20_000 {
		class.Schedule = append(class.Schedule, uint8(1+random.IntN(2)))
	}
	return control.Request{Place: func(targets []control.Target) (trial.Plan, error) {
		for i := range targets {
			targets[i].Clock = &everyTwoAllreduces
		}
		return plan, nil
	}}
}

// obeyUser lets a controller carry out an apply, and then a stop, for a while each.
func (j *steeredJob) obeyUser(ctx context.Context, c *control.Controller, random *rand.Rand) {
	job := desk.Job{TakesRules: true}
	rules := &desk.Rules{Lines: []string{fmt.Sprintf("allreduce,0,max,ring,ll128,%d,*,*", 1+random.IntN(64))}}
	for _, request := range []desk.Request{{Rules: rules}, {IsStop: true}} {
		request.ID = fmt.Sprint(random.Uint64())
		assert.NoError(j.t, request.Write(j.dir))
		c.Desk = desk.Open(j.dir, job, nil)
		limited, end := context.WithTimeout(ctx, time.Duration(random.IntN(30))*longestDelay)
		var user sync.WaitGroup
		user.Go(func() {
			_, _ = desk.AwaitAnswer(limited, j.dir, request.ID) // the controller may be ended first
			end()
		})
		err := c.KeepApplied(limited, io.Discard, func(desk.Request) bool { return false })
		assert.ErrorIs(j.t, err, limited.Err())
		user.Wait()
		c.Desk.Close("")
	}
}

// command switches from plan to plan, and at times as the user asks. It is often slow to commit, and at times dies just
// before.
func (j *steeredJob) command(ctx context.Context, random *rand.Rand) {
	for ctx.Err() == nil {
		c := &control.Controller{Folder: control.OpenFolder(j.dir), Clock: control.WallClock{}, Patience: time.Hour}
		if c.LookNow(); c.Workers() == nil {
			continue
		}
		if random.IntN(5) == 0 {
			j.obeyUser(ctx, c, random)
			continue
		}
		wanted := randomRequest(random)
		hasDied := false
		wanted.BeforeCommit = func(int) error {
			switch random.IntN(4) {
			case 0:
				hasDied = true
				runtime.Goexit()
			case 1:
				sleepAtRandom(random, 4*longestDelay)
			}
			return nil
		}
		var mortal sync.WaitGroup
		mortal.Go(func() {
			_, err := c.Switch(ctx, wanted)
			assert.True(j.t, err == nil || ctx.Err() != nil, err)
		})
		mortal.Wait()

		sleepAtRandom(random, 2*longestDelay)
		if hasDied {
			sleepAtRandom(random, 8*longestDelay)
		}
	}
}

// playRound has all ranks run some groups, each at its own pace, and returns their answers.
func (j *steeredJob) playRound(random *rand.Rand) (answers [steeredRanks][]string) {
	const groups = 20
	var comms []int
	for range groups {
		comms = append(comms, random.IntN(j.comms))
	}
	var ranks sync.WaitGroup
	for rank, h := range j.hosts {
		pause := time.Duration(random.IntN(3)) * time.Millisecond
		ranks.Go(func() {
			for _, comm := range comms {
				answers[rank] = append(answers[rank], askInGroup(h, comm, "ncclInt8"))
				time.Sleep(pause)
			}
		})
	}
	ranks.Wait()
	return answers
}

func (j *steeredJob) countAborts() (aborts int) {
	switches, _ := filepath.Glob(filepath.Join(j.dir, trial.SwitchesFolder, "[0-9]*")) // the pattern is valid
	for number := range switches {
		outcome, _ := os.ReadFile(filepath.Join(trial.SwitchDir(j.dir, number+1), trial.OutcomeName)) // it may be open
		if trial.Outcome(outcome) == trial.Abort {
			aborts++
		}
	}
	return aborts
}

func TestSteeredRanksAgree(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			j := startSteeredJob(t)
			stream := func(number int) *rand.Rand { return rand.New(rand.NewPCG(seed, uint64(number))) }
			ctx, stop := context.WithCancel(t.Context())
			var troubles sync.WaitGroup
			defer troubles.Wait()
			defer stop()
			for rank, h := range j.hosts {
				troubles.Go(func() { j.deliverLate(ctx, h, stream(rank)) })
			}
			troubles.Go(func() { j.stopRanksAtRandom(ctx, stream(steeredRanks)) })
			troubles.Go(func() { j.command(ctx, stream(steeredRanks+1)) })

			random, distinct := stream(steeredRanks+2), map[string]bool{}
			hasApplied := false
			for len(distinct) < 2+switchesOfEachOutcome || j.countAborts() < switchesOfEachOutcome || !hasApplied {
				if j.comms < mostSteeredComms && random.IntN(20) == 0 {
					j.addCommunicator()
				}
				answers := j.playRound(random)
				for rank := range answers {
					require.Equal(t, answers[0], answers[rank], "rank %d", rank)
				}
				for _, answer := range answers[0] {
					distinct[answer], hasApplied = true, hasApplied || strings.Contains(answer, "ring/ll128")
				}
			}
		})
	}
}
