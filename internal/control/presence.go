package control

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"

	"gotuner/internal/job/trace"
)

// A process that is killed says nothing, and the hosts' clocks differ. So a process counts as silent once it has left a
// roll call unanswered for a while, by the controller's own clock.
const (
	longestAnswer = 3 * time.Second
	// A silent process is read ever less often, but at least after this long.
	longestNeglect = time.Minute
)

// A presence is what is known of one process.
type presence struct {
	files  []*trace.File
	readAt time.Time
	// calledAt is the first roll call that it has not answered, if there is one.
	calledAt time.Time
	isSilent bool
}

func (c *Controller) callRoll() error {
	if err := c.Folder.CallRoll(); err != nil {
		return Lost(err)
	}
	now := c.Clock.Now()
	for _, p := range c.processes {
		if p.calledAt.IsZero() {
			p.calledAt = now
		}
	}
	return nil
}

func (c *Controller) readProcesses() error {
	paths, err := c.Folder.Traces()
	if err != nil {
		return err
	}
	earlier := c.processes
	c.processes = map[string]*presence{}
	for _, path := range paths {
		p := earlier[path]
		if p == nil {
			p = &presence{}
		}
		c.processes[path] = p
		if now := c.Clock.Now(); p.isDue(now) {
			p.update(c.Folder.Outline(path), now)
		}
	}
	return nil
}

func (p *presence) isDue(now time.Time) bool {
	if len(p.files) > 0 && p.files[0].HasExited && !p.files[0].IsBehind {
		return false
	}
	return !p.isSilent || now.Sub(p.readAt) >= min(now.Sub(p.calledAt)/4, longestNeglect)
}

func (p *presence) update(files []*trace.File, now time.Time) {
	if !slices.EqualFunc(files, p.files, func(a, b *trace.File) bool { return a.Written == b.Written }) {
		p.calledAt = time.Time{}
	}
	p.files, p.readAt = files, now
	p.isSilent = !p.calledAt.IsZero() &&
		now.Sub(p.calledAt) >= longestAnswer+leadPerRank*time.Duration(mostRanks(files))
}

func (c *Controller) allRanks() (files []*trace.File) {
	for _, path := range slices.Sorted(maps.Keys(c.processes)) {
		files = append(files, c.processes[path].files...)
	}
	return files
}

// isAlive reports whether a rank's communicator is open, in a process that answers.
func (c *Controller) isAlive(rank *trace.File) bool {
	return !rank.HasEnded() && !c.processes[rank.Path].isSilent
}

// FindRunning returns a rank of any owner that still writes its records, or nil. It can take a few seconds.
func (c *Controller) FindRunning(ctx context.Context) (*trace.File, error) {
	if err := c.look(); err != nil {
		return nil, err
	}
	here, _ := os.Hostname() // without it, no process is known to be gone
	longAgo := trace.HostTimeOf(c.Clock.Now().Add(-LongestLateness - longestNeglect))
	mayRun := func(rank *trace.File) bool {
		isGone := rank.Host == here && errors.Is(syscall.Kill(rank.PID, 0), syscall.ESRCH)
		return c.isAlive(rank) && rank.Written > longAgo && !isGone
	}

	if slices.ContainsFunc(c.allRanks(), mayRun) {
		if err := c.callRoll(); err != nil {
			return nil, err
		}
	}
	for {
		ranks := slices.DeleteFunc(c.allRanks(), not(mayRun))
		hasAnswered := func(rank *trace.File) bool { return c.processes[rank.Path].calledAt.IsZero() }
		if at := slices.IndexFunc(ranks, hasAnswered); at >= 0 {
			return ranks[at], nil
		}
		if len(ranks) == 0 {
			return nil, nil
		}
		if err := c.lookAgain(ctx); err != nil {
			return nil, err
		}
	}
}

func not[T any](test func(T) bool) func(T) bool { return func(value T) bool { return !test(value) } }

func mostRanks(files []*trace.File) (most int) {
	for _, file := range files {
		most = max(most, file.Ranks)
	}
	return most
}
