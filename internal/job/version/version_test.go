package version

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCommitFollowsTheReleaseAsBuildMetadata(t *testing.T) {
	assert.Regexp(t, `^\d+\.\d+\.\d+$`, String())

	commit = "abc1234-dirty"
	t.Cleanup(func() { commit = "" })
	assert.Equal(t, release+"+abc1234-dirty", String())
}
