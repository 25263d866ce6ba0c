package trace

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gotuner/internal/job/trial"
)

const (
	// mostFollowed bounds the processes that are followed. A job has one, once it has made its communicators. A folder
	// has several if a job was started in it more than once.
	mostFollowed = 4
	// callsAtATime bounds the memory that reading on takes.
	callsAtATime = 1 << 16
)

// A Follower reads the records of a launch under a plan while they are written. It reads each call once, and only the
// traces of the processes that are timed.
type Follower struct {
	// Named, unless it is empty, limits it to the processes whose first seats these are.
	Named []trial.Seat

	dir      string
	followed map[string]*reader // by path
}

// Follow returns a follower that has read nothing yet.
func Follow(dir string) *Follower { return &Follower{dir: dir} }

// Outlines reads the files of all ranks, without their calls. One that cannot be read is left out, like a late one.
func (f *Follower) Outlines() ([]*File, error) {
	files, _, err := ReadAll(f.dir, ReadOutline)
	return files, err
}

// Next returns the files of the timed processes with some more of their calls, and whether to ask again at once.
// The caller may drop the oldest calls with Forget. If no process is timed, it returns the files of any other.
func (f *Follower) Next() (files []*File, hasMore bool) {
	followed := map[string]*reader{}
	for _, path := range f.timedPaths() {
		r := cmp.Or(f.followed[path], &reader{path: path})
		followed[path] = r
		ownHasMore, _ := r.update(callsAtATime) // a trace that cannot be read has no files
		hasMore = hasMore || ownHasMore
		files = append(files, r.files...)
	}
	f.followed = followed
	return files, hasMore
}

func (f *Follower) timedPaths() []string {
	logs, _ := os.ReadDir(filepath.Join(f.dir, logsFolder)) // it may not have arrived
	var paths []string
	for _, log := range logs {
		paths = append(paths, filepath.Join(f.dir, strings.TrimSuffix(log.Name(), filepath.Ext(log.Name()))))
	}
	paths = slices.Compact(paths)
	switch {
	case len(paths) == 0:
		return f.pathsWithoutLogs()
	case len(paths) == 1 && f.Named == nil:
		return paths
	}
	return f.choose(paths)
}

// choose returns the traces whose processes have the lowest ranks, and of those the ones that have launched most.
// Each stage of a pipeline can have a process that leads, and every launch must be timed by the same one.
func (f *Follower) choose(paths []string) (chosen []string) {
	type contender struct {
		path            string
		ranks, launched int
	}
	var contenders []contender
	for _, path := range paths {
		files, _ := ReadOutline(path) // a trace that cannot be read has no files
		c := contender{path: path}
		var seats []trial.Seat
		for _, file := range files {
			seats = append(seats, file.Seat())
			if file.Leads {
				c.ranks += file.Rank
				c.launched += int(file.LaunchedGroups)
			}
		}
		if MayBe(f.Named, seats) && slices.ContainsFunc(files, func(file *File) bool { return file.Leads }) {
			contenders = append(contenders, c)
		}
	}
	slices.SortStableFunc(contenders, func(a, b contender) int {
		return cmp.Or(a.ranks-b.ranks, b.launched-a.launched)
	})
	for _, c := range contenders[:min(len(contenders), mostFollowed)] {
		if c.ranks == contenders[0].ranks {
			chosen = append(chosen, c.path)
		}
	}
	return chosen
}

// pathsWithoutLogs returns any one trace, which shows whether the job runs. Version 1 has the calls in its main files,
// so there it returns all files of the processes that lead.
func (f *Follower) pathsWithoutLogs() []string {
	paths, _ := List(f.dir) // Outlines reports the error
	if len(paths) == 0 {
		return nil
	}
	if first, _ := ReadOutline(paths[0]); len(first) == 0 || first[0].Format > 1 {
		return paths[:1]
	}
	files, _ := f.Outlines()
	leads := map[string]bool{}
	for _, file := range files {
		leads[file.Process] = leads[file.Process] || file.Leads
	}
	paths = nil
	for _, file := range files {
		if leads[file.Process] {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

// Forget drops the calls before a group.
func (f *File) Forget(before uint64) {
	isKept := func(op Op) bool { return op.Group >= before }
	f.Ops, f.Transfers = from(f.Ops, isKept), from(f.Transfers, isKept)
	f.Asks = from(f.Asks, func(ask Ask) bool { return ask.Group >= before })
}

// from moves a list's values from the first kept one on to its start, so that its memory serves again.
func from[T any](list []T, isKept func(T) bool) []T {
	first := slices.IndexFunc(list, isKept)
	if first < 0 {
		return list[:0]
	}
	return slices.Delete(list, 0, first)
}

// Before returns a copy of the file that has only the calls before a group. The two share their memory.
func (f *File) Before(group uint64) *File {
	isLate := func(op Op) bool { return op.Group >= group }
	early := *f
	early.Ops, early.Transfers = upTo(f.Ops, isLate), upTo(f.Transfers, isLate)
	early.Asks = upTo(f.Asks, func(ask Ask) bool { return ask.Group >= group })
	return &early
}

func upTo[T any](list []T, isLate func(T) bool) []T {
	if end := slices.IndexFunc(list, isLate); end >= 0 {
		return list[:end]
	}
	return list
}
