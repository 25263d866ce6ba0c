package tune

import (
	"math"
	"slices"

	"gotuner/internal/control"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/steps"
)

// observeCapacity holds the ops and asks of a dozen steps with 20,000 collectives in each.
const observeCapacity = 1 << 19

// A processLog follows the calls of one process that is timed.
type processLog struct {
	path   string
	source control.Log
	// firstComm is the number of its first communicator in this generation.
	firstComm uint64
	process   *steps.Process // nil until its trace has been read
	// steps is nil while the process is observed. It then holds all its calls, up to observeCapacity.
	steps *stepLog
	// observedSwitch is the switch under which the observed calls ran, or 0.
	observedSwitch int
}

// logOf returns the log of one of the workers' processes.
func (w *watcher) logOf(p *steps.Process) *processLog {
	path := p.Comms[0].Path
	if w.logs[path] == nil {
		w.logs[path] = &processLog{path: path, source: w.control.Folder.Follow(path), firstComm: p.Comms[0].Number}
	}
	return w.logs[path]
}

func (l *processLog) readOn() {
	for hasMore := true; hasMore && !l.isFull(); {
		var files []*trace.File
		if files, hasMore = l.source.Next(); files == nil {
			return
		}
		files = slices.DeleteFunc(slices.Clone(files), func(file *trace.File) bool {
			if file.Number < l.firstComm {
				file.Forget(math.MaxUint64)
			}
			return file.Number < l.firstComm
		})
		if files == nil {
			return
		}
		l.process = steps.Processes(files)[0]
		if l.steps == nil {
			l.forgetTrials()
		} else {
			l.steps.update(l.process)
		}
	}
}

// forgetTrials lets an observation of a job that was switched begin where the baseline holds again.
func (l *processLog) forgetTrials() {
	firstOwn, afterTrials := uint64(math.MaxUint64), uint64(0)
	for _, comm := range l.process.Comms {
		for i := range comm.Asks {
			ask := &comm.Asks[i]
			if ask.Switch >= l.observedSwitch {
				firstOwn = min(firstOwn, ask.Group)
			}
			if ask.Candidate != trial.StandingCandidate {
				afterTrials = max(afterTrials, ask.Group+1)
			}
		}
	}
	if l.observedSwitch > 0 {
		for _, comm := range l.process.Comms {
			comm.Forget(max(firstOwn, afterTrials))
		}
	}
}

func (l *processLog) isFull() bool {
	return l.steps == nil && l.process != nil && countCalls(l.process) > observeCapacity
}

func (l *processLog) isBehind() bool {
	return !l.isFull() && (l.process == nil || l.process.Comms[0].IsBehind)
}

func (l *processLog) gaps() int {
	if l.process == nil {
		return 0
	}
	return l.process.Comms[0].Gaps
}

// progress changes while the process gets on.
func (l *processLog) progress() (progress uint64) {
	if l.process == nil {
		return 0
	}
	for _, comm := range l.process.Comms {
		progress += comm.Progress + uint64(len(comm.Ops))
	}
	return progress
}

// latestCall returns when the process last called NCCL, or 0 if it has not.
func (l *processLog) latestCall() (latest trace.HostTime) {
	for _, comm := range l.process.Comms {
		if len(comm.Ops) > 0 {
			latest = max(latest, comm.Ops[len(comm.Ops)-1].Noted)
		}
	}
	return latest
}

// callsBefore returns a process without the groups from the first on that it launched at a time or later.
func callsBefore(p *steps.Process, until trace.HostTime) *steps.Process {
	firstLate := uint64(math.MaxUint64)
	isLate := func(op trace.Op) bool { return op.Noted >= until && !op.Replayed } // a replay has an old group
	for _, comm := range p.Comms {
		if late := slices.IndexFunc(comm.Ops, isLate); late >= 0 {
			firstLate = min(firstLate, comm.Ops[late].Group)
		}
	}
	early := &steps.Process{}
	for _, comm := range p.Comms {
		early.Comms = append(early.Comms, comm.Before(firstLate))
	}
	return early
}
