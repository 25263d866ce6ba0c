package control

import (
	"cmp"
	"slices"
	"time"

	"gotuner/internal/control/desk"
	"gotuner/internal/job/trace"
	"gotuner/internal/lists"
)

// A Generation is processes that their communicators connect, and of which the controller's own command started one.
// A launcher that restarts its workers makes a new generation. Another job in the same folder is never one.
type Generation struct {
	// Ranks are as of the controller's last look.
	Ranks []*trace.File
	// IsOver says that its ranks have all ended. WasReplaced says that they fell silent, and others were started.
	IsOver, WasReplaced bool

	// anchor is the rank by which it is known again, once it is held.
	anchor       *rankID
	evidence     *Evidence
	pin          string
	wholeAt      time.Time // when it last lacked no rank
	wasMentioned bool
	// barriers are those of the latest switch that was committed.
	barriers map[rankID]uint64
}

// A rankID names one process's side of one communicator.
type rankID struct {
	process string
	comm    uint64
}

func idOf(rank *trace.File) rankID { return rankID{rank.Process, rank.Number} }

// Workers returns the present generation, or nil. Until that is held, each look takes the busiest.
func (c *Controller) Workers() *Generation { return c.workers }

// Hold keeps to the present generation for as long as the busiest of some of its ranks lasts.
func (c *Controller) Hold(ranks []*trace.File) {
	c.workers.anchor = new(idOf(slices.MaxFunc(ranks, byLaunches)))
}

func byLaunches(a, b *trace.File) int { return cmp.Compare(a.LaunchedGroups, b.LaunchedGroups) }

// Release lets the controller go on to the next generation.
func (c *Controller) Release() {
	if c.workers == nil {
		return
	}
	if c.released == nil {
		c.released = map[rankID]bool{}
	}
	for _, rank := range c.workers.Ranks {
		c.released[idOf(rank)] = true
	}
	c.workers = nil
	c.Desk.NoteInForce(desk.Rules{})
}

func (c *Controller) findWorkers() {
	jobs := trace.Jobs(c.withoutReplaced(c.ownRanks()))
	g := c.workers
	if g != nil && g.anchor != nil {
		if !g.WasReplaced {
			c.follow(g, jobs)
		}
		return
	}

	jobs = slices.DeleteFunc(jobs, not(c.isOwn))
	if len(jobs) == 0 {
		return
	}
	if g == nil {
		g = &Generation{pin: c.Pin, wholeAt: c.Clock.Now()}
		c.workers = g
	}
	g.Ranks, g.evidence = slices.MaxFunc(jobs, c.compareActivity), nil
	g.IsOver = !slices.ContainsFunc(g.Ranks, not((*trace.File).HasEnded))
}

// follow updates a generation that is held. If that was replaced, it keeps the last that was seen of its ranks.
func (c *Controller) follow(g *Generation, jobs [][]*trace.File) {
	isAnchor := func(rank *trace.File) bool { return idOf(rank) == *g.anchor }
	for _, ranks := range jobs {
		if at := slices.IndexFunc(ranks, isAnchor); at >= 0 {
			g.Ranks, g.evidence = ranks, nil
			isOfAnchor := func(rank *trace.File) bool { return rank.CommID == ranks[at].CommID }
			g.IsOver = !slices.ContainsFunc(ranks,
				func(rank *trace.File) bool { return isOfAnchor(rank) && !rank.HasEnded() })
			return
		}
	}
	// A record that cannot be read for the moment ends nothing.
	if all := c.allRanks(); slices.ContainsFunc(all, isAnchor) {
		wasMember := map[rankID]bool{}
		for _, rank := range g.Ranks {
			wasMember[idOf(rank)] = true
		}
		g.Ranks = slices.DeleteFunc(all, func(rank *trace.File) bool { return !wasMember[idOf(rank)] })
		g.IsOver, g.WasReplaced, g.evidence = true, true, nil
	}
}

func (c *Controller) isOwn(ranks []*trace.File) bool {
	return slices.ContainsFunc(ranks, func(rank *trace.File) bool { return rank.Owner == c.Owner })
}

// ownRanks returns all that is connected to the owner's processes.
func (c *Controller) ownRanks() []*trace.File {
	return slices.Concat(slices.DeleteFunc(trace.Jobs(c.allRanks()), not(c.isOwn))...)
}

// withoutReplaced leaves out the ranks that were gone before the newest running process began, or are done with.
// It also leaves out what a surviving process has left open of their communicators.
func (c *Controller) withoutReplaced(files []*trace.File) []*trace.File {
	var newestStart trace.HostTime
	for _, own := range trace.ByProcess(files) {
		if slices.ContainsFunc(own, not((*trace.File).HasEnded)) {
			newestStart = max(newestStart, trace.HostTimeOf(own[0].Created))
		}
	}
	isReplaced := func(rank *trace.File) bool {
		return !c.isAlive(rank) && (lastHeard(rank) < newestStart || c.released[idOf(rank)])
	}
	isInUse := func(rank *trace.File) bool { return lastLaunch(rank) >= newestStart }

	isLeftOut := map[*trace.File]bool{}
	for _, namesakes := range trace.Namesakes(files) {
		isAbandoned := slices.ContainsFunc(namesakes, isReplaced) && !slices.ContainsFunc(namesakes, isInUse)
		for _, rank := range namesakes {
			isLeftOut[rank] = isAbandoned || isReplaced(rank)
		}
	}
	return slices.DeleteFunc(files, func(rank *trace.File) bool { return isLeftOut[rank] })
}

// compareActivity puts living ranks above all others, and then goes by how much they have launched.
func (c *Controller) compareActivity(a, b []*trace.File) int {
	activity := func(ranks []*trace.File) (alive int, groups uint64) {
		for _, rank := range ranks {
			if groups += rank.LaunchedGroups; c.isAlive(rank) {
				alive = 1
			}
		}
		return alive, groups
	}
	aliveA, groupsA := activity(a)
	aliveB, groupsB := activity(b)
	return cmp.Or(aliveA-aliveB, cmp.Compare(groupsA, groupsB))
}

// Evidence returns how far its ranks are shown to agree.
func (g *Generation) Evidence() *Evidence {
	if g.evidence == nil {
		g.evidence = Weigh(g.Ranks, g.pin)
	}
	return g.evidence
}

// WasSwitched reports whether any controller may have changed its rules.
func (g *Generation) WasSwitched() bool {
	return slices.ContainsFunc(g.Ranks,
		func(rank *trace.File) bool { return rank.Steering != nil && rank.Steering.Accepted > 0 })
}

// HasNewCommunicators reports whether it has some that the latest switch did not name.
func (g *Generation) HasNewCommunicators() bool {
	return slices.ContainsFunc(g.Evidence().openComms(), func(comm trace.Communicator) bool {
		_, wasNamed := g.barriers[idOf(comm[0])]
		return !wasNamed
	})
}

func (g *Generation) owners() (owners []string) {
	for _, rank := range g.Ranks {
		owners = append(owners, rank.Owner)
	}
	return lists.Distinct(owners)
}

// JobOf returns the records of all that a process was ever connected to.
func JobOf(folder Folder, process string) []*trace.File {
	paths, _ := folder.Traces() // a folder that cannot be read has no job
	var files []*trace.File
	for _, path := range paths {
		files = append(files, folder.Outline(path)...)
	}
	for _, ranks := range trace.Jobs(files) {
		if slices.ContainsFunc(ranks, func(rank *trace.File) bool { return rank.Process == process }) {
			return ranks
		}
	}
	return nil
}
