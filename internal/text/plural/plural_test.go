package plural_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/text/plural"
)

func TestCount(t *testing.T) {
	assert.Equal(t, "0 rules", plural.Count(0, "rule"))
	assert.Equal(t, "1 launch", plural.Count(1, "launch"))
	assert.Equal(t, "2 launches", plural.Count(2, "launch"))
	assert.Equal(t, "3 processes", plural.Count(uint64(3), "process"))
}
