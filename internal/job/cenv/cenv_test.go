package cenv_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/job/cenv"
)

func TestEmptyDiffersFromUnset(t *testing.T) {
	t.Setenv("CENV_TEST_EMPTY", "")
	value, exists := cenv.Lookup("CENV_TEST_EMPTY")
	assert.Empty(t, value)
	assert.True(t, exists)

	_, exists = cenv.Lookup("CENV_TEST_UNSET")
	assert.False(t, exists)
}

func TestValueMayHoldAnEqualsSign(t *testing.T) {
	t.Setenv("CENV_TEST", "a=b")
	value, _ := cenv.Lookup("CENV_TEST")
	assert.Equal(t, "a=b", value)
	assert.Contains(t, cenv.Keys(), "CENV_TEST")
}
