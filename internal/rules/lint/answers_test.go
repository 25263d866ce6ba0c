package lint

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// NCCL offers few enough cells for one word today, so no rule file reaches the others.
func TestAnswerSetHoldsEveryAnswerThatTheVocabularyAllows(t *testing.T) {
	require.LessOrEqual(t, len(answers), maxAnswers)
	var later answerSet
	for i := maxAnswers - 1; i >= 0; i-- {
		var one answerSet
		one.add(i)
		assert.False(t, later.contains(&one), i)

		both := later.union(one)
		assert.True(t, both.contains(&one), i)
		assert.Equal(t, one, both.first(), i)
		assert.Equal(t, later, both.without(one), i)
		later = both
	}
}
