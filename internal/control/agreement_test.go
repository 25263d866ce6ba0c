package control

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/job/trace"
)

const jobStart = 1000 // seconds

func second(n uint64) trace.HostTime { return trace.HostTime(n) * trace.HostTime(time.Second) }

// rankAt returns the file of a rank that launches a group a second, and holds the checkpoints at some counts.
func rankAt(rank int, written uint64, counts ...uint64) *trace.File {
	file := &trace.File{Format: 2, HasTuner: true, Written: second(jobStart + written)}
	file.Description = trace.Description{Process: string(rune('a' + rank)), Ranks: 2, Rank: rank}
	file.Created = time.Unix(jobStart, 0)
	for _, count := range counts {
		file.LaunchedGroups = count
		checkpoint := trace.Checkpoint{Groups: count, Hash: count, Time: second(jobStart + count)}
		file.Checkpoints = append(file.Checkpoints, checkpoint)
	}
	return file
}

func TestEvidenceReachesAsFarAsAllRanksCanBeCompared(t *testing.T) {
	behind := rankAt(1, 50, 32, 40)
	behind.IsBehind = true
	for name, c := range map[string]struct {
		other *trace.File
		until uint64
	}{
		"level, as of the older state":  {rankAt(1, 45, 32, 40), 45},
		"ahead, with a count in common": {rankAt(1, 70, 32, 64), 32},
		"stale":                         {rankAt(1, 3, 2, 3), 0},
		"counts nothing":                {rankAt(1, 50), 0},
		"has more on its way":           {behind, 0},
		"is the same rank again":        {rankAt(0, 50, 32, 40), 0},
	} {
		proof := Weigh([]*trace.File{rankAt(0, 50, 32, 40), c.other}, "")
		assert.Nil(t, proof.Conflict, name)
		assert.Equal(t, second(jobStart+c.until), proof.Until(), name)
	}
}

func TestRanksThatFinishAfterDifferentCountsDoNotAgree(t *testing.T) {
	files := []*trace.File{rankAt(0, 50, 32, 40), rankAt(1, 50, 32)}
	assert.Nil(t, Weigh(files, "").UnevenEnd())
	files[0].Written, files[1].Written = trace.Forever, trace.Forever
	assert.Contains(t, Weigh(files, "").UnevenEnd().Reason, "the record of rank 1 ends early")
}

func TestAConflictUnderOneIDProvesNothingAndMayClearUp(t *testing.T) {
	ofOnePair, ofAnother := rankAt(0, 50, 32), rankAt(1, 50, 32)
	ofAnother.Checkpoints[0].Hash++
	aloneInWorld := rankAt(1, 50, 32)
	aloneInWorld.Ranks = 4
	files := []*trace.File{ofOnePair, ofAnother, aloneInWorld}

	evidence := Weigh(files, "")
	assert.Nil(t, evidence.Conflict)
	assert.Zero(t, evidence.Until())
	assert.Contains(t, evidence.Shortfall().Reason, "no trace came from ranks 0, 2, 3")

	for _, rank := range []int{0, 2, 3} {
		stale := rankAt(rank, 1)
		stale.Ranks = 4
		files = append(files, stale)
	}
	evidence = Weigh(files, "")
	assert.Nil(t, evidence.Conflict)
	assert.Contains(t, evidence.Shortfall().Reason, "launched other collectives", "if it lasts, it is the cause")

	files = files[:3]
	aloneInWorld.CommID = "its own"
	assert.NotNil(t, Weigh(files, "").Conflict, "with IDs that differ, the pair is one communicator")
}

func TestARankThatStoppedAtOnceIsComparedByItsLastGroup(t *testing.T) {
	stopped, ahead := rankAt(0, 900, 64, 67), rankAt(1, 900, 64, 512, 600)
	for groups := range uint64(600) {
		ahead.RecentHashes = append(ahead.RecentHashes, byte(groups+1))
	}
	assert.Nil(t, Weigh([]*trace.File{stopped, ahead}, "").Conflict)

	stopped.Checkpoints[1].Hash++
	conflict := Weigh([]*trace.File{stopped, ahead}, "").Conflict
	assert.Contains(t, conflict.Reason, "within the first 67 groups")
}
