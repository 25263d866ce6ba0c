package benchlog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// allreduceLog lists some ranks, four to a host, and has the bandwidths of trueRanks.
func allreduceLog(model string, trueRanks int, listed ...int) string {
	log := "# Collective test starting: all_reduce_perf\n# nThread 1 nGpus 1\n# Using devices\n"
	for _, rank := range listed {
		log += fmt.Sprintf("# Rank %d Group 0 Pid %d on box%d device %d [0x0%[4]d] %s\n",
			rank, 100+strings.Count(log, "\n"), rank/4, rank%4, model)
	}
	busbw := 50 * 2 * float64(trueRanks-1) / float64(trueRanks)
	return log + "# size count type redop root time algbw busbw #wrong\n" +
		fmt.Sprintf("1000000 250000 float sum -1 20.0 50.00 %.2f 0\n", busbw) + textFooter
}

func ranksBelow(count int) (ranks []int) {
	for rank := range count {
		ranks = append(ranks, rank)
	}
	return ranks
}

func reporting(log string, nodes, ranks int) string {
	message := fmt.Sprintf("box0:1:1 [0] NCCL INFO comm 0x1 rank 0 nRanks %d nNodes %d localRanks 4\n", ranks, nodes)
	return edited(log, "# size", message+"# size")
}

func shapeOf(t *testing.T, r *recorder) string {
	t.Helper()
	require.Len(t, r.launches, 1, texts(r.LeftOut))
	return fmt.Sprintf("%d/%d", r.launches[0].Setup.Nodes, r.launches[0].Setup.Ranks)
}

func TestAShapeInDoubtIsRefusedWithItsCause(t *testing.T) {
	eight := allreduceLog("H100", 8, ranksBelow(8)...)
	rows := from(eight, "1000000")
	cases := []struct{ reason, log string }{
		{"lines of ranks 1 to 6, 9", allreduceLog("H100", 11, 0, 7, 8, 10)},
		{"lines of ranks 0 to 3", allreduceLog("H100", 8, 4, 5, 6, 7)},
		{"busbw / algbw is 1.875", allreduceLog("H100", 16, ranksBelow(8)...)},
		{"on 64 ranks gives 1.969", allreduceLog("H100", 72, ranksBelow(64)...)},
		{"another run or collective", edited(eight, "all_reduce", "all_gather")},
		{"rows disagree", edited(eight, textFooter, "2000000 500000 float sum -1 40.0 50.00 75.00 0\n")},
		{"each process has 16", edited(eight, "nGpus 1", "nGpus 16")},
		{"rank 0 is listed twice", allreduceLog("H100", 2, 0, 1, 0, 1)},
		{"MPI=1", allreduceLog("H100", 1, 0, 1)},
		{"Rank line of each rank", from(eight, "# size")},
		{"rows without a header", rows},
		{"rows without a header", edited(eight, "# size count", "")},
		{"busbw / algbw is 0.750", edited(jsonLog, `"alg_bw":"nan"`, `"alg_bw":4.000000,"bus_bw":3.000000`)},
		{"lines of ranks 1 to 4", edited(jsonLog, `"pid":12`, `"pid":12,"rank":5`)},
	}
	for _, c := range cases {
		got := read("ring.log", c.log)
		assert.Empty(t, got.launches, c.reason)
		assert.Contains(t, texts(got.LeftOut), c.reason)
	}
}

func TestShapesThatHold(t *testing.T) {
	// With NCCL_TESTS_SPLIT="OR 3", rank 0 is in group 3.
	split := allreduceLog("H100", 4, ranksBelow(8)...)
	for rank := range 8 {
		split = edited(split, fmt.Sprintf("Rank %d Group 0", rank), fmt.Sprintf("Rank %d Group %d", rank, rank|3))
	}
	two := allreduceLog("H100", 2, 0, 1)
	firstRank := strings.SplitAfter(two, "\n")[3]
	cases := []struct{ name, log, shape string }{
		{"ranks in any order", allreduceLog("H100", 5, 4, 0, 2, 1, 3), "2/5"},
		{"a line pasted twice", edited(two, firstRank, firstRank+firstRank), "1/2"},
		{"groups", split, "1/4"},
		{"gaps that NCCL fills", reporting(allreduceLog("H100", 16, 0, 15), 4, 16), "4/16"},
		{"an end that NCCL fills", reporting(allreduceLog("H100", 16, 0, 1), 4, 16), "4/16"},
		{"rounded to nothing", edited(two, "50.00 50.00", "0.00 0.00"), "1/2"},
		{"an exponent", edited(allreduceLog("H100", 4, 0, 1, 2, 3), "50.00 75.00", "1e+06 2e+06"), "1/4"},
		{"threads and GPUs in JSON", edited(jsonLog, `"nthreads":1,"ngpus":1`, `"nthreads":2,"ngpus":4`), "2/16"},
		{"allgather before 2020", edited(cleanLog, "#wrong", "error", "0.1  0.1", "9.00  9.00"), "2/2"},
		{"each process sees one GPU", edited(allreduceLog("GH200", 8, ranksBelow(8)...),
			"1 [0x01]", "0 [0x00]", "2 [0x02]", "0 [0x00]"), "2/8"},
	}
	for _, c := range cases {
		got := read("ring.log", c.log)
		assert.Equal(t, c.shape, shapeOf(t, got), c.name)
		assert.Empty(t, got.Warnings, c.name)
	}
	assert.Equal(t, modeSplit, read("ring.log", split).launches[0].Setup.Modes)
}

func TestHostsAreNoNodesInAnNVLinkDomain(t *testing.T) {
	for _, model := range []string{"NVIDIA GB200", "NVIDIA GB300", "NVIDIA GB200 NVL72", "NVIDIA Graphics Device"} {
		log := allreduceLog(model, 8, ranksBelow(8)...)
		got := read("ring.log", log)
		assert.Empty(t, got.launches, model)
		assert.Regexp(t, "NVLink domain.*NCCL_DEBUG=INFO.*--nodes", texts(got.LeftOut))

		assert.Equal(t, "1/8", shapeOf(t, read("ring.log", reporting(log, 1, 8))))
		assert.Equal(t, "1/8", shapeOf(t, read("ring.log",
			`TUNER/gotuner: record {"v":1,"event":"loaded","nodes":1,"ranks":8}`+"\n"+log)))
		assert.Equal(t, "2/8", shapeOf(t, read("ring.log", "+ export NCCL_MNNVL_ENABLE=0\n"+log)))
		assert.Equal(t, "1/4", shapeOf(t, read("ring.log", allreduceLog(model, 4, 0, 1, 2, 3))))
	}
	for _, model := range []string{"NVIDIA H100 NVL", "NVIDIA B200", "NVIDIA GB10", "NVIDIA A100 80GB"} {
		assert.Equal(t, "2/8", shapeOf(t, read("ring.log", allreduceLog(model, 8, ranksBelow(8)...))), model)
	}
}

func TestTheUsersNodeCountYieldsOnlyToCertainty(t *testing.T) {
	readWith := func(nodes int, log string) *recorder {
		r := newRecorder()
		r.Nodes = nodes
		return r.with(Source{Path: "ring.log"}, log)
	}
	log := allreduceLog("NVIDIA GB200", 16, ranksBelow(16)...)
	assert.Equal(t, "2/16", shapeOf(t, readWith(2, log)))
	assert.Equal(t, "1/16", shapeOf(t, readWith(2, reporting(log, 1, 16))))
	assert.Equal(t, "1/4", shapeOf(t, readWith(2, allreduceLog("NVIDIA GB200", 4, 0, 1, 2, 3))))
	assert.Contains(t, texts(readWith(17, log).LeftOut), "only 16 ranks")
}

func TestARunStartsAtAnyLineOfItsHeader(t *testing.T) {
	second := edited(cleanLog, "30.00", "31.00", "10b", "10c")
	for _, firstLine := range []string{"# Collective", "# nThread", "#  Rank  0"} {
		for _, first := range []string{cleanLog, cutBefore(cleanLog, textFooter)} {
			cut := from(second, firstLine)
			got := read("allgather_ring.log", first+cut)
			require.Len(t, got.launches, 2, firstLine)
			assert.Equal(t, got.launches[0].Setup.Target(), got.launches[1].Setup.Target(), firstLine)
			assert.Equal(t, []string{"10a.example", "10c.example"}, got.launches[1].Hosts)
		}
	}
	// Cut below its options, a run is taken to be like the one above it.
	graphs := edited(cleanLog, "graph: 0", "graph: 1")
	got := read("ring.log", graphs+from(second, "#  Rank"))
	require.Len(t, got.launches, 2)
	assert.Equal(t, got.launches[0].Setup, got.launches[1].Setup)
	assert.Contains(t, texts(got.Warnings), "like the run above it")

	// A table alone says nothing of who ran it.
	got = read("ring.log", cleanLog+from(second, "#  size"))
	assert.Equal(t, ringSamples, got.samples())
	assert.True(t, slices.ContainsFunc(got.LeftOut, func(e *Entry) bool { return strings.Contains(e.Text, "Rank") }))
}
