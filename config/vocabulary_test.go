package config_test

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
)

func TestEveryCollectiveSurvivesJSON(t *testing.T) {
	for want := config.AnyCollective; want < config.NumCollectives; want++ {
		text, err := json.Marshal(want)
		require.NoError(t, err)
		var got config.Collective
		require.NoError(t, json.Unmarshal(text, &got))
		assert.Equal(t, want, got)
	}
	_, err := json.Marshal(config.Collective(config.NumCollectives))
	assert.ErrorContains(t, err, "has no name")
}

func TestValuesWithoutANameAreShownAsNumbers(t *testing.T) {
	assert.Equal(t, "collective(99)", config.Collective(99).String())
	assert.Equal(t, "algorithm(99)", config.Algorithm(99).String())
	assert.Equal(t, "protocol(-2)", config.Protocol(-2).String())
	assert.Equal(t, "fallback(255)", config.Fallback(255).String())
}

func TestValuesWithoutANameAreNeverOfferedNorReadBack(t *testing.T) {
	for value := math.MinInt8; value <= math.MaxInt8; value++ {
		if value >= config.Any && value < max(config.NumCollectives, config.NumAlgorithms, config.NumProtocols) {
			continue
		}
		rules := []config.Rule{config.CatchAll(), config.CatchAll(), config.CatchAll()}
		rules[0].Collective = config.Collective(value)
		rules[1].Choice.Algorithm = config.Algorithm(value)
		rules[2].Choice.Protocol = config.Protocol(value)
		for _, odd := range rules {
			assert.Equal(t, config.Never, odd.Choice.Availability(odd.Collective), odd)
			assert.Equal(t, 1, parse(t, odd.String()).BadLines, odd)
		}
		assert.Empty(t, config.Collective(value).Cells())
	}
}

// Without an offer, check and explain would say that an algorithm's or a protocol's rules never apply.
func TestEveryAlgorithmAndProtocolIsOfferedForSomeCollective(t *testing.T) {
	algorithms := map[config.Algorithm]bool{}
	protocols := map[config.Protocol]bool{}
	for _, cell := range config.AnyCollective.Cells() {
		assert.NotEqual(t, config.Never, cell.Availability(config.AnyCollective))
		algorithms[cell.Algorithm] = true
		protocols[cell.Protocol] = true
	}
	assert.Len(t, algorithms, config.NumAlgorithms)
	assert.Len(t, protocols, config.NumProtocols)
}
