package benchlog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// recordLines is the run of the other test logs as rccl-tests records it, on one node.
const recordLines = `{"name":"AllGather","gpus":2,"size":1024,"type":"float","redop":"none","inPlace":0,"time":10.0}
{"name":"AllGather","gpus":2,"size":1024,"type":"float","redop":"none","inPlace":1,"time":40.0}
{"name":"AllGather","gpus":2,"size":2048,"type":"float","redop":"none","inPlace":0,"time":30.0}
{"name":"AllGather","gpus":2,"size":2048,"type":"float","redop":"none","inPlace":1,"time":30.0}
`

const recordCSV = `numCycle, collective, gpus, size, type, redop, inplace, time, algbw, busbw, #wrong
0, "AllGather", 2, 1024, "float", "none", 0, 10.0, 0.10, 0.05, "0"
0, "AllGather", 2, 1024, "float", "none", 1, 40.0, 0.03, 0.01, "0"
0, "AllGather", 2, 2048, "float", "none", 0, 30.0, 0.07, 0.03, "0"
0, "AllGather", 2, 2048, "float", "none", 1, 30.0, 0.07, 0.03, "0"
`

func TestFormsOfRecords(t *testing.T) {
	for name, log := range map[string]string{
		"lines":    recordLines,
		"an array": "[\n" + edited(strings.TrimSpace(recordLines), "\n", ",\n") + "\n]\n",
		"cycles": edited(recordLines, "{", `{"numCycle":0, `) +
			edited(recordLines, "{", `{"numCycle":1, `),
		"CSV":           recordCSV,
		"CSV under MPI": edited(recordCSV, "gpus,", "ranks, rankspernode, gpusperrank,", `r", 2,`, `r", 1, 1, 1, 2,`),
	} {
		got := read("ring.json", log)
		assert.Equal(t, ringSamples, got.samples(), name)
		assert.Empty(t, got.LeftOut, name)
		assert.Empty(t, got.Warnings, name)
		require.Len(t, got.launches, 1, name)
		assert.Equal(t, "allgather, 1 node, 2 ranks, GPU unknown, RCCL unknown", got.launches[0].Setup.String())
	}
	assert.Contains(t, read("ring.json", edited(recordLines, "40.0", `40.0,"#wrong":"3"`)).samples(), "20.0 wrong")
}

func TestTheNodesOfRecordsUnderMPI(t *testing.T) {
	underMPI := func(keys string) *recorder {
		return read("ring.json", edited(recordLines, `"gpus":2`, keys+`,"gpusPerRank":1,"algBw":16.00`))
	}
	assert.Equal(t, "2/16", shapeOf(t, underMPI(`"nodes":2,"ranks":16,"ranksPerNode":8,"busBw":15.00`)))
	assert.Contains(t, texts(underMPI(`"nodes":1,"ranks":16,"ranksPerNode":16,"busBw":15.00`).LeftOut), "--nodes")

	split := underMPI(`"nodes":2,"ranks":16,"ranksPerNode":8,"busBw":14.00`)
	assert.Equal(t, "1/8", shapeOf(t, split))
	assert.Contains(t, texts(split.Warnings), "--nodes")
}

func TestJoinedJSONLosesNoRun(t *testing.T) {
	for _, log := range []string{recordLines, jsonLog} {
		second := edited(log, `"time":30`, `"time":31`)
		assert.Len(t, read("ring.json", log+second).launches, 2)

		got := read("ring.json", log+"\nsecret\n"+second)
		assert.Len(t, got.launches, 1)
		assert.Contains(t, texts(got.LeftOut), "where the JSON is garbled")
	}
	got := read("ring.json", cutBefore(recordLines, `"time":30`))
	assert.Equal(t, "1024 ring/* 20.0", got.samples())
	assert.Equal(t, brokenRows, texts(got.LeftOut))
}
