package benchlog

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strconv"
	"strings"

	"gotuner/internal/measure/sample"
)

// A CSV does not say which launch a row is from, and two launches can time a size alike by chance. So a row that
// repeats an earlier one is a copy only where chance cannot explain it:
//
//   - it stands in a stretch of repeats whose times have too many digits to agree by chance, or
//   - its candidate has a repeat at every size, as after pasting and sorting.

const copiedRows = "rows that are copies of rows that were already read"

// These bound memory: how many rows are judged together, and how many are remembered.
const (
	csvBatchRows      = 20_000
	maxRememberedRows = 300_000
)

const (
	// steadyDigits is how many leading digits of a time can agree between undisturbed launches.
	steadyDigits = 3
	// provingDigits is how many further digits must agree in a stretch. Chance does that once in a million.
	provingDigits = 6
)

// A csvMeasurement is a row of a CSV, as a launch with one sample.
type csvMeasurement struct {
	launch   *sample.Launch
	isRepeat bool // an earlier row says the same
	// unlikelyDigits is how many digits of a repeat's time would not agree with an earlier one by chance.
	unlikelyDigits float64
	isCopy         bool
}

func (m *csvMeasurement) micros() float64 { return m.launch.Samples[0].Micros }

// seenRows holds a digest of each row of a CSV that was read. The zero value is empty.
type seenRows struct {
	digests  map[uint64]bool
	numTimes map[uint64]int // by the digest of a curve and a size
}

// add takes a row, and what the CSV calls its run, if anything.
func (s *seenRows) add(launch *sample.Launch, runName string) csvMeasurement {
	if s.digests == nil {
		s.digests = map[uint64]bool{}
		s.numTimes = map[uint64]int{}
	}
	measured := launch.Samples[0]
	digest := fnv.New64a()
	fmt.Fprintln(digest, launch.Setup, measured.Candidate, measured.Bytes)
	point := digest.Sum64()
	fmt.Fprintln(digest, measured.Micros, runName)

	row := csvMeasurement{launch: launch, isRepeat: s.digests[digest.Sum64()]}
	if row.isRepeat {
		// Ten times as many earlier times make one more digit agree by chance.
		likelyDigits := steadyDigits + math.Log10(float64(s.numTimes[point]))
		row.unlikelyDigits = max(0, float64(significantDigits(measured.Micros))-likelyDigits)
	} else if !s.isFull() {
		s.digests[digest.Sum64()] = true
		s.numTimes[point]++
	}
	return row
}

func (s *seenRows) isFull() bool { return len(s.digests) >= maxRememberedRows }

func markCopies(rows []csvMeasurement) {
	markCopiedStretches(rows)
	markCopiedCurves(rows)
}

func markCopiedStretches(rows []csvMeasurement) {
	for start := 0; start < len(rows); start++ {
		end := start
		digits := 0.0
		for end < len(rows) && rows[end].isRepeat {
			digits += rows[end].unlikelyDigits
			end++
		}
		for ; start < end; start++ {
			rows[start].isCopy = digits >= provingDigits
		}
	}
}

func significantDigits(value float64) int {
	mantissa, _, _ := strings.Cut(strconv.FormatFloat(value, 'e', -1, 64), "e")
	return len(strings.Replace(mantissa, ".", "", 1))
}

// A curve is the rows of one candidate in one setup.
type curve struct {
	setup     sample.Setup
	candidate sample.Candidate
}

// markCopiedCurves marks as many repeats at each size of a curve as all its sizes have.
func markCopiedCurves(rows []csvMeasurement) {
	repeats := repeatsByCurveAndSize(rows)
	fewestInCurve := map[curve]int{}
	fewestInSetup := map[sample.Setup]int{}
	for key, bySize := range repeats {
		for _, atSize := range bySize {
			lower(fewestInCurve, key, len(atSize))
			lower(fewestInSetup, key.setup, len(atSize))
		}
	}
	for key, bySize := range repeats {
		numCopies := fewestInCurve[key]
		if len(bySize) == 1 {
			// One equal time proves little, so the other candidates must repeat too.
			numCopies = fewestInSetup[key.setup]
		}
		for _, atSize := range bySize {
			markEvenly(atSize, numCopies)
		}
	}
}

func lower[K comparable](fewest map[K]int, key K, count int) {
	if known, exists := fewest[key]; !exists || count < known {
		fewest[key] = count
	}
}

// repeatsByCurveAndSize also has an entry for each size that has no repeat.
func repeatsByCurveAndSize(rows []csvMeasurement) map[curve]map[uint64][]*csvMeasurement {
	repeats := map[curve]map[uint64][]*csvMeasurement{}
	for i, row := range rows {
		measured := row.launch.Samples[0]
		key := curve{row.launch.Setup, measured.Candidate}
		if repeats[key] == nil {
			repeats[key] = map[uint64][]*csvMeasurement{}
		}
		atSize := repeats[key][measured.Bytes]
		if row.isRepeat {
			atSize = append(atSize, &rows[i])
		}
		repeats[key][measured.Bytes] = atSize
	}
	return repeats
}

// markEvenly marks repeats until count of them are copies. It takes the same share of each time's rows, so a time that
// two launches had by chance stays twice.
func markEvenly(repeats []*csvMeasurement, count int) {
	numRepeats := map[float64]int{}
	for _, repeat := range repeats {
		numRepeats[repeat.micros()]++
		if repeat.isCopy {
			count--
		}
	}
	numBefore := map[float64]int{}
	shareBefore := map[*csvMeasurement]float64{}
	for _, repeat := range repeats {
		micros := repeat.micros()
		numBefore[micros]++ // the first repeat has the original before it
		shareBefore[repeat] = float64(numBefore[micros]) / float64(numRepeats[micros]+1)
	}
	slices.SortStableFunc(repeats, func(a, b *csvMeasurement) int {
		return cmp.Compare(shareBefore[a], shareBefore[b])
	})
	for _, repeat := range slices.Backward(repeats) {
		if count > 0 && !repeat.isCopy {
			repeat.isCopy = true
			count--
		}
	}
}
