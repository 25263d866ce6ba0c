package launch

import (
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// A process is what /proc says of one.
type process = procfs.ProcStat

const zombieState, stoppedState = "Z", "T"

func readProcess(pid int) (process, error) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return process{}, err
	}
	return p.Stat()
}

// processesByParent lists this machine's processes.
func processesByParent() map[int][]process {
	children := map[int][]process{}
	all, _ := procfs.AllProcs() // without /proc, only the launcher's own group is known
	for _, p := range all {
		if stat, err := p.Stat(); err == nil { // it may just have ended
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	return children
}

// A family is the processes that one launch started on this machine. A process group cannot hold them, because
// timeout, mpirun and torchrun all make groups of their own.
type family struct {
	self      process
	strangers map[int]bool // the children that this process had before the launch
	groups    map[int]bool // every process group in which a member was seen
	// hasDaemons says that a process is a member even in a session of its own.
	hasDaemons bool
}

// newFamily must come before the launch. It makes this process adopt orphans, so that they can still be found.
func newFamily(hasDaemons bool) *family {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // Linux has had it since 3.4
	f := &family{strangers: map[int]bool{}, groups: map[int]bool{}, hasDaemons: hasDaemons}
	f.self, _ = readProcess(os.Getpid()) // without /proc there are no members either
	for _, child := range processesByParent()[f.self.PID] {
		f.strangers[child.PID] = true
	}
	return f
}

// isHead reports whether a child of this process is the launcher, or an orphan of the launch.
func (f *family) isHead(child process) bool {
	return !f.strangers[child.PID] && child.PGRP != f.self.PGRP
}

// members usually leaves out an orphan in a session of its own. That is a daemon, such as ssh's shared connection,
// which is meant to stay.
func (f *family) members() (members []process) {
	children := processesByParent()
	for _, child := range children[f.self.PID] {
		if f.isHead(child) && (f.hasDaemons || child.Session == f.self.Session) {
			members = append(members, child)
		}
	}
	for i := 0; i < len(members); i++ {
		members = append(members, children[members[i].PID]...)
	}
	return members
}

// signal sends signals to the launcher's process group, and to each that has held a member.
func (f *family) signal(launcher int, signals ...syscall.Signal) {
	f.groups[launcher] = true
	for _, member := range f.members() {
		f.groups[member.PGRP] = true
	}
	for group := range f.groups {
		for _, signal := range signals {
			_ = syscall.Kill(-group, signal) // fails if the group is already empty
		}
	}
}

// end kills the members. A server is first asked to end, and is waited for, because it must have freed its GPUs and its
// port before the next launch.
func (f *family) end(launcher int) {
	if f.hasDaemons {
		f.signalUntilGone(launcher, syscall.SIGTERM, gracePeriod)
		f.signalUntilGone(launcher, syscall.SIGKILL, longestDeath)
	}
	f.signal(launcher, syscall.SIGKILL)
}

func (f *family) signalUntilGone(launcher int, signal syscall.Signal, patience time.Duration) {
	f.signal(launcher, signal, syscall.SIGCONT)
	isAlive := func(p process) bool { return p.State != zombieState }
	for start := time.Now(); slices.ContainsFunc(f.members(), isAlive) && time.Since(start) < patience; {
		time.Sleep(firstPause)
	}
}

// reapOrphans lets the adopted processes vanish when they end. The launcher must have been waited for.
func (f *family) reapOrphans() {
	for _, child := range processesByParent()[f.self.PID] {
		if f.isHead(child) {
			go func() { _, _ = syscall.Wait4(child.PID, nil, 0, nil) }() // how it ended is of no interest
		}
	}
}
