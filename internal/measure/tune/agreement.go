package tune

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gotuner/internal/job/text/plural"
	"gotuner/internal/job/trace"
)

// maxRanksNamed keeps a message about a large job readable.
const maxRanksNamed = 16

// findDisagreement returns why the ranks could not be trusted to switch together, or nil.
func findDisagreement(files []*trace.File, pin string) *problem {
	byComm := map[string][]*trace.File{}
	for _, file := range files {
		byComm[file.CommID] = append(byComm[file.CommID], file)
	}
	comms := slices.Collect(maps.Values(byComm))
	// The largest communicator comes first, because its ranks are most likely the job's own numbers.
	slices.SortFunc(comms, func(a, b []*trace.File) int {
		if a[0].Ranks != b[0].Ranks {
			return b[0].Ranks - a[0].Ranks
		}
		return strings.Compare(a[0].CommID, b[0].CommID)
	})
	for _, ranks := range comms {
		// The launch may have been ended while this communicator was still starting.
		if !slices.ContainsFunc(ranks, func(file *trace.File) bool { return file.LaunchedGroups > 0 }) {
			continue
		}
		slices.SortFunc(ranks, func(a, b *trace.File) int { return a.Rank - b.Rank })
		if p := checkReporting(ranks, pin); p != nil {
			return p
		}
		if p := checkSequences(ranks); p != nil {
			return p
		}
	}
	return nil
}

const forwardAndShare = "Make sure that the launcher forwards the variables to every rank, that every host has the " +
	"plugin at the same path, and that the folder is shared."

func checkReporting(files []*trace.File, pin string) *problem {
	byRank := make([]*trace.File, files[0].Ranks)
	for _, file := range files {
		if file.Rank < len(byRank) {
			byRank[file.Rank] = file
		}
	}
	var silent, untuned []int
	for rank, file := range byRank {
		switch {
		case file == nil:
			silent = append(silent, rank)
		case !file.HasTuner || file.Pin != pin:
			untuned = append(untuned, rank)
		}
	}
	switch {
	case silent != nil:
		reason := fmt.Sprintf(
			"In %s, no trace came from %s, so a variable was not forwarded or the folder is not shared.",
			describeComm(files[0]), nameRanks(silent))
		return &problem{reason: reason, nextStep: forwardAndShare}
	case untuned != nil:
		reason := fmt.Sprintf("In %s, gotuner is the profiler but not the tuner under this plan on %s.",
			describeComm(files[0]), nameRanks(untuned))
		return &problem{reason: reason, nextStep: forwardAndShare}
	}
	return nil
}

// checkSequences compares the ranks at each checkpoint. They were ended at different moments, so some have fewer.
func checkSequences(files []*trace.File) *problem {
	ranksByHash := map[uint64]map[uint64][]int{}
	for _, file := range files {
		for _, checkpoint := range file.Checkpoints {
			if ranksByHash[checkpoint.Groups] == nil {
				ranksByHash[checkpoint.Groups] = map[uint64][]int{}
			}
			byHash := ranksByHash[checkpoint.Groups]
			byHash[checkpoint.Hash] = append(byHash[checkpoint.Hash], file.Rank)
		}
	}
	for _, groups := range slices.Sorted(maps.Keys(ranksByHash)) {
		camps := slices.Collect(maps.Values(ranksByHash[groups]))
		if len(camps) == 1 {
			continue
		}
		// The largest camp comes first, and of equals the one with the lowest rank.
		slices.SortFunc(camps, func(a, b []int) int {
			if len(a) != len(b) {
				return len(b) - len(a)
			}
			return a[0] - b[0]
		})
		others := slices.Sorted(slices.Values(slices.Concat(camps[1:]...)))
		return &problem{
			reason: fmt.Sprintf("In %s, %s launched other collectives than %s, or grouped them differently, "+
				"within the first %s. They would not switch at the same call, and would hang or return wrong sums.",
				describeComm(files[0]), nameRanks(others), nameRanks(camps[0]), plural.Count(groups, "group")),
			nextStep: "Make all ranks group their collectives alike, or use gotuner sweep.",
		}
	}
	return nil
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

// findLaterDisagreement stops the tuning if the ranks differ in a launch after the observation.
// A launch that failed may lack ranks for that reason alone.
func (t *tuner) findLaterDisagreement() *problem {
	for _, l := range t.launches {
		if l.Phase != observing && !l.Ending.isFailure() && l.disagreement != nil {
			return l.disagreement
		}
	}
	return nil
}
