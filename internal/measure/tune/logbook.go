package tune

import (
	"cmp"
	"maps"
	"slices"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/steps"
	"gotuner/internal/text/safetext"
)

// Records are those of one launch, which may still be running. trace.Follower defines the methods.
type Records interface {
	Next() (timed []*trace.File, hasMore bool)
	Outlines() ([]*trace.File, error)
}

// OpenRecords follows the traces in a folder. Seats name the process to time, unless they are empty.
func OpenRecords(dir string, timed []trial.Seat) Records {
	follower := trace.Follow(dir)
	follower.Named = timed
	return follower
}

// A logbook reads a launch's records, and can go on later from where it stopped.
type logbook struct {
	blank   launchResult // all but what the records show
	records Records
	seen    *observation // nil in the observation

	// There are several leaders if the job was started more than once with the same variables.
	leaders  []*steps.Process
	stepLogs map[string]*stepLog // by process
	// hasStopped says that an observation holds all the calls that it has room for.
	hasStopped bool
	// keepsTrials says that an observation also holds calls that ran candidates.
	keepsTrials bool
}

// readOn reads what the timed processes have added.
func (b *logbook) readOn() {
	for hasMore := true; hasMore && !b.hasStopped; {
		var files []*trace.File
		files, hasMore = b.records.Next()
		b.leaders = steps.Leaders(files)
		for _, leader := range b.leaders {
			if b.blank.Phase == observing {
				b.forgetTrials(leader)
				b.hasStopped = b.hasStopped || countCalls(leader) > observeCapacity
			} else if countCalls(leader) > heldCalls || !hasMore {
				b.stepLogOf(leader).update(b.seen.stages()[b.blank.Stage].Pattern, b.seen)
			}
		}
	}
}

// forgetTrials lets an observation that joins a running job begin where its last candidate ran.
func (b *logbook) forgetTrials(leader *steps.Process) {
	var lastTried uint64
	for _, comm := range leader.Comms {
		for _, ask := range comm.Asks {
			if ask.Candidate != trial.BaselineCandidate && !b.keepsTrials {
				lastTried = max(lastTried, ask.Group+1)
			}
		}
	}
	for _, comm := range leader.Comms {
		comm.Forget(lastTried)
	}
}

func (b *logbook) stepLogOf(leader *steps.Process) *stepLog {
	if b.stepLogs[leader.ID()] == nil {
		b.stepLogs[leader.ID()] = &stepLog{proven: map[planned]bool{}, asked: map[planned]bool{}}
	}
	h := b.stepLogs[leader.ID()]
	h.process = leader
	return h
}

func (b *logbook) timedFiles() (files []*trace.File) {
	for _, leader := range b.leaders {
		files = append(files, leader.Comms...)
	}
	return files
}

// latestCall returns when the timed processes last called NCCL, or 0 if they have not.
func (b *logbook) latestCall() (latest trace.HostTime) {
	for _, file := range b.timedFiles() {
		if len(file.Ops) > 0 {
			latest = max(latest, file.Ops[len(file.Ops)-1].Noted)
		}
	}
	return latest
}

// hostPace returns how much of the host's time has lately passed for each unit of the GPU's, or 0 if that is unknown.
// It is about 1, except in a simulation.
func (b *logbook) hostPace() float64 {
	const leastSpan = 2 * recordLag
	var busiest []trace.Op
	for _, file := range b.timedFiles() {
		if len(file.Ops) > len(busiest) {
			busiest = file.Ops
		}
	}
	var first, last trace.Op
	for _, op := range busiest[len(busiest)/4:] {
		if op.IsTimed() {
			first, last = cmp.Or(first, op), op
		}
	}
	if last.Noted-first.Noted < trace.HostTime(leastSpan) {
		return 0
	}
	return float64(last.Noted-first.Noted) / float64(max(last.Start-first.Start, 1))
}

// glance returns the launch as the timed processes alone show it, as if all ranks agreed.
func (b *logbook) glance() *launchResult {
	l, _ := b.show(b.timedFiles(), evidence{})
	return l
}

// conclude returns the launch as far as the files of all ranks prove that they agree.
func (b *logbook) conclude(files []*trace.File, ending Ending) *launchResult {
	b.blank.Ending = ending
	// The job can have other processes that lead, and their calls are not the ones that were read.
	for _, file := range files {
		isRead := func(p *steps.Process) bool { return p.ID() == file.Process }
		file.Leads = file.Leads && (b.leaders == nil || slices.ContainsFunc(b.leaders, isRead))
	}
	proof := weighEvidence(files, b.blank.pin)
	l, shortfall := b.show(files, proof)
	l.conflict, l.outOfStep = proof.conflict, l.findOutOfStep(b.seen, files)
	switch ending.Kind {
	case Enough, OutOfTime, Interrupted:
		// We ended it, and what counts is covered. Records that come after may still be on their way.
	case Crashed, Hung:
		// The ranks stopped at different calls. But one that never reported may have run without the plan.
		l.shortfall = cmp.Or(proof.findSilence(), b.findLateLog())
		if !b.lacksOnlyLastMoments(proof) {
			l.shortfall = cmp.Or(l.shortfall, shortfall)
		}
	case Finished:
		l.shortfall = cmp.Or(proof.findSilence(), b.findLateLog(), proof.findUnevenEnd(), shortfall)
	default:
		l.shortfall = cmp.Or(proof.findSilence(), b.findLateLog(), shortfall)
	}
	return l
}

// lacksOnlyLastMoments reports whether a failure explains the calls without evidence: the ranks stopped near each
// other, or one died before it could record them.
func (b *logbook) lacksOnlyLastMoments(proof evidence) bool {
	for _, leader := range b.leaders {
		r := proof.shortest(leader.Created())
		if r.until == trace.Forever || stoppedTogether(r.comm) {
			continue
		}
		aliveUntil := max(b.latestCall(), oldestState(r.comm))
		isLongUnproven := func(op trace.Op) bool {
			return op.Noted >= r.until && op.Noted+trace.HostTime(endSlack) < aliveUntil
		}
		for _, file := range leader.Comms {
			if slices.ContainsFunc(file.Ops, isLongUnproven) {
				return false
			}
		}
	}
	return true
}

func (b *logbook) findLateLog() *problem {
	for _, file := range b.timedFiles() {
		if file.IsBehind && !b.hasStopped {
			return &problem{
				reason:    "A part of the records from " + safetext.Printable(file.Host) + " has not arrived.",
				nextStep:  "Check that the folder is shared and has room, and run the same command again.",
				mayResume: true,
			}
		}
	}
	return nil
}

// show also returns a problem if the evidence leaves out most of what a leader recorded.
func (b *logbook) show(files []*trace.File, proof evidence) (l *launchResult, shortfall *problem) {
	l = new(b.blank)
	l.hasTraces = len(files) > 0
	isFull := func(file *trace.File) bool { return file.Leads && file.IsFull }
	l.isFull = b.hasStopped || slices.ContainsFunc(b.timedFiles(), isFull)
	l.proven = map[candidate]bool{}
	for _, leader := range b.leaders {
		r := proof.shortest(leader.Created())
		r.until = max(r.until, l.Ending.ProvenUntil)
		var covered, recorded int
		if l.Phase == observing {
			l.leader, l.files = callsBefore(leader, r.until), files
			covered, recorded = countCalls(l.leader), countCalls(leader)
		} else {
			h := b.stepLogOf(leader)
			covered, recorded = len(h.stepsBefore(r.until)), len(h.steps)
			l.addStepLog(h, r.until, b.seen)
		}
		if 2*covered < recorded || countCalls(leader) == 0 && hasLaunched(r.comm) {
			shortfall = r.shortfall()
		}
	}
	return l, shortfall
}

func (l *launchResult) addStepLog(h *stepLog, until trace.HostTime, seen *observation) {
	covered, room := h.stepsBefore(until), len(h.steps)
	if l.Ending.Steps > 0 {
		room = min(room, l.Ending.Steps-l.allSteps)
	}
	l.addSteps(covered[:min(len(covered), room)])
	l.allSteps += room
	maps.Copy(l.proven, ofEntry(h.proven, l.entry))
	l.captures = seen.stages()[l.Stage].Pattern.CheckCaptures(h.process)
	l.isFull = l.isFull || h.isLost
	// Ranks that were started again within a launch have heard of no switch.
	if !l.isFull && l.Ending.Kind != Enough && (!l.Joins || h.hasRunUnder(l.entry)) {
		l.unfinished, l.due = h.unfinished(l.entry), h.due(l, seen)
	}
}

// callsBefore returns a process without the groups from the first on that it launched at a time or later.
func callsBefore(p *steps.Process, until trace.HostTime) *steps.Process {
	var firstLate []uint64
	isLate := func(op trace.Op) bool { return op.Noted >= until && !op.Replayed } // a replay has an old group
	for _, comm := range p.Comms {
		if late := slices.IndexFunc(comm.Ops, isLate); late >= 0 {
			firstLate = append(firstLate, comm.Ops[late].Group)
		}
	}
	if firstLate == nil {
		return p
	}
	early := &steps.Process{}
	for _, comm := range p.Comms {
		early.Comms = append(early.Comms, comm.Before(slices.Min(firstLate)))
	}
	return early
}
