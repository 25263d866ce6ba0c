package spelling_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/text/spelling"
)

func TestFoldIgnoresCaseAndSeparators(t *testing.T) {
	for _, name := range []string{"NVLSTree", "nvls_tree", "nvls-tree", "NVLS Tree"} {
		assert.Equal(t, "nvlstree", spelling.Fold(name))
	}
}

func TestHintSuggestsOnlyANearName(t *testing.T) {
	known := []string{"ll", "ll128", "simple"}
	assert.Equal(t, "did you mean simple?", spelling.Hint("Simpel", known))
	assert.Equal(t, "did you mean ll128?", spelling.Hint("ll12", known))
	assert.Equal(t, "expected one of ll, ll128, simple", spelling.Hint("fast", known))
	assert.Equal(t, "expected one of ll, ll128, simple", spelling.Hint("x", known))
}
