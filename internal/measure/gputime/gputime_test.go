package gputime

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/trace"
)

func TestRanksShareARowOnlyIfTheyRanTheSame(t *testing.T) {
	ring := trace.Ran{Cell: config.Cell{Algorithm: config.Ring, Protocol: config.LL}, KnownCell: true, Channels: 2}
	total := func(ran trace.Ran, bytes uint64) trace.Total {
		return trace.Total{
			Collective: config.AllReduce, Ran: ran, Smallest: bytes, Largest: bytes,
			Calls: 3, Bytes: 3 * bytes, Replays: 1, TimedCalls: 2, Nanos: 10,
		}
	}
	shape := newShape(1, 2)
	shape.add(&trace.File{DroppedTimes: 1, Totals: []trace.Total{total(ring, 100), total(ring, 128)}})
	shape.add(&trace.File{OpsWithoutTotal: 4, Totals: []trace.Total{total(ring, 70), total(trace.Ran{}, 70)}})

	require.Len(t, shape.rows, 3)
	kind := Kind{Collective: config.AllReduce, From: 64, Algorithm: "ring", Protocol: "ll", Channels: 2}
	assert.Equal(t, &Row{kind, Sums{
		Smallest: 70, Largest: 100, Calls: 6, Bytes: 510, Replays: 2, TimedCalls: 4, Nanos: 20,
	}}, shape.rows[kind])
	assert.Contains(t, shape.rows, Kind{Collective: config.AllReduce, From: 64}, "an unknown kernel has no cell")
	assert.Equal(t, []uint64{40, 1, 4}, []uint64{shape.Nanos, shape.DroppedTimes, shape.UnlistedCalls})
}

func TestFolderWithoutTracesHasNoSummary(t *testing.T) {
	assert.Nil(t, Summarize(t.TempDir()))
}
