package benchlog

import (
	"fmt"
	"hash/fnv"
	"math"
	"strings"

	"gotuner/internal/measure/sample"
)

// A copy of a run would pass for a second launch with no noise at all, and so would make any gain look certain.
// This file recognises copies, also those that were taken before the run had ended.

const copyOfARun = "a copy of a run that was already read"

// The text of nccl-tests gives a time seven characters, with at most two decimals.
const (
	timeWidth       = 7
	maxTimeDecimals = 2
)

// maxBeginnings bounds the memory for recognising cut copies. Whole copies are recognised beyond it too.
const maxBeginnings = 100_000

// seenRuns holds digests of the runs that were read. The zero value is empty.
type seenRuns struct {
	isCut      map[uint64]bool // by the digest of all of a run's rows
	beginnings map[uint64]bool // the digests of each run's first row, first two rows, and so on
}

// add takes a run, and returns how many of its first rows were read before.
func (s *seenRuns) add(run *loggedRun, launch *sample.Launch) (numCopied int) {
	if s.isCut == nil {
		s.isCut = map[uint64]bool{}
		s.beginnings = map[uint64]bool{}
	}
	digests := rowDigests(run, launch)
	whole := digests[len(digests)-1]
	if _, isSeen := s.isCut[whole]; isSeen || s.beginnings[whole] {
		return len(digests)
	}
	for i, digest := range digests {
		if s.isCut[digest] {
			numCopied = i + 1
		}
		if len(s.beginnings) < maxBeginnings {
			s.beginnings[digest] = true
		}
	}
	s.isCut[whole] = !run.hasFooter
	return numCopied
}

// rowDigests returns a digest of the run up to each row. They are the same for the text and the JSON of one run, so
// they leave out the settings, which the text may not show.
func rowDigests(run *loggedRun, launch *sample.Launch) []uint64 {
	digest := fnv.New64a()
	setup := launch.Setup
	setup.Settings = ""
	fmt.Fprint(digest, setup, launch.Samples[0].Candidate)
	if len(run.devices.members) > 0 {
		first := run.devices.members[0]
		host, _, _ := strings.Cut(first.host, ".")
		fmt.Fprintln(digest, host, first.pid)
	}
	var digests []uint64
	for _, r := range run.rows.merged {
		fmt.Fprintf(digest, "%d %s %s,", r.bytes, r.data, roundAsInText(r.firstMicros))
		digests = append(digests, digest.Sum64())
	}
	return digests
}

// roundAsInText drops the digits of a time that only JSON has.
func roundAsInText(micros float64) string {
	wholeDigits := int(math.Log10(micros)) + 1
	roomForDecimals := timeWidth - wholeDigits - len(".")
	decimals := max(0, min(maxTimeDecimals, roomForDecimals))
	return fmt.Sprintf("%.*f", decimals, micros)
}
