package benchlog

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// noisyRows returns the rows of some launches of two candidates, with 1% of noise and the given decimals.
func noisyRows(random *rand.Rand, launches, decimals int) (rows []string) {
	for range launches {
		for _, candidate := range []string{"default,default", "ring,ll"} {
			for bytes := 1 << 10; bytes <= 1<<30; bytes *= 2 {
				micros := (20 + float64(bytes)/1e5) * (1 + 0.01*random.NormFloat64())
				row := fmt.Sprintf("allgather,%d,%s,-1,2,2,-1,-1,%.*f\n", bytes, candidate, decimals, micros)
				rows = append(rows, row)
			}
		}
	}
	return rows
}

func csvOf(rows ...[]string) string { return csvHeaderLine + strings.Join(slices.Concat(rows...), "") }

func sortedSamples(r *recorder) []string {
	return slices.Sorted(strings.SplitSeq(r.samples(), ", "))
}

func TestEachMeasurementOfACSVCountsOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	monday := noisyRows(random, 3, 2)
	tuesday := noisyRows(random, 1, 2)
	all := slices.Concat(monday, tuesday)
	twice := slices.Concat(all, all)
	shuffled := slices.Clone(twice)
	random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })

	want := sortedSamples(read("a.csv", csvOf(all)))
	assert.Len(t, want, len(all))
	for name, files := range map[string][]string{
		"a copy of the file":       {csvOf(all), csvOf(all)},
		"pasted twice":             {csvOf(twice)},
		"pasted with its header":   {csvOf(all) + csvOf(all) + csvOf(all)},
		"pasted and sorted":        {csvOf(slices.Sorted(slices.Values(twice)))},
		"pasted and shuffled":      {csvOf(shuffled)},
		"extended":                 {csvOf(monday), csvOf(all)},
		"extended, and read first": {csvOf(all), csvOf(monday)},
		"extended at the top":      {csvOf(monday), csvOf(tuesday, monday)},
		"overlapping cuts":         {csvOf(all[:70]), csvOf(all[55:])},
		"saved by a spreadsheet":   {csvOf(all), edited(csvOf(all), ",", ";", ".", ",")},
	} {
		got := read("a.csv", files...)
		assert.Equal(t, want, sortedSamples(got), name)
		assert.Equal(t, copiedRows, texts(got.LeftOut), name)
	}
}

func TestTimesThatAgreeByChanceAreNoCopies(t *testing.T) {
	for seed := range uint64(20) {
		for decimals := range 3 {
			rows := noisyRows(rand.New(rand.NewPCG(seed, 2)), 3, decimals)
			assert.Len(t, read("a.csv", csvOf(rows)).launches, len(rows), "seed %d, %d decimals", seed, decimals)
		}
	}
	many := noisyRows(rand.New(rand.NewPCG(4, 4)), 50, 2)
	assert.Len(t, read("a.csv", csvOf(many)).launches, len(many))
	assert.Len(t, read("a.csv", csvLog, edited(csvLog, "20.5", "21.5")).launches, 4)

	named := edited(csvHeaderLine, "\n", ",run\n") + edited(csvBaselineRow, "\n", ",1\n") +
		edited(csvBaselineRow, "\n", ",2\n")
	assert.Len(t, read("a.csv", named).launches, 2)
}

func TestALongCSVKeepsItsOrderAndItsNewRows(t *testing.T) {
	rows := noisyRows(rand.New(rand.NewPCG(3, 3)), 40, 6)
	want := read("a.csv", csvOf(rows)).samples()
	assert.Equal(t, want, read("a.csv", csvOf(rows[:1200]), csvOf(rows)).samples())
	assert.Equal(t, len(rows), strings.Count(want, ", ")+1)
}

func TestACopyOfAnUnfinishedRunCountsOnce(t *testing.T) {
	unfinished := cutBefore(cleanLog, "  2048  256")
	assert.Equal(t, ringSamples, read("ring.log", unfinished, cleanLog).samples())
	assert.Equal(t, ringSamples, read("ring.log", cleanLog, unfinished).samples())
}

func TestTheTextAndTheJSONOfARunCountOnce(t *testing.T) {
	got := read("ring.log", withVariables("NCCL_MAX_CTAS=4"), cleanLog)
	assert.Equal(t, ringSamples, got.samples())
}
