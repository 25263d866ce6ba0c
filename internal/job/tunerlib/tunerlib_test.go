package tunerlib_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/job/tunerlib"
)

func TestNamesToTry(t *testing.T) {
	for value, want := range map[string][]string{
		"":              {"libnccl-tuner.so"},
		"None":          nil,
		"libgotuner.so": {"libgotuner.so"},
		"./tuner":       {"./tuner"},
		"gotuner":       {"gotuner", "libnccl-tuner-gotuner.so"},
	} {
		assert.Equal(t, want, tunerlib.NamesToTry(value), value)
	}
}
