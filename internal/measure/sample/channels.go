package sample

import (
	"slices"

	"gotuner/config"
	"gotuner/match"
)

// Channels is how many channels NCCL gave a communicator. The zero value means that the source does not say.
//
// A benchmark cannot show that a rule asks for too many, because NCCL clamps the count for its collectives.
// On other paths it does not, and the job then crashes. So a rule's count must stay within what was seen.
type Channels struct {
	Total int
	NVLS  int // 0 without NVLS
}

// Min returns the counts that both c and other have, or those of the one that is known.
func (c Channels) Min(other Channels) Channels {
	return Channels{Total: minKnown(c.Total, other.Total), NVLS: minKnown(c.NVLS, other.NVLS)}
}

func minKnown(a, b int) int {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// Limit returns the most channels that a rule for a cell may ask for.
func (c Channels) Limit(cell config.Cell) int {
	mayRunNVLS := slices.Contains([]config.Algorithm{config.AnyAlgorithm, config.NVLS, config.NVLSTree}, cell.Algorithm)
	if mayRunNVLS {
		return minKnown(c.Total, c.NVLS)
	}
	return c.Total
}

// Allow reports whether a candidate stays within the counts.
func (c Channels) Allow(candidate Candidate) bool {
	choice := candidate.Choice()
	return int(choice.Channels) <= c.Limit(choice.Cell)
}

// NoteChannels takes a launch's channel counts, and none of its times. All of a communicator's collectives share them.
// It believes only launches of the baseline, since forcing a count through NCCL's variables changes it.
func (set *Set) NoteChannels(launch *Launch) {
	if !slices.ContainsFunc(launch.Samples, func(s Sample) bool { return s.Candidate == Baseline }) {
		return
	}
	if set.channels == nil {
		set.channels = map[match.Comm]Channels{}
	}
	key := launch.Setup.Target().Comm()
	set.channels[key] = set.channels[key].Min(launch.Channels)
}

// Channels returns the fewest channels that the target's communicator was seen to have.
func (set *Set) Channels(target Target) Channels {
	return set.channels[target.Comm()]
}
