package control

import (
	"cmp"
	"fmt"
	"slices"

	"gotuner/internal/job/trace"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// maxRanksNamed keeps a message about a large job readable.
const maxRanksNamed = 16

// Ranks that switch candidates must have launched the same collectives in the same groups. Each rank's record has
// hashes of what it launched, at some counts of groups. A difference at any count is a conflict. Equal hashes prove
// agreement only up to the last count that all ranks hold, so each communicator's evidence reaches up to a time.

// Evidence is what the records of some ranks show.
type Evidence struct {
	// Conflict is nil unless they show that the ranks differ.
	Conflict *Trouble
	proofs   []proof
	// hasNamesakes says that several open communicators have one ID and shape.
	hasNamesakes bool
}

// A proof is how far the ranks of a communicator are shown to agree.
type proof struct {
	comm  trace.Communicator
	until trace.HostTime
	// doubt is a conflict that later records may clear up. While it lasts, until is 0, so nothing is proven.
	doubt *Trouble
}

// Weigh compares the records of ranks that are to have started under the rules of a fingerprint.
func Weigh(files []*trace.File, pin string) *Evidence {
	e := &Evidence{}
	lists := trace.Namesakes(files)
	// The largest communicator comes first, because its ranks are most likely the job's own numbers.
	slices.SortStableFunc(lists, func(a, b []*trace.File) int { return b[0].Ranks - a[0].Ranks })
	mayBeMispaired := sharesIDs(lists)
	for _, namesakes := range lists {
		comms, conflict := pairAndCompare(namesakes)
		if conflict != nil && mayBeMispaired {
			e.proofs = append(e.proofs, proof{comm: comms[0], doubt: conflict})
			conflict = nil
		} else {
			for _, comm := range comms {
				e.proofs = append(e.proofs, proof{comm: comm, until: provenUntil(comm)})
			}
		}
		e.Conflict = cmp.Or(e.Conflict, checkTuners(namesakes, pin), checkEvents(namesakes), conflict)
		e.hasNamesakes = e.hasNamesakes || len(trace.Pair(slices.DeleteFunc(namesakes, (*trace.File).HasEnded))) > 1
	}
	return e
}

// sharesIDs reports whether communicators of different shapes have one ID, as under NCCL_COMM_ID. Until all records
// have come, ranks of different communicators can then pass for those of one.
func sharesIDs(lists [][]*trace.File) bool {
	ids := map[string]bool{}
	for _, namesakes := range lists {
		ids[namesakes[0].CommID] = true
	}
	return len(ids) < len(lists)
}

func (e *Evidence) shortest() proof {
	shortest := proof{until: trace.Forever}
	for _, p := range e.proofs {
		if p.until < shortest.until {
			shortest = p
		}
	}
	return shortest
}

// Until returns the time up to which all communicators are proven to agree.
func (e *Evidence) Until() trace.HostTime { return e.shortest().until }

// Shortfall says which ranks keep the evidence from reaching further. It returns nil if none does.
func (e *Evidence) Shortfall() *Trouble { return cmp.Or(e.MissingRanks(), e.shortest().shortfall()) }

// MissingRanks names those that have no record, of a communicator that has run. It returns nil if there are none.
func (e *Evidence) MissingRanks() *Trouble {
	for _, p := range e.proofs {
		if hasLaunched(p.comm) && missingRanks(p.comm) != nil {
			return p.shortfall()
		}
	}
	return nil
}

// UnevenEnd says so if all ranks of a communicator have left it, after different numbers of groups.
func (e *Evidence) UnevenEnd() *Trouble {
	for _, p := range e.proofs {
		if !slices.ContainsFunc(p.comm, not((*trace.File).HasEnded)) && !isLevel(p.comm) {
			return p.shortfall()
		}
	}
	return nil
}

// openComms returns those of which every rank is there, and has not left.
func (e *Evidence) openComms() (comms []trace.Communicator) {
	for _, p := range e.proofs {
		if missingRanks(p.comm) == nil && !slices.ContainsFunc(p.comm, (*trace.File).HasEnded) {
			comms = append(comms, p.comm)
		}
	}
	return comms
}

func isLevel(comm trace.Communicator) bool {
	return slices.MinFunc(comm, byProgress).LaunchedGroups == slices.MaxFunc(comm, byProgress).LaunchedGroups
}

func byProgress(a, b *trace.File) int {
	return cmp.Or(cmp.Compare(a.LaunchedGroups, b.LaunchedGroups), cmp.Compare(a.Written, b.Written))
}

func oldestState(comm trace.Communicator) trace.HostTime {
	oldest := trace.Forever
	for _, file := range comm {
		oldest = min(oldest, file.Written)
	}
	return oldest
}

// lastHeard returns the latest time at which a rank is known to have lived.
func lastHeard(file *trace.File) trace.HostTime {
	if !file.HasEnded() {
		return file.Written
	}
	return lastLaunch(file)
}

// lastLaunch returns when a rank last launched a collective, or else when it joined its communicator.
func lastLaunch(file *trace.File) trace.HostTime {
	latest := trace.HostTimeOf(file.Created)
	for _, checkpoint := range file.Checkpoints {
		latest = max(latest, checkpoint.Time)
	}
	return latest
}

func hasLaunched(files []*trace.File) bool {
	return slices.ContainsFunc(files, func(file *trace.File) bool { return file.LaunchedGroups > 0 })
}

func missingRanks(comm trace.Communicator) (missing []int) {
	byRank := func(file *trace.File, rank int) int { return file.Rank - rank }
	for rank := range comm[0].Ranks {
		if _, isThere := slices.BinarySearchFunc(comm, rank, byRank); !isThere {
			missing = append(missing, rank)
		}
	}
	return missing
}

func provenUntil(comm trace.Communicator) trace.HostTime {
	created := trace.Forever
	for _, file := range comm {
		created = min(created, trace.HostTimeOf(file.Created))
	}

	switch {
	case slices.ContainsFunc(comm, isBehind) || missingRanks(comm) != nil:
		return created
	case isLevel(comm):
		return oldestState(comm)
	}
	return max(created, timeOfLastCommonCheckpoint(comm))
}

// timeOfLastCommonCheckpoint returns 0 if the ranks have none in common.
func timeOfLastCommonCheckpoint(comm trace.Communicator) trace.HostTime {
	for _, checkpoint := range slices.Backward(comm[0].Checkpoints) {
		earliest := checkpoint.Time
		isAtSameCount := func(other trace.Checkpoint) bool { return other.Groups == checkpoint.Groups }
		lacksIt := func(file *trace.File) bool {
			own := slices.IndexFunc(file.Checkpoints, isAtSameCount)
			if own >= 0 {
				earliest = min(earliest, file.Checkpoints[own].Time)
			}
			return own < 0
		}
		if !slices.ContainsFunc(comm, lacksIt) {
			return earliest
		}
	}
	return 0
}

func (p proof) shortfall() *Trouble {
	if p.until == trace.Forever {
		return nil
	}
	if p.doubt != nil {
		return p.doubt
	}
	if missing := missingRanks(p.comm); missing != nil {
		return &Trouble{Kind: NotForwarded, Reason: fmt.Sprintf(
			"In %s, no trace came from %s, so a variable was not forwarded or the folder is not shared.",
			describeComm(p.comm[0]), nameRanks(missing))}
	}

	last, first := slices.MinFunc(p.comm, byProgress), slices.MaxFunc(p.comm, byProgress)
	return &Trouble{
		Kind: LateRecords,
		Reason: fmt.Sprintf("In %s, the record of rank %d ends early, after %s where rank %d has %d. "+
			"So nothing shows that the ranks agree.", describeComm(last),
			last.Rank, plural.Count(last.LaunchedGroups, "group"), first.Rank, first.LaunchedGroups),
		NextStep: fmt.Sprintf("Check that %s can write to the folder, has the right time, and runs the same NCCL. "+
			"Then run the same command again.", safetext.Printable(last.Host)),
	}
}

func describeComm(file *trace.File) string {
	return fmt.Sprintf("a communicator of %s on %s", plural.Count(file.Ranks, "rank"), plural.Count(file.Nodes, "node"))
}

func nameRanks(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprint("rank ", ranks[0])
	}
	return "ranks " + plural.FirstFew(ranks, maxRanksNamed, ", ")
}
