package benchlog

import (
	"fmt"
	"hash"
	"hash/fnv"
	"math"

	"gotuner/internal/measure/sample"
)

// A copy of a run would pass for a second launch with no noise at all, and so would make any gain look certain.
// This file recognises copies.

const copyOfARun = "a copy of a run that was already read"

// The text of nccl-tests gives a time seven characters, with at most two decimals.
const (
	timeWidth       = 7
	maxTimeDecimals = 2
)

// csvLinesCompared bounds the digests that one CSV adds. Files that agree for this long are taken to agree throughout.
const csvLinesCompared = 1000

// A digestSet holds the digests of what was read. The zero value is empty.
type digestSet struct {
	digests map[uint64]bool
}

// add adds a digest, and reports whether the set held it already.
func (s *digestSet) add(digest uint64) (isCopy bool) {
	if s.digests == nil {
		s.digests = map[uint64]bool{}
	}
	isCopy = s.digests[digest]
	s.digests[digest] = true
	return isCopy
}

// runDigest is the same for copies of a log, and for the text and the JSON of one run.
func runDigest(run *loggedRun, launch *sample.Launch) uint64 {
	digest := fnv.New64a()
	fmt.Fprint(digest, launch.Setup, launch.Samples[0].Candidate)
	if len(run.devices) > 0 {
		fmt.Fprint(digest, run.devices[0].pid)
	}
	for _, r := range run.rows.merged {
		fmt.Fprintf(digest, "%d %s %s,", r.bytes, r.data, roundAsInText(r.firstMicros))
	}
	return digest.Sum64()
}

// roundAsInText drops the digits of a time that only JSON has.
func roundAsInText(micros float64) string {
	wholeDigits := int(math.Log10(micros)) + 1
	roomForDecimals := timeWidth - wholeDigits - len(".")
	decimals := max(0, min(maxTimeDecimals, roomForDecimals))
	return fmt.Sprintf("%.*f", decimals, micros)
}

// A csvCopyDetector takes a CSV for a copy for as long as it starts like one that was read under the same label.
// So of a file that was copied and then extended, only the new rows are used.
type csvCopyDetector struct {
	seen        *digestSet
	rowsSoFar   hash.Hash64
	isCopySoFar bool
}

func newCSVCopyDetector(f *file) *csvCopyDetector {
	detector := &csvCopyDetector{seen: &f.reader.seen, rowsSoFar: fnv.New64a()}
	if f.givenLabel != nil {
		fmt.Fprint(detector.rowsSoFar, *f.givenLabel)
	}
	return detector
}

// add takes the file's next row, and reports whether the file is a copy up to there.
func (d *csvCopyDetector) add(lineNumber int, cells []string) (isCopy bool) {
	if lineNumber <= csvLinesCompared {
		fmt.Fprintln(d.rowsSoFar, cells)
		d.isCopySoFar = d.seen.add(d.rowsSoFar.Sum64())
	}
	return d.isCopySoFar
}
