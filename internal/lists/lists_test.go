package lists

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDistinctLeavesItsInputAlone(t *testing.T) {
	items := []int{3, 1, 3, 2}
	assert.Equal(t, []int{1, 2, 3}, Distinct(items))
	assert.Equal(t, []int{3, 1, 3, 2}, items)
}

func TestRunsCompareNeighbours(t *testing.T) {
	follows := func(before, item int) bool { return item == before+1 }
	assert.Equal(t, [][]int{{1, 2, 3}, {5}, {2, 3}}, Runs([]int{1, 2, 3, 5, 2, 3}, follows))
	assert.Empty(t, Runs(nil, follows))
}
