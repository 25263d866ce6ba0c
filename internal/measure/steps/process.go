package steps

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"gotuner/internal/job/trace"
)

// A Process is the traces of one process, with one rank of each of its communicators.
type Process struct {
	Comms []*trace.File
}

// Leaders returns, oldest first, one process of each job that wrote some of the files: the one that saw most.
// Processes belong to one job if communicators connect them. Of equals, it takes the one with the lowest ranks.
// It needs only the files' descriptions and counts, so a caller may leave out their ops.
func Leaders(files []*trace.File) []*Process {
	jobs := connect(files)
	leaders := map[string]*Process{}
	for _, p := range processes(files) {
		job := jobs.root(p.Comms[0].Process)
		if leaders[job] == nil || compareViews(p, leaders[job]) > 0 {
			leaders[job] = p
		}
	}
	return slices.SortedFunc(maps.Values(leaders), func(a, b *Process) int {
		return cmp.Or(a.created().Compare(b.created()), cmp.Compare(a.Comms[0].Process, b.Comms[0].Process))
	})
}

// processes groups files by process, and keeps the lowest rank of each communicator, oldest communicator first.
func processes(files []*trace.File) map[string]*Process {
	type membership struct{ process, comm string }
	lowest := map[membership]*trace.File{}
	for _, file := range files {
		key := membership{file.Process, file.CommID}
		if lowest[key] == nil || file.Rank < lowest[key].Rank {
			lowest[key] = file
		}
	}
	byAge := func(a, b *trace.File) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.CommID, b.CommID))
	}
	all := map[string]*Process{}
	for _, file := range slices.SortedFunc(maps.Values(lowest), byAge) {
		if all[file.Process] == nil {
			all[file.Process] = &Process{}
		}
		all[file.Process].Comms = append(all[file.Process].Comms, file)
	}
	return all
}

func (p *Process) created() time.Time { return p.Comms[0].Created }

// hasLostOps reports whether a file had no room for its oldest ops.
func hasLostOps(comm *trace.File) bool {
	// The totals of a running job are read a moment after its count of ops.
	const readMeanwhile = 64
	ran := comm.OpsWithoutTotal
	for _, total := range comm.Totals {
		ran += total.Calls
	}
	return len(comm.Ops) > 0 && ran > uint64(len(comm.Ops))+readMeanwhile
}

// A view sums up how much of a job a process saw.
type view struct{ leadingOps, ops, rankSum int }

func (p *Process) view() (v view) {
	for _, comm := range p.Comms {
		ops := max(len(comm.Ops), int(comm.LaunchedGroups))
		if comm.Leads {
			v.leadingOps += ops
		}
		v.ops += ops
		v.rankSum += comm.Rank
	}
	return v
}

// compareViews is positive if a saw more. Files that lead count first, as only they are sure to hold a whole launch.
func compareViews(a, b *Process) int {
	viewA, viewB := a.view(), b.view()
	return cmp.Or(
		cmp.Compare(viewA.leadingOps, viewB.leadingOps),
		cmp.Compare(viewA.ops, viewB.ops),
		cmp.Compare(viewB.rankSum, viewA.rankSum),
		cmp.Compare(b.Comms[0].Process, a.Comms[0].Process))
}

// A forest maps a process to another of its job. One process of each job, its root, has no entry.
type forest map[string]string

func connect(files []*trace.File) forest {
	jobs := forest{}
	member := map[string]string{} // a process of each communicator
	for _, file := range files {
		other, known := member[file.CommID]
		if !known {
			member[file.CommID] = file.Process
			continue
		}
		mine, theirs := jobs.root(file.Process), jobs.root(other)
		if mine != theirs {
			jobs[mine] = theirs
		}
	}
	return jobs
}

func (f forest) root(process string) string {
	parent, hasParent := f[process]
	if !hasParent {
		return process
	}
	f[process] = f.root(parent)
	return f[process]
}
