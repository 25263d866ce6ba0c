// Package lease lets one command of several, on any hosts, be in charge of a shared folder.
//
// flock holds only within a host on NFS and GPFS. But making a hard link fails everywhere if its name is taken. So the
// terms of a lease are numbered files, and whoever links the next number holds it. The holder keeps changing its file.
// The others take a file that stays as it is for that of a dead holder, which needs no common clock.
//
// A holder that was only stalled can thus lose its lease, and learns that late. Nothing that must be safe rests on it.
package lease

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	folderName    = "lease"
	formatVersion = 1
	wantedSuffix  = ".wanted"

	beatPause = 250 * time.Millisecond
	lookPause = 50 * time.Millisecond
)

// patience is for how long a holder may be silent.
var patience = 10 * time.Second

// A term is the contents of a lease's file.
type term struct {
	Version int    `json:"version"`
	Holder  string `json:"holder"`
	Process
	Beats      int    `json:"beats"`
	Note       string `json:"note,omitempty"`
	IsReleased bool   `json:"is_released,omitempty"`
	// Yields says that the holder gives way to any command that asks, by a file with wantedSuffix.
	Yields bool `json:"yields,omitempty"`
}

// A Process is one that holds a folder.
type Process struct {
	// PID holds only among processes with the same Place, which names a kernel and a namespace.
	Place string `json:"place"`
	PID   int    `json:"pid"`
}

// ThisProcess returns the caller's.
func ThisProcess() Process {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if cmp.Or(bootErr, err) != nil {
		return Process{rand.Text(), os.Getpid()}
	}
	return Process{fmt.Sprintf("%.36s %s", boot, namespace), os.Getpid()}
}

// IsGone reports whether it is known to have ended, which only a process in the same place can tell.
func (p Process) IsGone() bool {
	return p.Place == ThisProcess().Place && errors.Is(syscall.Kill(p.PID, 0), syscall.ESRCH)
}

func (t term) isOver() bool { return t.IsReleased || t.IsGone() }

func pathOf(dir string, number int) string {
	return filepath.Join(dir, folderName, strconv.Itoa(number))
}

// latestTerm returns 0 if there has been none. A term that cannot be read is the zero one.
func latestTerm(dir string) (number int, latest term) {
	entries, _ := os.ReadDir(filepath.Join(dir, folderName)) // a claim meets the cause
	for _, entry := range entries {
		if own, err := strconv.Atoi(entry.Name()); err == nil {
			number = max(number, own)
		}
	}
	return number, readTerm(dir, number)
}

func readTerm(dir string, number int) (t term) {
	text, _ := os.ReadFile(pathOf(dir, number))
	// The file is overwritten in place, so the rest of a longer term can follow.
	_ = json.NewDecoder(bytes.NewReader(text)).Decode(&t)
	return t
}

func (t term) writeTo(path string, flags int) error {
	text, _ := json.Marshal(t) // plain fields cannot fail
	file, err := os.OpenFile(path, os.O_WRONLY|flags, 0o666)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%s\n", text)
	return cmp.Or(err, file.Sync(), file.Close())
}

// awaitSign returns a term once it has shown that its holder lives, or else that it is over.
func awaitSign(dir string) (number int, latest term, isAlive bool) {
	number, earlier := latestTerm(dir)
	for since := time.Now(); number > 0 && !earlier.isOver() && time.Since(since) < patience; time.Sleep(lookPause) {
		later, now := latestTerm(dir)
		if later == number && now.Beats > earlier.Beats && earlier.Holder != "" {
			return number, now, true
		}
		if later != number || now.Beats > earlier.Beats || now.IsReleased {
			number, earlier, since = later, now, time.Now()
		}
	}
	return number, earlier, false
}

// A Lease is the charge of a folder.
type Lease struct {
	dir    string
	number int
	held   context.Context
	end    func()

	mutex sync.Mutex
	term
}

// Contend returns the lease of a folder that exists, or else nil and the note of the command that holds it.
// A lease that yields ends as soon as another command contends for it.
func Contend(dir string, yields bool) (held *Lease, note string, err error) {
	if err := os.Mkdir(filepath.Join(dir, folderName), 0o777); err != nil && !errors.Is(err, os.ErrExist) {
		return nil, "", err
	}
	for {
		number, latest, isAlive := awaitSign(dir)
		switch {
		case isAlive && !latest.Yields:
			return nil, latest.Note, nil
		case isAlive:
			err = os.WriteFile(pathOf(dir, number)+wantedSuffix, nil, 0o666)
		default:
			held, err = claim(dir, number+1, yields)
		}
		if held != nil || err != nil {
			return held, "", err
		}
	}
}

// claim returns nil if another command was faster.
func claim(dir string, number int, yields bool) (*Lease, error) {
	own := term{Version: formatVersion, Holder: rand.Text(), Process: ThisProcess(), Beats: 1}
	own.Yields = yields
	draft := filepath.Join(dir, folderName, "draft-"+own.Holder)
	defer os.Remove(draft) //nolint:errcheck // a leftover does no harm
	if err := own.writeTo(draft, os.O_CREATE); err != nil {
		return nil, err
	}
	// NFS can repeat the request, and then reports that the name is taken.
	err := os.Link(draft, pathOf(dir, number))
	if readTerm(dir, number).Holder != own.Holder {
		if errors.Is(err, os.ErrExist) {
			err = nil
		}
		return nil, err
	}
	l := &Lease{dir: dir, number: number, term: own}
	l.held, l.end = context.WithCancel(context.Background())
	go l.keep()
	return l, nil
}

// keep beats until the lease is released, also while its holder winds up.
func (l *Lease) keep() {
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	for {
		time.Sleep(beatPause)
		if !l.update(func(*term) {}) {
			return
		}
		if exists(pathOf(l.dir, l.number+1)) || exists(pathOf(l.dir, l.number)+wantedSuffix) {
			l.end()
		}
	}
}

// update returns false if the lease was released before.
func (l *Lease) update(change func(*term)) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.IsReleased {
		return false
	}
	change(&l.term)
	l.Beats++
	_ = l.writeTo(pathOf(l.dir, l.number), 0) // the next beat tries again
	return true
}

// Context ends when the lease does.
func (l *Lease) Context() context.Context { return l.held }

// Publish gives the other commands a note.
func (l *Lease) Publish(note string) { l.update(func(t *term) { t.Note = note }) }

// Release spares the next command its wait.
func (l *Lease) Release() {
	l.update(func(t *term) { t.IsReleased = true })
	l.end()
}
