package trace

import "slices"

// ByProcess sorts files into lists of one process each, and keeps their order.
func ByProcess(files []*File) [][]*File {
	return groupBy(files, func(file *File) string { return file.Process })
}

// Outermost returns a process's file of its largest communicator, whose ranks are most likely the job's own numbers.
func Outermost(ofProcess []*File) *File {
	return slices.MaxFunc(ofProcess, func(a, b *File) int { return a.Ranks - b.Ranks })
}

// Jobs sorts files into lists of the processes that communicators connect.
func Jobs(files []*File) [][]*File {
	jobs := forest{}
	for _, comm := range Communicators(files) {
		for _, file := range comm[1:] {
			if mine, theirs := jobs.root(file.Process), jobs.root(comm[0].Process); mine != theirs {
				jobs[mine] = theirs
			}
		}
	}
	return groupBy(files, func(file *File) string { return jobs.root(file.Process) })
}

// groupBy returns the lists in the order of their first files.
func groupBy[Key comparable](files []*File, keyOf func(*File) Key) (lists [][]*File) {
	indexes := map[Key]int{}
	for _, file := range files {
		key := keyOf(file)
		index, isKnown := indexes[key]
		if !isKnown {
			index, indexes[key] = len(lists), len(lists)
			lists = append(lists, nil)
		}
		lists[index] = append(lists[index], file)
	}
	return lists
}

// A forest maps a process to another of its job. One process of each job, its root, has no entry.
type forest map[string]string

func (f forest) root(process string) string {
	parent, hasParent := f[process]
	if !hasParent {
		return process
	}
	f[process] = f.root(parent)
	return f[process]
}
