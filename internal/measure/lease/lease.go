// Package lease lets one command of several, on any hosts, be in charge of a shared folder.
//
// flock holds only within a host on NFS and GPFS. But making a hard link fails everywhere if its name is taken. So the
// terms of a lease are numbered files, and whoever links the next number holds it. The holder keeps changing its file.
// The others take a file that stays as it is for that of a dead holder, which needs no common clock.
//
// A holder that was only stalled can thus lose its lease, and learns that late. Nothing that must be safe rests on it.
package lease

import (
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

	beatPause = 500 * time.Millisecond
	lookPause = 50 * time.Millisecond
	// A term's file is overwritten in place, and so always has this length.
	termBytes = 512
)

// patience is for how long a holder may be silent.
var patience = 10 * time.Second

// A term is the contents of a lease's file.
type term struct {
	Version int    `json:"version"`
	Holder  string `json:"holder"`
	// PID holds only among processes with the same Place, which names a kernel and a namespace.
	Place string `json:"place"`
	PID   int    `json:"pid"`

	Beats      int    `json:"beats"`
	Note       string `json:"note,omitempty"`
	IsReleased bool   `json:"is_released,omitempty"`
}

func placeOfThisProcess() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if cmp.Or(bootErr, err) != nil {
		return rand.Text()
	}
	return fmt.Sprintf("%.36s %s", boot, namespace)
}

func (t term) isOver() bool {
	return t.IsReleased || t.Place == placeOfThisProcess() && errors.Is(syscall.Kill(t.PID, 0), syscall.ESRCH)
}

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
	_ = json.Unmarshal(text, &t)
	return t
}

func (t term) writeTo(path string, flags int) error {
	text, _ := json.Marshal(t) // plain fields cannot fail
	file, err := os.OpenFile(path, os.O_WRONLY|flags, 0o666)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%-*s\n", termBytes-1, text)
	return cmp.Or(err, file.Sync(), file.Close())
}

// awaitSign returns a term once it has shown that its holder lives and has what is wanted, or else that it is over.
func awaitSign(dir string, isWanted func(term) bool) (number int, latest term, isAlive bool) {
	number, earlier := latestTerm(dir)
	for since := time.Now(); number > 0 && !earlier.isOver() && time.Since(since) < patience; time.Sleep(lookPause) {
		later, now := latestTerm(dir)
		if later == number && now.Beats > earlier.Beats && earlier.Holder != "" && isWanted(now) {
			return number, now, true
		}
		if later != number || now.Beats > earlier.Beats || now.IsReleased {
			number, earlier, since = later, now, time.Now()
		}
	}
	return number, earlier, false
}

// IsHeld reports whether a command that lives is in charge of a folder.
func IsHeld(dir string) bool {
	_, _, isAlive := awaitSign(dir, func(term) bool { return true })
	return isAlive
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

// Contend returns the lease of a folder, or else nil and the note of the command that holds it.
func Contend(dir string) (held *Lease, note string, err error) {
	if err := os.MkdirAll(filepath.Join(dir, folderName), 0o777); err != nil {
		return nil, "", err
	}
	for {
		number, latest, isAlive := awaitSign(dir, func(t term) bool { return t.Note != "" })
		if isAlive {
			return nil, latest.Note, nil
		}
		if held, err := claim(dir, number+1); held != nil || err != nil {
			return held, "", err
		}
	}
}

// claim returns nil if another command was faster.
func claim(dir string, number int) (*Lease, error) {
	own := term{Version: formatVersion, Holder: rand.Text(), Place: placeOfThisProcess(), PID: os.Getpid(), Beats: 1}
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

func (l *Lease) keep() {
	for l.held.Err() == nil {
		time.Sleep(beatPause)
		l.update(func(*term) {})
		if _, err := os.Stat(pathOf(l.dir, l.number+1)); err == nil {
			l.end()
		}
	}
}

func (l *Lease) update(change func(*term)) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.IsReleased {
		return
	}
	change(&l.term)
	l.Beats++
	_ = l.writeTo(pathOf(l.dir, l.number), 0) // the next beat tries again
}

// Context ends when the lease does.
func (l *Lease) Context() context.Context { return l.held }

// Publish gives the other commands the short note for which they wait.
func (l *Lease) Publish(note string) { l.update(func(t *term) { t.Note = note }) }

// Release spares the next command its wait.
func (l *Lease) Release() {
	l.update(func(t *term) { t.IsReleased = true })
	l.end()
}
