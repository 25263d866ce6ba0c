package trace

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/config"
)

func TestOnlyACollectiveBorrowsTheRateOfAnother(t *testing.T) {
	f := &File{HasOwnClock: true}
	f.Ops = []Op{
		{Group: 1, Collective: config.AllReduce, Bytes: 1000, Start: 1000, End: 1500},
		{Group: 2, Collective: config.AllGather, Bytes: 2000, Start: 2000},
	}
	f.Transfers = []Op{{Group: 3, Direction: Send, Bytes: 1000, Start: 9000}}
	f.completeTimes()
	assert.EqualValues(t, 3000, f.Ops[1].End)
	assert.EqualValues(t, 9000, f.Transfers[0].End)
}
