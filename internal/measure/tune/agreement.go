package tune

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gotuner/internal/job/trace"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// maxRanksNamed keeps a message about a large job readable.
const maxRanksNamed = 16

// Ranks that switch candidates must have launched the same collectives in the same groups. Each rank's record has
// hashes of what it launched, at some counts of groups. A difference at any count is a conflict. Equal hashes prove
// agreement only up to the last count that all ranks hold, so each communicator's evidence reaches up to a time.

// An evidence is what the records of all ranks show.
type evidence struct {
	conflict *problem
	reaches  []reach
}

// A reach is how far the ranks of a communicator are proven to agree.
type reach struct {
	comm  trace.Communicator
	until trace.HostTime
}

func weighEvidence(files []*trace.File, pin string) (e evidence) {
	lists := trace.Namesakes(files)
	// The largest communicator comes first, because its ranks are most likely the job's own numbers.
	slices.SortStableFunc(lists, func(a, b []*trace.File) int { return b[0].Ranks - a[0].Ranks })
	for _, namesakes := range lists {
		comms, conflict := pairAndCompare(namesakes)
		e.conflict = cmp.Or(e.conflict, checkTuners(namesakes, pin), conflict)
		for _, comm := range comms {
			e.reaches = append(e.reaches, reach{comm, provenUntil(comm)})
		}
	}
	return e
}

// shortest returns the reach that ends first. It passes over the jobs that were over before a time.
func (e evidence) shortest(since time.Time) reach {
	shortest := reach{until: trace.Forever}
	isCurrent := func(file *trace.File) bool { return lastHeard(file) >= trace.HostTimeOf(since.Add(-endSlack)) }
	for _, r := range e.reaches {
		if r.until < shortest.until && slices.ContainsFunc(r.comm, isCurrent) {
			shortest = r
		}
	}
	return shortest
}

// findSilence returns a problem if a communicator that has run lacks the record of a rank.
func (e evidence) findSilence() *problem {
	for _, r := range e.reaches {
		if hasLaunched(r.comm) && silentRanks(r.comm) != nil {
			return r.shortfall()
		}
	}
	return nil
}

// findUnevenEnd returns a problem if all ranks of a communicator have left it, after different numbers of groups.
func (e evidence) findUnevenEnd() *problem {
	isOpen := func(file *trace.File) bool { return !file.HasEnded() }
	for _, r := range e.reaches {
		if !slices.ContainsFunc(r.comm, isOpen) && !isLevel(r.comm) {
			return r.shortfall()
		}
	}
	return nil
}

func isLevel(comm trace.Communicator) bool {
	return slices.MinFunc(comm, byProgress).LaunchedGroups == slices.MaxFunc(comm, byProgress).LaunchedGroups
}

func stoppedTogether(comm trace.Communicator) bool {
	// A host can be some calls ahead of the others, even on a communicator that has hardly been used.
	const groupsAhead = 16
	most := slices.MaxFunc(comm, byProgress).LaunchedGroups
	return !slices.ContainsFunc(comm, func(file *trace.File) bool {
		return file.IsBehind || 2*file.LaunchedGroups+groupsAhead < most
	})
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
	latest := trace.HostTimeOf(file.Created)
	for _, checkpoint := range file.Checkpoints {
		latest = max(latest, checkpoint.Time)
	}
	return latest
}

func hasLaunched(files []*trace.File) bool {
	return slices.ContainsFunc(files, func(file *trace.File) bool { return file.LaunchedGroups > 0 })
}

func silentRanks(comm trace.Communicator) (silent []int) {
	byRank := func(file *trace.File, rank int) int { return file.Rank - rank }
	for rank := range comm[0].Ranks {
		if _, isThere := slices.BinarySearchFunc(comm, rank, byRank); !isThere {
			silent = append(silent, rank)
		}
	}
	return silent
}

func provenUntil(comm trace.Communicator) trace.HostTime {
	created, isBehind := trace.Forever, false
	for _, file := range comm {
		created = min(created, trace.HostTimeOf(file.Created))
		isBehind = isBehind || file.IsBehind
	}
	switch {
	case comm[0].Format == 1 && !hasLaunched(comm):
		return trace.Forever // it may have been starting when the job ended, and version 1 does not say when that was
	case isBehind || silentRanks(comm) != nil:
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

// shortfall says which ranks cut the reach short. It returns nil if none does.
func (r reach) shortfall() *problem {
	if r.until == trace.Forever {
		return nil
	}
	if silent := silentRanks(r.comm); silent != nil {
		reason := fmt.Sprintf(
			"In %s, no trace came from %s, so a variable was not forwarded or the folder is not shared.",
			describeComm(r.comm[0]), nameRanks(silent))
		return &problem{reason: reason, needsForwarding: true, mayResume: true}
	}
	last, first := slices.MinFunc(r.comm, byProgress), slices.MaxFunc(r.comm, byProgress)
	return &problem{
		reason: fmt.Sprintf("In %s, the record of rank %d ends early, after %s where rank %d has %d. "+
			"So nothing shows that the ranks agree.", describeComm(last),
			last.Rank, plural.Count(last.LaunchedGroups, "group"), first.Rank, first.LaunchedGroups),
		nextStep: fmt.Sprintf("Check that %s can write to the folder, has the right time, and runs the same NCCL. "+
			"Then run the same command again.", safetext.Printable(last.Host)),
		mayResume: true,
	}
}

func describeComm(file *trace.File) string {
	return fmt.Sprintf("a communicator of %s on %s", plural.Count(file.Ranks, "rank"), plural.Count(file.Nodes, "node"))
}

func nameRanks(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprint("rank ", ranks[0])
	}
	var numbers []string
	for _, rank := range ranks[:min(len(ranks), maxRanksNamed)] {
		numbers = append(numbers, fmt.Sprint(rank))
	}
	text := "ranks " + strings.Join(numbers, ", ")
	if len(ranks) > maxRanksNamed {
		text += fmt.Sprintf(" and %d more", len(ranks)-maxRanksNamed)
	}
	return text
}
