package control

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"gotuner/internal/job/trace"
	"gotuner/internal/text/plural"
)

// checkTuners returns a Trouble if a rank has launched collectives, and did not start under the same rules.
func checkTuners(files []*trace.File, pin string) *Trouble {
	var untuned []int
	for _, file := range files {
		if file.LaunchedGroups > 0 && (!file.HasTuner || file.Pin != pin) {
			untuned = append(untuned, file.Rank)
		}
	}
	if untuned == nil {
		return nil
	}
	slices.Sort(untuned)
	reason := fmt.Sprintf("In %s, gotuner is the profiler but not the tuner under the baseline's rules on %s.",
		describeComm(files[0]), nameRanks(slices.Compact(untuned)))
	return &Trouble{Kind: NotForwarded, Reason: reason}
}

// checkEvents returns a Trouble if NCCL has not told a rank of all its calls.
func checkEvents(files []*trace.File) *Trouble {
	at := slices.IndexFunc(files, func(file *trace.File) bool { return file.HasLostEvents })
	if at < 0 {
		return nil
	}
	if rank := files[at]; rank.LaunchedGroups > 0 {
		return &Trouble{
			Reason: fmt.Sprintf("In %s, NCCL stopped reporting its events on rank %d, as after a change through RAS. "+
				"That rank's counts are stale, so no switch is safe.", describeComm(rank), rank.Rank),
			NextStep: "Leave the profiler's events alone while a job is tuned.",
		}
	}
	return &Trouble{
		Reason:   "NCCL asks the tuner about calls that it does not report, as its new enqueue path does.",
		NextStep: "Let the job keep NCCL_ENQUEUE_REARCH_ENABLE=0, or compare whole launches with --metric.",
	}
}

// pairAndCompare tells the communicators of one ID and shape apart, and returns a Trouble if the ranks of one differ.
func pairAndCompare(namesakes []*trace.File) ([]trace.Communicator, *Trouble) {
	comms := trace.Pair(namesakes)
	if len(comms) == 1 {
		return comms, compareRanks(comms[0])
	}
	for _, comm := range comms {
		if silent := missingRanks(comm); silent != nil {
			// There is no telling which of them lacks a rank. So they count as one that lacks it, and prove nothing.
			isSilent := func(file *trace.File) bool { return slices.Contains(silent, file.Rank) }
			return []trace.Communicator{slices.DeleteFunc(comms[0], isSilent)}, nil
		}
	}
	conflict := compareEach(comms)
	if others := trace.Pair(trace.InOrderOfJoining(namesakes)); conflict != nil && compareEach(others) == nil {
		return others, nil
	}
	return comms, conflict
}

func compareEach(comms []trace.Communicator) *Trouble {
	for _, comm := range comms {
		if conflict := compareRanks(comm); conflict != nil {
			return conflict
		}
	}
	return nil
}

// hashes yields counts of groups, each with its hash or a part of it.
type hashes = iter.Seq2[uint64, uint64]

func wholeHashes(file *trace.File) hashes {
	return func(yield func(groups, hash uint64) bool) {
		for _, checkpoint := range file.Checkpoints {
			if !yield(checkpoint.Groups, checkpoint.Hash) {
				return
			}
		}
	}
}

func lowBytesOfHashes(file *trace.File) hashes {
	return func(yield func(groups, hash uint64) bool) {
		before := file.LaunchedGroups - uint64(len(file.RecentHashes))
		for i, low := range file.RecentHashes {
			if !yield(before+uint64(i)+1, uint64(low)) {
				return
			}
		}
		for groups, hash := range wholeHashes(file) {
			if groups <= before && !yield(groups, hash&0xff) {
				return
			}
		}
	}
}

func compareRanks(comm trace.Communicator) *Trouble {
	for _, hashesOf := range []func(*trace.File) hashes{lowBytesOfHashes, wholeHashes} {
		if groups, differ := firstDifference(comm, hashesOf); differ {
			return describeConflict(comm, groups, hashesOf)
		}
	}
	return nil
}

func firstDifference(comm trace.Communicator, hashesOf func(*trace.File) hashes) (first uint64, differ bool) {
	seen := map[uint64]uint64{}
	for _, file := range comm {
		for groups, hash := range hashesOf(file) {
			if earlier, isSeen := seen[groups]; !isSeen {
				seen[groups] = hash
			} else if earlier != hash && (!differ || groups < first) {
				first, differ = groups, true
			}
		}
	}
	return first, differ
}

func describeConflict(comm trace.Communicator, at uint64, hashesOf func(*trace.File) hashes) *Trouble {
	ranksByHash := map[uint64][]int{}
	for _, file := range comm {
		for groups, hash := range hashesOf(file) {
			if groups == at {
				ranksByHash[hash] = append(ranksByHash[hash], file.Rank)
			}
		}
	}
	// The largest camp comes first, and of equals the one with the lowest rank.
	camps := slices.SortedFunc(maps.Values(ranksByHash), func(a, b []int) int {
		return cmp.Or(len(b)-len(a), a[0]-b[0])
	})
	others := slices.Sorted(slices.Values(slices.Concat(camps[1:]...)))
	return &Trouble{
		Reason: fmt.Sprintf("In %s, %s launched other collectives than %s, or grouped them differently, "+
			"within the first %s. They would not switch at the same call, and would hang or return wrong sums.",
			describeComm(comm[0]), nameRanks(others), nameRanks(camps[0]), plural.Count(at, "group")),
		NextStep: "Make all ranks group their collectives alike, or use gotuner sweep.",
	}
}
