package steps

import (
	"cmp"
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
	var leaders []*Process
	for _, job := range trace.Jobs(files) {
		leaders = append(leaders, slices.MaxFunc(Processes(job), compareViews))
	}
	return slices.SortedFunc(slices.Values(leaders), func(a, b *Process) int {
		return cmp.Or(a.Created().Compare(b.Created()), cmp.Compare(a.ID(), b.ID()))
	})
}

// Processes groups files by process, and keeps the lowest rank of each communicator, oldest communicator first.
func Processes(files []*trace.File) (all []*Process) {
	for _, own := range trace.ByProcess(files) {
		p := &Process{}
		for _, comm := range trace.Communicators(own) {
			p.Comms = append(p.Comms, comm[0])
		}
		slices.SortStableFunc(p.Comms, func(a, b *trace.File) int {
			return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.CommID, b.CommID))
		})
		all = append(all, p)
	}
	return all
}

// ID tells a process from any other.
func (p *Process) ID() string { return p.Comms[0].Process }

// Captured returns how many collectives the process captured in CUDA graphs whose replays it cannot see, and their
// bytes.
func (p *Process) Captured() (calls, bytes uint64) {
	for _, comm := range p.Comms {
		if comm.HasOwnClock {
			calls += comm.CapturedCalls
			bytes += comm.CapturedBytes
		}
	}
	return calls, bytes
}

// Created returns when the process joined its first communicator.
func (p *Process) Created() time.Time { return p.Comms[0].Created }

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
		cmp.Compare(b.ID(), a.ID()))
}
