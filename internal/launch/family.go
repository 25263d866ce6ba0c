package launch

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A process is the start of a line of /proc/PID/stat.
type process struct {
	pid, parent, group, session int
	state                       rune
	terminal                    int // 0 if it has none
}

func readProcess(pid int) (process, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return process{}, err
	}
	// The program's name stands in parentheses, and may hold any character.
	afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
	p := process{pid: pid}
	_, err = fmt.Sscanf(string(afterName), " %c %d %d %d %d", &p.state, &p.parent, &p.group, &p.session, &p.terminal)
	return p, err
}

// processesByParent lists this machine's processes.
func processesByParent() map[int][]process {
	children := map[int][]process{}
	entries, _ := os.ReadDir("/proc") // without it, only the launcher's own group is known
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if p, err := readProcess(pid); err == nil { // it may just have ended
			children[p.parent] = append(children[p.parent], p)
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
	for _, child := range processesByParent()[f.self.pid] {
		f.strangers[child.pid] = true
	}
	return f
}

// isHead reports whether a child of this process is the launcher, or an orphan of the launch.
func (f *family) isHead(child process) bool {
	return !f.strangers[child.pid] && child.group != f.self.group
}

// members usually leaves out an orphan in a session of its own. That is a daemon, such as ssh's shared connection,
// which is meant to stay.
func (f *family) members() (members []process) {
	children := processesByParent()
	for _, child := range children[f.self.pid] {
		if f.isHead(child) && (f.hasDaemons || child.session == f.self.session) {
			members = append(members, child)
		}
	}
	for i := 0; i < len(members); i++ {
		members = append(members, children[members[i].pid]...)
	}
	return members
}

// signal sends signals to the launcher's process group, and to each that has held a member.
func (f *family) signal(launcher int, signals ...syscall.Signal) {
	f.groups[launcher] = true
	for _, member := range f.members() {
		f.groups[member.group] = true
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
	isAlive := func(p process) bool { return p.state != 'Z' }
	for start := time.Now(); slices.ContainsFunc(f.members(), isAlive) && time.Since(start) < patience; {
		time.Sleep(firstPause)
	}
}

// reapOrphans lets the adopted processes vanish when they end. The launcher must have been waited for.
func (f *family) reapOrphans() {
	for _, child := range processesByParent()[f.self.pid] {
		if f.isHead(child) {
			go func() { _, _ = syscall.Wait4(child.pid, nil, 0, nil) }() // how it ended is of no interest
		}
	}
}
